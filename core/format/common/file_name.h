/* Parsing of file names that may carry compression, log rotation or export suffixes. */
#pragma once

#include "splitmount_format.h"

/* Abbreviations of .tar followed by a codec's extension. */
#define SM_PACKED_TAR_EXTENSIONS ".tgz .taz .tbz .tbz2 .txz .tzst"

/* Both point into the name, and the extension follows the stem. */
struct sm_name {
    struct sm_bytes stem;
    struct sm_bytes extension; /* with its dot, in its own letter case; or empty */
};

/* Returns the stem and extension of the base name `name`, which may have a codec's extension.
 * app.log.2.gz, app.log-20270101 and app.log000 all give `app` and `.log`. With no extension,
 * numbers stay in the stem: `syslog.1`. */
struct sm_name sm_split_name(struct sm_bytes name);

/* Returns whether parser->name has one of `extensions`, a list as for sm_match_extension. */
bool sm_has_extension(const struct sm_parser *parser, const char *extensions);
