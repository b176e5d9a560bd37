/* Threads that run in the background of the caller's program. */
#pragma once

#include <pthread.h>
#include <signal.h>

/* As pthread_create(3), but the thread blocks all signals, whatever the program does with them
 * later. Returns 0 or an errno value. */
static inline int sm_thread_start(pthread_t *thread, void *(*run)(void *context), void *context)
{
    sigset_t all_signals;
    sigset_t saved_mask;

    sigfillset(&all_signals);
    pthread_sigmask(SIG_SETMASK, &all_signals, &saved_mask);
    int code = pthread_create(thread, nullptr, run, context);
    pthread_sigmask(SIG_SETMASK, &saved_mask, nullptr);
    return code;
}
