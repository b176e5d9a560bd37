/* Detects whether the children of an XML root are records, and how many are preamble. */
#pragma once

#include "splitmount_format.h"

struct sm_xml_detection {
    bool has_records;
    /* How many leading children are header. */
    size_t leading_count;  /* under rules 2: those before the first name that repeats */
    size_t preamble_count; /* since rules 3: those whose names are a known preamble */
};

/* Fills `*detection` from the first 256 KiB of `head`, or up to 4 MiB if no name repeats sooner.
 * Returns SM_DONE or SM_MORE. */
enum sm_verdict sm_xml_detect_records(struct sm_window head, struct sm_xml_detection *detection);

/* The start tags of well-known roots, which identify XML that has no declaration. */
#define SM_XML_ROOT_SIGNATURES                                                                     \
    "<rss |<rss>|<feed |<osm |<osmChange |<rdf:RDF|<gpx |<kml |<mediawiki "

/* Returns whether a root called `name` contains a drawing, prose or settings, and so no
 * records. */
bool sm_xml_is_document_root(struct sm_bytes name);
