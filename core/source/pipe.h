/* An input that can be read only once, in order: standard input, a FIFO or a socket. It is either
 * consumed with sm_pipe_read, or copied to a scratch file and read as a source; see spool.h. */
#pragma once

#include "base/buffer.h"
#include "base/context.h"

#include <limits.h>

/* The input that stands for standard input. */
#define SM_STDIN "-"

/* How often a wait for a pipe checks for cancellation. */
constexpr int SM_PIPE_POLL_MS = 100;

struct sm_pipe {
    int fd;          /* owned; -1 after the end of the input */
    char *path;      /* for messages, detection and extensions */
    char *real_path; /* absolute */
    /* The bytes that the pipe started with, if a reader took them and then fell back to spooling.
     */
    struct sm_buffer consumed;
    /* Optional. Called once, after `fd` is closed. If `is_at_end`, it returns -1 with `err` filled
     * if the producer failed. */
    int (*finish)(void *context, bool is_at_end, struct sm_error *err);
    void *context;

    int spool_fd; /* an unlinked scratch file, or -1 */
    uint64_t spool_size;
    struct sm_context *runtime; /* of the dataset that reads the spool */
    atomic_size_t reference_count;
};

/* Whether `input` is "-" or a path of descriptor 0, such as /dev/stdin. */
bool sm_is_stdin(const char *input);

/* Sets `real_path` and returns true if standard input is a regular file that is at offset 0 and can
 * be opened by its path. */
bool sm_resolve_stdin_file(char real_path[PATH_MAX]);

/* Whether `input` must be read as a pipe. It is not opened. */
bool sm_is_pipe(const char *input);

/* Returns a pipe with one reference, or null with `err` filled. It takes `fd` in either case. */
SM_MUST_USE struct sm_pipe *sm_pipe_new(int fd, const char *path, const char *real_path,
                                        struct sm_error *err);

/* As sm_pipe_new, for an `input` that passed sm_is_pipe. `name`, if not null, replaces its path.
 * Does not wait for the writer of a FIFO. */
SM_MUST_USE struct sm_pipe *sm_pipe_open(const char *input, const char *name, struct sm_error *err);

/* Adds a reference, and returns `pipe`. Accepts null. */
struct sm_pipe *sm_pipe_hold(struct sm_pipe *pipe);
/* Drops a reference, and frees `pipe` with the last. Accepts null. */
void sm_pipe_release(struct sm_pipe *pipe);

/* Waits for data, and reads up to `size` bytes. Returns the count, 0 at the end of the input, or -1
 * with `err` filled: ECANCELED once `runtime` is cancelled. */
SM_MUST_USE ssize_t sm_pipe_read(struct sm_pipe *pipe, struct sm_context *runtime, void *buf,
                                 size_t size, struct sm_error *err);
