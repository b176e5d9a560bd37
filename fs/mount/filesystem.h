/* The state shared by the FUSE request handlers of one mount. */
#pragma once

#define FUSE_USE_VERSION 31

#include "mount/access.h"
#include "mount/tree_cache.h"

#include <fuse_lowlevel.h>

/* What has happened to the files of one split. */
struct split_state {
    atomic_int error_code;          /* errno, or 0 */
    struct sm_error *_Atomic error; /* the first error; null if out of memory */
    atomic_bool was_opened;
};

struct filesystem {
    struct tree_cache trees;
    struct work_queue *queue;
    struct stat_ahead *stat_ahead;
    struct fuse_session *session;
    bool is_negotiated;           /* libfuse has called the `init` handler */
    struct access *access;        /* null without allow_other */
    atomic_int inline_read_slots; /* session threads that may still block on disk I/O */
    /* By split of the main tree, or null. A state is updated before the reply is sent, and an error
     * that it stores is not logged. */
    struct split_state *split_states;
};

/* A session's user data is its struct filesystem. */
extern const struct fuse_lowlevel_ops filesystem_operations;
