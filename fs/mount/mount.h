/* Entry points for serving a plan through FUSE. */
#pragma once

#include "splitmount.h"

struct mount_settings {
    const char *mountpoint;
    const char *source;   /* what findmnt and df show */
    const char *log_path; /* --log; null for the default path */
    bool allow_other;
    bool foreground; /* -f: stay attached, and log to standard error */
    bool quiet;
    struct sm_plan *(*open_plan)(void *context, struct sm_error *err);
    void *context;
};

/* The `mount` command: checks the mountpoint, then calls `open_plan` in the process that will
 * serve. Unless `foreground`, it returns once the mount is ready, leaving a daemon behind.
 * The notices of `open_plan` go to standard error, which becomes the log. Returns the exit status:
 * in the caller, and in the daemon when that ends. */
int mount_command(const struct mount_settings *settings);

/* The `unmount` command. Returns the exit status. */
int unmount_command(const char *mountpoint);

/* A mount served by threads of this process, for `run`. It installs no signal handlers. An error on
 * a split is stored for private_mount_take_error(); any other is printed to standard error. */
struct private_mount;

/* Mounts `plan` on a new directory under `parent`. Returns null with `err` filled on failure. */
struct private_mount *private_mount_start(struct sm_plan *plan, const char *parent,
                                          struct sm_error *err);

/* Return the absolute path of the file of `split` and `mate` in parts/, and of the directory of
 * `split`, or null if out of memory. The caller frees it. */
char *private_mount_get_part_path(const struct private_mount *mount, size_t split,
                                  enum sm_mate mate);
char *private_mount_get_directory(const struct private_mount *mount, size_t split);

/* Returns true, with `err` filled, if a request for a file of `split` has failed since the last
 * call. */
bool private_mount_take_error(struct private_mount *mount, size_t split, struct sm_error *err);

/* Returns whether a file of `split` has been opened since the last call. A stat does not count. */
bool private_mount_take_opened(struct private_mount *mount, size_t split);

/* Unmounts even if busy, and removes the directory. It cancels the plan. Accepts null. */
void private_mount_stop(struct private_mount *mount);

/* True if a splitmount, live or dead, is mounted on `real_path`. Cheap enough for every directory
 * of a listing. */
bool is_splitmount_root(const char *real_path);
