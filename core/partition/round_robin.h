/* Distributes the groups of a pipe to splits in turn, as they arrive and with no scratch copy. Each
 * split has a bounded queue and a consumer thread. A consumer whose queue is empty reads the next
 * batch for all, so the slowest consumer limits the rate. */
#pragma once

#include "boundary/key_group.h"
#include "dataset/dataset.h"

struct sm_round_robin;

/* The `remainder` of `input` must not have returned a segment yet. Returns null with `err` filled
 * on failure. */
SM_MUST_USE struct sm_round_robin *sm_round_robin_new(const struct sm_dataset *input,
                                                      const struct sm_grouping *grouping,
                                                      const struct sm_settings *settings,
                                                      struct sm_error *err);
void sm_round_robin_free(struct sm_round_robin *round_robin);

/* Waits for the next groups of `split`, and replaces the content of `groups` with them. Returns 1,
 * 0 at the end of the input, or -1 with `err` filled. */
SM_MUST_USE int sm_round_robin_take(struct sm_round_robin *round_robin, size_t split,
                                    struct sm_buffer *groups, struct sm_error *err);

/* Discards the further groups of `split`, so that its queue does not block the others. */
void sm_round_robin_close_queue(struct sm_round_robin *round_robin, size_t split);
