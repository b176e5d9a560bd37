/* The record order that the @HD line of a SAM, BAM or CRAM header declares. `header` is as in
 * sam_header.h. */
#pragma once

#include "base/buffer.h"

enum sm_sort_order {
    SM_ORDER_UNKNOWN, /* SO:unknown, no SO field, or no @HD line */
    SM_ORDER_UNSORTED,
    SM_ORDER_QUERYNAME,
    SM_ORDER_COORDINATE,
};

enum sm_sort_order sm_get_sort_order(struct sm_bytes header);

/* Returns whether the SAM `text` declares an order that merging files would invalidate. */
bool sm_declares_order(struct sm_bytes text);

/* Appends `header` to `out` as required after its records are reordered or merged: a sorted SO
 * becomes SO:unsorted, and SS and GO are removed. GO:query stays if `keeps_name_groups`. A header
 * that declares no order is appended unchanged. Only in CRAM may the result be longer. Check
 * `out` with sm_buffer_check. */
void sm_write_unsorted_header(struct sm_bytes header, bool keeps_name_groups,
                              struct sm_buffer *out);
