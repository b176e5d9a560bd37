/* The state that the supervisor and all workers of a run share. */
#pragma once

#include "output/destination.h"
#include "run/command.h"
#include "run/failure_log.h"
#include "run/stderr_relay.h"

#include <signal.h>
#include <stdatomic.h>

struct run {
    const struct run_settings *settings;
    struct sm_plan *plan;
    struct sm_plan_info info;
    bool has_added_splits; /* `plan` was divided again for the workers; see default_splits.h */
    struct command_template command;
    struct destination *destination;
    struct stderr_relay *stderr_relay; /* null if commands write directly to standard error */
    sigset_t original_mask;
    int original_policy; /* from sched_getscheduler */
    int wake_fd;         /* an eventfd: a thread has ended, or has set `is_stopping` */
    int pipe_capacity;
    struct split_iterator splits;
    struct failure_log failures;
    atomic_size_t active_thread_count;
    atomic_bool has_read_stdin; /* of any command; tracked only if `command.input_path` is set */
    atomic_bool is_stopping;
    atomic_bool has_error; /* the thread that sets this fills `error` */
    struct sm_error error; /* fatal to the whole run, such as ENOSPC */
};

/* Returns true if `split` was already done when `run` started. */
bool run_is_split_done(const struct run *run, const struct split *split);

/* Stops `run`: no further split starts or is committed. The first non-null `error` becomes the
 * run's error. Any thread may call it. */
void run_stop(struct run *run, const struct sm_error *error);

/* Decrements `active_thread_count` and wakes the supervisor. Each counted thread calls it last. */
void run_notify_thread_exit(struct run *run);

/* Sets the scheduling policy of the calling thread, which transfers data through pipes. */
void run_set_batch_scheduling(const struct run *run);
