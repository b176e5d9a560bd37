#include "base/page_cache.h"

#include "base/buffer.h"
#include "base/lock_guard.h"

#include <pthread.h>
#include <stdatomic.h>

enum { BUCKET_BITS = 12 };

TAILQ_HEAD(page_queue, sm_page);

struct sm_page_cache {
    size_t budget_bytes;
    size_t page_size; /* the usual capacity; only such pages are reused */
    _Atomic uint64_t last_owner;

    pthread_mutex_t lock; /* guards the fields below, and the private fields of the pages */
    size_t used_bytes;
    struct page_queue idle;  /* unpinned and published, oldest first */
    struct page_queue spare; /* unpinned and empty, newest first */
    LIST_HEAD(, sm_page) buckets[1 << BUCKET_BITS];
};

static size_t get_bucket_index(uint64_t owner, uint64_t number)
{
    const uint64_t golden_ratio = 0x9e3779b97f4a7c15;

    return (size_t)(((owner * golden_ratio + number) * golden_ratio) >> (64 - BUCKET_BITS));
}

static struct sm_page *find_page(struct sm_page_cache *cache, uint64_t owner, uint64_t number)
{
    struct sm_page *page = LIST_FIRST(&cache->buckets[get_bucket_index(owner, number)]);

    while (page && (page->owner != owner || page->number != number))
        page = LIST_NEXT(page, in_bucket);
    return page;
}

static void unpublish_page(struct sm_page *page)
{
    if (page->owner)
        LIST_REMOVE(page, in_bucket);
    page->owner = 0;
}

static void destroy_page(struct sm_page_cache *cache, struct sm_page *page)
{
    cache->used_bytes -= sizeof *page + page->capacity;
    free(page);
}

/* Removes and returns an empty page, or else the least recently used unpinned one, or null. */
static struct sm_page *evict_page(struct sm_page_cache *cache)
{
    struct page_queue *queue = TAILQ_EMPTY(&cache->spare) ? &cache->idle : &cache->spare;
    struct sm_page *page = TAILQ_FIRST(queue);

    if (page) {
        TAILQ_REMOVE(queue, page, in_queue);
        unpublish_page(page);
    }
    return page;
}

struct sm_page_cache *sm_page_cache_new(size_t budget_bytes, size_t page_size, struct sm_error *err)
{
    struct sm_page_cache *cache = sm_new(1, sizeof *cache, err);

    if (!cache)
        return nullptr;
    cache->budget_bytes = budget_bytes;
    cache->page_size = page_size;
    pthread_mutex_init(&cache->lock, nullptr);
    TAILQ_INIT(&cache->idle);
    TAILQ_INIT(&cache->spare);
    return cache;
}

void sm_page_cache_free(struct sm_page_cache *cache)
{
    if (!cache)
        return;
    for (struct sm_page *page = evict_page(cache); page; page = evict_page(cache))
        destroy_page(cache, page);
    free(cache);
}

uint64_t sm_page_cache_new_owner(struct sm_page_cache *cache)
{
    return atomic_fetch_add(&cache->last_owner, 1) + 1;
}

/* Returns a page to reuse, or null after evicting enough pages for a new one. */
static struct sm_page *reclaim_memory(struct sm_page_cache *cache, size_t capacity)
{
    if (capacity == cache->page_size && !TAILQ_EMPTY(&cache->spare))
        return evict_page(cache);
    while (cache->used_bytes + capacity > cache->budget_bytes) {
        struct sm_page *page = evict_page(cache);
        if (!page || page->capacity == capacity)
            return page;
        destroy_page(cache, page);
    }
    return nullptr;
}

struct sm_page *sm_page_cache_allocate(struct sm_page_cache *cache, size_t capacity,
                                       struct sm_error *err)
{
    if (capacity > cache->page_size / 2)
        capacity = MAX(capacity, cache->page_size);

    pthread_mutex_lock(&cache->lock);
    struct sm_page *page = reclaim_memory(cache, capacity);
    cache->used_bytes += page ? 0 : sizeof *page + capacity;
    pthread_mutex_unlock(&cache->lock);

    /* Allocation may make system calls, so it happens outside the lock. */
    if (page || (page = malloc(sizeof *page + capacity))) {
        *page = (struct sm_page){.data = (char *)(page + 1), .capacity = capacity, .pins = 1};
        return page;
    }
    pthread_mutex_lock(&cache->lock);
    cache->used_bytes -= sizeof *page + capacity;
    pthread_mutex_unlock(&cache->lock);
    (void)sm_fail_memory(err);
    return nullptr;
}

void sm_page_cache_publish(struct sm_page_cache *cache, struct sm_page *page, uint64_t owner,
                           uint64_t number)
{
    pthread_mutex_lock(&cache->lock);
    if (!find_page(cache, owner, number)) {
        page->owner = owner;
        page->number = number;
        LIST_INSERT_HEAD(&cache->buckets[get_bucket_index(owner, number)], page, in_bucket);
    }
    pthread_mutex_unlock(&cache->lock);
}

struct sm_page *sm_page_cache_find(struct sm_page_cache *cache, uint64_t owner, uint64_t number)
{
    SM_LOCK_GUARD(&cache->lock);
    struct sm_page *page = find_page(cache, owner, number);
    if (page && page->pins++ == 0)
        TAILQ_REMOVE(&cache->idle, page, in_queue);
    return page;
}

void sm_page_cache_release(struct sm_page_cache *cache, struct sm_page *page, bool discard)
{
    if (!page)
        return;
    pthread_mutex_lock(&cache->lock);
    if (--page->pins == 0) {
        if (discard)
            unpublish_page(page);
        if (page->owner)
            TAILQ_INSERT_TAIL(&cache->idle, page, in_queue);
        else if (page->capacity == cache->page_size)
            TAILQ_INSERT_HEAD(&cache->spare, page, in_queue);
        else
            destroy_page(cache, page);
    }
    pthread_mutex_unlock(&cache->lock);
}
