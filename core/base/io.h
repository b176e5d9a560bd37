/* Read and write loops, and atomic file replacement. */
#pragma once

#include "base/buffer.h"

/* Closes `*fd` unless it is negative. Preserves errno. */
void sm_close_indirect(const int *fd);

/* Closes a local file descriptor at the end of its scope. */
#define SM_AUTO_CLOSE SM_CLEANUP(sm_close_indirect)

/* pread(2) with retries. Returns the count, which is short only at end of file, or -1 with errno
 * set. */
SM_MUST_USE ssize_t sm_read_at(int fd, void *buf, size_t size, uint64_t offset);
/* Writes all `size` bytes, even to a non-blocking `fd`. Returns 0, or -1 with errno set. */
SM_MUST_USE int sm_write_all(int fd, const void *data, size_t size);
/* As sm_write_all, at `offset`. Exceeding RLIMIT_FSIZE fails with EFBIG, without SIGXFSZ. */
SM_MUST_USE int sm_write_at(int fd, const void *data, size_t size, uint64_t offset);

/* As mkdir -p. Returns 0, or -1 with errno set. */
int sm_make_directories(const char *path, mode_t mode);

/* Appends the content of the file or pipe at `path` to `out`, followed by a NUL outside out->size.
 * Returns 0, or -1 with `err` filled, as do the functions below. */
SM_MUST_USE int sm_read_file(const char *path, struct sm_buffer *out, struct sm_error *err);

/* As sm_read_file, with `path` relative to `directory_fd` as in openat. */
SM_MUST_USE int sm_read_file_at(int directory_fd, const char *path, struct sm_buffer *out,
                                struct sm_error *err);

/* A file written under a hidden name beside `path`, and renamed once complete. */
struct sm_atomic_file {
    int fd;
    const char *path;
    struct sm_buffer temporary_path;
};

SM_MUST_USE int sm_atomic_file_open(struct sm_atomic_file *file, const char *path, mode_t mode,
                                    struct sm_error *err);
SM_MUST_USE int sm_atomic_file_write(struct sm_atomic_file *file, const void *data, size_t size,
                                     struct sm_error *err);

/* Closes `file`, even if opening it failed. Renames it to its path if `result` is 0, and otherwise
 * removes it. Returns `result`, or -1 if this fails. */
SM_MUST_USE int sm_atomic_file_close(struct sm_atomic_file *file, int result, struct sm_error *err);
