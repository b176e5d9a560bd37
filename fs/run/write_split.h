/* Writes a split to files: the `split` command's equivalent of running a process. */
#pragma once

#include "common/run_settings.h"

/* Returns the path of the part of `split` and `mate` in `staging_directory`, which the caller
 * frees, or null if memory runs out. */
char *make_staged_path(const struct run_settings *settings, const struct split *split,
                       enum sm_mate mate, const char *staging_directory);

/* Writes `split` into `staging_directory`, as one file or one per mate. Only `advance` and
 * `context` of `sink` are set. Returns 0, or -1 with `err` filled. */
int write_split(const struct run_settings *settings, const struct split *split,
                const char *staging_directory, struct sm_sink sink, struct sm_error *err);
