/* A split as regular files, in a directory of their own below $TMPDIR. They supply the path
 * placeholders for a pipe or without FUSE, and keep the input of a pipe's failed split. */
#pragma once

#include "base/buffer.h"
#include "common/run_settings.h"

#include <time.h>

struct split_file {
    char *path;
    struct timespec mtime;
};

/* The caller sets the first two members, and zeroes the rest. */
struct split_files {
    const struct run_settings *settings;
    const struct split *split;
    char *root;      /* null until the first file is written */
    char *directory; /* the value of {dir}, or null */
    SM_ARRAY(struct split_file) files;
    bool has_read_error; /* a write failed because of the input, not of $TMPDIR */
};

/* Writes the view that the settings select, of `mate`, under its name in a mount's parts/. Returns
 * the path, which `files` owns, or null with `err` filled. */
const char *split_files_write_part(struct split_files *files, enum sm_mate mate,
                                   struct sm_error *err);

/* The same for the split's directory in a mount, with each view whose bit is set in `view_mask`. */
const char *split_files_write_directory(struct split_files *files, unsigned view_mask,
                                        struct sm_error *err);

/* Returns false if certainly no file has been read since it was written. */
bool split_files_may_be_read(const struct split_files *files);

/* Returns true if a file has been changed or removed since it was written. */
bool split_files_are_modified(const struct split_files *files);

/* Each resets `files` for reuse. The first also removes them from the disk. */
void split_files_remove(struct split_files *files);
void split_files_keep(struct split_files *files);
