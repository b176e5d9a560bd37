/* Validates and reads a finished output directory. Functions return 0, or -1 with `err` filled. */
#pragma once

#include "output/job_file.h"

/* Fails with EBADMSG if `path` is an output directory that lacks _SUCCESS or a part. */
int output_directory_check_complete(const char *path, enum storage_mode mode, struct sm_error *err);

/* As output_directory_check_complete; if `path` is a Hive partition, also checks its ancestors.
 * Of a URL, checks only the ancestors: the listing shows whether it has a job file. */
int check_input_complete(const char *path, enum storage_mode mode, struct sm_error *err);

/* Writes the parts of the job in `path` to standard output in split order, decoded and gathered as
 * by `run`. Uses `gather` and `drop_partitions` of `settings`. Fails with EXDEV, before it
 * writes, if the parts are in several Hive partitions whose columns they may lack. */
int output_directory_print(const char *path, const struct run_settings *settings,
                           struct sm_error *err);
