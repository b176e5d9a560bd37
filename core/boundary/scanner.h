/* The record scanner: reads a range of a file into a sliding window and parses it with the
 * file's format. A scanner is not thread-safe. Functions that take `err` return -1 with it
 * filled on failure. */
#pragma once

#include "boundary/input_file.h"
#include "format/builtin_hooks.h"

/* When counting, a longer record is skipped without being buffered, if the format allows. */
constexpr size_t SM_COUNTED_RECORD_SIZE = 4 * SM_MIB;

/* A record boundary, with totals for the records before it. */
struct sm_boundary {
    struct sm_position position;
    uint64_t offset; /* in the decoded file */
    uint64_t records;
    /* Accumulated over those records: in a paired plan, a digest of the reads' names; with
     * layout.track_overlap, their coverage. */
    uint64_t accumulator;
};

/* Limits on a boundary's offset and records. */
struct sm_scan_limit {
    uint64_t offset;
    uint64_t records;
    bool pass; /* stop at the first boundary beyond the limits, not at the last within them */
};

#define SM_SCAN_TO_END ((struct sm_scan_limit){UINT64_MAX, UINT64_MAX, false})

static inline bool sm_scan_limit_allows(struct sm_scan_limit limit,
                                        const struct sm_boundary *boundary)
{
    return boundary->offset <= limit.offset && boundary->records <= limit.records;
}

struct sm_scanner {
    struct sm_file *file;
    struct sm_parser_context context;
    /* The window's start. Its position is stale until sm_scanner_update_position. `offset`
     * counts from the value given to sm_scanner_start; formats see it, but error messages use
     * the true offset. */
    struct sm_boundary now;
    uint64_t record_block_size; /* of the last record block, which ends at now.offset */
    bool opens_file;            /* set by the caller: the piece is the first of its file */

    bool validates;     /* set by the caller: counting also validates records */
    bool is_unfinished; /* set by the caller: the file may grow, so no window is `last` */
    /* Set by the caller if the scan may not start at a boundary: the window does not grow past this
     * size, and errors have no message. Otherwise 0. */
    size_t speculative_window_size;
    bool is_drained; /* the window reaches the range's end */
    bool has_met_trailer;
    bool has_seeked; /* the last block is not in the buffer; it started at `before` */
    struct sm_boundary before;
    struct sm_window window;
    struct sm_buffer buffer;
    struct sm_buffer record_prefix; /* the prefix of the last record that was skipped */
    uint64_t checked_offset;        /* groups up to here are within the length limit */
    struct sm_range unread;
    uint64_t position_offset;
    size_t read_size;
};

/* Starts `scanner`, which is zeroed or was used before, on the range of `file` from `from` to
 * `to`. With `drop_behind`, decoded pages are evicted once they have been read. */
void sm_scanner_start(struct sm_scanner *scanner, struct sm_file *file, struct sm_boundary from,
                      struct sm_position to, bool drop_behind);
/* As sm_scanner_start, up to the end of `file` and without drop-behind. */
void sm_scanner_start_at(struct sm_scanner *scanner, struct sm_file *file, struct sm_boundary from);
/* As sm_scanner_start, on the whole body of `file`. Returns 0 or -1. */
SM_MUST_USE int sm_scanner_start_on_body(struct sm_scanner *scanner, struct sm_file *file,
                                         bool drop_behind, struct sm_error *err);
void sm_scanner_free(struct sm_scanner *scanner);

/* Brings the position in `scanner->now` up to date with its offset. Returns 0 or -1. */
SM_MUST_USE int sm_scanner_update_position(struct sm_scanner *scanner, struct sm_error *err);

/* Returns 1 if bytes of the body are left, 0 if not, or -1. */
SM_MUST_USE int sm_scanner_has_more(struct sm_scanner *scanner, struct sm_error *err);

/* Returns 1 with the next record block's records in `context`, 0 at the end, or -1. A record block
 * of `skip_threshold` bytes or more may come back counted but without its records, so that it need
 * not fit in memory.
 */
SM_MUST_USE int sm_scanner_next(struct sm_scanner *scanner, uint64_t skip_threshold,
                                struct sm_error *err);

/* As sm_scanner_next, but it may return many short record blocks as one. */
SM_MUST_USE int sm_scanner_next_many(struct sm_scanner *scanner, struct sm_error *err);

/* Advances over record blocks in the window with the format's `skip`, which it must have. Never
 * passes `limit`, which must allow the current boundary. */
void sm_scanner_skip_records(struct sm_scanner *scanner, struct sm_scan_limit limit);

/* Advances `scanner` toward `limit`, counting records. Returns 1 at the limit or the range's
 * end; 0 at the first boundary past `pause_offset`; or -1, still at a boundary. */
SM_MUST_USE int sm_scanner_count(struct sm_scanner *scanner, struct sm_scan_limit limit,
                                 uint64_t pause_offset, struct sm_error *err);

/* Returns 1 if the window's start is certainly beyond `stored_offset`, 0 if not, or -1. */
SM_MUST_USE int sm_scanner_is_past(struct sm_scanner *scanner, uint64_t stored_offset,
                                   struct sm_error *err);

/* If the next key group has a record block of over `longest` bytes, skips the whole group.
 * Returns the number of records skipped, or -1. The group is buffered in memory. */
SM_MUST_USE int64_t sm_scanner_skip_long_group(struct sm_scanner *scanner, uint64_t longest,
                                               struct sm_error *err);

/* Advances from an arbitrary position to a record boundary, using the format's `sync`. Returns 1
 * there, or -1. Returns 0 if a search from the stored offset `search_limit` would end at the
 * same boundary, or if an unfinished range has run out. */
SM_MUST_USE int sm_scanner_sync(struct sm_scanner *scanner, uint64_t search_limit,
                                struct sm_error *err);
/* The same, using `sync` in place of the format's. */
SM_MUST_USE int sm_scanner_sync_with(struct sm_scanner *scanner, sm_sync_fn *sync,
                                     uint64_t search_limit, struct sm_error *err);
