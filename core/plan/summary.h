/* One line that says what a plan is of. */
#pragma once

#include "plan/plan.h"

void sm_plan_summarize(const struct sm_plan *plan, struct sm_buffer *out);
