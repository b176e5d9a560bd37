/* The trees of a mount: the main tree, and an LRU cache of the trees in by/, which are created on
 * lookup. Thread-safe, except for initialization and tree_cache_clear(). */
#pragma once

#include "mount/mtime_store.h"
#include "mount/tree.h"

enum { MAX_TREES = 32 }; /* in by/ */

struct tree_cache {
    struct tree main_tree;
    struct mtime_store *mtime_store;

    pthread_mutex_t lock; /* guards the fields below */
    struct tree *named[MAX_TREES];
    uint64_t last_serial;
    uint64_t use_count;
};

/* Initializes `trees` with `plan` as the main tree. If `mtime_store` is null, every tree has the
 * mtime of the newest input file. */
void tree_cache_init(struct tree_cache *trees, struct sm_plan *plan,
                     struct mtime_store *mtime_store);

/* Frees every tree, but not the main tree's plan. */
void tree_cache_clear(struct tree_cache *trees);

/* Return a reference that prevents eviction until tree_cache_release(), which accepts null. The
 * first is to the tree of node `id`, or null if that was evicted. The second is to the tree `name`
 * in by/, which is created unplanned if absent, or null with `err` filled. Neither blocks on I/O.
 */
struct tree *tree_cache_acquire(struct tree_cache *trees, uint64_t id);
struct tree *tree_cache_acquire_named(struct tree_cache *trees, const char *name,
                                      struct sm_error *err);
void tree_cache_release(struct tree_cache *trees, struct tree *tree);

/* Calls inode_table_release() on the tree that contains node `id`. */
void tree_cache_forget(struct tree_cache *trees, uint64_t id, uint64_t count);

/* Builds the plan or hierarchy that `node` needs, which may scan the whole input. Calls for one
 * `tree` must be serialized. Returns 0, or -1 with `err` filled (ENOENT if the options yield no
 * plan). */
int tree_cache_prepare(struct tree_cache *trees, struct tree *tree, struct node node,
                       struct sm_error *err);

/* Like tree_read_entry(), for by/. Stores the entry's inode number in `*id`. */
bool tree_cache_read_entry(struct tree_cache *trees, size_t *position, uint64_t *id,
                           char name[NODE_NAME_SIZE]);
