/* --paired: groups files into rows of mates. Functions that return int return 0, or -1 with `err`
 * filled. */
#pragma once

#include "dataset/dataset.h"

/* Reorders the files of `dataset` into rows of mates and drops the others. Fails with EBADMSG if a
 * file that should have a mate has none. */
SM_MUST_USE int sm_dataset_pair_files(struct sm_dataset *dataset, struct sm_error *err);

/* Without --paired: issues a notice if two files of `dataset` are named as mates. */
void sm_dataset_notice_pairs(struct sm_dataset *dataset);

/* Verifies that the first `max_records` records of each R1 match those of its mates. */
SM_MUST_USE int sm_dataset_check_mates(struct sm_dataset *dataset, uint64_t max_records,
                                       struct sm_error *err);
