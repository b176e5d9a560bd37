/* Splitting by scanning records: -l, -C and --by records. Pieces get exact decoded offsets. */
#pragma once

#include "plan/plan.h"

/* Appends the splits of `file_group` to `plan`: `split_count` of them or, if that is 0, as many as
 * -l or -C requires. Counts them in `*total`, which all threads share, to detect too many splits
 * early. Returns 0, or -1 with `err` filled. */
SM_MUST_USE int sm_divide_by_records(struct sm_plan *plan, const struct sm_file_group *file_group,
                                     atomic_size_t *total, struct sm_error *err);

/* Appends the splits of one range of a scratch copy to `plan`, as many as -s, -l or -C requires.
 * The range starts at `starts`, one boundary for each mate, and ends before record `end_record`. It
 * must not be empty. Returns 0, or -1 with `err` filled. */
SM_MUST_USE int sm_divide_range(struct sm_plan *plan, const struct sm_boundary *starts,
                                uint64_t end_record, struct sm_error *err);
