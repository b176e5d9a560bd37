/* A block is queued, then fetched by a prefetch thread or by the first reader that needs it, and
 * then ready. A block whose request fails is removed, so each reader that needs its bytes sends a
 * request and gets an error of its own. */
#include "remote_source/block_cache.h"

#include "base/binary_search.h"
#include "base/clock.h"
#include "base/io.h"
#include "base/lock_guard.h"
#include "base/thread.h"
#include "base/url.h"
#include "remote_source/block_store.h"
#include "remote_source/prefetch.h"

#include <unistd.h>

/* Finding a record boundary reads a few bytes before an offset, and usually a few KiB after it. */
constexpr uint64_t BOUNDARY_LEAD_SIZE = 4 * SM_KIB;
constexpr uint64_t MIN_BLOCK_SIZE = 64 * SM_KIB;
constexpr uint64_t MAX_BLOCK_SIZE = 2 * SM_MIB;
constexpr uint64_t BLOCKS_PER_WINDOW = 8;

/* ---- Fetching ---- */

static int request_block(const struct sm_block *block, const atomic_bool *cancelled,
                         struct sm_error *err)
{
    const struct sm_remote_object *object = block->object;
    struct sm_http_request request = {.url = object->url,
                                      .etag = object->etag,
                                      .last_modified = object->last_modified,
                                      .range_offset = block->offset,
                                      .range_size = block->size,
                                      .buffer = block->page->data,
                                      .cancelled = cancelled};
    struct sm_http_response response;
    int result = sm_remote_send_request(object->cache->store, &request, &response, err);

    if (result < 0 && err->code != ENOENT && err->code != ERANGE)
        return -1;
    if (result < 0 && err->code == ENOENT)
        return sm_fail_in(err, ESTALE, SM_REDACTED(object->url),
                          "the object was removed after it was planned (HTTP status %d)",
                          response.status);
    if (result < 0 || response.body_size != block->size ||
        (response.object_size != object->size && response.object_size != SM_HTTP_UNKNOWN_SIZE))
        return sm_fail_in(err, ESTALE, SM_REDACTED(object->url),
                          "the object no longer has its planned size of %" PRIu64 " bytes",
                          object->size);
    return 0;
}

/* Requires the lock, and releases it during the request. Frees `block` on failure. */
static int fetch_block(struct sm_block *block, const atomic_bool *cancelled, struct sm_error *err)
{
    struct sm_block_cache *cache = block->object->cache;

    sm_move_block(block, nullptr);
    block->state = BLOCK_FETCHING;
    pthread_mutex_unlock(&cache->lock);
    int result = request_block(block, cancelled, err);
    pthread_mutex_lock(&cache->lock);
    block->object->has_failed = result < 0;
    block->state = BLOCK_READY;
    if (result < 0) {
        sm_drop_block(block);
        sm_remove_dropped_blocks(block->object, block->offset);
    } else {
        sm_move_block(block, &cache->unconsumed);
    }
    pthread_cond_broadcast(&cache->block_available);
    return result;
}

static void *run_prefetch_thread(void *context)
{
    struct sm_block_cache *cache = context;
    struct sm_error ignored;

    SM_LOCK_GUARD(&cache->lock);
    while (!cache->is_closing) {
        if (TAILQ_EMPTY(&cache->queued)) {
            pthread_cond_wait(&cache->block_queued, &cache->lock);
            continue;
        }
        cache->idle_thread_count--;
        (void)fetch_block(TAILQ_FIRST(&cache->queued), &cache->is_closing, &ignored);
        cache->idle_thread_count++;
    }
    return nullptr;
}

/* Requires the lock. If no thread can be started, readers fetch the queued blocks themselves. */
static void queue_block(struct sm_block_cache *cache, struct sm_block *block)
{
    block->state = BLOCK_QUEUED;
    sm_move_block(block, &cache->queued);
    if (cache->queued_count > cache->idle_thread_count &&
        cache->thread_count < MAX_PREFETCH_THREADS &&
        sm_thread_start(&cache->threads[cache->thread_count], run_prefetch_thread, cache) == 0) {
        cache->thread_count++;
        cache->idle_thread_count++;
    }
    pthread_cond_signal(&cache->block_queued);
}

/* Queues the uncached parts of `window` in blocks of up to `block_size` bytes. Requires the lock,
 * which it may release. */
static void queue_window(struct sm_remote_object *object, struct sm_prefetch_window window,
                         uint64_t block_size)
{
    struct sm_error ignored;

    for (uint64_t offset = window.range.start; offset < window.range.end && !object->has_failed;) {
        struct sm_interval gap;
        struct sm_block *block = sm_find_block(object, offset, &gap);

        if (!block) {
            uint64_t end = MIN(gap.end, offset + block_size);
            /* The window will move on, and then holds a whole block. */
            if (end > window.range.end && !window.is_final)
                return;
            struct sm_interval range = {offset, MIN(end, window.range.end)};
            if (!sm_reclaim_block_memory(object->cache, range.end - offset))
                return;
            if (!sm_is_range_uncached(object, range))
                continue;
            if (!(block = sm_add_block(object, range, &ignored)))
                return;
            queue_block(object->cache, block);
        }
        offset = block->offset + block->size;
    }
}

static void queue_reader_window(struct sm_remote_object *object, struct sm_prefetch_window window)
{
    uint64_t block_size = (window.range.end - window.range.start) / BLOCKS_PER_WINDOW;

    queue_window(object, window, MIN(MAX(block_size, 4 * MIN_BLOCK_SIZE), MAX_BLOCK_SIZE));
}

/* ---- Reading ---- */

/* Returns the fetched block that holds range.start. Requires the lock, which it may release. */
static struct sm_block *get_block(struct sm_remote_object *object, struct sm_interval range,
                                  struct sm_error *err)
{
    struct sm_block_cache *cache = object->cache;

    while (sm_check_cancelled(cache->runtime, err) == 0) {
        struct sm_interval gap;
        struct sm_block *block = sm_find_block(object, range.start, &gap);

        if (block && (block->state == BLOCK_FETCHING || block->state == BLOCK_SPILLING)) {
            sm_cond_wait_ms(&cache->block_available, &cache->lock, SM_HTTP_CANCEL_INTERVAL_MS);
            continue;
        }
        if (block && block->state >= BLOCK_READY)
            return block;
        if (block && block->state == BLOCK_DROPPED) {
            sm_remove_dropped_blocks(object, range.start);
            continue;
        }
        if (!block) {
            uint64_t size = MIN(MAX(range.end - range.start, MIN_BLOCK_SIZE), MAX_BLOCK_SIZE);

            gap.start = MAX(gap.start, range.start - MIN(range.start, BOUNDARY_LEAD_SIZE));
            gap.end = MIN(gap.end, range.start + size);
            /* Each reader may exceed the budget by one block. */
            (void)sm_reclaim_block_memory(cache, gap.end - gap.start);
            if (!sm_is_range_uncached(object, gap))
                continue;
            block = sm_add_block(object, gap, err);
        }
        return block && fetch_block(block, &cache->runtime->cancelled, err) == 0 ? block : nullptr;
    }
    return nullptr;
}

/* Requires the lock, and releases it while copying. */
static int copy_from_block(struct sm_block *block, char *buf, size_t size, uint64_t offset,
                           struct sm_error *err)
{
    struct sm_block_cache *cache = block->object->cache;
    uint64_t skip_size = offset - block->offset;
    int result = 0;

    block->reader_count++;
    pthread_mutex_unlock(&cache->lock);
    if (block->page)
        memcpy(buf, block->page->data + skip_size, size);
    else if (sm_read_at(cache->spill_fd, buf, size, block->spill_offset + skip_size) !=
             (ssize_t)size)
        result = sm_fail_in(err, EIO, SM_REDACTED(block->object->url),
                            "at byte %" PRIu64 ": cannot read the scratch copy", offset);
    pthread_mutex_lock(&cache->lock);
    block->reader_count--;
    sm_update_block(block);
    return result;
}

int sm_block_cache_read(struct sm_remote_object *object, void *buf, size_t size, uint64_t offset,
                        struct sm_error *err)
{
    struct sm_block_cache *cache = object->cache;
    struct sm_interval range = {offset, offset + size};

    if (!size)
        return sm_check_cancelled(cache->runtime, err);
    if (range.end > object->size)
        return sm_fail_in(err, ESTALE, SM_REDACTED(object->url),
                          "the object ends before byte %" PRIu64, range.end);
    SM_LOCK_GUARD(&cache->lock);
    queue_reader_window(object, sm_prefetcher_record_read(&cache->prefetcher, object, range));
    while (range.start < range.end) {
        struct sm_block *block = get_block(object, range, err);
        if (!block)
            return -1;
        size_t count = MIN(range.end, block->offset + block->size) - range.start;
        if (copy_from_block(block, (char *)buf + (range.start - offset), count, range.start, err) <
            0)
            return -1;
        range.start += count;
    }
    return 0;
}

/* ---- Advice. The static functions require the lock. ---- */

static void add_piece_end(struct sm_remote_object *object, uint64_t end)
{
    struct sm_error ignored;

    SM_PARTITION_POINT(index, object->piece_ends.count, object->piece_ends.items[i] < end)
    if (end >= object->size ||
        (index < object->piece_ends.count && object->piece_ends.items[index] == end) ||
        SM_PUSH(object->piece_ends, &ignored, end) < 0)
        return;
    uint64_t *ends = object->piece_ends.items;
    memmove(&ends[index + 1], &ends[index], (object->piece_ends.count - 1 - index) * sizeof *ends);
    ends[index] = end;
}

/* Queues the bytes around a piece boundary as a block of their own, which is never consumed. */
static void queue_boundary(struct sm_remote_object *object, uint64_t offset)
{
    struct sm_interval gap;

    if (!offset || offset >= object->size || sm_find_block(object, offset, &gap))
        return;
    struct sm_interval range = {MAX(gap.start, offset - MIN(offset, BOUNDARY_LEAD_SIZE)),
                                MIN(gap.end, offset + MIN_BLOCK_SIZE)};
    queue_window(object, (struct sm_prefetch_window){range, true}, MAX_BLOCK_SIZE);
    struct sm_block *block = sm_find_block(object, offset, &gap);
    if (block)
        block->is_shared = true;
}

static void mark_consumed(struct sm_remote_object *object, struct sm_interval range)
{
    while (range.start < range.end) {
        struct sm_interval gap;
        struct sm_block *block = sm_find_block(object, range.start, &gap);
        uint64_t end = block ? block->offset + block->size : gap.end;

        if (block && block->state >= BLOCK_READY) {
            block->consumed_size += MIN(end, range.end) - range.start;
            sm_update_block(block);
        }
        range.start = end;
    }
}

void sm_block_cache_advise(struct sm_remote_object *object, enum sm_advice advice,
                           struct sm_interval range)
{
    struct sm_block_cache *cache = object->cache;

    range.end = MIN(range.end, object->size);
    if (range.start >= range.end)
        return;
    SM_LOCK_GUARD(&cache->lock);
    if (advice == SM_ADVICE_PREFETCH) {
        queue_window(object, (struct sm_prefetch_window){range, true}, MAX_BLOCK_SIZE);
    } else if (advice != SM_ADVICE_CONSUMED) {
        object->has_pieces = true;
        add_piece_end(object, range.end);
    } else if (object->has_pieces) {
        mark_consumed(object, range);
    }
    if (advice == SM_ADVICE_STREAM) {
        queue_boundary(object, range.start);
        queue_boundary(object, range.end);
        range.start -= MIN(range.start, BOUNDARY_LEAD_SIZE);
        queue_reader_window(object, sm_prefetcher_announce(&cache->prefetcher, object, range));
    }
}

/* ---- Lifetime ---- */

struct sm_block_cache *sm_block_cache_new(struct sm_context *runtime,
                                          struct sm_disk_cache *disk_cache, bool is_anonymous,
                                          struct sm_error *err)
{
    struct sm_block_cache *cache = sm_new(1, sizeof *cache, err);
    struct sm_store *store = cache ? sm_store_open(is_anonymous, err) : nullptr;

    if (!store) {
        free(cache);
        return nullptr;
    }
    *cache = (struct sm_block_cache){runtime,
                                     disk_cache,
                                     store,
                                     sm_block_cache_get_budget(&runtime->tuning),
                                     .lock = PTHREAD_MUTEX_INITIALIZER,
                                     .block_queued = PTHREAD_COND_INITIALIZER,
                                     .block_available = PTHREAD_COND_INITIALIZER,
                                     .spill_fd = -1};
    cache->prefetcher.budget_bytes = cache->budget_bytes / 4 * 3;
    TAILQ_INIT(&cache->queued);
    TAILQ_INIT(&cache->unconsumed);
    TAILQ_INIT(&cache->consumed);
    return cache;
}

static void free_object(struct sm_remote_object *object)
{
    for (size_t i = 0; i < object->blocks.count; i++) {
        sm_release_block_page(object->blocks.items[i]);
        free(object->blocks.items[i]);
    }
    free((void *)object->blocks.items);
    free(object->piece_ends.items);
    free(object->url);
    free(object->etag);
    free(object->last_modified);
    free(object);
}

void sm_block_cache_free(struct sm_block_cache *cache)
{
    if (!cache)
        return;
    pthread_mutex_lock(&cache->lock);
    cache->is_closing = true;
    pthread_cond_broadcast(&cache->block_queued);
    pthread_mutex_unlock(&cache->lock);
    while (cache->thread_count)
        pthread_join(cache->threads[--cache->thread_count], nullptr);
    for (struct sm_remote_object *object; (object = SLIST_FIRST(&cache->objects));) {
        SLIST_REMOVE_HEAD(&cache->objects, in_cache);
        free_object(object);
    }
    if (cache->spill_fd >= 0)
        close(cache->spill_fd);
    sm_store_close(cache->store);
    free(cache);
}

struct sm_store *sm_block_cache_get_store(const struct sm_block_cache *cache)
{
    return cache->store;
}

bool sm_block_cache_has_objects(struct sm_block_cache *cache)
{
    SM_LOCK_GUARD(&cache->lock);
    return !SLIST_EMPTY(&cache->objects);
}

struct sm_remote_object *sm_block_cache_add_object(struct sm_block_cache *cache, const char *url,
                                                   const char *etag, const char *last_modified,
                                                   uint64_t size, int64_t modified_time,
                                                   struct sm_error *err)
{
    struct sm_remote_object *object = sm_new(1, sizeof *object, err);

    if (!object)
        return nullptr;
    *object = (struct sm_remote_object){cache, .size = size, .modified_time = modified_time};
    pthread_mutex_lock(&cache->lock);
    SLIST_INSERT_HEAD(&cache->objects, object, in_cache);
    pthread_mutex_unlock(&cache->lock);
    if (!(object->url = sm_copy_string(url, err)))
        return nullptr;
    if (etag && *etag)
        return (object->etag = sm_copy_string(etag, err)) ? object : nullptr;
    if (last_modified && *last_modified)
        return (object->last_modified = sm_copy_string(last_modified, err)) ? object : nullptr;
    return object;
}

int sm_block_cache_store_head(struct sm_remote_object *object, struct sm_bytes head,
                              struct sm_error *err)
{
    struct sm_block_cache *cache = object->cache;

    if (!head.size)
        return 0;
    SM_LOCK_GUARD(&cache->lock);
    (void)sm_reclaim_block_memory(cache, head.size);
    struct sm_block *block = sm_add_block(object, (struct sm_interval){0, head.size}, err);
    if (!block)
        return -1;
    memcpy(block->page->data, head.data, head.size);
    block->state = BLOCK_READY;
    sm_move_block(block, &cache->unconsumed);
    return 0;
}
