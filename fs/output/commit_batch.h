/* Group commit, for a job of thousands of small parts. Committing a part alone takes four
 * fsync calls; a batch takes two syncfs calls in all, in the same order: data, then names, then
 * done markers. Functions that return int return 0, or -1 with `err` filled. */
#pragma once

#include "output/staged_part.h"

#include <pthread.h>

/* Its staged files are NUMBERED_NAME(name, i) for each of `paths`, then the done marker. */
struct batched_part {
    size_t index;
    char name[ENTRY_NAME_BYTES];
    char marker_name[ENTRY_NAME_BYTES]; /* as in struct staged_part */
    sm_string_list paths;               /* in the output directory */
};

typedef SM_ARRAY(struct batched_part) batched_part_list;

struct commit_batch {
    const struct directory *directory;
    pthread_mutex_t lock; /* guards the members below */
    batched_part_list parts;
    int64_t last_commit_ms; /* monotonic */
};

/* Initializes `batch` for `directory`, which is open and has `split_count` splits to run, and sets
 * `is_batched` in its storage if batches pay. */
void commit_batch_init(struct commit_batch *batch, const struct directory *directory,
                       size_t split_count);

/* As staged_part_publish, but moves the files of `part` to the batch, and commits that if it is
 * due. Thread-safe. */
int commit_batch_add(struct commit_batch *batch, struct staged_part *part, struct sm_error *err);

/* Commits the parts that are left. */
int commit_batch_flush(struct commit_batch *batch, struct sm_error *err);

/* Removes the staged files of the parts that are left. `batch` may be zeroed. */
void commit_batch_discard(struct commit_batch *batch);
