/* A tree's table of the regular files that the kernel has looked up, each with its open view.
 * Thread-safe, except for inode_table_clear(). */
#pragma once

#include "mount/tree.h"

struct inode {
    uint64_t id; /* first, as it is the key */
    struct sm_view *view;
    uint64_t references; /* kernel lookup count plus active tasks; under `inodes_lock` */
    bool is_busy;        /* a worker is using `view`; guarded by the work queue's lock */
    bool was_opened;     /* accessed only by the task that set `is_busy` */
    atomic_uint unsized_lookups;
    _Atomic pid_t lookup_tid;  /* thread of the last lookup, or 0; see stat_ahead.c */
    atomic_bool is_prefetched; /* stat-ahead has queued a task for it */
};

/* Takes a reference to the file with node `id`, opening its view on the first reference. Returns
 * null with `err` filled on failure. */
struct inode *inode_table_acquire(struct tree *tree, uint64_t id, struct sm_error *err);

/* Drops `count` references to node `id`; the last one closes the view. Ignores an unknown `id`. */
void inode_table_release(struct tree *tree, uint64_t id, uint64_t count);

/* Returns the `lookup_tid` of node `id`, or 0 if `id` is not in the table. */
pid_t inode_table_get_lookup_tid(struct tree *tree, uint64_t id);

/* Closes every view, as the kernel need not send `forget` before `tree` is freed. */
void inode_table_clear(struct tree *tree);
