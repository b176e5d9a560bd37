/* Interned byte strings, valid until the pool is freed. A string equal to a recent one shares its
 * copy, which is common for the headers of a dataset's files. Thread-safe. */
#pragma once

#include "base/buffer.h"

#include <pthread.h>

struct sm_string_pool {
    pthread_mutex_t lock;
    SM_ARRAY(struct sm_bytes) copies;
};

#define SM_STRING_POOL_INIT ((struct sm_string_pool){.lock = PTHREAD_MUTEX_INITIALIZER})

/* Points `bytes` at a NUL-terminated copy. Returns 0, or -1 with `err` filled. */
SM_MUST_USE int sm_string_pool_intern(struct sm_string_pool *pool, struct sm_bytes *bytes,
                                      struct sm_error *err);
void sm_string_pool_free(struct sm_string_pool *pool);
