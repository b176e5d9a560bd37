/* Runs one child process at a time, and signals it together with its descendants. */
#pragma once

#include "run/command.h"

#include <pthread.h>
#include <signal.h>

/* The time that a command has to clean up between a signal and SIGKILL. */
enum { GRACE_MS = 2000 };

struct exit_info {
    int status;        /* the exit status, or -1 */
    int signal_number; /* that killed it, or 0 */
    bool has_timed_out;
};

struct subprocess {
    int death_pipe[2];          /* closed if this process dies, which sends the command SIGKILL */
    struct exit_info exit_info; /* set by subprocess_wait */
    /* Guards the members below, so that a reaped process is never signalled. */
    pthread_mutex_t lock;
    pid_t pid;           /* also its process group; 0 between commands */
    int64_t deadline_ms; /* on the monotonic clock: when the next signal is due, or 0 */
    bool has_timed_out;
    ino_t output_inode;   /* of the stdout pipe; set only if there is a deadline */
    SM_ARRAY(int) pidfds; /* the processes at the timeout, which may since have been orphaned */
};

/* Process attributes that a command inherits, in addition to argv and the environment. */
struct spawn_attributes {
    int input_fd;
    int output_fd;
    int error_fd;
    int policy; /* scheduling policy; restored only if it is SCHED_OTHER */
    const sigset_t *signal_mask;
    const struct rlimit *descriptor_limit;
    int64_t timeout_ms; /* 0 for none */
};

/* Initializes `subprocess`. Returns 0, or -1 with `err` filled. */
int subprocess_init(struct subprocess *subprocess, struct sm_error *err);

/* Closes the descriptors of `subprocess` without signalling any process. */
void subprocess_destroy(struct subprocess *subprocess);

/* Starts `invocation` in a new process group with `attributes`. Returns 0, or -1 with `err`
 * filled if vfork or execve fails. The calling process must have no signal handlers. */
int subprocess_start(struct subprocess *subprocess, const struct invocation *invocation,
                     const struct spawn_attributes *attributes, struct sm_error *err);

/* Waits for the child to exit and sets `subprocess->exit_info`, without reaping it, so its
 * process group can still be signalled. */
void subprocess_wait(struct subprocess *subprocess);

/* Reaps the child of `subprocess`, waiting for it if necessary. */
void subprocess_reap(struct subprocess *subprocess);

/* Sends `signal_number` to the child's process group and descendants, if there is a child. All get
 * SIGSTOP first, so that none sees EOF when another dies. Any thread may call it. */
void subprocess_signal(struct subprocess *subprocess, int signal_number);

/* Sends SIGTERM if the child's timeout has expired, and SIGKILL once GRACE_MS more have passed.
 * The signals also go to any orphan that has the child's standard output. Call it periodically,
 * from any thread. */
void subprocess_enforce_timeout(struct subprocess *subprocess);

/* Postpones the child's timeout by `delay_ms`, the time for which it was suspended. */
void subprocess_postpone_timeout(struct subprocess *subprocess, int64_t delay_ms);
