/* The interface to a run's output: ordered standard output, or an output directory. Functions that
 * return int return 0, or -1 with `err` filled. */
#pragma once

#include "common/run_settings.h"

enum outcome {
    SUCCEEDED,
    SKIPPED,    /* the split has no records, and --skip-empty was given */
    SUPERSEDED, /* it failed, but another process has committed the split */
    COMMAND_FAILED,
    READ_FAILED,
    STOPPED, /* the run is stopping, so the output is discarded */
};

/* One attempt at a split. A worker makes one at a time, and splits start in `sequence` order. */
struct attempt {
    size_t worker;
    const struct split *split;
    bool is_final;
    /* Set by `begin_attempt`: where the job must create its files, or null if it has only
     * stdout. */
    const char *staging_directory;
    struct sm_error err;
};

/* The operations table, which is the first member of each implementation's state. */
struct destination {
    /* Optional, by index in the whole job: the splits that were done when it was opened. */
    bool *was_done;

    /* Starts `attempt`. May block until earlier splits are written, or until `cancel_waits`. */
    int (*begin_attempt)(struct destination *destination, struct attempt *attempt,
                         struct sm_error *err);
    /* Reads the command's standard output from `fd` until EOF. */
    int (*collect_output)(struct destination *destination, const struct attempt *attempt, int fd,
                          struct sm_error *err);
    /* Commits or discards the output, according to `outcome`. Follows every `begin_attempt`, even a
     * failed one. */
    int (*end_attempt)(struct destination *destination, const struct attempt *attempt,
                       enum outcome outcome, struct sm_error *err);
    /* Optional, during an attempt: returns true if any process has committed the split. */
    bool (*is_committed)(const struct destination *destination, const struct attempt *attempt);

    /* Optional: makes current and future `begin_attempt` calls return at once. Thread-safe. */
    void (*cancel_waits)(struct destination *destination);
    /* Called after the last split. The plan had `split_count` splits, and `is_complete` says that
     * none failed and that a stream was read to its end. May be slow, since it can verify the
     * input. */
    int (*finish_job)(struct destination *destination, size_t split_count, bool is_complete,
                      struct sm_error *err);
    /* Optional: cleans up after a stopped run, even during `finish_job`. Does not read input. */
    int (*abort_job)(struct destination *destination, struct sm_error *err);
    void (*close)(struct destination *destination);
};

/* Returns a destination that writes the outputs of `worker_count` workers to standard output in
 * order, gathered according to the headers of `plan`; or null with `err` filled. */
struct destination *ordered_stdout_open(const struct run_settings *settings, struct sm_plan *plan,
                                        size_t worker_count, struct sm_error *err);

/* Returns a destination for the directory `settings->output`, or null with `err` filled. Creates
 * the directory or, with `settings->resume`, joins the job in it. */
struct destination *directory_destination_open(const struct run_settings *settings,
                                               struct sm_plan *plan, size_t worker_count,
                                               struct sm_error *err);

/* What directory_destination_open returns under `settings->update` or `settings->overwrite`. */
struct destination *replacing_destination_open(const struct run_settings *settings,
                                               struct sm_plan *plan, size_t worker_count,
                                               struct sm_error *err);
