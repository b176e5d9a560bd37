#include "source/pipe.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    /* The most that an unprivileged process may set by default. */
    PIPE_CAPACITY = 1 << 20,
};

#define STDIN_PATH "/dev/stdin"

bool sm_is_stdin(const char *input)
{
    return strcmp(input, SM_STDIN) == 0 || strcmp(input, STDIN_PATH) == 0 ||
           strcmp(input, "/dev/fd/0") == 0 || strcmp(input, "/proc/self/fd/0") == 0;
}

bool sm_resolve_stdin_file(char real_path[PATH_MAX])
{
    struct stat opened;
    struct stat named;

    return fstat(STDIN_FILENO, &opened) == 0 && S_ISREG(opened.st_mode) &&
           lseek(STDIN_FILENO, 0, SEEK_CUR) == 0 && realpath("/proc/self/fd/0", real_path) &&
           stat(real_path, &named) == 0 && named.st_dev == opened.st_dev &&
           named.st_ino == opened.st_ino && access(real_path, R_OK) == 0;
}

bool sm_is_pipe(const char *input)
{
    char real_path[PATH_MAX];
    struct stat status;

    if (sm_is_stdin(input))
        return !sm_resolve_stdin_file(real_path);
    return stat(input, &status) == 0 && S_ISFIFO(status.st_mode);
}

struct sm_pipe *sm_pipe_new(int fd, const char *path, const char *real_path, struct sm_error *err)
{
    struct sm_pipe *pipe = sm_new(1, sizeof *pipe, err);

    if (!pipe) {
        close(fd);
        return nullptr;
    }
    *pipe = (struct sm_pipe){.fd = fd,
                             .path = sm_copy_string(path, err),
                             .real_path = sm_copy_string(real_path, err),
                             .spool_fd = -1,
                             .reference_count = 1};
    (void)fcntl(fd, F_SETPIPE_SZ, PIPE_CAPACITY);
    if (pipe->path && pipe->real_path)
        return pipe;
    sm_pipe_release(pipe);
    return nullptr;
}

struct sm_pipe *sm_pipe_open(const char *input, const char *name, struct sm_error *err)
{
    char real_path[PATH_MAX];
    bool is_stdin = sm_is_stdin(input);
    const char *path = is_stdin ? "stdin" : input;
    /* Reopening standard input would fail for a socket, and lose the offset of a file. */
    int fd = is_stdin ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
                      : open(input, O_RDONLY | O_CLOEXEC | O_NONBLOCK);

    if (fd < 0) {
        (void)sm_fail_errno(err, path, "open");
        return nullptr;
    }
    if (is_stdin)
        input = STDIN_PATH;
    else if (realpath(input, real_path))
        input = real_path;
    return sm_pipe_new(fd, name ? name : path, input, err);
}

struct sm_pipe *sm_pipe_hold(struct sm_pipe *pipe)
{
    if (pipe)
        pipe->reference_count++;
    return pipe;
}

static int close_input(struct sm_pipe *pipe, bool is_at_end, struct sm_error *err)
{
    if (pipe->fd < 0)
        return 0;
    close(pipe->fd);
    pipe->fd = -1;
    return pipe->finish ? pipe->finish(pipe->context, is_at_end, err) : 0;
}

void sm_pipe_release(struct sm_pipe *pipe)
{
    struct sm_error ignored;

    if (!pipe || --pipe->reference_count)
        return;
    (void)close_input(pipe, false, &ignored);
    if (pipe->spool_fd >= 0)
        close(pipe->spool_fd);
    sm_buffer_free(&pipe->consumed);
    free(pipe->path);
    free(pipe->real_path);
    free(pipe);
}

ssize_t sm_pipe_read(struct sm_pipe *pipe, struct sm_context *runtime, void *buf, size_t size,
                     struct sm_error *err)
{
    while (pipe->fd >= 0) {
        if (sm_check_cancelled(runtime, err) < 0)
            return -1;
        /* read(2) would report the end of a FIFO whose writer has not opened it yet. */
        int ready_count = poll(&(struct pollfd){pipe->fd, POLLIN, 0}, 1, SM_PIPE_POLL_MS);
        if (ready_count == 0)
            continue;
        ssize_t count = ready_count < 0 ? -1 : read(pipe->fd, buf, size);
        if (count >= 0)
            return count ? count : close_input(pipe, true, err);
        if (errno != EINTR && errno != EAGAIN)
            return sm_fail_errno(err, pipe->path, "read");
    }
    return 0;
}
