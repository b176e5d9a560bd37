#include "stream/pipe_reader.h"

#include "codec/registry.h"
#include "source/source.h"

#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

/* More than BGZF's `inspect` reads, which is one block of 64 KiB and an empty gzip member. */
constexpr size_t BGZF_TAIL_SIZE = 128 * SM_KIB;

/* A quarter of the pipe, so that the producer can fill the rest meanwhile. */
constexpr size_t RELAY_SIZE = 256 * SM_KIB;

/* Whether `head` starts plain text, whatever follows. Only the magic of bzip2 is printable. */
static bool is_plain_prefix(const char *path, struct sm_bytes head)
{
    const struct sm_codec *codec = nullptr;
    struct sm_error ignored;

    return head.size && memchr(head.data, '\n', head.size) &&
           !sm_measure_codec_extension(sm_bytes_of(path)) && !sm_codec_bzip2.detect(head) &&
           sm_codec_choose(path, head, false, &codec, &ignored) == 0 && !codec;
}

/* read(2) holds a pipe's lock while it copies, which stalls the producer. So the pages are shared
 * with a private pipe and copied from there. They leave the input only afterwards, since a producer
 * that uses vmsplice(2) may then overwrite them. Returns the count; 0 if the input is empty or is
 * not a pipe; or -1. */
static ssize_t read_through_relay(struct sm_pipe_reader *reader, void *buf, size_t size,
                                  struct sm_error *err)
{
    int fd = reader->pipe->fd;
    ssize_t count = tee(fd, reader->relay[1], MIN(size, RELAY_SIZE), SPLICE_F_NONBLOCK);

    if (count <= 0)
        return 0;
    errno = EIO; /* for a short count, which needs a second reader of the input */
    if (read(reader->relay[0], buf, (size_t)count) != count ||
        splice(fd, nullptr, reader->null_fd, nullptr, (size_t)count, SPLICE_F_NONBLOCK) != count)
        return sm_fail_errno(err, reader->pipe->path, "read");
    return sm_check_cancelled(reader->runtime, err) < 0 ? -1 : count;
}

static ssize_t read_stored(struct sm_pipe_reader *reader, void *buf, size_t size,
                           struct sm_error *err)
{
    struct sm_buffer *consumed = &reader->pipe->consumed;

    if (reader->replayed_size < consumed->size) {
        size = MIN(size, consumed->size - reader->replayed_size);
        memcpy(buf, consumed->data + reader->replayed_size, size);
        reader->replayed_size += size;
        return (ssize_t)size;
    }
    ssize_t count = reader->has_relay ? read_through_relay(reader, buf, size, err) : 0;

    if (count == 0)
        count = sm_pipe_read(reader->pipe, reader->runtime, buf, size, err);
    if (count <= 0 || reader->has_relay)
        return count;
    sm_buffer_add(consumed, buf, (size_t)count);
    reader->replayed_size = consumed->size;
    return sm_buffer_check(consumed, err) < 0 ? -1 : count;
}

static ssize_t read_compressed(void *context, void *buf, size_t size, uint64_t, bool,
                               struct sm_error *err)
{
    struct sm_pipe_reader *reader = context;
    ssize_t count = read_stored(reader, buf, size, err);
    struct sm_buffer *tail = &reader->tail;

    if (count <= 0 || reader->codec != &sm_codec_bgzf)
        return count;
    if (tail->size > 8 * BGZF_TAIL_SIZE) {
        memmove(tail->data, tail->data + tail->size - BGZF_TAIL_SIZE, BGZF_TAIL_SIZE);
        tail->size = BGZF_TAIL_SIZE;
    }
    sm_buffer_add(tail, buf, (size_t)count);
    return sm_buffer_check(tail, err) < 0 ? -1 : count;
}

int sm_pipe_reader_start(struct sm_pipe_reader *reader, struct sm_error *err)
{
    struct sm_pipe *pipe = reader->pipe;
    struct sm_buffer *head = &pipe->consumed;

    for (ssize_t count = 1; count && head->size < SM_TAIL_SIZE; head->size += (size_t)count) {
        if (is_plain_prefix(pipe->path, (struct sm_bytes){head->data, head->size}))
            return 0;
        char *end = sm_buffer_reserve(head, SM_TAIL_SIZE);

        count = end ? sm_pipe_read(pipe, reader->runtime, end, SM_TAIL_SIZE - head->size, err)
                    : sm_fail_memory(err);
        if (count < 0)
            return -1;
    }
    if (sm_codec_choose(pipe->path, (struct sm_bytes){head->data, MIN(head->size, SM_TAIL_SIZE)},
                        false, &reader->codec, err) < 0)
        return -1;
    struct sm_input_buffer input = {.path = pipe->path, .read = read_compressed, .context = reader};

    return reader->codec ? sm_decompressor_start(&reader->decompressor, reader->codec, input, err)
                         : 0;
}

int sm_pipe_reader_stop_recording(struct sm_pipe_reader *reader, struct sm_error *err)
{
    if (pipe2(reader->relay, O_CLOEXEC) < 0)
        return sm_fail_errno(err, nullptr, "create a pipe");
    reader->has_relay = true;
    (void)fcntl(reader->relay[0], F_SETPIPE_SZ, (int)RELAY_SIZE);
    reader->null_fd = open("/dev/null", O_WRONLY | O_CLOEXEC);
    return reader->null_fd < 0 ? sm_fail_errno(err, "/dev/null", "open") : 0;
}

void sm_pipe_reader_free(struct sm_pipe_reader *reader)
{
    if (reader->has_relay) {
        close(reader->relay[0]);
        close(reader->relay[1]);
        close(reader->null_fd);
    }
    sm_decompressor_free(&reader->decompressor);
    sm_buffer_free(&reader->tail);
}

/* BGZF that is truncated between two blocks decodes without error, but lacks the EOF block. */
static int check_eof_block(const struct sm_pipe_reader *reader, struct sm_error *err)
{
    const struct sm_codec *codec = reader->codec;
    uint64_t stored_size = reader->decompressor.input.offset;
    size_t size = reader->tail.size;
    struct sm_input_buffer input = sm_input_from_memory((struct sm_bytes){reader->tail.data, size});

    input.path = reader->pipe->path;
    input.offset = stored_size - size;
    input.stored_size = stored_size;
    return codec == &sm_codec_bgzf ? codec->inspect(&input, &codec, err) : 0;
}

ssize_t sm_pipe_reader_read(struct sm_pipe_reader *reader, void *buf, size_t size,
                            struct sm_error *err)
{
    struct sm_decompressor *decompressor = &reader->decompressor;
    struct sm_buffer *decoded = &decompressor->decoded;

    if (!reader->codec)
        return read_stored(reader, buf, size, err);
    for (decoded->size = 0; !decoded->size;) {
        if (decompressor->step.stop == SM_STOP_END)
            return check_eof_block(reader, err);
        if (sm_check_cancelled(reader->runtime, err) < 0 ||
            sm_decompressor_step(decompressor, MIN(size, 256 * SM_KIB), err) < 0)
            return -1;
    }
    memcpy(buf, decoded->data, decoded->size);
    return (ssize_t)decoded->size;
}

bool sm_pipe_reader_poll(const struct sm_pipe_reader *reader, int timeout_ms)
{
    const struct sm_pipe *pipe = reader->pipe;

    return pipe->fd < 0 || reader->replayed_size < pipe->consumed.size ||
           reader->decompressor.input.size ||
           poll(&(struct pollfd){pipe->fd, POLLIN, 0}, 1, timeout_ms) != 0;
}
