/* The failed splits of a run, and the detection of a systematic failure: the command fails in the
 * same way on each of the first splits, so that running the others is pointless. Until that is
 * ruled out, only the first failure is printed, and the messages of the others are deferred. */
#pragma once

#include "base/buffer.h"
#include "common/split_iterator.h"

#include <pthread.h>

/* Any number of threads may share one. */
struct failure_log {
    size_t sample_size;        /* the number of leading failures that is systematic */
    atomic_bool is_systematic; /* start no further split */
    atomic_bool is_uniform;    /* no split has succeeded, and every failure has `first_cause` */
    pthread_mutex_t lock;      /* guards the members below, and changes to those above */
    struct sm_error first_cause;
    size_t leading_count; /* the failures among the first `sample_size` splits */
    sm_string_list deferred_messages;
    SM_ARRAY(size_t) indexes; /* of the splits whose last attempt failed, unsorted */
};

/* Initializes `log` for `worker_count` workers. Unless `may_stop`, no failure is systematic. */
void failure_log_init(struct failure_log *log, size_t worker_count, bool may_stop);
void failure_log_free(struct failure_log *log);

/* Records that the last attempt at `split` failed, and prints or defers `message`. `cause` is how
 * the command ended, or null for a read error. Returns the number of failed splits, or -1 with
 * `err` filled. */
ssize_t failure_log_add(struct failure_log *log, const struct split *split,
                        const struct sm_error *cause, const char *message, struct sm_error *err);

/* Rules out a systematic failure, unless one is established, and prints the deferred messages. Call
 * it when a split succeeds, and when the run ends. */
void failure_log_flush(struct failure_log *log);

/* Returns the number of failed splits, and appends their indexes to `list` in the syntax of --only.
 * A long list is truncated. */
size_t failure_log_list(struct failure_log *log, struct sm_buffer *list);
