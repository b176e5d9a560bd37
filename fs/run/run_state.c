#include "run/run_state.h"

#include <sched.h>
#include <sys/eventfd.h>

bool run_is_split_done(const struct run *run, const struct split *split)
{
    return !run->splits.stream && run->destination->was_done &&
           run->destination->was_done[split->index];
}

void run_stop(struct run *run, const struct sm_error *error)
{
    if (error && !atomic_exchange(&run->has_error, true))
        run->error = *error;
    run->is_stopping = true;
    if (run->splits.stream)
        split_stream_stop(run->splits.stream);
    if (run->destination->cancel_waits)
        run->destination->cancel_waits(run->destination);
    (void)eventfd_write(run->wake_fd, 1);
}

void run_notify_thread_exit(struct run *run)
{
    run->active_thread_count--;
    (void)eventfd_write(run->wake_fd, 1);
}

/* A thread blocked on a command's pipe is woken by each read or write of the command, and would
 * usually preempt it to transfer a few pages. Under SCHED_BATCH it waits until the command blocks
 * or its time slice ends, and then transfers a full pipe buffer. */
void run_set_batch_scheduling(const struct run *run)
{
    if (run->original_policy == SCHED_OTHER)
        (void)sched_setscheduler(0, SCHED_BATCH, &(struct sched_param){});
}
