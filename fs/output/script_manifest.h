/* .splitmount/scripts, which has a line "HASH PATH" for each script that the command names, so that
 * the parts of one job do not come from two versions of a script unnoticed. */
#pragma once

#include "output/output_directory.h"

/* What a command's outputs depend on, besides its words and its split. */
struct dependencies {
    uint64_t scripts_digest; /* of its scripts, and of a program that is named by its path */
    uint64_t files_digest;   /* of the other regular files that its ARGs name */
    /* Whether an ARG or a script mentions the split's index, the number of splits, or the path of
     * the source as listed. */
    bool uses_index;
    bool uses_count;
    bool uses_path;
};

/* Fills `out` for `settings->command`, which may be null. Returns 0, or -1 with `err` filled. */
int find_dependencies(const struct run_settings *settings, struct dependencies *out,
                      struct sm_error *err);

/* Records the scripts' current hashes in `directory`. Returns 0, or -1 with `err` filled: EEXIST if
 * a script has changed since a split was done, unless `allow_script_change` is set. */
int script_manifest_update(const struct directory *directory, struct sm_error *err);
