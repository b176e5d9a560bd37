/* Detects keys that were already selected by --weights with the same seed. Their draws are no
 * longer uniform, so drawing them again gives the wrong shares, or an empty split.
 *
 * The sample is a one-permutation MinHash: each slot holds the draw of one of the distinct keys
 * that hash to it, chosen by bits that do not decide the split. It has a fixed size, and does not
 * depend on the order or frequency of keys. */
#pragma once

#include "base/binary_search.h"
#include "options/options.h"

/* Returns the index of the split whose share of the 64-bit range contains `draw`. */
static inline size_t sm_find_weighted_split(const sm_weights *weights, uint64_t draw)
{
    const uint64_t *sums = weights->items;
    uint64_t point =
        __extension__(uint64_t)((unsigned __int128)draw * sums[weights->count - 1] >> 64);

    SM_PARTITION_POINT(split, weights->count, sums[i] <= point)
    return split;
}

/* Starts zeroed. Any number of threads may add to it. */
struct sm_draw_sample {
    _Atomic uint64_t slots[1 << 16]; /* rotated draws; 0 if empty */
};

/* Moves the bits that decide the split to the least significant end. */
enum { SM_DRAW_ROTATION = 24 };

static inline void sm_draw_sample_add(struct sm_draw_sample *sample, uint64_t draw)
{
    _Atomic uint64_t *slot = &sample->slots[draw % SM_COUNT(sample->slots)];
    uint64_t rotated = draw << SM_DRAW_ROTATION | draw >> (64 - SM_DRAW_ROTATION);

    for (uint64_t current = *slot; current < rotated;)
        if (atomic_compare_exchange_weak(slot, &current, rotated))
            break;
}

/* Fails with EINVAL if uniform draws would give these shares with a probability below 1e-9. */
SM_MUST_USE int sm_draw_sample_check(const struct sm_draw_sample *sample,
                                     const struct sm_settings *settings, struct sm_error *err);
