/* Divides the input sequentially into batches of whole key groups. Not thread-safe. */
#pragma once

#include "boundary/mate_sync.h"
#include "dataset/dataset.h"
#include "stream/readahead.h"

/* The part of a batch that comes from one file. Space is reserved before it for the separator
 * `between`, if it starts the file's body, and after it for a terminator, if it ends the file. */
struct sm_batch_segment {
    struct sm_file *file;
    struct sm_range unread;
    uint64_t decoded_offset;
    size_t at; /* offset in the batch's bytes */
    size_t size;
    bool closes_file;
};

/* One mate's part of a batch. Zero-initialize it, and free both members. The batches of all mates
 * have the same number of segments, with the same reads. */
struct sm_batch {
    SM_ARRAY(struct sm_batch_segment) segments;
    struct sm_buffer bytes;
};

/* Reads the segments that sm_batch_reader_next() deferred. They need no decoding, so threads can
 * read their batches in parallel. Returns 0, or -1 with `err` filled. */
SM_MUST_USE int sm_batch_read(struct sm_batch *batch, struct sm_error *err);

struct sm_mate_reader {
    struct sm_range_iterator ranges; /* always of the first mate */
    struct sm_mate_cursor mate_cursor;
    struct sm_readahead *readahead;
    uint64_t decoded_offset;
};

/* The caller sets the first three fields and zeroes the rest. */
struct sm_batch_reader {
    const struct sm_dataset *input; /* only its rows of files and its remainder are used */
    size_t row_count;
    const struct sm_grouping *grouping;
    uint64_t stored_done; /* of the first mate's files, at the start of the current piece */
    size_t row;           /* the current row of `input` */
    uint64_t piece_end;
    bool is_in_piece;
    bool is_eager; /* a batch of a pipe has only what has arrived, rather than wait to be full */
    struct sm_mate_reader mates[SM_MAX_MATES];
};

/* Fills `batches`, one for each mate, with about `size` bytes for the first. Returns 1, 0 at the
 * end of the input, or -1 with `err` filled. */
SM_MUST_USE int sm_batch_reader_next(struct sm_batch_reader *reader, size_t size,
                                     struct sm_batch *batches, struct sm_error *err);

/* Passes the position of `reader` in the whole input to the progress hook. */
void sm_batch_reader_report_progress(const struct sm_batch_reader *reader);

void sm_batch_reader_free(struct sm_batch_reader *reader);
