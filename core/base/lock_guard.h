/* Holding a mutex until the end of a scope, so that a critical section can return early. */
#pragma once

#include <pthread.h>

static inline void sm_unlock_indirect(pthread_mutex_t *const *mutex)
{
    pthread_mutex_unlock(*mutex);
}

/* Declares a guard that locks `mutex` here, and unlocks it at the end of the enclosing block. */
#define SM_LOCK_GUARD(mutex)                                                                       \
    [[gnu::cleanup(sm_unlock_indirect)]] pthread_mutex_t *const lock_guard = (mutex);              \
    pthread_mutex_lock(lock_guard)
