/* The steps of a scan, and the speculative scan of a chunk of a file.
 *
 * A step ends at the first record boundary past a grid point. Grid points depend only on the
 * position, so two scans that share one boundary share all later ones, wherever they started. A
 * speculative scan starts from a guess, and so proves nothing: its steps are valid only from a
 * boundary that a scan from the file's start has reached too. */
#pragma once

#include "boundary/scanner.h"

/* How to scan one file in chunks. */
struct sm_speculation {
    struct sm_file *file;
    sm_sync_fn *guess_boundary;
    bool is_certain; /* `guess_boundary` is the format's reliable `sync` */
    bool validates;  /* as in struct sm_scanner */
    bool drop_behind;
    size_t max_window_size;
    atomic_bool is_stopped; /* ends speculative scans early */
};

/* A boundary whose offset and record count are relative to an unknown base. */
struct sm_chunk_boundary {
    struct sm_boundary boundary;
    bool is_guess; /* otherwise, it is one step after the previous one, and has the same base */
};

struct sm_scan_chunk {
    struct sm_position start;   /* the start of a unit, or a multiple of unit_size in it */
    struct sm_position end;     /* the scan stops at the first boundary that is not before this */
    uint64_t search_limit;      /* the stored offset beyond which no boundary is guessed */
    struct sm_scan_limit limit; /* may end a step early; offsets count from the unit's start */
    struct sm_scanner scanner;
    SM_ARRAY(struct sm_chunk_boundary) boundaries; /* the result, in file order */
};

/* Returns the distance from a chunk's start to its first grid point. A scan from a wrong guess
 * usually fails or meets a true boundary within it. */
static inline uint64_t sm_get_warm_up_size(const struct sm_file *file)
{
    return file->io->unit_size / 16;
}

/* Advances `scanner`, whose position must be up to date, by one step but not beyond `limit`. With
 * `has_unit_grid`, no step passes the first grid point of a unit. Returns as sm_scanner_count
 * does. */
SM_MUST_USE int sm_scanner_step(struct sm_scanner *scanner, struct sm_scan_limit limit,
                                bool has_unit_grid, struct sm_error *err);

/* Replaces chunk->boundaries. An error only shortens the list, since it may be an effect of a wrong
 * guess. */
void sm_scan_chunk_speculate(struct sm_scan_chunk *chunk, const struct sm_speculation *speculation);

/* Returns the entry of chunk->boundaries that is at `position`, or null. */
const struct sm_chunk_boundary *sm_scan_chunk_find(const struct sm_scan_chunk *chunk,
                                                   struct sm_position position);

void sm_scan_chunk_free(struct sm_scan_chunk *chunk);
