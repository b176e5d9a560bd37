/* Checks that an input can be reordered. Functions that take `err` return 0, or -1 with it
 * filled. */
#pragma once

#include "dataset/dataset.h"

/* Fails unless the dataset's records make one valid file in any order. */
SM_MUST_USE int sm_reorder_validate(struct sm_dataset *dataset, const struct sm_settings *settings,
                                    struct sm_error *err);

/* Fails if none of a file's records has `key`, the compiled --key; passes without that option.
 * It reads each file up to the first record that has it. */
SM_MUST_USE int sm_check_key_in_each_file(const struct sm_dataset *dataset,
                                          const struct sm_settings *settings,
                                          const struct sm_key *key, struct sm_error *err);

/* Returns the row of mates whose headers the output uses: the first that has records or, if none
 * has, the first that is not empty. */
struct sm_file *const *sm_find_header_sources(const struct sm_dataset *dataset);

/* Returns 0 if --sample can apply to the files of `dataset`, or -1 with `err` filled. */
SM_MUST_USE int sm_sample_validate(struct sm_dataset *dataset, struct sm_error *err);
