/* Groups of threads that are joined together. */
#pragma once

#include "base/cpu_count.h"
#include "splitmount.h"

#include <pthread.h>

/* Starts zeroed. */
struct thread_group {
    pthread_t *ids;
    size_t count;
};

/* Adds to `threads` a thread that calls `run(argument)` with every signal blocked, so that the main
 * thread receives them. Returns 0, or -1 with `err` filled. */
int thread_group_add(struct thread_group *threads, void *(*run)(void *), void *argument,
                     struct sm_error *err);

/* Joins every thread in `threads`, and leaves it empty. */
void thread_group_join(struct thread_group *threads);

/* Returns how many threads RLIMIT_NOFILE allows, at least 1, if each opens `descriptors_each`. */
size_t get_thread_limit_for_descriptors(size_t descriptors_each);
