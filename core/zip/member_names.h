/* Converts zip member names to unique relative paths that cannot escape the archive. */
#pragma once

#include "base/buffer.h"

struct sm_zip_member {
    char *name;
    uint32_t index; /* in the central directory */
    bool is_link;
    bool is_renamed; /* an earlier member has its original name */
};

typedef SM_ARRAY(struct sm_zip_member) sm_zip_members;

/* Returns `raw_name` without the components "", "." and "..", or `default_name` if none remains.
 * The caller frees it. Returns null with `err` filled if memory runs out. */
SM_MUST_USE char *sm_zip_sanitize_name(const char *raw_name, bool is_backslash_separator,
                                       const char *default_name, struct sm_error *err);

/* Sorts by name, and renames the second x.csv x~2.csv, and so on. Returns 0, or -1 with `err`
 * filled: EBADMSG, naming the archive `path`, if a new name collides. */
SM_MUST_USE int sm_zip_sort_names(sm_zip_members *members, const char *path, struct sm_error *err);
