#include "remote_source/block_store.h"

#include "base/binary_search.h"
#include "base/io.h"

#include <assert.h>
#include <fcntl.h>
#include <sys/statvfs.h>

void sm_move_block(struct sm_block *block, struct block_queue *queue)
{
    struct sm_block_cache *cache = block->object->cache;

    if (block->queue)
        TAILQ_REMOVE(block->queue, block, in_queue);
    cache->queued_count -= block->queue == &cache->queued;
    cache->consumed_bytes -= block->queue == &cache->consumed ? block->size : 0;
    block->queue = queue;
    cache->queued_count += queue == &cache->queued;
    cache->consumed_bytes += queue == &cache->consumed ? block->size : 0;
    if (queue)
        TAILQ_INSERT_TAIL(queue, block, in_queue);
}

void sm_release_block_page(struct sm_block *block)
{
    struct sm_block_cache *cache = block->object->cache;

    sm_move_block(block, nullptr);
    cache->used_bytes -= block->page ? block->page->capacity : 0;
    sm_page_cache_release(cache->runtime->cache, block->page, true);
    block->page = nullptr;
}

/* Returns the index of the first block that ends after `offset`. */
static size_t find_block_index(const struct sm_remote_object *object, uint64_t offset)
{
    struct sm_block *const *blocks = object->blocks.items;

    SM_PARTITION_POINT(index, object->blocks.count, blocks[i]->offset + blocks[i]->size <= offset)
    return index;
}

struct sm_block *sm_find_block(const struct sm_remote_object *object, uint64_t offset,
                               struct sm_interval *gap)
{
    struct sm_block *const *blocks = object->blocks.items;
    size_t index = find_block_index(object, offset);

    gap->start = index ? blocks[index - 1]->offset + blocks[index - 1]->size : 0;
    gap->end = index < object->blocks.count ? blocks[index]->offset : object->size;
    return index < object->blocks.count && gap->end <= offset ? blocks[index] : nullptr;
}

bool sm_is_range_uncached(const struct sm_remote_object *object, struct sm_interval range)
{
    struct sm_interval gap;

    return !sm_find_block(object, range.start, &gap) && gap.end >= range.end;
}

void sm_drop_block(struct sm_block *block)
{
    struct sm_block_cache *cache = block->object->cache;

    if (block->state == BLOCK_SPILLED &&
        fallocate(cache->spill_fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE,
                  (off_t)block->spill_offset, (off_t)block->size) == 0)
        cache->spill_free_bytes += block->size;
    sm_release_block_page(block);
    block->state = BLOCK_DROPPED;
}

void sm_remove_dropped_blocks(struct sm_remote_object *object, uint64_t offset)
{
    struct sm_block **blocks = object->blocks.items;
    size_t first = find_block_index(object, offset);
    size_t end = first;

    while (end < object->blocks.count && blocks[end]->state == BLOCK_DROPPED)
        free(blocks[end++]);
    memmove((void *)&blocks[first], (void *)&blocks[end],
            (object->blocks.count - end) * sizeof(struct sm_block *));
    object->blocks.count -= end - first;
}

static bool is_consumed(const struct sm_block *block)
{
    return block->consumed_size >= block->size && !block->is_shared;
}

void sm_update_block(struct sm_block *block)
{
    struct sm_block_cache *cache = block->object->cache;

    if (block->state == BLOCK_READY)
        sm_move_block(block, is_consumed(block) ? &cache->consumed : &cache->unconsumed);
    else if (block->state == BLOCK_SPILLED && is_consumed(block) && !block->reader_count)
        sm_drop_block(block);
}

/* The scratch file takes at most --cache-size, and a quarter of the free space. */
static void open_spill_file(struct sm_block_cache *cache)
{
    const char *directory = nullptr;
    struct statvfs volume;
    struct sm_error ignored;

    cache->has_tried_spilling = true;
    cache->spill_fd = sm_disk_cache_open_scratch(cache->disk_cache, &directory, &ignored);
    if (cache->spill_fd >= 0 && fstatvfs(cache->spill_fd, &volume) == 0)
        cache->spill_free_bytes =
            MIN(cache->runtime->tuning.cache_size, volume.f_bavail * volume.f_frsize / 4);
}

/* Returns false, without releasing the lock, if the spill file has no space. If the write fails,
 * `block` is dropped and the file counts as full. */
static bool spill_block(struct sm_block_cache *cache, struct sm_block *block)
{
    assert(block->page);
    if (!cache->has_tried_spilling)
        open_spill_file(cache);
    if (block->size > cache->spill_free_bytes)
        return false;
    sm_move_block(block, nullptr);
    block->state = BLOCK_SPILLING;
    block->spill_offset = cache->spill_end;
    cache->spill_end += block->size;
    cache->spill_free_bytes -= block->size;
    pthread_mutex_unlock(&cache->lock);
    int result = sm_write_at(cache->spill_fd, block->page->data, block->size, block->spill_offset);
    pthread_mutex_lock(&cache->lock);
    block->state = BLOCK_SPILLED;
    sm_release_block_page(block);
    if (result < 0) {
        sm_drop_block(block);
        cache->spill_free_bytes = 0;
    }
    sm_update_block(block);
    pthread_cond_broadcast(&cache->block_available);
    return true;
}

static struct sm_block *find_unused_block(const struct block_queue *queue)
{
    struct sm_block *block = TAILQ_FIRST(queue);

    while (block && block->reader_count)
        block = TAILQ_NEXT(block, in_queue);
    return block;
}

bool sm_reclaim_block_memory(struct sm_block_cache *cache, size_t size)
{
    while (cache->used_bytes + size > cache->budget_bytes) {
        struct sm_block *consumed = find_unused_block(&cache->consumed);
        struct sm_block *unconsumed = find_unused_block(&cache->unconsumed);

        if (consumed && (!unconsumed || cache->consumed_bytes > cache->budget_bytes / 8))
            sm_drop_block(consumed);
        else if (!unconsumed)
            return false;
        else if (!spill_block(cache, unconsumed))
            sm_drop_block(consumed ? consumed : unconsumed);
    }
    return true;
}

struct sm_block *sm_add_block(struct sm_remote_object *object, struct sm_interval range,
                              struct sm_error *err)
{
    struct sm_block_cache *cache = object->cache;
    size_t size = range.end - range.start;
    size_t index = find_block_index(object, range.start);
    struct sm_block *block = sm_new(1, sizeof *block, err);
    struct sm_page *page =
        block ? sm_page_cache_allocate(cache->runtime->cache, size, err) : nullptr;

    if (!page || SM_PUSH(object->blocks, err, block) < 0) {
        sm_page_cache_release(cache->runtime->cache, page, true);
        free(block);
        return nullptr;
    }
    *block = (struct sm_block){object, range.start, size, BLOCK_FETCHING, .page = page};
    memmove((void *)&object->blocks.items[index + 1], (void *)&object->blocks.items[index],
            (object->blocks.count - 1 - index) * sizeof(struct sm_block *));
    object->blocks.items[index] = block;
    cache->used_bytes += page->capacity;
    return block;
}
