/* A cursor over one mate of a split: its pieces, their ranges, and their record blocks.
 * Functions that take `err` return -1 with it filled on failure. */
#pragma once

#include "boundary/mate_sync.h"
#include "plan/plan.h"
#include "stream/readahead.h"

/* Identifies the split and mate that a view or reader covers. */
struct sm_split_ref {
    struct sm_plan *plan;
    size_t split;
    enum sm_mate mate;
    bool outlives_call; /* its cursors outlive the API call, so may not start threads */
    bool is_one_piece;  /* covers only `piece` */
    size_t piece;
};

/* Fails unless the plan has such a split and mate. */
SM_MUST_USE int sm_split_ref_check(struct sm_split_ref split_ref, struct sm_error *err);

/* The same, and fails too if its records cannot be read one by one. */
SM_MUST_USE int sm_split_ref_check_records(struct sm_split_ref split_ref, struct sm_error *err);

static inline bool sm_split_ref_is_interleaved(struct sm_split_ref split_ref)
{
    return split_ref.mate == SM_ALL && sm_plan_get_mate_count(split_ref.plan) > 1;
}

struct sm_split_cursor {
    struct sm_plan *plan;
    struct sm_split split;
    struct sm_piece piece; /* its file is null before the first piece */
    size_t next_row;       /* of the split's pieces, which has one for each mate */
    size_t end_row;
    size_t advised_end_row; /* the sources of earlier pieces have had sm_source_advise */
    /* In a pair that was planned by bytes: the mate that is cut where R1 is. */
    struct sm_file *second;
    uint64_t consumed_size; /* of the piece, as advised */
    uint64_t stored_before; /* the lengths of earlier pieces */
    size_t column;          /* the mate's index in a row of pieces */
    /* Iterates over `piece`. In a pair that was planned by bytes it iterates over R1's piece,
     * and `mate_cursor` tracks it in the other file. */
    struct sm_range_iterator ranges;
    struct sm_mate_cursor mate_cursor;
    struct sm_range range; /* the current range */
    struct sm_scanner scanner;
    bool is_in_range;
    uint64_t range_offset;    /* the record offset of the current range's start */
    size_t interleaved_count; /* cursors that share its thread, itself included */
    bool may_start_threads;
    struct sm_readahead *ahead; /* of the piece */
};

/* Initializes `cursor` on `split_ref`. `mate_index` is 1 for R2 of interleaved mates, otherwise
 * 0. */
void sm_split_cursor_init(struct sm_split_cursor *cursor, struct sm_split_ref split_ref,
                          size_t mate_index);
void sm_split_cursor_free(struct sm_split_cursor *cursor);

/* Moves to the next piece and calls sm_range_iterator_start with `stepwise` and `checking`.
 * Returns false after the last piece. */
bool sm_split_cursor_next_piece(struct sm_split_cursor *cursor, bool stepwise, bool checking);

/* Returns 1 with `range` set to the piece's next range, 0 after its last, or -1. */
SM_MUST_USE int sm_split_cursor_next_range(struct sm_split_cursor *cursor, struct sm_error *err);

/* Lets idle cores decode the piece from `position` on. */
void sm_split_cursor_read_ahead(struct sm_split_cursor *cursor, struct sm_position position);

/* Returns a lower bound on the end offset of the current piece, in an uncompressed file. */
uint64_t sm_split_cursor_get_min_end(const struct sm_split_cursor *cursor);

/* Starts a scanner on the next range of any piece. Returns 1, 0 at the end, or -1. Unless
 * `keyed`, the records' offsets may be wrong, which can spare decoding all before the split. */
SM_MUST_USE int sm_split_cursor_scan_next_range(struct sm_split_cursor *cursor,
                                                struct sm_scanner *scanner, bool keyed,
                                                struct sm_error *err);

/* Returns the stored size of all pieces. `cursor` must not have advanced. */
uint64_t sm_split_cursor_get_stored_size(const struct sm_split_cursor *cursor);

/* Returns how many of the split's stored bytes precede `plain_offset` in the current range. For
 * a compressed file it is an estimate, and `plain_offset` is ignored. */
uint64_t sm_split_cursor_get_stored_done(const struct sm_split_cursor *cursor,
                                         uint64_t plain_offset);

/* sm_next_record_block under --max-line-length. */
SM_MUST_USE int sm_next_filtered_record_block(struct sm_scanner *scanner,
                                              const struct sm_plan *plan, uint64_t *skipped,
                                              struct sm_error *err);

/* Returns 1 with the scanner's next record block that has records, 0 at the range's end, or -1.
 * Record blocks that --max-line-length leaves out are added to `*skipped`. */
static inline int sm_next_record_block(struct sm_scanner *scanner, const struct sm_plan *plan,
                                       uint64_t *skipped, struct sm_error *err)
{
    int result = 0;

    if (plan->settings.max_line_length)
        return sm_next_filtered_record_block(scanner, plan, skipped, err);
    do
        result = sm_scanner_next_many(scanner, err);
    while (result > 0 && !scanner->context.records.count);
    return result;
}

/* Returns the file offset of record `index` of the scanner's last record block. */
static inline uint64_t sm_scanner_get_record_offset(const struct sm_scanner *scanner, size_t index)
{
    uint64_t offset = scanner->now.offset - scanner->record_block_size +
                      scanner->context.records.items[index].offset;

    /* A BOM is no part of the first line's value, but the line starts with it. */
    return offset == scanner->file->layout.bom_size && scanner->opens_file ? 0 : offset;
}
