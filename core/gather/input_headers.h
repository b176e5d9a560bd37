/* Gathering a plan's own files, whose headers are known beforehand. */
#pragma once

#include "plan/plan.h"

/* Returns 0 if one header can stand for all those in the splits of `plan`. That is the first,
 * unless their union is appended to `merged`. Otherwise returns -1 with `err` filled: EBADMSG names
 * the two files and what differs. */
SM_MUST_USE int sm_plan_merge_headers(const struct sm_plan *plan, struct sm_buffer *merged,
                                      struct sm_error *err);

/* Returns whether the plan has several files with content, each of which is one document or binary
 * file by detection. Only a gatherer can tell whether those make one file. */
bool sm_plan_has_only_whole_files(const struct sm_plan *plan);
