/* A decoder produces one page per task, and then stays idle at that offset. To get a page, a thread
 * uses the nearest start point before it: an idle decoder, a checkpoint or the unit's start. If the
 * nearest is a busy decoder, the thread waits for it, so concurrent readers of the same bytes
 * decode them once. Where rewinding is expensive, spill.c saves the pages to disk. */
#include "stream/decoder_pool.h"

#include "stream/block_index_file.h"
#include "stream/corruption_record.h"
#include "stream/decoder.h"
#include "stream/spill.h"

#include <unistd.h>

enum { MIN_DECODERS = 8 };

struct sm_decoder_pool *sm_decoder_pool_new(struct sm_context *runtime, struct sm_disk_cache *store,
                                            uint64_t unit_size, struct sm_error *err)
{
    struct sm_decoder_pool *decoders = sm_new(1, sizeof *decoders, err);

    if (!decoders)
        return nullptr;
    *decoders =
        (struct sm_decoder_pool){runtime, store, unit_size * 8, .lock = PTHREAD_MUTEX_INITIALIZER,
                                 .decoder_available = PTHREAD_COND_INITIALIZER};
    decoders->machine_memory = (uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)getpagesize();
    TAILQ_INIT(&decoders->all);
    TAILQ_INIT(&decoders->spills);
    decoders->inflate_workers = sm_inflate_workers_new(runtime, err);
    if (decoders->inflate_workers)
        return decoders;
    free(decoders);
    return nullptr;
}

struct sm_decoder_pool *sm_decoder_pool_begin_threads(struct sm_decoder_pool *decoders)
{
    sm_inflate_workers_acquire(decoders->inflate_workers);
    return decoders;
}

void sm_decoder_pool_end_threads(struct sm_decoder_pool *const *decoders)
{
    sm_inflate_workers_release((*decoders)->inflate_workers);
}

static void destroy_decoders(const struct sm_decoder_list *list)
{
    for (struct sm_decoder *next = TAILQ_FIRST(list), *at; (at = next);) {
        next = TAILQ_NEXT(at, lru_link);
        sm_decoder_free(at);
    }
}

void sm_decoder_pool_free(struct sm_decoder_pool *decoders)
{
    if (!decoders)
        return;
    destroy_decoders(&decoders->all);
    free(decoders->inflate_workers);
    free(decoders->deferred_spills.items);
    free(decoders);
}

void sm_decoder_pool_detach(struct sm_block_index *blocks)
{
    for (struct sm_decoder *at = TAILQ_FIRST(&blocks->decoders->all); at;
         at = TAILQ_NEXT(at, lru_link))
        if (!at->busy && at->input.context == blocks) {
            at->unit = nullptr;
            sm_parallel_policy_reset(&at->parallel);
        }
}

static size_t get_busy_limit(const struct sm_decoder_pool *decoders)
{
    return MAX(MIN_DECODERS, 2 * decoders->runtime->tuning.threads);
}

/* Freeing such a decoder means decoding again from the start of its unit, at any distance. */
static bool is_costly_to_restart(const struct sm_decoder *decoder)
{
    return decoder->unit && decoder->offset && sm_unit_is_sequential(decoder->codec, decoder->unit);
}

static bool is_in_first_pass(const struct sm_decoder_pool *decoders,
                             const struct sm_decoder *decoder)
{
    return decoder->unit && decoders->first_pass_page_count < decoder->first_pass_expiry;
}

/* Records that `decoder` is about to extend the index, and returns how many decoders do so. One
 * whose reader has stopped no longer counts after the others have decoded --memory bytes. */
static size_t register_first_pass(struct sm_decoder_pool *decoders, struct sm_decoder *decoder)
{
    const struct sm_tuning *tuning = &decoders->runtime->tuning;
    size_t count = 0;

    decoder->first_pass_expiry =
        ++decoders->first_pass_page_count + howmany(tuning->memory, tuning->page_size);
    for (const struct sm_decoder *at = TAILQ_FIRST(&decoders->all); at;
         at = TAILQ_NEXT(at, lru_link))
        count += is_in_first_pass(decoders, at);
    return count;
}

/* Frees the least recently used idle decoders that exceed the budget. Those that are costly to
 * restart are exempt from --memory: each reader needs its own, and the file determines their window
 * size. Freeing is slow, so the lock is released meanwhile. */
static void evict_idle_decoders(struct sm_decoder_pool *decoders)
{
    const struct sm_context *runtime = decoders->runtime;
    struct {
        size_t count, bytes;
    } kept[2] = {{}};
    struct sm_decoder_list evicted = TAILQ_HEAD_INITIALIZER(evicted);

    for (struct sm_decoder *next = TAILQ_LAST(&decoders->all, sm_decoder_list), *at; (at = next);) {
        next = TAILQ_PREV(at, sm_decoder_list, lru_link);
        if (at->busy)
            continue;
        bool is_costly = is_costly_to_restart(at);
        size_t count = ++kept[is_costly].count;
        size_t bytes = kept[is_costly].bytes += at->memory;
        bool is_surplus = bytes > runtime->tuning.memory / 8;
        if (is_costly && is_surplus)
            is_surplus = count > get_busy_limit(decoders) + runtime->open_stream_count ||
                         bytes > decoders->machine_memory / 2;
        bool holds_unused_chunks = at->parallel.inflater && !is_in_first_pass(decoders, at);
        if ((is_surplus && count > 2) || (holds_unused_chunks && !is_costly)) {
            TAILQ_REMOVE(&decoders->all, at, lru_link);
            TAILQ_INSERT_TAIL(&evicted, at, lru_link);
        }
    }
    if (TAILQ_EMPTY(&evicted))
        return;
    pthread_mutex_unlock(&decoders->lock);
    destroy_decoders(&evicted);
    pthread_mutex_lock(&decoders->lock);
}

static struct sm_decoder *find_nearest_decoder(const struct sm_block_index *blocks,
                                               const struct sm_unit *unit, uint64_t offset)
{
    struct sm_decoder *best = nullptr;

    for (struct sm_decoder *at = TAILQ_FIRST(&blocks->decoders->all); at;
         at = TAILQ_NEXT(at, lru_link)) {
        if (at->unit == unit && at->offset <= offset &&
            (!best || at->offset > best->offset || (at->offset == best->offset && at->busy)))
            best = at;
    }
    return best;
}

/* An idle decoder at the start of a unit that another has begun to decode can be reused. */
static bool is_reusable(const struct sm_decoder *decoder)
{
    return !decoder->busy &&
           (!decoder->unit || (!decoder->offset && decoder->unit->high_water_mark));
}

static struct sm_decoder *reuse_or_create_decoder(struct sm_block_index *blocks,
                                                  struct sm_error *err)
{
    struct sm_decoder *decoder = TAILQ_FIRST(&blocks->decoders->all);

    while (decoder && (decoder->codec != blocks->codec || !is_reusable(decoder)))
        decoder = TAILQ_NEXT(decoder, lru_link);
    if (!decoder) {
        decoder = sm_new(1, sizeof *decoder, err);
        if (!decoder)
            return nullptr;
        decoder->codec = blocks->codec;
        TAILQ_INSERT_TAIL(&blocks->decoders->all, decoder, lru_link);
    }
    struct sm_buffer buffer = {.data = decoder->input.buffer.data,
                               .capacity = decoder->input.buffer.capacity};
    decoder->input = sm_block_index_make_input(blocks);
    decoder->input.buffer = buffer;
    return decoder;
}

/* Returns 1 with task->decoder set, 0 after waiting (the caller retries), or -1. */
static int acquire_decoder(struct sm_decode_task *task, uint64_t offset, struct sm_error *err)
{
    struct sm_decoder_pool *decoders = task->blocks->decoders;
    struct sm_unit *unit = task->unit;
    struct sm_decoder *decoder = find_nearest_decoder(task->blocks, unit, offset);

    task->start = sm_unit_find_checkpoint(unit, offset);
    task->must_start = !decoder || decoder->offset < task->start.boundary.offset;

    if (!task->must_start && decoder->busy) {
        pthread_cond_wait(&task->blocks->page_done, &decoders->lock);
        return 0;
    }
    if (decoders->busy_count >= get_busy_limit(decoders)) {
        pthread_cond_wait(&decoders->decoder_available, &decoders->lock);
        return 0;
    }
    if (task->must_start) {
        decoder = reuse_or_create_decoder(task->blocks, err);
        if (!decoder)
            return -1;
        decoder->unit = unit;
        decoder->offset = task->start.boundary.offset;
        decoder->first_pass_expiry = 0;
    }
    decoder->busy = true;
    decoders->busy_count++;
    task->decoder = decoder;
    task->offset = decoder->offset;
    task->unchecked_end = unit->is_unchecked ? unit->known_size : UINT64_MAX;
    if (!unit->end_bit && task->offset >= unit->known_size &&
        sm_parallel_policy_applies(decoder->codec, &decoders->runtime->tuning))
        task->pass_count = register_first_pass(decoders, decoder);
    return 1;
}

/* Records the progress of `task` in the index, and positions the decoder for the next task. */
static int record_progress(struct sm_decode_task *task, struct sm_error *err)
{
    struct sm_block_index *blocks = task->blocks;
    struct sm_decoder *decoder = task->decoder;
    struct sm_unit *unit = task->unit;

    if ((task->end_bit && task->offset < unit->known_size) ||
        (unit->end_bit &&
         (task->offset > unit->known_size || (task->end_bit && task->end_bit != unit->end_bit)))) {
        blocks->contradicts_index = !blocks->codec->list;
        return sm_fail_in(err, EBADMSG, blocks->source->path,
                          "the blocks after stored byte %" PRIu64
                          " are not those that were indexed",
                          unit->start_bit / 8);
    }
    blocks->is_unsaved |= task->offset > unit->known_size || (task->end_bit && !unit->end_bit);
    unit->known_size = MAX(unit->known_size, task->offset);
    unit->high_water_mark = MAX(unit->high_water_mark, task->offset);
    unit->has_long_block |=
        task->offset - decoder->boundary.offset > sm_get_rewind_limit(blocks->decoders);
    decoder->offset = task->offset;
    if (!task->end_bit)
        return 0;

    blocks->largest_unit_size = MAX(blocks->largest_unit_size, unit->known_size);
    unit->is_unchecked = false;

    unit->end_bit = task->end_bit;
    unit->partial_crc = task->partial_crc;
    decoder->unit = nullptr;
    if (task->end_bit < sm_block_index_get_end_bit(blocks)) {
        decoder->unit = sm_block_index_add_unit(blocks, task->end_bit, err);
        decoder->offset = 0;
        decoder->boundary = (struct sm_block_boundary){task->end_bit, 0};
        if (!decoder->unit)
            return -1;
    }
    return sm_block_index_extend_chain(blocks, err);
}

/* Called and returns with the lock held. Afterwards task->page is a whole page, pinned, or null. */
static int run_task(struct sm_decode_task *task, struct sm_error *err)
{
    struct sm_decoder_pool *decoders = task->blocks->decoders;
    struct sm_page_cache *cache = decoders->runtime->cache;
    struct sm_decoder *decoder = task->decoder;
    struct sm_unit *unit = task->unit;
    uint64_t page_size = decoders->runtime->tuning.page_size;
    uint64_t first_offset = task->offset;

    sm_block_index_unlock(task->blocks);
    int result = sm_decoder_run_task(task, err);
    size_t memory = decoder->state ? decoder->codec->memory(decoder->state) : 0;
    sm_block_index_lock(task->blocks);

    if (result > 0 && record_progress(task, err) < 0)
        result = -1;
    /* The error is cached in the unit, or each later split would decode up to it again. */
    if (result < 0 && err->code == EBADMSG && !unit->corruption && !unit->end_bit &&
        task->offset >= unit->known_size)
        unit->corruption = sm_error_copy(err);
    if (result > 0 && task->page->size && first_offset % page_size == 0) {
        sm_page_cache_publish(cache, task->page, unit->page_owner, first_offset / page_size);
    } else {
        sm_page_cache_release(cache, task->page, true);
        task->page = nullptr;
    }

    if (result <= 0)
        decoder->unit = nullptr;
    decoder->busy = false;
    decoder->memory = memory + decoder->input.buffer.capacity;
    task->blocks->decoder_memory = MAX(task->blocks->decoder_memory, decoder->memory);
    TAILQ_REMOVE(&decoders->all, decoder, lru_link);
    TAILQ_INSERT_TAIL(&decoders->all, decoder, lru_link);
    if (decoders->busy_count-- == get_busy_limit(decoders))
        pthread_cond_broadcast(&decoders->decoder_available);
    pthread_cond_broadcast(&task->blocks->page_done);
    /* By now another thread can be decoding the next page. */
    if (task->page)
        sm_spill_add_page(task->blocks, unit, first_offset / page_size, task->page);
    evict_idle_decoders(decoders);
    return result < 0 ? -1 : 0;
}

static bool should_decode(const struct sm_decode_task *task, uint64_t offset,
                          enum sm_fetch_mode mode)
{
    const struct sm_unit *unit = task->unit;
    const struct sm_decoder *decoder = nullptr;
    uint64_t page_size = task->blocks->decoders->runtime->tuning.page_size;

    switch (mode) {
    case SM_FETCH_INDEX:
        return !unit->end_bit && offset + page_size > unit->known_size;
    case SM_FETCH_READAHEAD:
        decoder = find_nearest_decoder(task->blocks, unit, offset);
        return (decoder && decoder->offset == offset) ||
               (offset - sm_unit_find_checkpoint(unit, offset).boundary.offset < page_size &&
                !sm_unit_exceeds_rewind_limit(task->blocks, unit));
    default:
        return true;
    }
}

/* Readers of splits that are smaller than a unit all wait for one decoder. Instead of waiting, a
 * reader decodes a page of a later listed unit. Unlike readahead.c, this needs no spare thread and
 * crosses split boundaries. Returns that unit, or null. */
static struct sm_unit *find_unit_to_prefetch(struct sm_block_index *blocks, struct sm_unit *unit,
                                             uint64_t offset)
{
    const struct sm_tuning *tuning = &blocks->decoders->runtime->tuning;
    const struct sm_decoder *decoder =
        blocks->may_prefetch ? find_nearest_decoder(blocks, unit, offset) : nullptr;

    if (!decoder || !decoder->busy || decoder->mode == SM_FETCH_READAHEAD ||
        blocks->decoders->busy_count >= tuning->threads)
        return nullptr;
    uint64_t limit = unit->base + offset + tuning->memory / 2;
    for (size_t i = 0; i < tuning->threads; i++) {
        unit = sm_block_index_find_next_unit(blocks, unit);
        if (!unit || unit->base + unit->known_size > limit)
            break;
        decoder = find_nearest_decoder(blocks, unit, unit->high_water_mark);
        if (unit->is_unchecked &&
            (decoder ? !decoder->busy && decoder->offset == unit->high_water_mark
                     : !unit->high_water_mark))
            return unit;
    }
    return nullptr;
}

/* Returns 1 with the result in `*page`, 0 if the caller must retry, or -1. */
static int try_fetch(struct sm_block_index *blocks, struct sm_unit *unit, uint64_t number,
                     enum sm_fetch_mode mode, struct sm_page **page, struct sm_error *err)
{
    struct sm_context *runtime = blocks->decoders->runtime;
    uint64_t offset = number * runtime->tuning.page_size;
    struct sm_decode_task task = {.blocks = blocks, .unit = unit};
    bool is_reading = mode == SM_FETCH_READ || mode == SM_FETCH_STREAM;

    if (sm_check_cancelled(runtime, err) < 0 || sm_block_index_extend_chain(blocks, err) < 0)
        return -1;
    if (unit->end_bit && offset >= unit->known_size + unit->is_unchecked)
        return 1;
    if (unit->corruption && offset + runtime->tuning.page_size > unit->known_size)
        return sm_fail_with(err, unit->corruption);
    *page = sm_page_cache_find(runtime->cache, unit->page_owner, number);
    if (!*page && sm_spill_contains(unit, number))
        return is_reading ? sm_spill_fetch(blocks, unit, number, page, err) : 1;
    if (*page || !should_decode(&task, offset, mode))
        return 1;

    struct sm_unit *later = is_reading ? find_unit_to_prefetch(blocks, unit, offset) : nullptr;
    if (later) {
        /* An error in that unit is reported when it is read. */
        if (try_fetch(blocks, later, later->high_water_mark / runtime->tuning.page_size,
                      SM_FETCH_READAHEAD, &task.page, err) < 0)
            blocks->may_prefetch = false;
        sm_page_cache_release(runtime->cache, task.page, false);
        return 0;
    }

    int acquired = acquire_decoder(&task, offset, err);
    if (acquired <= 0)
        return acquired;
    task.decoder->mode = mode;
    if (task.offset < unit->high_water_mark)
        sm_spill_record_redecode(blocks, unit, mode, task.must_start);
    bool is_requested = task.offset == offset;
    if (run_task(&task, err) < 0)
        return -1;
    if (is_requested && task.page) {
        *page = task.page;
        return 1;
    }
    sm_page_cache_release(runtime->cache, task.page, false);
    return 0;
}

int sm_decoder_pool_fetch(struct sm_block_index *blocks, struct sm_unit *unit, uint64_t number,
                          enum sm_fetch_mode mode, struct sm_page **page, struct sm_error *err)
{
    int result = 0;

    *page = nullptr;
    sm_block_index_lock(blocks);
    while (result == 0)
        result = try_fetch(blocks, unit, number, mode, page, err);
    if (result < 0 && err->code == EBADMSG && mode != SM_FETCH_READAHEAD)
        sm_block_index_record_corruption(blocks, err);
    sm_block_index_unlock(blocks);
    if (result < 0)
        sm_corruption_save(blocks);
    if (blocks->is_complete && blocks->build_lock >= 0)
        sm_block_index_end_build(blocks);
    return MIN(result, 0);
}
