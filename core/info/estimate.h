/* Counts or estimates the records and decoded bytes of a group of files. */
#pragma once

#include "info/file_groups.h"

/* Each sets `record_count` and `decoded_size` of `group`, and returns 0, or -1 with `err` filled.
 * sm_info_group_estimate_counts takes what footers and indexes have, and reads bounded samples of
 * the other files. sm_info_group_count_records scans those files. */
SM_MUST_USE int sm_info_group_estimate_counts(struct sm_info_group *group, struct sm_error *err);
SM_MUST_USE int sm_info_group_count_records(struct sm_info_group *group, struct sm_error *err);
