/* Computes the splits of a plan. */
#pragma once

#include "plan/plan.h"

/* Divides `plan->divided` as the plan's settings specify. Returns 0, or -1 with `err` filled. */
SM_MUST_USE int sm_plan_divide(struct sm_plan *plan, struct sm_error *err);
