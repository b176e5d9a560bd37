/* Stat-ahead: when a process looks up files in order, computes the sizes of the next ones in the
 * background. */
#pragma once

#include "mount/task.h"

/* Returns an object to release with free(), or null with `err` filled. */
struct stat_ahead *stat_ahead_new(struct sm_error *err);

/* Records that thread `lookup_tid` looked up the file of `lookup`, and queues size computations if
 * its lookups are sequential. */
void stat_ahead_record_lookup(const struct task *lookup, pid_t lookup_tid);

/* Records the request `read`, which may end the detected sequence. */
void stat_ahead_record_read(const struct task *read);
