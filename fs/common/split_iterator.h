/* Iterators over a plan's splits and over their pieces, and accessors that return by value. */
#pragma once

#include "common/split_stream.h"

#include <stdatomic.h>

/* One unit of work. A consumer must not assume that two splits have the same `plan`. */
struct split {
    struct sm_plan *plan;
    size_t position; /* in `plan`: the `split` argument of the library's functions */
    size_t index;    /* in the whole job: {#}, and the number of the part */
    size_t sequence; /* the number of splits that the iterator returned before this one */
    bool is_last;    /* the iterator is known to have no further split */
    struct sm_split_info info;
};

/* Yields splits in ascending `index` order. Any number of threads may share one. */
struct split_iterator {
    struct sm_plan *plan;
    size_t split_count;
    atomic_size_t next_position;
    struct split_stream *stream; /* if set, it supplies the splits in place of `plan` */
};

/* Yields each piece of each split, in order. A zeroed `splits` limits it to `split`. */
struct piece_iterator {
    struct split_iterator splits;
    struct split split;
    size_t next_piece;
    struct sm_piece_info piece; /* the current one */
};

/* Returns the information on `plan`, or a zeroed struct if `plan` is null. */
struct sm_plan_info get_plan_info(const struct sm_plan *plan);

/* Returns the information on file number `file` of `plan`. */
struct sm_file_info get_file_info(const struct sm_plan *plan, size_t file);

/* Returns the split at `position`, which must be less than the split_count of `plan`. */
struct split get_split(struct sm_plan *plan, size_t position);

/* Returns the information on piece number `piece` of `split`. */
struct sm_piece_info get_piece_info(const struct split *split, size_t piece);

/* Streams the view `kind` of `mate` of `split` to `sink`. Returns 0, or -1 with `err` filled. */
int send_split(const struct split *split, enum sm_mate mate, enum sm_view_kind kind,
               const struct sm_sink *sink, struct sm_error *err);

/* Each returns an iterator over all of `plan`. A null `plan` has no splits. */
#define ITERATE_SPLITS(plan)                                                                       \
    ((struct split_iterator){plan, get_plan_info(plan).split_count, 0, nullptr})
#define ITERATE_PIECES(plan) ((struct piece_iterator){.splits = ITERATE_SPLITS(plan)})

/* Stores the next split in `*split` and returns true, or returns false at the end. */
bool next_split(struct split_iterator *splits, struct split *split);

/* Frees what next_split allocated for `split`. Only an iterator with a `stream` needs it. */
void release_split(struct split *split);

/* Formats `index` with at least `width` digits. A longer number, which only a stream can have, gets
 * a prefix that sorts it after all shorter ones: 99999, a100000, a999999, b1000000. The string
 * lives until the end of the enclosing block. */
enum { PADDED_INDEX_BYTES = 32 };
#define PAD_INDEX(index, width) format_padded_index(index, width, (char[PADDED_INDEX_BYTES]){})
const char *format_padded_index(size_t index, int width, char text[PADDED_INDEX_BYTES]);

/* Advances `pieces->piece` and returns true, or returns false at the end. */
bool next_piece(struct piece_iterator *pieces);
