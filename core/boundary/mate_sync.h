/* Paired reads: splits two files at the same reads.
 *
 * R1 is split by a sequential scan, and R2 after as many reads. A boundary carries a digest of
 * all the read names before it, so comparing two digests checks every read so far. No range of
 * either file is returned before that check. If the files differ, the error names the first
 * mismatched read. */
#pragma once

#include "boundary/range_iterator.h"

/* Tracks the ranges of R1 in R2. */
struct sm_mate_cursor {
    struct sm_scanner scanner;
    struct sm_range range; /* the same reads as R1's range */
};

/* Calls sm_range_iterator_next on `first` and returns as it does, with `mate_cursor->range` set
 * to the same reads in `second`. `mate_cursor` starts zeroed and may be reused for later pieces;
 * the caller frees its scanner. */
SM_MUST_USE int sm_mates_next(struct sm_range_iterator *first, struct sm_mate_cursor *mate_cursor,
                              struct sm_file *second, struct sm_error *err);

/* Sets `*digest` to the digest of the first read name in `file`, or 0 if it has no read. Returns
 * 0 or -1. */
SM_MUST_USE int sm_mates_hash_first_name(struct sm_file *file, uint64_t *digest,
                                         struct sm_error *err);

/* Returns 0 if the first `max_records` read names of `first` and `second` match (all of them, if
 * there are fewer), or -1 with EBADMSG. */
SM_MUST_USE int sm_mates_check(struct sm_file *first, struct sm_file *second, uint64_t max_records,
                               struct sm_error *err);
