/* Envelopes: the header, separators and trailer around the records of a file assembled from
 * parts of others. Splits, `cat` and output merging all use this. Functions that take `err` return
 * 0, or -1 with `err` filled. */
#pragma once

#include "format/common/parser_context.h"

/* Starts zeroed. */
struct sm_envelope {
    SM_ARRAY(struct sm_excerpt) excerpts; /* the first is of the file that gave the header */
    uint64_t size;                        /* so far; kept only where row groups are added */
    bool has_records;
};

static inline bool sm_layout_has_envelope(const struct sm_layout *layout)
{
    return !layout->whole && (layout->has_trailer || layout->marker_size || layout->packed);
}

/* Starts `envelope` with `file`, which supplies the header. Its row groups are ignored. */
SM_MUST_USE int sm_envelope_open(struct sm_envelope *envelope, struct sm_excerpt file,
                                 struct sm_error *err);
void sm_envelope_free(struct sm_envelope *envelope);

/* The edits that make a file's record blocks valid after those already written. */
struct sm_join_fixup {
    struct sm_bytes before; /* bytes to insert before them */
    size_t dropped;         /* bytes to drop from their start */
    struct sm_bytes marker; /* if not empty, replaces the end of each */
};

/* Consecutive record blocks, wherever they are stored. */
struct sm_block_source {
    /* Moves to the next block. Returns its size, 0 after the last, or -1. */
    int64_t (*next_block)(void *context, struct sm_error *err);
    /* Adds the first `size` bytes of that block to the file that `writer` writes. */
    int (*copy_block)(void *context, size_t size, struct sm_writer writer, struct sm_error *err);
    void *context;
};

/* Copies all `blocks` to `writer`, with the `marker` of a fixup in place of the end of each. */
SM_MUST_USE int sm_copy_with_marker(struct sm_block_source blocks, struct sm_bytes marker,
                                    struct sm_writer writer, struct sm_error *err);

/* Adds the record blocks of `file` in the non-empty range [`from`, `to`), and fills `*fixup`.
 * `file` lists all its row groups. */
SM_MUST_USE int sm_envelope_add(struct sm_envelope *envelope, struct sm_excerpt file, uint64_t from,
                                uint64_t to, struct sm_join_fixup *fixup, struct sm_error *err);

/* Returns whether `envelope` has exactly the row groups of `file`, its first file. */
bool sm_envelope_has_all_row_groups(const struct sm_envelope *envelope, struct sm_excerpt file);

/* Appends the trailer that `format` generates to `out`. Errors name `path`. */
SM_MUST_USE int sm_envelope_close(const struct sm_envelope *envelope,
                                  const struct sm_format *format,
                                  const struct sm_format_options *options, const char *path,
                                  struct sm_buffer *out, struct sm_error *err);

/* Returns `file` with only the row groups between the offsets `from` and `to`. */
struct sm_excerpt sm_slice_excerpt(struct sm_excerpt file, uint64_t from, uint64_t to);
