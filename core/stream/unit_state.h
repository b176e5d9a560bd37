/* Copies of what the index knows about a unit, and decoding until it knows more. Private to
 * core/stream. The caller must not hold the pool lock.
 *
 * Functions that return int return 0 with `*state` up to date, or -1 with `err` filled. */
#pragma once

#include "stream/decoder_pool.h"

struct sm_unit_state {
    struct sm_unit *unit;
    uint64_t known_size;
    uint64_t end_bit;
    struct sm_block_boundary last_boundary;
};

/* Loads the index, and adds the unit at `start_bit` if it is new. */
SM_MUST_USE int sm_unit_get_state(struct sm_block_index *blocks, uint64_t start_bit,
                                  struct sm_unit_state *state, struct sm_error *err);

/* Returns the state of the last known unit that starts at or before `stored_bit`. */
struct sm_unit_state sm_unit_get_preceding_state(struct sm_block_index *blocks,
                                                 uint64_t stored_bit);

SM_MUST_USE int sm_unit_decode_next_page(struct sm_block_index *blocks, struct sm_unit_state *state,
                                         bool drop_behind, struct sm_error *err);

/* Decodes until the unit is known to hold `size` bytes, or to end before that. */
SM_MUST_USE int sm_unit_decode_until(struct sm_block_index *blocks, uint64_t start_bit,
                                     uint64_t size, struct sm_unit_state *state,
                                     struct sm_error *err);
