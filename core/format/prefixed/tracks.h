/* The records of BED, GFF and GTF: lines that are not empty.
 *
 * A `track` line applies to the features below it, and every split repeats the header's. A later
 * track line that differs from the header's is therefore an error. */
#pragma once

#include "splitmount_format.h"

/* Stores in parser->layout the digest of the last track line of the header that starts `head`. */
void sm_store_track_digest(struct sm_parser *parser, struct sm_window head);

/* Returns whether a file in `format` with `layout` has a track line in its header, so that its
 * lines must be checked before they are served. */
bool sm_has_track_header(const struct sm_format *format, const struct sm_layout *layout);

/* The `next`, `skip` and `list` callbacks of struct sm_format. */
enum sm_verdict sm_features_next(struct sm_parser *parser, struct sm_window window, size_t *used);
size_t sm_features_skip(struct sm_parser *parser, struct sm_window window, uint64_t max_records);
size_t sm_features_list(struct sm_parser *parser, struct sm_window window, uint32_t *ends);
