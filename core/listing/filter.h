/* The include, exclude and hidden-name filter, for directories and zips. Private to core/listing.
 */
#pragma once

#include "listing/listing.h"

/* Returns "DIRECTORY/NAME", which the caller frees, or null with `err` filled. */
SM_MUST_USE char *sm_join_path(const char *directory, const char *name, struct sm_error *err);

/* Returns a copy of the first `size` bytes of `path`, or null with `err` filled. */
char *sm_copy_path_prefix(const char *path, size_t size, struct sm_error *err);

/* Whether --include and --exclude accept `relative_path`. Only --exclude applies to a directory. */
bool sm_filter_is_included(const struct sm_listing_rules *rules, const char *relative_path,
                           bool is_directory);

/* As sm_filter_is_included, and counts a rejected path in listing->filtered_count. */
bool sm_filter_apply_patterns(struct sm_listing *listing, const char *relative_path,
                              bool is_directory);
/* Whether the base name `name` is skipped as hidden. Updates listing->hidden_count. */
bool sm_filter_apply_hidden(struct sm_listing *listing, const char *name);

/* Returns 1 to descend into the subdirectory `path`, 0 to skip it, or -1 with EISDIR. */
SM_MUST_USE int sm_filter_check_subdirectory(const struct sm_listing *listing, const char *path,
                                             struct sm_error *err);

/* Filters each component of `path` after `root`, as a directory traversal would, and if
 * `is_glob_match`, the one before `root` too. `relative_path` points into `path`, which is modified
 * and restored. Returns 1 to keep the path, 0 to skip it, or -1 with `err` filled. */
SM_MUST_USE int sm_filter_apply_components(struct sm_listing *listing, char *path, char *root,
                                           const char *relative_path, bool is_glob_match,
                                           bool is_directory, struct sm_error *err);

/* Returns -1 with EBADMSG, for the output directory `path` of an unfinished Hadoop or Spark job. */
int sm_fail_uncommitted(const char *path, struct sm_error *err);

/* Moves `entry` into the listing. Returns 0, or -1 with `err` filled. */
SM_MUST_USE int sm_filter_add(struct sm_listing *listing, struct sm_listing_entry *entry,
                              struct sm_error *err);

/* Adds `err` to listing->unreadable and returns 0 if sm_is_unreadable accepts its code. Otherwise
 * returns -1. */
SM_MUST_USE int sm_filter_record_unreadable(struct sm_listing *listing, struct sm_error *err);
