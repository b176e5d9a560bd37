/* The splits and names of a plan whose first level assigns records to partitions: the values of
 * --partition-by or --key, the sets of --weights, or the buckets of -n. A partition is one range of
 * the scratch copy. It is one split, unless a second level divides it. Functions return 0, or -1
 * with `err` filled. */
#pragma once

#include "plan/plan.h"

/* Fills the `keys` and `directories` of `plan`, if its partitions have any. */
SM_MUST_USE int sm_plan_name_partitions(struct sm_plan *plan, struct sm_error *err);

/* Appends the splits of each partition to `plan`. */
SM_MUST_USE int sm_plan_add_partitions(struct sm_plan *plan, struct sm_error *err);
