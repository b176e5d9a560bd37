/* One-time initialization that can fail. After a failure, the next call retries. */
#pragma once

#include "base/error.h"

#include <pthread.h>
#include <stdatomic.h>

struct sm_once {
    atomic_bool done;
    pthread_mutex_t lock; /* guards `running` */
    pthread_cond_t finished;
    bool running;
};

#define SM_ONCE_INIT                                                                               \
    ((struct sm_once){.lock = PTHREAD_MUTEX_INITIALIZER, .finished = PTHREAD_COND_INITIALIZER})

/* Calls `fill`, with no lock held, unless it has succeeded before. Concurrent callers wait. Returns
 * 0, or -1 with the error of `fill`. */
SM_MUST_USE int sm_once(struct sm_once *once, int (*fill)(void *context, struct sm_error *err),
                        void *context, struct sm_error *err);
