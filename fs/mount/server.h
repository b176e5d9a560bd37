/* A mounted plan, and the threads that serve it. */
#pragma once

#include "mount/session_loop.h"

/* The caller sets the first five fields and `filesystem.split_states`, and zeroes the rest. */
struct server {
    struct sm_plan *plan;
    const char *mountpoint; /* a real path */
    const char *source;
    bool allow_other;
    struct mtime_store *mtime_store; /* may be null; see tree_cache_init */

    struct filesystem filesystem;
    dev_t device; /* of the mount; 0 until it is made */
    struct session_loop loop;
};

/* Mounts the plan. Returns 0 once requests are being served, or -1 with `err` filled, all
 * resources released and the plan still usable. */
int server_start(struct server *server, struct sm_error *err);

/* Unmounts even if busy, and closes every view. It waits for running tasks, so cancel the plan
 * first. */
void server_stop(struct server *server);
