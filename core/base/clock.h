/* clock_gettime results as 64-bit integers, and a condition wait with a timeout. */
#pragma once

#include <pthread.h>
#include <stdint.h>
#include <time.h>

enum { SM_NS_PER_SECOND = 1000 * 1000 * 1000 };

static inline int64_t sm_get_clock_ns(clockid_t clock)
{
    struct timespec now;

    clock_gettime(clock, &now);
    return (int64_t)now.tv_sec * SM_NS_PER_SECOND + now.tv_nsec;
}

static inline int64_t sm_get_monotonic_us()
{
    return sm_get_clock_ns(CLOCK_MONOTONIC) / 1000;
}

static inline int64_t sm_get_monotonic_ms()
{
    return sm_get_monotonic_us() / 1000;
}

/* As pthread_cond_wait(3), but returns after at most `timeout_ms`. */
static inline void sm_cond_wait_ms(pthread_cond_t *condition, pthread_mutex_t *mutex,
                                   int timeout_ms)
{
    int64_t deadline_ns = sm_get_clock_ns(CLOCK_MONOTONIC) + timeout_ms * INT64_C(1000000);
    struct timespec deadline = {deadline_ns / SM_NS_PER_SECOND, deadline_ns % SM_NS_PER_SECOND};

    pthread_cond_clockwait(condition, mutex, CLOCK_MONOTONIC, &deadline);
}
