/* Each inflater has a ring of slots, in stored order. A slot goes through these states:
 *
 *     DECODING -> DECODED -> LINKED -> RESOLVING -> READY
 *
 * Linking gives a chunk its window, and computes the window at its end for the next chunk. That
 * takes 32 KiB of substitution, and is the only ordered step. Workers decode and resolve in any
 * order, and never wait inside a task. The consumer only copies the output of the first slot. */
#include "stream/parallel_inflate.h"

#include "base/crc.h"
#include "base/lock_guard.h"
#include "base/thread.h"
#include "codec/inflate_chunk.h"

/* A chunk costs 2 to 3 times the serial CPU time, so fewer than MIN_SLOTS gain nothing. */
enum { MIN_SLOTS = 4, MAX_THREADS = 64 };

struct slot {
    enum { DECODING, DECODED, LINKED, RESOLVING, READY } state; /* guarded by the lock */
    uint64_t from; /* the stored range in which its chunk starts */
    uint64_t to;
    struct sm_input_buffer input;
    struct sm_page *buffer; /* holds both outputs; pinned, so it counts towards the cache size */
    struct sm_inflate_chunk chunk;
};

struct sm_parallel_inflater {
    struct sm_inflate_workers *workers;
    size_t chunk_size;
    size_t slot_count;
    size_t reserved_size;
    uint64_t stored_size;

    /* Used only by the consumer. */
    struct sm_inflater *serial;
    struct sm_input_buffer *input;
    uint64_t boundary_bit;          /* where the last step ended, or 0 inside a block */
    struct sm_inflate_chunk *chunk; /* of the first slot, while it is being copied */
    struct sm_gzip_member member;   /* at the start of `chunk` */
    size_t block_count;             /* the blocks and bytes of `chunk` that have been copied */
    size_t copied_size;

    /* Guarded by the lock. */
    TAILQ_ENTRY(sm_parallel_inflater) link;
    uint64_t head; /* the slots in use are [head, tail), modulo slot_count */
    uint64_t tail;
    uint64_t next_from;
    size_t stored_chunk_size;
    size_t running_count;
    bool is_reading; /* ranges are read one at a time, so that a remote source sees one reader */
    bool is_paused;
    uint64_t verified_bit; /* the latest block boundary whose window is known */
    uint8_t verified_window[SM_INFLATE_WINDOW_SIZE];
    struct slot slots[];
};

struct sm_inflate_workers {
    struct sm_context *runtime;

    pthread_mutex_t lock; /* guards the fields below */
    pthread_cond_t task_available;
    pthread_cond_t task_done;
    TAILQ_HEAD(, sm_parallel_inflater) inflaters;
    size_t reserved_size;
    size_t slot_count;
    size_t reference_count;
    bool is_stopping;
    uint64_t stop_count;
    size_t thread_count;
    pthread_t threads[MAX_THREADS];
};

static struct slot *get_slot(struct sm_parallel_inflater *inflater, uint64_t index)
{
    return &inflater->slots[index % inflater->slot_count];
}

/* ---- Tasks. Each function needs the lock, and releases it while reading or decoding. ---- */

static void link_chunks(struct sm_parallel_inflater *inflater)
{
    for (uint64_t i = inflater->head; i < inflater->tail; i++) {
        struct slot *slot = get_slot(inflater, i);
        struct sm_inflate_chunk *chunk = &slot->chunk;

        if (slot->state != DECODED || !chunk->blocks.count ||
            chunk->start_bit != inflater->verified_bit)
            continue;
        struct sm_chunk_block last = sm_inflate_chunk_get_last_block(chunk);
        sm_inflate_chunk_set_window(chunk, inflater->verified_window);
        sm_inflate_chunk_get_window(chunk, last.end_offset, inflater->verified_window);
        inflater->verified_bit = last.end_bit;
        slot->state = LINKED;
        pthread_cond_signal(&inflater->workers->task_available);
    }
}

static void resolve_chunk(struct sm_parallel_inflater *inflater, struct slot *slot)
{
    slot->state = RESOLVING;
    pthread_mutex_unlock(&inflater->workers->lock);
    sm_inflate_chunk_resolve(&slot->chunk);
    pthread_mutex_lock(&inflater->workers->lock);
    slot->state = READY;
}

/* Allocates the slot's outputs, and reads its range and the likely rest of its last block. */
static int prepare_slot(const struct sm_parallel_inflater *inflater, struct slot *slot)
{
    size_t capacity = slot->chunk.capacity;
    struct sm_error err;

    slot->chunk.blocks.count = 0;
    if (!slot->buffer && !(slot->buffer = sm_page_cache_allocate(inflater->workers->runtime->cache,
                                                                 2 * capacity, &err)))
        return -1;
    slot->chunk.outputs[0] = (uint8_t *)slot->buffer->data;
    slot->chunk.outputs[1] = slot->chunk.outputs[0] + capacity;
    sm_input_seek(&slot->input, slot->from);
    return sm_input_fill(&slot->input, (slot->to - slot->from) / 4 * 5, &err);
}

/* The limit bounds the input buffers, for data that barely compresses. */
static void set_stored_chunk_size(struct sm_parallel_inflater *inflater, uint64_t size)
{
    inflater->stored_chunk_size = MIN(size, inflater->chunk_size / 2) + 1;
}

static void decode_next_chunk(struct sm_parallel_inflater *inflater)
{
    struct sm_inflate_workers *workers = inflater->workers;
    struct slot *slot = get_slot(inflater, inflater->tail++);
    struct sm_inflate_chunk *chunk = &slot->chunk;

    slot->state = DECODING;
    slot->from = inflater->next_from;
    slot->to = inflater->next_from =
        MIN(slot->from + inflater->stored_chunk_size, inflater->stored_size);
    inflater->is_reading = true;
    pthread_mutex_unlock(&workers->lock);
    int result = prepare_slot(inflater, slot);
    pthread_mutex_lock(&workers->lock);
    inflater->is_reading = false;
    pthread_cond_signal(&workers->task_available);
    pthread_mutex_unlock(&workers->lock);
    if (result == 0)
        sm_inflate_chunk_speculate(chunk, &slot->input, slot->from, slot->to);
    pthread_mutex_lock(&workers->lock);

    slot->state = DECODED;
    if (chunk->blocks.count) {
        struct sm_chunk_block last = sm_inflate_chunk_get_last_block(chunk);
        uint64_t estimate =
            (last.end_bit - chunk->start_bit) / 8 * inflater->chunk_size / (last.end_offset + 1);
        set_stored_chunk_size(inflater, MIN(estimate, 2 * inflater->stored_chunk_size));
    }
    link_chunks(inflater);
}

static bool has_next_range(const struct sm_parallel_inflater *inflater)
{
    return !inflater->is_paused && inflater->next_from < inflater->stored_size;
}

/* Returns false if `inflater` has no task to run. */
static bool run_task(struct sm_parallel_inflater *inflater)
{
    uint64_t index = inflater->head;

    while (index < inflater->tail && get_slot(inflater, index)->state != LINKED)
        index++;
    if (index == inflater->tail && (!has_next_range(inflater) || inflater->is_reading ||
                                    inflater->tail - inflater->head == inflater->slot_count))
        return false;
    inflater->running_count++;
    if (index < inflater->tail)
        resolve_chunk(inflater, get_slot(inflater, index));
    else
        decode_next_chunk(inflater);
    inflater->running_count--;
    pthread_cond_broadcast(&inflater->workers->task_done);
    return true;
}

/* ---- Threads ---- */

static void *run_worker(void *context)
{
    struct sm_inflate_workers *workers = context;

    SM_LOCK_GUARD(&workers->lock);
    while (!workers->is_stopping) {
        struct sm_parallel_inflater *inflater = TAILQ_FIRST(&workers->inflaters);
        while (inflater && !run_task(inflater))
            inflater = TAILQ_NEXT(inflater, link);
        if (!inflater)
            pthread_cond_wait(&workers->task_available, &workers->lock);
    }
    return nullptr;
}

/* Starts the threads that are missing, and returns whether any is running. Needs the lock. */
static bool start_threads(struct sm_inflate_workers *workers)
{
    size_t count = MIN(MIN(workers->runtime->tuning.threads, workers->slot_count), MAX_THREADS);

    if (!workers->reference_count || workers->is_stopping)
        return false;
    while (workers->thread_count < count &&
           sm_thread_start(&workers->threads[workers->thread_count], run_worker, workers) == 0)
        workers->thread_count++;
    return workers->thread_count;
}

struct sm_inflate_workers *sm_inflate_workers_new(struct sm_context *runtime, struct sm_error *err)
{
    struct sm_inflate_workers *workers = sm_new(1, sizeof *workers, err);

    if (workers)
        *workers =
            (struct sm_inflate_workers){.runtime = runtime,
                                        .lock = PTHREAD_MUTEX_INITIALIZER,
                                        .task_available = PTHREAD_COND_INITIALIZER,
                                        .task_done = PTHREAD_COND_INITIALIZER,
                                        .inflaters = TAILQ_HEAD_INITIALIZER(workers->inflaters)};
    return workers;
}

void sm_inflate_workers_acquire(struct sm_inflate_workers *workers)
{
    SM_LOCK_GUARD(&workers->lock);
    workers->reference_count++;
}

void sm_inflate_workers_release(struct sm_inflate_workers *workers)
{
    SM_LOCK_GUARD(&workers->lock);
    if (--workers->reference_count || !workers->thread_count || workers->is_stopping)
        return;
    workers->is_stopping = true;
    workers->stop_count++;
    pthread_cond_broadcast(&workers->task_available);
    pthread_cond_broadcast(&workers->task_done);
    while (workers->thread_count) {
        pthread_t thread = workers->threads[--workers->thread_count];
        pthread_mutex_unlock(&workers->lock);
        pthread_join(thread, nullptr);
        pthread_mutex_lock(&workers->lock);
    }
    workers->is_stopping = false;
}

uint64_t sm_inflate_workers_get_stop_count(struct sm_inflate_workers *workers)
{
    SM_LOCK_GUARD(&workers->lock);
    return workers->stop_count;
}

/* ---- The consumer ---- */

struct sm_parallel_inflater *sm_parallel_inflater_new(struct sm_inflate_workers *workers,
                                                      struct sm_inflater *serial,
                                                      struct sm_input_buffer *input,
                                                      struct sm_parallel_inflate_options options)
{
    /* Half of the page cache. */
    size_t budget = workers->runtime->tuning.memory / 8 * 3;
    size_t capacity = 2 * options.chunk_size;
    size_t slot_size =
        sm_inflate_chunk_get_memory(capacity) + options.chunk_size / 8 * 5 + 2 * input->chunk_size;
    size_t count = MIN(options.max_chunk_count,
                       (input->stored_size - input->offset) / (options.stored_chunk_size + 1));

    SM_LOCK_GUARD(&workers->lock);
    count =
        MIN(count, MIN(budget / options.pass_count, budget - workers->reserved_size) / slot_size);
    struct sm_parallel_inflater *inflater =
        count >= MIN_SLOTS && workers->reference_count
            ? calloc(1, sizeof *inflater + count * sizeof(struct slot))
            : nullptr;
    if (!inflater)
        return nullptr;
    *inflater = (struct sm_parallel_inflater){.workers = workers,
                                              .chunk_size = options.chunk_size,
                                              .slot_count = count,
                                              .reserved_size = count * slot_size,
                                              .stored_size = input->stored_size,
                                              .serial = serial,
                                              .input = input};
    set_stored_chunk_size(inflater, options.stored_chunk_size);
    inflater->next_from = input->offset;
    for (struct slot *slot = inflater->slots; slot < inflater->slots + count; slot++) {
        slot->chunk.capacity = capacity;
        slot->input = *input;
        slot->input.data = nullptr;
        slot->input.size = 0;
        slot->input.buffer = (struct sm_buffer){};
    }
    TAILQ_INSERT_TAIL(&workers->inflaters, inflater, link);
    workers->reserved_size += inflater->reserved_size;
    workers->slot_count += count;
    return inflater;
}

void sm_parallel_inflater_free(struct sm_parallel_inflater *inflater)
{
    if (!inflater)
        return;
    struct sm_inflate_workers *workers = inflater->workers;

    pthread_mutex_lock(&workers->lock);
    TAILQ_REMOVE(&workers->inflaters, inflater, link);
    while (inflater->running_count)
        pthread_cond_wait(&workers->task_done, &workers->lock);
    workers->reserved_size -= inflater->reserved_size;
    workers->slot_count -= inflater->slot_count;
    pthread_mutex_unlock(&workers->lock);

    for (size_t i = 0; i < inflater->slot_count; i++) {
        sm_page_cache_release(workers->runtime->cache, inflater->slots[i].buffer, true);
        sm_input_free(&inflater->slots[i].input);
        free(inflater->slots[i].chunk.blocks.items);
    }
    free(inflater);
}

void sm_parallel_inflater_set_paused(struct sm_parallel_inflater *inflater, bool is_paused)
{
    SM_LOCK_GUARD(&inflater->workers->lock);
    inflater->is_paused = is_paused;
}

bool sm_parallel_inflater_is_in_chunk(const struct sm_parallel_inflater *inflater)
{
    return inflater->chunk;
}

/* Releases the current chunk, if any, and all that the consumer has passed. Returns the resolved
 * chunk that starts at the consumer's boundary, which follows `window`, or null if there is none.
 */
static struct sm_inflate_chunk *await_chunk(struct sm_parallel_inflater *inflater,
                                            struct sm_bytes window)
{
    struct sm_inflate_workers *workers = inflater->workers;
    uint64_t bit = inflater->boundary_bit;

    SM_LOCK_GUARD(&workers->lock);
    inflater->next_from = MAX(inflater->next_from, bit / 8);
    for (;;) {
        bool has_threads = start_threads(workers);
        struct slot *slot = get_slot(inflater, inflater->head);
        const struct sm_inflate_chunk *chunk = &slot->chunk;

        if (has_next_range(inflater) && inflater->tail - inflater->head < inflater->slot_count)
            pthread_cond_signal(&workers->task_available);
        if (inflater->head == inflater->tail) {
            if (!has_threads || !has_next_range(inflater) || inflater->next_from > bit / 8)
                return nullptr;
            pthread_cond_wait(&workers->task_done, &workers->lock);
        } else if (slot->from > bit / 8 ||
                   (slot->state != DECODING && chunk->blocks.count && chunk->start_bit > bit)) {
            return nullptr;
        } else if (slot->state == LINKED && !has_threads) {
            resolve_chunk(inflater, slot);
        } else if (slot->state != DECODED && slot->state != READY) {
            pthread_cond_wait(&workers->task_done, &workers->lock);
        } else if (!chunk->blocks.count || chunk->start_bit < bit ||
                   window.size < SM_INFLATE_WINDOW_SIZE) {
            inflater->head++;
        } else if (slot->state == READY) {
            return &slot->chunk;
        } else {
            inflater->verified_bit = bit;
            memcpy(inflater->verified_window, window.data, SM_INFLATE_WINDOW_SIZE);
            link_chunks(inflater);
        }
    }
}

/* Sets `*state` to that of the serial decoder after the copied blocks of the current chunk. */
static void get_chunk_state(const struct sm_parallel_inflater *inflater,
                            struct sm_inflate_snapshot *state)
{
    struct sm_chunk_block block = inflater->chunk->blocks.items[inflater->block_count - 1];

    state->member = inflater->member;
    state->member.checksum = sm_shift_crc32(state->member.checksum, block.end_offset) ^ block.crc;
    state->member.size += (uint32_t)block.end_offset;
    sm_inflate_chunk_get_window(inflater->chunk, block.end_offset, state->window);
}

size_t sm_parallel_inflater_snapshot(const struct sm_parallel_inflater *inflater, void *out)
{
    struct sm_inflate_snapshot state;

    if (!inflater->chunk)
        return sm_inflate_snapshot(inflater->serial, out);
    get_chunk_state(inflater, &state);
    memcpy(out, &state, sizeof state);
    return sizeof state;
}

static void enter_next_chunk(struct sm_parallel_inflater *inflater, struct sm_gzip_member member,
                             struct sm_bytes window)
{
    inflater->chunk = await_chunk(inflater, window);
    inflater->member = member;
    inflater->block_count = inflater->copied_size = 0;
}

/* Moves from the end of the current chunk to the next chunk, or else to the serial decoder. */
static int leave_chunk(struct sm_parallel_inflater *inflater, struct sm_error *err)
{
    struct sm_inflate_snapshot state;

    get_chunk_state(inflater, &state);
    enter_next_chunk(inflater, state.member,
                     (struct sm_bytes){(const char *)state.window, sizeof state.window});
    if (inflater->chunk)
        return 0;
    return sm_inflate_start(inflater->serial, inflater->input, inflater->boundary_bit,
                            (struct sm_bytes){(const char *)&state, sizeof state}, err);
}

static void copy_from_chunk(struct sm_parallel_inflater *inflater, void *out, size_t size,
                            struct sm_decode_result *step)
{
    struct sm_chunk_block block = inflater->chunk->blocks.items[inflater->block_count];

    *step = (struct sm_decode_result){.size = MIN(size, block.end_offset - inflater->copied_size)};
    memcpy(out, inflater->chunk->outputs[0] + inflater->copied_size, step->size);
    inflater->copied_size += step->size;
    if (inflater->copied_size == block.end_offset) {
        step->stop = SM_STOP_BLOCK;
        step->stored_bit = block.end_bit;
        inflater->block_count++;
    }
}

int sm_parallel_inflater_decode(struct sm_parallel_inflater *inflater, void *out, size_t size,
                                struct sm_decode_result *step, struct sm_error *err)
{
    if (!inflater->chunk && inflater->boundary_bit)
        enter_next_chunk(inflater, inflater->serial->member,
                         sm_inflate_get_window(inflater->serial));
    else if (inflater->chunk && inflater->block_count == inflater->chunk->blocks.count &&
             leave_chunk(inflater, err) < 0)
        return -1;
    if (inflater->chunk)
        copy_from_chunk(inflater, out, size, step);
    else if (sm_inflate_decode(inflater->serial, inflater->input, out, size, step, err) < 0)
        return -1;
    inflater->boundary_bit = step->stop == SM_STOP_BLOCK ? step->stored_bit : 0;
    return 0;
}
