/* Bottom-k sampling: retains, in arrival order, the byte strings that have the `capacity` lowest
 * distinct draws. It holds at most about twice as many as it retains. Not thread-safe. Functions
 * that take `err` return 0, or -1 with it filled. */
#pragma once

#include "base/buffer.h"

struct sm_reservoir_entry {
    uint64_t draw;
    uint32_t file_number;
    uint32_t size;
    uint32_t record_count;
};

/* The caller sets the first two members and zeroes the rest. */
struct sm_reservoir {
    uint64_t capacity;
    uint64_t max_draw; /* starts at UINT64_MAX; no entry with a higher draw can be retained */
    SM_ARRAY(struct sm_reservoir_entry) entries;
    struct sm_buffer bytes; /* of the entries, concatenated */
    size_t pruned_count;    /* of the entries after the last pruning */
};

void sm_reservoir_free(struct sm_reservoir *reservoir);

/* Adds `entry`, whose bytes are at `data`. May lower `max_draw`. */
SM_MUST_USE int sm_reservoir_add(struct sm_reservoir *reservoir, struct sm_reservoir_entry entry,
                                 const char *data, struct sm_error *err);

/* Removes all entries but those that are retained. */
SM_MUST_USE int sm_reservoir_prune(struct sm_reservoir *reservoir, struct sm_error *err);
