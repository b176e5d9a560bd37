/* An ordered parallel pipeline. Threads take tasks one at a time from a sequential producer and
 * process them concurrently. A task may have one ordered section, which runs after the ordered
 * sections of all earlier tasks. */
#pragma once

#include "base/error.h"

struct sm_pipeline_task {
    struct sm_pipeline *pipeline;
    uint64_t index; /* from 0, in the order of `take_task` calls */
};

/* `worker` is one thread's state, of `worker_size` bytes. */
struct sm_pipeline_ops {
    size_t worker_size;
    /* Loads the next task into `worker`, under a mutex. Returns 1, 0 at the end, or -1. */
    int (*take_task)(void *worker, struct sm_error *err);
    /* Returns 0 or -1. */
    int (*process_task)(void *worker, struct sm_pipeline_task task, struct sm_error *err);
    void (*free_worker)(void *worker);
};

/* Runs all tasks on up to `thread_count` threads, each with its own copy of `initial_worker`. A
 * failure stops new tasks from starting. Returns 0, or -1 with the error of the failed task that
 * has the lowest index, which does not depend on timing. */
SM_MUST_USE int sm_pipeline_run(size_t thread_count, const struct sm_pipeline_ops *ops,
                                const void *initial_worker, struct sm_error *err);

/* Blocks until all tasks before `task` have called sm_pipeline_end_turn. Returns false if one of
 * them failed; `task` must then discard its results. It may be called repeatedly. */
bool sm_pipeline_await_turn(struct sm_pipeline_task task);

/* Ends the ordered section of `task`, waiting for its turn first. If any task awaits its turn, all
 * tasks that succeed must call this. */
void sm_pipeline_end_turn(struct sm_pipeline_task task);
