/* Compiles --group-by and validates keys. Functions return 0, or -1 with `err` filled. */
#pragma once

#include "boundary/key_group.h"
#include "dataset/dataset.h"

/* Fills `grouping` from `settings`. The caller frees `grouping->key`. */
SM_MUST_USE int sm_grouping_read(struct sm_grouping *grouping, const struct sm_settings *settings,
                                 struct sm_error *err);

/* Fails if a file of `dataset` lacks the column of `key`, or no sampled record has the key.
 * `option` and `text` are the option's name and value, for the error message. A null `key` passes.
 */
SM_MUST_USE int sm_dataset_check_key(const struct sm_dataset *dataset, struct sm_key *key,
                                     const char *option, const char *text, struct sm_error *err);

/* sm_dataset_check_key cannot reject a sparse field from the first bytes of a pipe. This checks the
 * --key `text`, which may be null, in the reordered `copy` of the whole pipe. */
SM_MUST_USE int sm_check_key_in_pipe_copy(const struct sm_dataset *copy, const char *text,
                                          struct sm_error *err);
