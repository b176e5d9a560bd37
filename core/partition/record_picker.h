/* Picks records from an uncompressed file by their indexes, with one read and one scan of each
 * byte. Chunks need not start at a record, so threads can read them concurrently. They are then
 * scanned in order, and the records between two candidates are only counted. */
#pragma once

#include "boundary/input_file.h"
#include "boundary/key_group.h"

/* A range of a file's body. Zero-initialize it, and free `buffer`. */
struct sm_chunk {
    struct sm_file *file;
    uint64_t offset;
    size_t size;
    struct sm_buffer buffer;
};

/* Reads the range of `chunk`. Returns 0, or -1 with `err` filled. */
SM_MUST_USE int sm_chunk_read(struct sm_chunk *chunk, struct sm_error *err);

/* The caller sets the first three members and zeroes the rest. Not thread-safe. */
struct sm_record_picker {
    /* Returns an index from `index` on, such that no record before it needs to be offered. */
    uint64_t (*find_candidate)(void *context, uint64_t index);
    /* Receives a record with its terminator. Returns 0, or -1 with `err` filled. */
    int (*offer)(void *context, const struct sm_file *file, uint64_t index, struct sm_bytes record,
                 struct sm_error *err);
    void *context;

    uint64_t candidate;
    struct sm_file *file; /* of `parser_context` */
    struct sm_parser_context parser_context;
    struct sm_buffer carry; /* the bytes of earlier chunks that are not yet a whole record */
    size_t retry_size;      /* of `carry`, below which it is not parsed again */
};

void sm_record_picker_free(struct sm_record_picker *picker);

/* Whether `file` has a body, is uncompressed, and has only records that are groups of one. */
bool sm_can_pick_records(const struct sm_file *file, const struct sm_grouping *grouping);

/* Scans `chunk`, which has been read, and which starts a body or follows the previous chunk.
 * `*index` is that of the next record, and is advanced. Returns 0, or -1 with `err` filled. */
SM_MUST_USE int sm_record_picker_scan(struct sm_record_picker *picker, struct sm_chunk *chunk,
                                      uint64_t *index, struct sm_error *err);
