/* The base of the destinations that stage each split's files and then commit them to an output
 * directory. Functions named after a member of struct destination have that member's contract. */
#pragma once

#include "output/commit_batch.h"
#include "output/destination.h"
#include "output/staged_part.h"

/* The first member of such a destination's state. */
struct staging_destination {
    struct destination destination;
    struct directory directory; /* where splits are staged */
    struct commit_batch batch;
    size_t worker_count;
    struct staged_part *staged_parts; /* each belongs to its worker */
};

/* Returns a zeroed state of `state_size` bytes with its base initialized, or null with `err`
 * filled. The caller opens the directory's storage, and sets `finish_job` and `close`. */
void *staging_destination_new(size_t state_size, const struct run_settings *settings,
                              struct sm_plan *plan, size_t worker_count, struct sm_error *err);

/* Discards uncommitted parts and frees the members of `base`. Its storage must still be open. */
void staging_destination_release(struct staging_destination *base);

int staging_begin_attempt(struct destination *destination, struct attempt *attempt,
                          struct sm_error *err);
int staging_abort_job(struct destination *destination, struct sm_error *err);
