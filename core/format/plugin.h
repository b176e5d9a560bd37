/* Loading a user's format from a shared object. */
#pragma once

#include "base/error.h"
#include "splitmount_format.h"

/* Loads the shared object `path` and copies its table to `*format`. Returns 0, or -1 with `err`
 * filled. `*library` is set even on failure, for sm_plugin_unload. */
SM_MUST_USE int sm_plugin_load(const char *path, void **library, struct sm_format *format,
                               struct sm_error *err);
void sm_plugin_unload(void *library);
