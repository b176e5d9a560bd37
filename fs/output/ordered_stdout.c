/* A reorder buffer that writes the commands' output to standard output, gathered, in split order.
 *
 * The head is the earliest split not yet written, and only the worker that owns it writes. The
 * others spool their output to a buffer that spills to one temporary file per worker. So memory and
 * descriptors do not grow with the output or with the number of queued splits. */
#include "base/io.h"
#include "base/lock_guard.h"
#include "base/temp_file.h"
#include "base/writer.h"
#include "common/file_util.h"
#include "common/placeholder.h"
#include "common/progress.h"
#include "common/terminal.h"
#include "output/destination.h"
#include "output/saved_headers.h"

#include <fcntl.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

enum {
    BUFFER_BYTES = 128 << 10,
    MAX_QUEUED_MEMORY = 8 << 20,
    /* Past either of these no new split starts, so a slow reader cannot fill the disk. */
    MAX_QUEUED_BYTES = 1 << 30,
    MAX_QUEUED_SPLITS = 1 << 16,
    /* A hole frees only whole blocks, so outputs in one file must not share a block. */
    SPOOL_ALIGNMENT = 4 << 10,
};

/* The bytes from `start` to `end` of a spool's file, followed by those in `memory`. */
struct output {
    int fd;
    off_t start;
    off_t end;
    char *memory;
    size_t memory_size;
};

struct spool {
    struct output output; /* its `memory` is `buffer` */
    char buffer[BUFFER_BYTES];
};

struct slot {
    struct output output;
    size_t index; /* of the split */
    bool is_complete;
};

struct reorder_buffer {
    struct destination destination;

    bool is_on_terminal;
    bool hides_progress; /* the first byte of output ends the progress bar */
    bool has_timeout;
    size_t worker_count;

    atomic_size_t queued_memory;
    /* The next three fields belong to the worker that owns the head. */
    char transfer[BUFFER_BYTES];
    struct sm_gatherer *gatherer;
    bool has_begun_head;
    pthread_mutex_t lock; /* guards the fields below; `head` may be read without it */
    pthread_cond_t has_capacity;
    atomic_size_t head;
    size_t tail;                          /* one more than the highest sequence number queued */
    struct slot slots[MAX_QUEUED_SPLITS]; /* a ring, by sequence number */
    uint64_t queued_bytes;
    bool is_cancelled;
    struct spool spools[]; /* one for each worker, which owns it */
};

static struct reorder_buffer *get_reorder_buffer(struct destination *destination)
{
    return (struct reorder_buffer *)destination;
}

static void close_reorder_buffer(struct destination *destination)
{
    struct reorder_buffer *queue = get_reorder_buffer(destination);

    sm_gatherer_close(queue->gatherer);
    for (size_t worker = 0; worker < queue->worker_count; worker++)
        close_if_open(&queue->spools[worker].output.fd);
    for (size_t sequence = queue->head; sequence < queue->tail; sequence++)
        free(queue->slots[sequence % MAX_QUEUED_SPLITS].output.memory);
    free(queue);
}

static int wait_for_capacity(struct destination *destination, struct attempt *attempt,
                             struct sm_error *)
{
    struct reorder_buffer *queue = get_reorder_buffer(destination);
    size_t sequence = attempt->split->sequence;

    SM_LOCK_GUARD(&queue->lock);
    while (!queue->is_cancelled && sequence != queue->head &&
           (sequence - queue->head >= MAX_QUEUED_SPLITS || queue->queued_bytes > MAX_QUEUED_BYTES))
        pthread_cond_wait(&queue->has_capacity, &queue->lock);
    return 0;
}

static void cancel_waits(struct destination *destination)
{
    struct reorder_buffer *queue = get_reorder_buffer(destination);
    SM_LOCK_GUARD(&queue->lock);
    queue->is_cancelled = true;
    pthread_cond_broadcast(&queue->has_capacity);
}

static int spill_to_file(struct output *spool, struct sm_error *err)
{
    if (spool->fd < 0)
        spool->fd = sm_temp_file_open(sm_get_temporary_directory());
    if (spool->fd < 0 ||
        sm_write_at(spool->fd, spool->memory, spool->memory_size, (uint64_t)spool->end) < 0)
        return sm_fail_errno(err, sm_get_temporary_directory(), "spool queued output (see TMPDIR)");
    spool->end += (off_t)spool->memory_size;
    spool->memory_size = 0;
    return 0;
}

static void discard_output(struct output *output)
{
    output->end = roundup(output->end, SPOOL_ALIGNMENT);
    if (output->end > output->start)
        (void)fallocate(output->fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, output->start,
                        output->end - output->start);
    output->start = output->end;
    output->memory_size = 0;
}

static int write_gathered(void *context, struct sm_bytes bytes, struct sm_error *err)
{
    const struct reorder_buffer *queue = context;

    if (queue->hides_progress)
        progress_end();
    if ((queue->is_on_terminal ? terminal_write : sm_write_all)(STDOUT_FILENO, bytes.data,
                                                                bytes.size) < 0)
        return sm_fail_errno(err, nullptr, "write the output");
    return 0;
}

static int flush_output(struct reorder_buffer *queue, size_t index, struct output *output,
                        struct sm_error *err)
{
    struct sm_writer input = sm_gatherer_input(queue->gatherer);

    if (!queue->has_begun_head) {
        char name[64];

        (void)snprintf(name, sizeof name, "the output of split %zu", index);
        sm_gatherer_begin(queue->gatherer, name);
        queue->has_begun_head = true;
    }
    for (off_t offset = output->start; offset < output->end;) {
        size_t size = (size_t)MIN(output->end - offset, BUFFER_BYTES);
        ssize_t count = pread(output->fd, queue->transfer, size, offset);

        if (count <= 0)
            return sm_fail_errno(err, sm_get_temporary_directory(), "read spooled output");
        if (sm_write(input, (struct sm_bytes){queue->transfer, (size_t)count}, err) < 0)
            return -1;
        offset += count;
    }
    if (sm_write(input, (struct sm_bytes){output->memory, output->memory_size}, err) < 0)
        return -1;
    discard_output(output);
    return 0;
}

/* A final attempt cannot be retried, so at the head its output is written immediately, unless a
 * slow reader could then make it time out. */
static int collect_output(struct destination *destination, const struct attempt *attempt, int fd,
                          struct sm_error *err)
{
    struct reorder_buffer *queue = get_reorder_buffer(destination);
    struct output *spool = &queue->spools[attempt->worker].output;

    for (;;) {
        ssize_t count =
            read(fd, spool->memory + spool->memory_size, BUFFER_BYTES - spool->memory_size);

        if (count <= 0)
            return count == 0 ? 0 : sm_fail_errno(err, nullptr, "read a command's output");
        spool->memory_size += (size_t)count;
        if (attempt->is_final && !queue->has_timeout && queue->head == attempt->split->sequence &&
            flush_output(queue, attempt->split->index, spool, err) < 0)
            return -1;
        if (spool->memory_size == BUFFER_BYTES && spill_to_file(spool, err) < 0)
            return -1;
    }
}

static uint64_t get_output_size(const struct output *output)
{
    return (uint64_t)(output->end - output->start) + output->memory_size;
}

/* Moves the contents of `spool` to `output`, leaving `spool` empty for the next split. */
static int detach_output(struct reorder_buffer *queue, struct output *spool, struct output *output,
                         struct sm_error *err)
{
    char *copy = nullptr;

    if (spool->memory_size > 0 && queue->queued_memory < MAX_QUEUED_MEMORY)
        copy = malloc(spool->memory_size);
    if (copy)
        memcpy(copy, spool->memory, spool->memory_size);
    else if (spool->memory_size > 0 && spill_to_file(spool, err) < 0)
        return -1;
    *output = *spool;
    output->memory = copy;
    queue->queued_memory += output->memory_size;
    spool->start = spool->end = roundup(spool->end, SPOOL_ALIGNMENT);
    spool->memory_size = 0;
    return 0;
}

/* Writes the head, which the caller owns. Returns 1 if the next split is also complete, in which
 * case the caller owns the new head; 0 if not; or -1 with `err` filled. */
static int flush_head(struct reorder_buffer *queue, struct sm_error *err)
{
    struct slot *slot = &queue->slots[queue->head % MAX_QUEUED_SPLITS];
    uint64_t size = get_output_size(&slot->output);

    queue->queued_memory -= slot->output.memory_size;
    if (flush_output(queue, slot->index, &slot->output, err) < 0 ||
        sm_gatherer_end(queue->gatherer, err) < 0)
        return -1;
    queue->has_begun_head = false;
    free(slot->output.memory);
    SM_LOCK_GUARD(&queue->lock);
    *slot = (struct slot){};
    queue->queued_bytes -= size;
    pthread_cond_broadcast(&queue->has_capacity);
    return queue->slots[++queue->head % MAX_QUEUED_SPLITS].is_complete;
}

/* Queues the worker's spool as the output of `split`. If that is the head, writes it and the
 * complete splits that follow. */
static int enqueue_output(struct reorder_buffer *queue, size_t worker, const struct split *split,
                          struct sm_error *err)
{
    struct output output;

    if (detach_output(queue, &queue->spools[worker].output, &output, err) < 0)
        return -1;
    pthread_mutex_lock(&queue->lock);
    queue->slots[split->sequence % MAX_QUEUED_SPLITS] = (struct slot){output, split->index, true};
    queue->tail = MAX(queue->tail, split->sequence + 1);
    queue->queued_bytes += get_output_size(&output);
    int holds_head = queue->head == split->sequence;

    pthread_mutex_unlock(&queue->lock);
    while (holds_head > 0)
        holds_head = flush_head(queue, err);
    return holds_head;
}

/* A failed command's last output is printed, as it would be in a pipeline. */
static int end_attempt(struct destination *destination, const struct attempt *attempt,
                       enum outcome outcome, struct sm_error *err)
{
    struct reorder_buffer *queue = get_reorder_buffer(destination);

    if (!attempt->is_final || outcome == READ_FAILED || outcome == STOPPED)
        discard_output(&queue->spools[attempt->worker].output);
    if (!attempt->is_final || outcome == STOPPED)
        return 0;
    return enqueue_output(queue, attempt->worker, attempt->split, err);
}

/* A failed job gets no trailer or EOF block, so that readers detect it as incomplete. */
static int finish_job(struct destination *destination, size_t, bool is_complete,
                      struct sm_error *err)
{
    struct sm_gatherer *gatherer = get_reorder_buffer(destination)->gatherer;

    return is_complete ? sm_gatherer_finish(gatherer, err) : sm_gatherer_abort(gatherer, err);
}

struct destination *ordered_stdout_open(const struct run_settings *settings, struct sm_plan *plan,
                                        size_t worker_count, struct sm_error *err)
{
    struct reorder_buffer *queue =
        sm_new(1, sizeof *queue + worker_count * sizeof queue->spools[0], err);

    if (!queue)
        return nullptr;
    queue->destination = (struct destination){.begin_attempt = wait_for_capacity,
                                              .collect_output = collect_output,
                                              .end_attempt = end_attempt,
                                              .cancel_waits = cancel_waits,
                                              .finish_job = finish_job,
                                              .close = close_reorder_buffer};

    pthread_mutex_init(&queue->lock, nullptr);
    pthread_cond_init(&queue->has_capacity, nullptr);
    enlarge_pipe(STDOUT_FILENO, MAX_PIPE_BYTES);
    queue->is_on_terminal = isatty(STDOUT_FILENO);
    queue->hides_progress = !settings->keep_progress && is_pipe_or_socket(STDOUT_FILENO);
    queue->has_timeout = settings->timeout_ms > 0;
    queue->worker_count = worker_count;
    for (struct spool *spool = queue->spools; spool < queue->spools + worker_count; spool++)
        spool->output = (struct output){.fd = -1, .memory = spool->buffer};
    queue->gatherer =
        sm_gatherer_open(settings->gather, (struct sm_writer){write_gathered, queue}, nullptr, err);
    if (queue->gatherer && get_used_placeholders(settings, plan) &
                               (PLACEHOLDER_BIT(SOURCE_NAME) | PLACEHOLDER_BIT(SPLIT_KEY)))
        sm_gatherer_expect_read_groups(queue->gatherer);
    if (queue->gatherer && expect_plan_headers(settings, plan, queue->gatherer, err) == 0)
        return &queue->destination;
    close_reorder_buffer(&queue->destination);
    return nullptr;
}
