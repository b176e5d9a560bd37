/* Plans that reorder records. Their pieces refer to a scratch copy instead of the input files.
 * Functions return 0, or -1 with `err` filled. */
#pragma once

#include "plan/plan.h"

/* For a `plan` whose settings sample or reorder: draws the sample, creates the copy or finds it in
 * the cache, and computes the splits. */
SM_MUST_USE int sm_plan_divide_copy(struct sm_plan *plan, struct sm_error *err);

/* Creates or finds the copy for a loaded `plan`, and points its pieces at it. Fails with EBADMSG if
 * they do not fit. `name` identifies the plan in error messages. */
SM_MUST_USE int sm_plan_restore_reordering(struct sm_plan *plan, const char *name,
                                           struct sm_error *err);
