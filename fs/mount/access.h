/* Permission checks under allow_other: another user may access a node only if that user could read
 * the input files that the node exposes. */
#pragma once

#include "mount/caller.h"
#include "mount/tree.h"

struct access;

/* Records the owner of each input file of `tree`. `source` is the name in the mount table, which
 * every user can read; it is not copied. Call it in the working directory in which the plan was
 * created. Returns an object to release with free(), or null with `err` filled. */
struct access *access_new(const struct tree *tree, const char *source, struct sm_error *err);

/* Return whether a user other than root and the daemon's owner needs access_check() to open `node`,
 * and to enter or stat it. The latter applies where entry names and sizes alone disclose input
 * data. */
bool access_is_open_restricted(struct node node);
bool access_is_entry_restricted(const struct tree *tree, struct node node);

/* Returns 0 if `caller` may access `node`, or -1 with `err` filled (EACCES if denied).
 * Thread-safe. */
int access_check(struct access *access, const struct caller *caller, const struct tree *tree,
                 struct node node, struct sm_error *err);
