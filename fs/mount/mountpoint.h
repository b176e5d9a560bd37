/* Inspection and validation of mountpoints. Only the check for a dead mount sends a FUSE request,
 * so the rest works when the daemon is dead, stopped or another user's. */
#pragma once

#include "splitmount.h"

#include <limits.h>

/* Returns the device number of the topmost filesystem at `path`, or 0. */
dev_t mountpoint_get_device(const char *path);

/* Returns 0 if `path` exists and 1 if it should be created. Returns -1 with `err` filled if it is
 * missing and looks like a mistyped input, or if it is missing and /dev/fuse cannot be opened. */
int mountpoint_is_missing(const char *path, struct sm_error *err);

/* Resolves `path` into `real_path`. Returns 0 if it is an empty directory and FUSE is usable, or -1
 * with the cause and remedy in `err`. */
int mountpoint_check(const char *path, char real_path[PATH_MAX], struct sm_error *err);

/* Fills `err` with the likely cause of a failure to mount, and its remedy. */
void mountpoint_explain_failure(const char *real_path, bool allow_other, struct sm_error *err);

/* A daemon publishes its state as byte-range locks on the directory underneath its mount, the only
 * object that it is certain to share with `unmount_and_wait`. */
enum daemon_state { DAEMON_SERVING, DAEMON_ALIVE, DAEMON_STATE_COUNT };

/* Takes or releases, according to `is_set`, the lock for `state` of the mount with number `device`.
 * `directory` must have been opened before mounting. Process exit releases the locks. */
void mountpoint_set_state(int directory, dev_t device, enum daemon_state state, bool is_set);
