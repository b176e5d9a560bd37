/* A buffered writer to a struct sm_sink, with zero-copy paths where they are safe. Functions
 * that take `err` return 0, or -1 with it filled. */
#pragma once

#include "view/split_cursor.h"
#include "view/vmsplice_writer.h"

struct sm_sink_writer {
    const struct sm_sink *sink;
    struct sm_buffer pending; /* buffers small writes */
    uint64_t stored_reported; /* of the current split */
    enum { SM_SINK_UNDECIDED, SM_SINK_COPY, SM_SINK_ZERO_COPY } mode;
    size_t pipe_capacity; /* 0 if the sink is not a pipe */
    bool used_zero_copy;  /* in the current piece */
    uint64_t written_size;
    struct sm_vmsplice_buffer vmsplice_buffer;
};

/* The size of `pending` at which it is flushed. */
constexpr size_t SM_SINK_BATCH = 128 * SM_KIB;

SM_MUST_USE int sm_sink_writer_add(void *output, struct sm_bytes bytes, struct sm_error *err);
SM_MUST_USE int sm_sink_writer_flush(struct sm_sink_writer *output, struct sm_error *err);

/* Writes `range` of `file`. `cursor` is at the piece that holds it, or null if none does. */
SM_MUST_USE int sm_sink_writer_add_range(struct sm_sink_writer *output, struct sm_file *file,
                                         struct sm_range range,
                                         const struct sm_split_cursor *cursor,
                                         struct sm_error *err);

/* Call after a piece's last range. After zero-copy writes, fails if the file has changed. */
SM_MUST_USE int sm_sink_writer_end_piece(struct sm_sink_writer *output,
                                         const struct sm_split_cursor *cursor,
                                         struct sm_error *err);

/* Tells the sink that `stored_done` bytes of the split have been covered in all. */
void sm_sink_writer_report(struct sm_sink_writer *output, uint64_t stored_done);
