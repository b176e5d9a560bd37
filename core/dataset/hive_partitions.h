/* The Hive partition of each table in a dataset. */
#pragma once

#include "dataset/dataset.h"

/* Sets `partition` in each open file, and the dataset's `is_partitioned`. */
SM_MUST_USE int sm_dataset_assign_partitions(struct sm_dataset *dataset, struct sm_error *err);

static inline const char *sm_file_get_partition(const struct sm_file *file)
{
    return file->partition ? file->partition : "";
}

static inline bool sm_files_share_partition(const struct sm_file *a, const struct sm_file *b)
{
    return a->partition == b->partition ||
           strcmp(sm_file_get_partition(a), sm_file_get_partition(b)) == 0;
}
