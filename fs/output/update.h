/* --update: identifies each split by its source and the job's settings, and compares that with the
 * part manifest. Functions that return int return -1 with `err` filled on failure. */
#pragma once

#include "output/part_manifest.h"
#include "output/part_names.h"
#include "output/script_manifest.h"

/* Returns 1 if `settings->output` is a complete update of the files that `options` list, by the
 * same command; or 0. Reads none of those files, and writes nothing. */
int update_is_current(const struct run_settings *settings, const struct sm_options *options,
                      struct sm_error *err);

/* Fills the zeroed `manifest` with the digests of the job, and a record for each split of `plan`
 * that lacks only its done marker. Returns 0. */
int update_describe_splits(const struct run_settings *settings, struct sm_plan *plan,
                           const struct dependencies *dependencies, struct part_manifest *manifest,
                           struct sm_error *err);

/* Gives each record of `manifest` the done marker of the same split in `old_manifest`, if that
 * split's files are all in the sorted `leaves`. Returns 0. Fails with ENOENT if a source has gone,
 * unless `settings->prune`. */
int update_find_kept_splits(const struct run_settings *settings,
                            const struct part_manifest *old_manifest, const sm_string_list *leaves,
                            struct part_manifest *manifest, struct sm_error *err);
