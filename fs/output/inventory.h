/* One listing of a whole output directory, and which of its files splitmount wrote. Names are
 * leaves, as in `list_all` of struct storage. Functions that return int return 0, or -1 with `err`
 * filled. */
#pragma once

#include "output/output_directory.h"

/* The leaves inside parts that are directories. A replacement writes one entry, and a plain job one
 * for each such split. Jobs of 0.2.0 have none, so everything inside their parts counts as theirs.
 */
#define CONTENTS_NAME STATE_PREFIX "contents"

struct name_range {
    char *const *items;
    size_t count;
};

/* Returns the names of the sorted `names` that start with `prefix`. */
struct name_range find_names_with_prefix(const sm_string_list *names, const char *prefix);

/* Returns those of the sorted `leaves` that make up the file or directory `name`. */
struct name_range find_leaves(const sm_string_list *leaves, const char *name);

/* Returns 1 if each file of `done_marker` is in `leaves`, 0 if not, or -1. */
int has_marker_files(const sm_string_list *leaves, const char *done_marker, struct sm_error *err);

/* For split `index` of a plain job: records the leaves inside the directories that are staged in
 * `staging_path`, if there are any. `prefix` is the directory that they will be committed to. */
int record_staged_contents(const struct directory *directory, size_t index,
                           const char *staging_path, struct sm_bytes prefix, struct sm_error *err);

/* Fills the empty `owned` with those of `leaves` that are in the parts of `job`, sorted. `manifest`
 * is that of an update. Fails with EEXIST if `job` is unfinished, and may have written another. */
int find_owned_leaves(struct storage *storage, const struct job *job,
                      const struct part_manifest *manifest, const sm_string_list *leaves,
                      sm_string_list *owned, struct sm_error *err);
