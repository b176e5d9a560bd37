/* Group keys that keep a gene's lines together in GTF and GFF. A .gff file may hold either. */
#pragma once

#include "format/common/window.h"

/* Each has null data if the line lacks it. */
struct sm_feature_names {
    struct sm_bytes gene;
    struct sm_bytes id;
    struct sm_bytes parents; /* comma-separated */
};

/* Returns the attributes that link `line` to other features. The ID of an exon or a part of one is
 * omitted: these are most of a file's IDs, and have no children. */
struct sm_feature_names sm_get_linking_names(struct sm_bytes line);

enum sm_key_kind sm_get_feature_key(struct sm_bytes value, struct sm_bytes *key);

/* As sm_group_features, but sets layout.key to a coarser key if a gene's lines may not be adjacent.
 */
enum sm_verdict sm_group_genes(struct sm_parser *parser, struct sm_window head);
