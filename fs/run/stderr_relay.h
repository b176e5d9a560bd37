/* Copies the commands' standard error to ours through pipes, on a thread of its own: to erase the
 * progress bar before each write, and to prefix each line for --tag. */
#pragma once

#include "splitmount.h"

/* Any number of threads may share one. A null relay leaves standard error as it is. */
struct stderr_relay;

/* Starts a relay for `worker_count` workers. With `has_tags`, each has its own pipe, which takes
 * two descriptors. Returns null with `err` filled on failure. */
struct stderr_relay *stderr_relay_start(size_t worker_count, bool has_tags, struct sm_error *err);

/* Returns the standard error for the command that `worker` runs on split `split_index`. */
int stderr_relay_begin(struct stderr_relay *relay, size_t worker, size_t split_index);

/* Writes what the exited command of `worker` has left, and terminates its last tagged line. */
void stderr_relay_flush(struct stderr_relay *relay, size_t worker);

/* Joins the thread and frees `relay`. */
void stderr_relay_stop(struct stderr_relay *relay);
