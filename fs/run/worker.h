/* A worker takes splits from the shared iterator and runs the command on each. Its thread starts
 * the command and collects its output, while its feeder writes the standard input. */
#pragma once

#include "run/feeder.h"

struct worker {
    struct run *run;
    size_t number;
    struct thread_group thread;
    struct subprocess subprocess;
    struct feeder feeder;
    struct split split;
    uint64_t unreported_bytes; /* of the split, for the progress bar */
    struct split_files files;  /* of the attempt, if it needs paths and there is no mount */
    int input_fd; /* the command's standard input; a stdin probe stays open during the attempt */
};

/* Initializes `worker` as worker `number` of `run` and starts its threads. Returns 0, or -1 with
 * `err` filled, in which case it must not be joined. */
int worker_start(struct worker *worker, struct run *run, size_t number, struct sm_error *err);

/* Joins the threads of `worker` and releases its resources. */
void worker_join(struct worker *worker);
