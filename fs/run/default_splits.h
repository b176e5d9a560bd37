/* Keeps the workers of `run` busy when the default split size gives fewer splits than workers. */
#pragma once

#include "common/run_settings.h"

/* The caller sets `worker_count`, and zeroes the rest. */
struct default_splits {
    size_t worker_count; /* as requested */
    char option[32];     /* gives the chosen splits, as in "-n 8"; "" if the plan was kept */
    int64_t report_ms;   /* on the monotonic clock: when to report idle workers, or 0 */
};

/* Returns `plan`, or a plan of its dataset with more splits, which the caller closes first. Prints
 * a notice if it divides the input, or if a large input leaves workers idle. */
struct sm_plan *default_splits_choose_plan(struct default_splits *defaults,
                                           const struct run_settings *settings,
                                           struct sm_plan *plan);

/* Prints the notice for a small input, once its commands have proved slow. Call it periodically. */
void default_splits_report_if_due(struct default_splits *defaults, const struct sm_plan *plan);
