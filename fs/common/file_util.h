/* File and directory helpers, relative to a directory descriptor as in openat. Those that can fail
 * return -1 or null with errno set. */
#pragma once

#include "base/error.h"

#include <dirent.h>
#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>

static inline bool starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

/* As asprintf, but returns the string, or null if allocation fails. */
char *format_string(const char *format, ...) SM_PRINTF(1);

/* Returns true if `word` is in the space-separated list `words`, which may be null. */
bool is_word_in_list(const char *word, const char *words);

/* Closes `*fd` unless it is negative, and sets it to -1. Preserves errno. */
void close_if_open(int *fd);

/* Returns true if errno `code` means that a file is missing. NFS reports ESTALE for a file that
 * another host removed. */
static inline bool is_missing_errno(int code)
{
    return code == ENOENT || code == ESTALE;
}

/* Returns true if errno `code` means that a filesystem, quota or file size limit is exhausted. */
static inline bool is_no_space_errno(int code)
{
    return code == ENOSPC || code == EDQUOT || code == EFBIG;
}

/* Returns true if `name` exists in `directory_fd`. Does not follow a symbolic link. */
bool entry_exists(int directory_fd, const char *name);

/* Writes to `path` the executable file that execvp would run for `name`, and returns true; or
 * returns false if there is none. */
bool find_program(const char *name, char path[PATH_MAX]);

/* Writes `stem`.RANDOM, with 64 random bits, to `name`, which has `name_size` bytes. Returns 0. */
int make_unique_name(char *name, size_t name_size, const char *stem);

/* Returns a read-only descriptor of the directory `name` in `parent_fd`. */
int open_directory(int parent_fd, const char *name);

/* Calls fsync on the directory `fd`. Returns 0, also if the filesystem does not support that. */
int sync_directory(int fd);

/* As mkdir -p below `parent_fd`, following no symbolic link and, if `should_sync`, syncing each
 * parent. Returns a new descriptor of the directory, or of the parent if `path` is empty. */
int create_directories(int parent_fd, const char *path, bool should_sync);

/* Creates `name` with O_EXCL and returns a write-only descriptor. */
int create_file(int directory_fd, const char *name);

/* Syncs the file or directory `name` to disk, recursively. Returns 0. */
int sync_tree(int directory_fd, const char *name);

/* Create an empty file, unlink a file, and remove a tree recursively. Each returns 0, also if
 * `name` already exists or is already missing, respectively. */
int touch_file(int directory_fd, const char *name);
int remove_file(int directory_fd, const char *name);
int remove_tree(int directory_fd, const char *name);

/* Wrappers of opendir, readdir and closedir. read_entry returns the next name, skipping "." and
 * "..", or null at the end. It and close_listing accept a null `listing`. close_listing must
 * directly follow the last read_entry, and returns -1 if any call of the three failed. */
DIR *open_listing(int parent_fd, const char *name);
const char *read_entry(DIR *listing);
int close_listing(DIR *listing);
