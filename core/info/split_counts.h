/* Counts the records of splits. */
#pragma once

#include "splitmount.h"

/* Sets `*counts` to the number of records that the split at `position` has in each mate, and to
 * the decoded size of those of all mates. Returns 0, or -1 with `err` filled. */
SM_MUST_USE int sm_split_count_records(struct sm_plan *plan, size_t position,
                                       struct sm_counts *counts, struct sm_error *err);
