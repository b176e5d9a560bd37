/* --locations: parses a block map, with one line of path, offset, length and hosts per block. */
#pragma once

#include "plan/plan.h"

/* Sets the hosts of each split of `plan`, if --locations was given. Returns 0, or -1 with `err`
 * filled. */
SM_MUST_USE int sm_plan_locate_hosts(struct sm_plan *plan, struct sm_error *err);
