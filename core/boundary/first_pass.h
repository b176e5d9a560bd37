/* The first pass over a file's records, which extends its record index.
 *
 * One scanner, the verified one, visits every step of the pass (see scan_chunk.h) in order. Over a
 * long distance, threads scan the chunks ahead of it speculatively, and it skips each step that one
 * of them took from the same boundary. It scans all others itself, and only its errors are
 * reported. So the results do not depend on the guesses or on the thread count. */
#pragma once

#include "boundary/scanner.h"

struct sm_first_pass {
    struct sm_scanner *scanner; /* at a true boundary, with its position up to date */
    struct sm_scan_limit limit;
    uint64_t unit_bit; /* the pass also ends once it has entered the unit that starts here */
    const _Atomic uint64_t *requested_stored; /* the largest stored offset that any thread needs */
    /* Called after each step, even a failed one, on any thread but one at a time. It must update
     * the position of `scanner`. Returns 0 or -1. */
    int (*publish)(void *context, struct sm_scanner *scanner, struct sm_error *err);
    void *context;
};

/* Advances request->scanner to the end of the pass. No thread outlives the call. Returns 0, or -1
 * with `err` filled. */
SM_MUST_USE int sm_first_pass_run(const struct sm_first_pass *request, struct sm_error *err);

/* Returns whether a long pass over `file` can use several threads. */
bool sm_file_scans_in_parallel(struct sm_file *file);
