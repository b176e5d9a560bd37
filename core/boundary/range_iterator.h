/* Maps a piece, which is a range of stored bytes, to ranges of whole records.
 *
 * One monotonic function, find_split_point, gives both ends of every piece. So pieces that
 * partition the stored file also partition its records. */
#pragma once

#include "boundary/key_group.h"

constexpr uint64_t SM_NOT_EXACT = UINT64_MAX;

struct sm_piece {
    struct sm_file *file;
    uint64_t start; /* in stored bytes */
    uint64_t length;
    /* Pieces that were planned by scanning know their ends, and `start` and `length` only describe
     * them. A file's first piece starts at 0, though its records start after the header. */
    uint64_t decoded_start; /* or SM_NOT_EXACT */
    uint64_t decoded_end;
};

/* For a file with row groups: the boundary that a split point at `stored_offset` resolves to. The
 * header counts as part of the first row group, and the footer as part of the last. */
uint64_t sm_align_to_row_group(const struct sm_file *file, uint64_t stored_offset);

/* Whether the piece holds the file's first byte; whether it reaches its end. */
bool sm_piece_opens_file(const struct sm_piece *piece);
bool sm_piece_closes_file(const struct sm_piece *piece);

/* Sets `*position` to the decoded position of `stored_offset` in `file`, not aligned to a
 * record. Returns 0 or -1. */
SM_MUST_USE int sm_file_locate(struct sm_file *file, uint64_t stored_offset,
                               struct sm_position *position, struct sm_error *err);

/* Iterates over a piece as ranges of whole records. In an uncompressed file, none is empty. */
struct sm_range_iterator {
    struct sm_piece piece;
    /* Advance a few pages at a time, so that what is decoded or parsed to find the piece's end
     * is still cached when it is read. Otherwise there is one range. */
    bool stepwise;
    bool checking; /* parse each range first, if its format can be malformed */

    /* Set by the caller if threads will read several ranges at once: the approximate range size. */
    uint64_t shared_step;
    bool is_read_once; /* set by the caller: the piece is unlikely to be read again */

    struct sm_range range; /* the current range */
    uint64_t stored_done;  /* how much of piece.length lies before its end */
    size_t count;
    bool finished;
    struct sm_scanner boundary_scanner;
    struct sm_grouper grouper;
    struct sm_scanner checker;
};

/* Starts `ranges`, which is zeroed or was used before, on `piece`. A null `grouping` disables
 * key groups. `stepwise` and `checking` set the members of those names. */
void sm_range_iterator_start(struct sm_range_iterator *ranges, const struct sm_piece *piece,
                             const struct sm_grouping *grouping, bool stepwise, bool checking);
void sm_range_iterator_free(struct sm_range_iterator *ranges);

/* Returns 1 with `range` set, 0 after the last, or -1. */
SM_MUST_USE int sm_range_iterator_next(struct sm_range_iterator *ranges, struct sm_error *err);

/* Sets `*terminator` to the bytes that must follow `range`, which holds whole records of `file`.
 * It is empty unless `range` ends the file. Returns 0 or -1. */
SM_MUST_USE int sm_range_get_missing_terminator(struct sm_file *file, struct sm_range range,
                                                struct sm_bytes *terminator, struct sm_error *err);
