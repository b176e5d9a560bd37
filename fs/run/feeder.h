/* The thread that writes each split of one worker to its command's standard input. */
#pragma once

#include "common/thread_group.h"
#include "run/run_state.h"
#include "run/stdin_probe.h"
#include "run/subprocess.h"

#include <semaphore.h>

/* The caller sets the first four members, and zeroes the rest. */
struct feeder {
    struct run *run;
    const struct split *split;     /* the worker's current one */
    struct subprocess *subprocess; /* killed if the split cannot be read */
    struct sm_sink progress;       /* only `advance` and `context` are set */

    struct thread_group thread;
    sem_t requested; /* posted to write the split to `fd`; the thread then owns the members below */
    sem_t finished;  /* posted when that has ended, which returns ownership */
    int fd;          /* the write end of the pipe, or -1 */
    struct pipe_probe probe;
    bool has_read_error;
    struct sm_error read_error;
};

/* Starts the thread. Returns 0, or -1 with `err` filled. */
int feeder_start(struct feeder *feeder, struct sm_error *err);

/* Ends and joins the thread, if it was started. `feeder->fd` must be -1. */
void feeder_join(struct feeder *feeder);

/* Creates the command's stdin pipe, and stores its read end in `*read_fd`. Unless the whole split
 * is already in the pipe, `feeder->fd` is open afterwards. Returns 0, or -1 with `err` filled. */
int feeder_open_input(struct feeder *feeder, int *read_fd, struct sm_error *err);

/* Returns true if the command never read its standard input, although an ARG names the unsplit
 * input and no other command has been seen to read a split. */
bool feeder_is_ignored(const struct feeder *feeder);

/* Creates a pipe with a capacity that suits the current split. Returns 0, or -1 with `err` filled.
 */
int feeder_open_pipe(const struct feeder *feeder, int pipe_fds[2], struct sm_error *err);
