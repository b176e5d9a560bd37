/* Loads a shared library on first use, so that commands that do not need it start faster. */
#pragma once

#include "base/error.h"

/* A function's name, and the offset of the pointer that receives its address. */
struct sm_symbol {
    const char *name;
    size_t offset;
};

/* Opens `soname`, which stays loaded, and stores each symbol's address in the struct at
 * `functions`. Returns null, or the message of dlerror(3). */
SM_MUST_USE const char *sm_load_shared_library(const char *soname, const struct sm_symbol *symbols,
                                               size_t symbol_count, void *functions);
