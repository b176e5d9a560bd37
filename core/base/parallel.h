/* A parallel loop. */
#pragma once

#include "base/error.h"

/* Calls `task` for each index below `count`, on up to `threads` threads, the caller's included.
 * A failure stops later tasks from starting. The error is that of the lowest failed task, so it
 * does not depend on timing. */
SM_MUST_USE int sm_parallel_for(size_t threads, size_t count,
                                int (*task)(void *context, size_t index, struct sm_error *err),
                                void *context, struct sm_error *err);
