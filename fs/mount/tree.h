/* The directory tree of one plan. Only the hierarchies under files/ and parts/ are stored; every
 * other node's name and children are computed from the plan. */
#pragma once

#include "mount/files_directory.h"

#include <limits.h>
#include <pthread.h>
#include <stdatomic.h>

struct tree {
    uint64_t serial;           /* 0 for the main tree; never reused */
    char name[NODE_NAME_SIZE]; /* in by/ */
    bool reorders;             /* planning it writes a partition file */

    atomic_bool is_planned; /* the next three fields are set and immutable */
    struct sm_plan *plan;
    struct sm_plan_info info;
    int64_t mtime_ns;
    struct hierarchy *_Atomic files_hierarchy; /* null until files/ is first accessed */
    struct hierarchy *_Atomic parts_hierarchy; /* the same for parts/, if splits have directories */

    bool is_busy; /* a worker is building the plan or a hierarchy; under the work queue's lock */
    size_t references;  /* active requests and open nodes; under the tree cache's lock */
    uint64_t last_used; /* LRU clock value; under the same lock */

    pthread_mutex_t inodes_lock;
    void *inodes; /* tsearch(3) root; see inode_table.h */
};

/* Returns false while the plan, or the hierarchy that `node` needs, is not built. Until then only
 * tree_get_link_count(), tree_get_parent_id() and tree_get_path() accept `node`. */
bool tree_is_ready(const struct tree *tree, struct node node);

/* Returns whether `node` is parts/, or a directory under it, in a plan whose splits have
 * directories. */
bool tree_is_part_hierarchy(const struct tree *tree, struct node node);

/* Return the st_nlink of `node`, and the inode number of its parent. */
size_t tree_get_link_count(const struct tree *tree, struct node node);
uint64_t tree_get_parent_id(const struct tree *tree, struct node node);

/* Stores the entry of `directory` at `*position` (initially 0) in `child` and `name`, and advances
 * `*position`. Returns false at the end. For by/, use tree_cache_read_entry(). */
bool tree_read_entry(const struct tree *tree, struct node directory, size_t *position,
                     struct node *child, char name[NODE_NAME_SIZE]);

/* Looks up `name` in `directory` and stores it in `child`. Returns false if there is no such
 * entry. */
bool tree_lookup(const struct tree *tree, struct node directory, const char *name,
                 struct node *child);

/* Returns whether `node` exists, given that it differs from an existing node only in `number`. */
bool tree_has_node(const struct tree *tree, struct node node);

/* Return the number of input files that `node` reads, and the file index of the one at `position`.
 * A node that belongs to no split depends on all of them. */
size_t tree_count_sources(const struct tree *tree, struct node node);
size_t tree_get_source(const struct tree *tree, struct node node, size_t position);

/* Write a path relative to the mount's root to `path`, and return it: that of `node` outside
 * parts/, and that of the file of `split` and `mate` in parts/. */
const char *tree_get_path(const struct tree *tree, struct node node, char path[PATH_MAX]);
const char *tree_get_part_path(const struct tree *tree, size_t split, enum sm_mate mate,
                               char path[PATH_MAX]);
