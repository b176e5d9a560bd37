/* Glob and brace expansion. The functions return 0, or -1 with `err` filled. */
#pragma once

#include "base/buffer.h"

#define SM_WILDCARDS "*?[{"

static inline bool sm_is_dot_entry(const char *name)
{
    return strcmp(name, ".") == 0 || strcmp(name, "..") == 0;
}

/* Appends the matches of `pattern` to `paths`, unsorted. If `match_hidden`, wildcards match a
 * leading dot too.
 */
SM_MUST_USE int sm_glob(const char *pattern, bool match_hidden, sm_string_list *paths,
                        struct sm_error *err);

/* Appends the expansions of each {a,b} in `pattern` to `patterns`, as fnmatch(3) lacks braces. */
SM_MUST_USE int sm_expand_braces(const char *pattern, sm_string_list *patterns,
                                 struct sm_error *err);
