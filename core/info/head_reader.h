/* Reads a bounded sample of records from the start of a file. It bypasses the file's stream, so it
 * never builds, loads or verifies an index. */
#pragma once

#include "boundary/input_file.h"
#include "format/common/parser_context.h"

/* Set the first three members, and zero the rest. */
struct sm_head_reader {
    struct sm_file *file;
    uint64_t stored_end; /* the file's size, or a record boundary in an uncompressed file */
    size_t max_size;     /* of the decoded bytes that it reads after the header */

    struct sm_parser_context context; /* has the records of the last block */
    uint64_t record_count;
    uint64_t newline_count;
    uint64_t offset;  /* in the decoded file, after the last block */
    bool is_complete; /* every record has been read */

    struct sm_decompressor head;
    uint64_t head_offset; /* of head.decoded in the decoded file */
    size_t read_size;
};

void sm_head_reader_free(struct sm_head_reader *reader);

/* Reads the next record block or, if `is_counting`, several blocks without their records. Returns
 * 1, 0 at the end of the file or of `max_size`, or -1 with `err` filled. */
SM_MUST_USE int sm_head_reader_next(struct sm_head_reader *reader, bool is_counting,
                                    struct sm_error *err);

/* Returns the bytes that were read but not parsed, which start a record. */
struct sm_window sm_head_reader_get_window(const struct sm_head_reader *reader);

/* Reads until the window has `size` bytes, or `max_size` is reached. Returns 0 or -1. */
SM_MUST_USE int sm_head_reader_fill(struct sm_head_reader *reader, size_t size,
                                    struct sm_error *err);

/* Sets `*size` to the decoded size of the whole file, for which it decodes about `sample_size`
 * bytes. It must precede any other read. Returns 1 if that is exact, 0 if it is extrapolated, or -1
 * with `err` filled. */
SM_MUST_USE int sm_head_reader_estimate_size(struct sm_head_reader *reader, size_t sample_size,
                                             uint64_t *size, struct sm_error *err);

/* Returns the number of threads for reading samples of `file` and files like it. */
size_t sm_get_sampling_thread_count(const struct sm_file *file);

/* Whether `file` is read as one record. */
static inline bool sm_file_is_one_record(const struct sm_file *file)
{
    return file->layout.whole && !file->format->unsplittable;
}
