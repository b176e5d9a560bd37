/* Computes the CRC-32 of a zip member whose bytes are read in any order, any number of times.
 * Thread-safe. */
#pragma once

#include "source/source.h"

#include <pthread.h>

struct sm_crc_accumulator {
    uint64_t size;
    pthread_mutex_t lock;                 /* guards the fields below */
    SM_ARRAY(struct sm_interval) counted; /* sorted, disjoint and not adjacent */
    uint32_t crc;
};

void sm_crc_accumulator_free(struct sm_crc_accumulator *accumulator);

/* Adds the part of `bytes`, read at `offset`, that has not been counted. To bound memory, it may
 * skip a range that neither starts at 0 nor adjoins a counted one. Returns 0, or -1 with ENOMEM. */
SM_MUST_USE int sm_crc_accumulator_add(struct sm_crc_accumulator *accumulator,
                                       struct sm_bytes bytes, uint64_t offset,
                                       struct sm_error *err);

/* Returns the first uncounted interval in `within`, which is empty if there is none. */
struct sm_interval sm_crc_accumulator_find_gap(struct sm_crc_accumulator *accumulator,
                                               struct sm_interval within);

/* Returns whether every byte has been counted, in which case `*crc` is the result. */
bool sm_crc_accumulator_get_crc(struct sm_crc_accumulator *accumulator, uint32_t *crc);
