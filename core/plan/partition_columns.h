/* Decides whether records from several Hive partitions can be mixed without losing a column. */
#pragma once

#include "dataset/dataset.h"

/* Returns 0 if the records of `dataset` have their partition's columns, with the values that are in
 * their file's path. Otherwise fails with ENOTSUP, saying that `action` would mix the partitions of
 * `a` and `b`; `remedy` is the alternative to --drop-partitions. Reads the first record of each
 * file, or all if its format has no fixed columns. */
SM_MUST_USE int sm_check_partition_columns(const struct sm_dataset *dataset,
                                           const struct sm_file *a, const struct sm_file *b,
                                           const char *action, const char *remedy,
                                           struct sm_error *err);
