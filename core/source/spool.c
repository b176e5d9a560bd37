#include "source/spool.h"

#include "base/clock.h"
#include "base/io.h"

#include <poll.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <time.h>

constexpr size_t COPY_SIZE = 256 * SM_KIB;

struct spooler {
    struct sm_context *runtime;
    const char *directory;
    char *buffer;
    uint64_t copied_size; /* of all pipes */
};

static int append_to_spool(struct spooler *spooler, struct sm_pipe *pipe, const char *data,
                           size_t size, struct sm_error *err)
{
    const struct sm_hooks *hooks = &spooler->runtime->hooks;

    if (sm_write_at(pipe->spool_fd, data, size, pipe->spool_size) < 0) {
        int code = errno;
        return sm_fail_in(err, code, pipe->path,
                          "at byte %" PRIu64 ": cannot write the scratch copy of the pipe in %s: "
                          "%s; --scratch DIR puts it elsewhere",
                          pipe->spool_size, SM_ESCAPED(spooler->directory), strerror(code));
    }
    pipe->spool_size += size;
    spooler->copied_size += size;
    if (hooks->progress)
        hooks->progress(hooks->context, spooler->copied_size, 0);
    return 0;
}

/* Waits until a pipe is readable, and copies once from each that is. Returns 1, 0 if all have
 * ended, or -1. */
static int copy_available(struct spooler *spooler, struct sm_pipe *const *pipes,
                          struct pollfd *events, size_t pipe_count, struct sm_error *err)
{
    bool has_open_pipe = false;

    for (size_t i = 0; i < pipe_count; i++) {
        events[i] = (struct pollfd){pipes[i]->fd, POLLIN, 0};
        has_open_pipe |= pipes[i]->fd >= 0;
    }
    if (!has_open_pipe)
        return 0;
    if (poll(events, pipe_count, SM_PIPE_POLL_MS) < 0 && errno != EINTR)
        return sm_fail_errno(err, pipes[0]->path, "read");
    for (size_t i = 0; i < pipe_count; i++) {
        if (!events[i].revents)
            continue;
        ssize_t count = sm_pipe_read(pipes[i], spooler->runtime, spooler->buffer, COPY_SIZE, err);
        if (count < 0 ||
            append_to_spool(spooler, pipes[i], spooler->buffer, (size_t)count, err) < 0)
            return -1;
    }
    return sm_check_cancelled(spooler->runtime, err) < 0 ? -1 : 1;
}

int sm_spool_pipes(struct sm_pipe *const *pipes, size_t pipe_count, struct sm_context *runtime,
                   const char *directory, struct sm_error *err)
{
    SM_AUTO_FREE char *buffer = sm_new(COPY_SIZE, 1, err);
    SM_AUTO_FREE struct pollfd *events = buffer ? sm_new(pipe_count, sizeof *events, err) : nullptr;
    struct spooler spooler = {runtime, directory, buffer, 0};
    int result = events ? 1 : -1;

    for (size_t i = 0; result > 0 && i < pipe_count; i++) {
        struct sm_buffer *consumed = &pipes[i]->consumed;

        pipes[i]->runtime = runtime;
        if (sm_buffer_check(consumed, err) < 0 ||
            append_to_spool(&spooler, pipes[i], consumed->data, consumed->size, err) < 0)
            result = -1;
        sm_buffer_free(consumed);
    }
    while (result > 0)
        result = copy_available(&spooler, pipes, events, pipe_count, err);
    return result;
}

static int read_spool(struct sm_source *source, void *buf, size_t size, uint64_t stored_offset,
                      struct sm_error *err)
{
    const struct sm_pipe *pipe = source->state;

    if (sm_check_cancelled(pipe->runtime, err) < 0)
        return -1;
    ssize_t count = sm_read_at(pipe->spool_fd, buf, size, stored_offset);
    if (count < 0)
        return sm_fail_errno(err, source->path, "read the scratch copy");
    return (size_t)count < size
               ? sm_fail_in(err, EIO, source->path, "the scratch copy is truncated")
               : 0;
}

static int open_spool(struct sm_source *source, struct sm_descriptor_cache *, bool,
                      struct sm_head_tail *ends, struct sm_error *err)
{
    const struct sm_pipe *pipe = source->state;
    struct stat status;

    if (fstat(pipe->spool_fd, &status) < 0)
        return sm_fail_errno(err, source->path, "stat the scratch copy");
    /* A file's timestamps are too coarse to tell two pipes apart. */
    source->identity = (struct sm_identity){pipe->spool_size, sm_get_clock_ns(CLOCK_REALTIME), 0};
    source->device = status.st_dev;
    source->inode = status.st_ino;
    source->is_transient = true;
    if (sm_source_read_head_tail(source, ends, err) < 0)
        return -1;
    source->identity.fingerprint = sm_compute_fingerprint(ends, 0);
    return 0;
}

static ssize_t send_spool(struct sm_source *source, int fd, size_t size, uint64_t stored_offset,
                          struct sm_error *err)
{
    const struct sm_pipe *pipe = source->state;

    if (sm_check_cancelled(pipe->runtime, err) < 0)
        return -1;
    ssize_t count = sendfile(fd, pipe->spool_fd, &(off_t){(off_t)stored_offset}, size);
    return MAX(count, 0);
}

static void close_spool(struct sm_source *source)
{
    sm_pipe_release(source->state);
}

const struct sm_source_ops sm_spool_ops = {
    .open = open_spool,
    .read = read_spool,
    .send = send_spool,
    .close = close_spool,
};
