/* File names of the parts in an output directory. */
#pragma once

#include "base/buffer.h"
#include "common/run_settings.h"
#include "output/part_sources.h"
#include "output/storage.h"

/* Returns 0 if --name gives each split of `plan` a valid, unique, non-hidden name, or -1 with `err`
 * filled (EINVAL). */
int check_part_names(const struct run_settings *settings, struct sm_plan *plan,
                     struct sm_error *err);

/* Appends the last component of the part name of `split` to `out`, NUL-terminated. `mate` is SM_ALL
 * unless the split is written as one file per mate. */
void append_part_name(const struct run_settings *settings, const struct split *split,
                      enum sm_mate mate, struct sm_buffer *out);

/* Appends the directories of `split` and then those of --name, each with a slash, to `out`,
 * NUL-terminated. */
void append_part_directory(const struct run_settings *settings, const struct split *split,
                           struct sm_buffer *out);

/* Returns what ends the name of each staged file: STAGED_SUFFIX (staged_suffix.h), or "". */
const char *get_staged_suffix(const struct run_settings *settings);

/* Sorts `names` and returns one that occurs more than once, or null. */
const char *find_duplicate_name(sm_string_list *names);

/* Fills `err` with EINVAL for the duplicate `name`, and returns -1. */
int fail_duplicate_name(const char *name, struct sm_error *err);
