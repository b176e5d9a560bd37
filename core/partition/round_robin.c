#include "partition/round_robin.h"

#include "base/clock.h"
#include "base/lock_guard.h"
#include "partition/batch_parser.h"
#include "source/pipe.h"

/* No batch is read while a queue holds this much. */
constexpr size_t QUEUE_SIZE = 64 * SM_KIB;
constexpr size_t MAX_BATCH_SIZE = 4 * SM_MIB;

struct queue {
    struct sm_buffer groups;
    bool is_closed;
};

struct sm_round_robin {
    const struct sm_settings *settings;
    struct sm_context *runtime;

    /* These belong to the thread that set `is_reading`. */
    struct sm_batch_reader reader;
    struct sm_batch_parser parser;
    uint64_t group_count;
    struct sm_error error; /* any thread may read it once `status` is -1 */

    pthread_mutex_t lock;   /* guards the fields below */
    pthread_cond_t changed; /* a batch was distributed, or a queue was emptied */
    bool is_reading;
    int status; /* 1, then 0 at the end of the input, or -1 with `error` filled */
    size_t full_queue_count;
    struct queue queues[];
};

struct sm_round_robin *sm_round_robin_new(const struct sm_dataset *input,
                                          const struct sm_grouping *grouping,
                                          const struct sm_settings *settings, struct sm_error *err)
{
    struct sm_round_robin *round_robin =
        sm_new(1, sizeof *round_robin + settings->splits * sizeof(struct queue), err);

    if (!round_robin)
        return nullptr;
    round_robin->settings = settings;
    round_robin->runtime = &input->files.items[0]->io->runtime;
    round_robin->reader =
        (struct sm_batch_reader){input, .row_count = 0, grouping, .is_eager = true};
    round_robin->parser = (struct sm_batch_parser){
        .partitioner = sm_partitioner_next(settings, nullptr), .grouping = grouping};
    round_robin->status = 1;
    pthread_mutex_init(&round_robin->lock, nullptr);
    pthread_cond_init(&round_robin->changed, nullptr);
    return round_robin;
}

void sm_round_robin_free(struct sm_round_robin *round_robin)
{
    if (!round_robin)
        return;
    for (size_t i = 0; i < round_robin->settings->splits; i++)
        sm_buffer_free(&round_robin->queues[i].groups);
    sm_batch_parser_free(&round_robin->parser);
    sm_batch_reader_free(&round_robin->reader);
    free(round_robin);
}

/* Appends each group of the parsed batch to its queue. Requires the lock. Returns 1 or -1. */
static int enqueue_groups(struct sm_round_robin *round_robin, struct sm_error *err)
{
    const struct sm_batch_parser *parser = &round_robin->parser;
    const char *group = parser->batches->bytes.data;

    for (size_t i = 0; i < parser->entries->count; i++) {
        struct queue *queue = &round_robin->queues[parser->partitioner->tag_by_number(
            round_robin->settings, round_robin->group_count++)];
        size_t size = parser->entries->items[i].size;

        if (!queue->is_closed) {
            bool was_full = queue->groups.size >= QUEUE_SIZE;

            sm_buffer_add(&queue->groups, group, size);
            if (sm_buffer_check(&queue->groups, err) < 0)
                return -1;
            round_robin->full_queue_count += !was_full && queue->groups.size >= QUEUE_SIZE;
        }
        group += size;
    }
    return 1;
}

/* Requires the lock, which it releases while it reads. */
static void distribute_batch(struct sm_round_robin *round_robin)
{
    size_t size = MIN(round_robin->settings->splits * QUEUE_SIZE, MAX_BATCH_SIZE);
    struct sm_error *err = &round_robin->error;

    round_robin->is_reading = true;
    pthread_mutex_unlock(&round_robin->lock);
    int result = sm_batch_reader_next(&round_robin->reader, size, round_robin->parser.batches, err);
    if (result > 0 && sm_batch_parser_parse(&round_robin->parser, 0, err) < 0)
        result = -1;
    pthread_mutex_lock(&round_robin->lock);
    round_robin->is_reading = false;
    round_robin->status = result > 0 ? enqueue_groups(round_robin, err) : result;
    pthread_cond_broadcast(&round_robin->changed);
}

/* Requires the lock. */
static void clear_queue(struct sm_round_robin *round_robin, struct queue *queue)
{
    if (queue->groups.size >= QUEUE_SIZE && --round_robin->full_queue_count == 0)
        pthread_cond_broadcast(&round_robin->changed);
    queue->groups.size = 0;
}

int sm_round_robin_take(struct sm_round_robin *round_robin, size_t split, struct sm_buffer *groups,
                        struct sm_error *err)
{
    struct queue *queue = &round_robin->queues[split];

    SM_LOCK_GUARD(&round_robin->lock);
    while (!queue->groups.size && round_robin->status > 0 && !round_robin->runtime->cancelled) {
        if (round_robin->is_reading || round_robin->full_queue_count)
            /* Cancellation does not signal `changed`, so the wait has a timeout. */
            sm_cond_wait_ms(&round_robin->changed, &round_robin->lock, SM_PIPE_POLL_MS);
        else
            distribute_batch(round_robin);
    }
    if (round_robin->status < 0)
        return sm_fail_with(err, &round_robin->error);
    struct sm_buffer taken = queue->groups;

    clear_queue(round_robin, queue);
    queue->groups = *groups;
    queue->groups.size = 0;
    *groups = taken;
    return sm_check_cancelled(round_robin->runtime, err) < 0 ? -1 : taken.size > 0;
}

void sm_round_robin_close_queue(struct sm_round_robin *round_robin, size_t split)
{
    SM_LOCK_GUARD(&round_robin->lock);
    round_robin->queues[split].is_closed = true;
    clear_queue(round_robin, &round_robin->queues[split]);
}
