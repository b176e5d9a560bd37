/* Plans that sample or reorder a pipe as it arrives, so that it needs no spool. Their dataset has
 * one file, of the pipe's first bytes, and the segmenter supplies the rest. */
#pragma once

#include "plan/plan.h"

/* Whether `settings` assign records to splits in turn, and to at most `max_split_count`. */
bool sm_settings_can_distribute(const struct sm_settings *settings, size_t max_split_count);

/* Computes the splits of `plan`, for which sm_plan_start_streaming has returned 1. If
 * `is_distributed`, the records are read only as the splits are sent; otherwise they go to a
 * scratch copy now. Returns 1, 0 if the format needs a spool, or -1 with `err` filled. */
SM_MUST_USE int sm_plan_reorder_pipe(struct sm_plan *plan, bool is_distributed,
                                     struct sm_error *err);
