/* Credentials and pending signals of the process that sent a FUSE request. */
#pragma once

#include "splitmount.h"

struct caller {
    uid_t user;
    gid_t group;
    size_t group_count;
    gid_t groups[];
};

/* Allocates a caller with `group_count` zeroed elements in `groups`. Returns an object to release
 * with free(), or null with `err` filled. */
struct caller *caller_new(uid_t user, gid_t group, size_t group_count, struct sm_error *err);

/* Returns whether `group` is the primary or a supplementary group of `caller`. */
bool caller_is_in_group(const struct caller *caller, gid_t group);

/* Returns whether `thread` has a terminating signal pending, or its status in /proc is unreadable.
 * Failing a request for a timer signal or Ctrl-Z would break programs that expect disk I/O to be
 * uninterruptible. */
bool caller_is_terminating(pid_t thread);
