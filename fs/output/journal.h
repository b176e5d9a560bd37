/* Replaces the content of an output directory, so that the replacement survives a crash.
 *
 * New files wait in the state directory under names that start with PENDING_PREFIX. The journal
 * lists the files to remove, and the pending files to move. Writing the latter list is the commit
 * point: before it nothing visible has changed, and after it any process can replay the journal.
 * _SUCCESS is absent from the first removal until after the last move.
 *
 * Functions return 0, or -1 with `err` filled. */
#pragma once

#include "output/storage.h"

#define PENDING_PREFIX STATE_PREFIX "pending-"
/* Has new random content after each replacement, so that a reader can detect one. */
#define GENERATION_NAME STATE_PREFIX "generation"

/* Each name is a leaf, as in `list_all` of struct storage. */
struct journal {
    sm_string_list removals;
    sm_string_list moves; /* pairs: a pending name, then its final name */
};

int journal_add_move(struct journal *journal, const char *pending_name, const char *name,
                     struct sm_error *err);
void journal_free(struct journal *journal);

/* Takes the lock that lets one process at a time replace a local directory, until `storage` is
 * closed. Fails with EBUSY if another process has it. */
int journal_lock(struct storage *storage, struct sm_error *err);

/* Returns 1 if GENERATION_NAME still has the content `generation`, which is null if it was missing;
 * 0 if not; or -1. */
int journal_has_generation(struct storage *storage, const char *generation, struct sm_error *err);

/* Stores and applies `journal`, and writes _SUCCESS. */
int journal_commit(struct storage *storage, const struct journal *journal, struct sm_error *err);

/* Applies a stored journal, if a process was killed after its commit point. Requires the lock
 * unless `takes_lock`, which holds it only meanwhile. */
int journal_replay(struct storage *storage, bool takes_lock, struct sm_error *err);
