/* Parses comma-separated option lists, as in -o and in directory names under a mount's by/. */
#pragma once

#include "splitmount.h"

/* Calls `callback` with `context` for each name or name=value in `list`; `value` is null if absent.
 * Each _ in a name becomes -. A value may contain commas if they are backslash-escaped or it is
 * double-quoted. Returns 0, or -1 with `err` filled at the first failure. */
int parse_option_list(const char *list,
                      int (*callback)(void *context, const char *name, const char *value,
                                      struct sm_error *err),
                      void *context, struct sm_error *err);
