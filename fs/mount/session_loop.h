/* The FUSE session loop: a pool of threads that read requests from /dev/fuse and dispatch them. */
#pragma once

#include "common/thread_group.h"
#include "mount/filesystem.h"

struct session_loop {
    struct fuse_session *session;
    int stop_fd; /* eventfd, readable after disconnection or a stop request */
    int epoll_fd;
    struct thread_group threads;
};

#define SESSION_LOOP_INIT ((struct session_loop){.stop_fd = -1, .epoll_fd = -1})

/* Replies to the kernel's `init` request and starts the threads. Returns 0, or -1 with `err`
 * filled. */
int session_loop_start(struct session_loop *loop, struct filesystem *filesystem,
                       struct sm_error *err);

/* Stops and joins the threads. Also valid after a failed start, and on SESSION_LOOP_INIT. */
void session_loop_stop(struct session_loop *loop);
