/* Persistent modification times of trees. A tree's mtime is the start time of the first of the
 * consecutive mounts that served the same plan at its path. Outputs built from another plan are
 * therefore older than the tree, and outputs built from this plan are not. */
#pragma once

#include "splitmount.h"

#include <limits.h>
#include <pthread.h>

struct mtime_store {
    char path[PATH_MAX];   /* of this mountpoint's state file */
    int underlying_fd;     /* the directory underneath the mount */
    int64_t start_ns;      /* of this mount */
    uint64_t paths_digest; /* of the input's files, which all trees share */
    pthread_mutex_t lock;  /* held while the file is open */
};

/* When the tree or piece whose name hashes to `name` was first served with `content`. */
struct mtime_record {
    uint64_t name; /* first, as it is the sort key */
    uint64_t content;
    int64_t time_ns;
};

/* Initializes `store` for `plan`. Call it just before mounting on the real path `mountpoint`, which
 * is open as `underlying_fd`. */
void mtime_store_init(struct mtime_store *store, const struct sm_plan *plan, const char *mountpoint,
                      int underlying_fd);

/* Returns and stores the mtime of the tree `name`, which has `plan` and `info`. If it cannot be
 * stored, it is the start time of this mount. If `store` is null, returns the mtime of the newest
 * input file. */
int64_t mtime_store_get_ns(struct mtime_store *store, const char *name, const struct sm_plan *plan,
                           const struct sm_plan_info *info);

/* As mtime_store_get_ns, for all `count` pieces in files/ of the tree `tree_name`: sets `time_ns`
 * in each of `records`, and may modify `content`. */
void mtime_store_get_pieces(struct mtime_store *store, const char *tree_name,
                            struct mtime_record *records, size_t count);
