#include "run/feeder.h"

#include "common/file_util.h"
#include "common/terminal.h"

#include <fcntl.h>
#include <unistd.h>

enum { SMALL_SPLIT_BYTES = 16 << 10 };

/* An ARG names the unsplit input, and no command has yet been seen to read its split. */
static bool needs_pipe_probe(const struct run *run)
{
    return run->command.input_path && !run->has_read_stdin;
}

/* Writes the split to the command's stdin. The pipe is closed here only after the whole split or
 * EPIPE. After a read error it stays open until the command is killed, so that the command never
 * sees EOF on truncated input. */
static void feed_split(struct feeder *feeder)
{
    struct run *run = feeder->run;
    struct sm_sink sink = feeder->progress;
    struct sm_error *err = &feeder->read_error;

    sink.fd = feeder->fd;
    sink.may_lend = true;
    if (needs_pipe_probe(run))
        sink.writer = (struct sm_writer){pipe_probe_write, &feeder->probe};
    int result = send_split(feeder->split, run->settings->mate, run->settings->view, &sink, err);

    if (feeder->probe.result == PROBE_READ)
        run->has_read_stdin = true;
    /* A command may stop reading early, provided that the input files are unchanged. */
    if (result < 0 && err->code == EPIPE)
        result = sm_split_check(feeder->split->plan, feeder->split->position, err);
    feeder->has_read_error = result < 0;
    if (!feeder->has_read_error)
        close_if_open(&feeder->fd);
    else if (!run->is_stopping)
        subprocess_signal(feeder->subprocess, SIGKILL);
}

static void *feed_splits(void *context)
{
    struct feeder *feeder = context;

    run_set_batch_scheduling(feeder->run);
    while (TEMP_FAILURE_RETRY(sem_wait(&feeder->requested)) == 0 && feeder->fd >= 0) {
        feed_split(feeder);
        sem_post(&feeder->finished);
    }
    return nullptr;
}

/* Reads the whole split into `bytes` and returns its size, or -1 if it exceeds `capacity` or cannot
 * be read. The feeder then retries and reports any error. */
static ssize_t read_small_split(const struct feeder *feeder, char *bytes, size_t capacity)
{
    const struct run_settings *settings = feeder->run->settings;
    struct sm_error err;
    ssize_t size = -1;

    /* Sizing a record view would count its skipped records a second time. */
    if (settings->view != SM_VIEW_DATA && settings->view != SM_VIEW_BODY)
        return -1;
    struct sm_view *view = sm_view_open(feeder->split->plan, feeder->split->position,
                                        settings->mate, settings->view, &err);

    if (view && sm_view_size(view, &err) >= 0 && (size_t)sm_view_known_size(view) <= capacity)
        size = sm_view_read(view, bytes, capacity, 0, &err);
    sm_view_close(view);
    return size;
}

/* The size of a round-robin split is unknown. */
static bool is_small_split(const struct split *split)
{
    return split->info.stored_size <= SMALL_SPLIT_BYTES && !sm_plan_is_round_robin(split->plan);
}

int feeder_open_pipe(const struct feeder *feeder, int pipe_fds[2], struct sm_error *err)
{
    if (pipe2(pipe_fds, O_CLOEXEC) < 0)
        return sm_fail_errno(err, nullptr, "create a pipe");
    if (!is_small_split(feeder->split))
        enlarge_pipe(pipe_fds[0], feeder->run->pipe_capacity);
    return 0;
}

/* For a small split, waking the thread costs more than the write, so a split that fits in the pipe
 * is written here and the write end is closed. */
int feeder_open_input(struct feeder *feeder, int *read_fd, struct sm_error *err)
{
    char bytes[SMALL_SPLIT_BYTES];
    int pipe_fds[2];

    if (feeder_open_pipe(feeder, pipe_fds, err) < 0)
        return -1;
    *read_fd = pipe_fds[0];
    feeder->fd = pipe_fds[1];
    feeder->probe = (struct pipe_probe){.fd = feeder->fd};
    feeder->has_read_error = false;
    if (!is_small_split(feeder->split) || needs_pipe_probe(feeder->run))
        return 0;
    int pipe_capacity = fcntl(feeder->fd, F_GETPIPE_SZ);
    ssize_t size =
        read_small_split(feeder, bytes, MIN((size_t)MAX(pipe_capacity, 0), sizeof bytes));

    if (size < 0)
        return 0;
    if (sm_write_all(feeder->fd, bytes, (size_t)size) < 0)
        return sm_fail_errno(err, nullptr, "write to a pipe");
    close_if_open(&feeder->fd);
    return 0;
}

bool feeder_is_ignored(const struct feeder *feeder)
{
    return feeder->probe.result == PROBE_UNREAD && needs_pipe_probe(feeder->run);
}

int feeder_start(struct feeder *feeder, struct sm_error *err)
{
    feeder->fd = -1;
    sem_init(&feeder->requested, 0, 0);
    sem_init(&feeder->finished, 0, 0);
    return thread_group_add(&feeder->thread, feed_splits, feeder, err);
}

void feeder_join(struct feeder *feeder)
{
    sem_post(&feeder->requested);
    thread_group_join(&feeder->thread);
}
