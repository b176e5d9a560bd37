/* --sample, which replaces the input of a plan before any mode divides or reorders it. Functions
 * return 0, or -1 with `err` filled. */
#pragma once

#include "plan/plan.h"

/* Sets `plan->divided` to the dataset's sample, which it draws unless an earlier plan has. Does
 * nothing without --sample. If `plan->is_sent_once` and the sample can be streamed, the sample is
 * left without records, and `plan->defers_sample` is set. */
SM_MUST_USE int sm_plan_sample(struct sm_plan *plan, struct sm_error *err);

/* Draws the sample of a plan that has `defers_sample`, and passes its records to `writer`. */
SM_MUST_USE int sm_plan_send_sample(struct sm_plan *plan, struct sm_writer writer,
                                    struct sm_error *err);
