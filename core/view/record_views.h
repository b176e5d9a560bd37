/* Views rendered from records: records, keys, values and JSON Lines. Each function returns 0, or
 * -1 with `err` filled. sm_record_view_measure lists the extents of `view`; the send functions
 * stream it to `output`, sm_interleaved_send alternating between two mates. */
#pragma once

#include "view/extents.h"
#include "view/sink_writer.h"

SM_MUST_USE int sm_record_view_measure(struct sm_view *view, struct sm_error *err);
SM_MUST_USE int sm_record_view_send(struct sm_view *view, struct sm_sink_writer *output,
                                    struct sm_error *err);
SM_MUST_USE int sm_interleaved_send(const struct sm_view *view, struct sm_sink_writer *output,
                                    struct sm_error *err);

/* Copies `size` bytes to `buf` from offset `at` in extent `index`, of `extent_size` bytes. */
SM_MUST_USE int sm_record_view_read(struct sm_view *view, size_t index, size_t extent_size,
                                    size_t at, void *buf, size_t size, struct sm_error *err);
