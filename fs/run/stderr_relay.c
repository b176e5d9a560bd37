#include "run/stderr_relay.h"

#include "base/lock_guard.h"
#include "common/file_util.h"
#include "common/terminal.h"
#include "common/thread_group.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <unistd.h>

/* The default capacity of a pipe. A longer line is broken once this much of it has been read. */
enum { READ_BYTES = 64 << 10 };

struct channel {
    int pipe_fds[2];
    size_t split_index;
    struct sm_buffer lines; /* tagged; between reads, at most one unterminated line */
};

struct stderr_relay {
    bool has_tags;
    struct thread_group thread;
    struct pollfd *sources; /* an eventfd that stops the thread, then each channel's read end */
    size_t channel_count;
    pthread_mutex_t lock; /* guards the members below, and orders reads with their writes */
    char text[READ_BYTES];
    struct channel channels[];
};

static void append_tagged(struct channel *channel, const char *text, size_t size)
{
    struct sm_buffer *lines = &channel->lines;

    for (const char *end = text + size; text < end; text += size) {
        const char *newline = memchr(text, '\n', (size_t)(end - text));

        size = (size_t)((newline ? newline + 1 : end) - text);
        if (lines->size == 0 || lines->data[lines->size - 1] == '\n')
            sm_buffer_printf(lines, "[%zu] ", channel->split_index);
        sm_buffer_add(lines, text, size);
    }
}

/* Writes and removes the complete lines of `lines`, and with `is_final` all of them. */
static void write_lines(struct sm_buffer *lines, bool is_final)
{
    if (lines->size == 0)
        return;
    const char *newline = memrchr(lines->data, '\n', lines->size);
    size_t size = newline ? (size_t)(newline + 1 - lines->data) : 0;

    if (lines->size - size > (is_final ? 0 : READ_BYTES)) {
        sm_buffer_add(lines, "\n", 1);
        size = lines->size;
    }
    (void)terminal_write(STDERR_FILENO, lines->data, size);
    lines->size -= size;
    memmove(lines->data, lines->data + size, lines->size);
}

static void forward_channel(struct stderr_relay *relay, struct channel *channel, bool is_final)
{
    SM_LOCK_GUARD(&relay->lock);
    // NOLINTNEXTLINE(clang-analyzer-unix.BlockInCriticalSection): the pipe does not block.
    ssize_t count = read(channel->pipe_fds[0], relay->text, sizeof relay->text);
    size_t size = (size_t)MAX(count, 0);

    if (relay->has_tags) {
        append_tagged(channel, relay->text, size);
        write_lines(&channel->lines, is_final);
    } else {
        (void)terminal_write(STDERR_FILENO, relay->text, size);
    }
}

static void *forward_channels(void *context)
{
    struct stderr_relay *relay = context;

    while (TEMP_FAILURE_RETRY(poll(relay->sources, relay->channel_count + 1, -1)) > 0 &&
           !relay->sources[0].revents)
        for (size_t index = 0; index < relay->channel_count; index++)
            if (relay->sources[index + 1].revents)
                forward_channel(relay, &relay->channels[index], false);
    return nullptr;
}

static int open_channels(struct stderr_relay *relay, size_t channel_count, struct sm_error *err)
{
    relay->sources = sm_new(channel_count + 1, sizeof *relay->sources, err);
    if (!relay->sources)
        return -1;
    relay->sources[0] = (struct pollfd){.fd = eventfd(0, EFD_CLOEXEC), .events = POLLIN};
    if (relay->sources[0].fd < 0)
        return sm_fail_errno(err, nullptr, "create an eventfd");
    while (relay->channel_count < channel_count) {
        int *pipe_fds = relay->channels[relay->channel_count].pipe_fds;

        if (pipe2(pipe_fds, O_CLOEXEC) < 0)
            return sm_fail_errno(err, nullptr, "create a pipe");
        (void)fcntl(pipe_fds[0], F_SETFL, O_NONBLOCK);
        relay->sources[++relay->channel_count] =
            (struct pollfd){.fd = pipe_fds[0], .events = POLLIN};
    }
    return 0;
}

struct stderr_relay *stderr_relay_start(size_t worker_count, bool has_tags, struct sm_error *err)
{
    size_t channel_count = has_tags ? worker_count : 1;
    struct stderr_relay *relay =
        sm_new(1, sizeof *relay + channel_count * sizeof relay->channels[0], err);

    if (!relay)
        return nullptr;
    relay->has_tags = has_tags;
    pthread_mutex_init(&relay->lock, nullptr);
    if (open_channels(relay, channel_count, err) == 0 &&
        thread_group_add(&relay->thread, forward_channels, relay, err) == 0)
        return relay;
    stderr_relay_stop(relay);
    return nullptr;
}

static struct channel *get_channel(struct stderr_relay *relay, size_t worker)
{
    return &relay->channels[relay->has_tags ? worker : 0];
}

int stderr_relay_begin(struct stderr_relay *relay, size_t worker, size_t split_index)
{
    if (!relay)
        return STDERR_FILENO;
    SM_LOCK_GUARD(&relay->lock);
    struct channel *channel = get_channel(relay, worker);

    channel->split_index = split_index;
    return channel->pipe_fds[1];
}

void stderr_relay_flush(struct stderr_relay *relay, size_t worker)
{
    if (relay)
        forward_channel(relay, get_channel(relay, worker), true);
}

void stderr_relay_stop(struct stderr_relay *relay)
{
    if (!relay)
        return;
    if (relay->sources) {
        (void)eventfd_write(relay->sources[0].fd, 1);
        thread_group_join(&relay->thread);
        close_if_open(&relay->sources[0].fd);
    }
    for (size_t index = 0; index < relay->channel_count; index++) {
        struct channel *channel = &relay->channels[index];

        forward_channel(relay, channel, true);
        close(channel->pipe_fds[0]);
        close(channel->pipe_fds[1]);
        sm_buffer_free(&channel->lines);
    }
    free(relay->sources);
    free(relay);
}
