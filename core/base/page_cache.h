/* An LRU cache of pages of decoded or rendered bytes, with one memory budget. Thread-safe. */
#pragma once

#include "base/error.h"

#include <sys/queue.h>

struct sm_page {
    char *data;
    size_t size;                  /* set by the producer */
    _Atomic size_t consumed_size; /* bytes consumed by all readers together */

    /* Private to the cache. */
    size_t capacity;
    uint64_t owner; /* 0 while it cannot be looked up */
    uint64_t number;
    size_t pins;
    LIST_ENTRY(sm_page) in_bucket;
    TAILQ_ENTRY(sm_page) in_queue;
};

struct sm_page_cache;

SM_MUST_USE struct sm_page_cache *sm_page_cache_new(size_t budget_bytes, size_t page_size,
                                                    struct sm_error *err);
void sm_page_cache_free(struct sm_page_cache *cache);

/* Returns an ID for a series of pages. IDs are never reused, so a freed owner's pages need no
 * removal and are evicted in LRU order. */
uint64_t sm_page_cache_new_owner(struct sm_page_cache *cache);

/* Returns a pinned, empty page. Pinned pages may exceed the budget, so this never waits. */
SM_MUST_USE struct sm_page *sm_page_cache_allocate(struct sm_page_cache *cache, size_t capacity,
                                                   struct sm_error *err);

/* Makes a filled `page` visible to sm_page_cache_find. It stays pinned. */
void sm_page_cache_publish(struct sm_page_cache *cache, struct sm_page *page, uint64_t owner,
                           uint64_t number);

/* Returns the page pinned, or null. */
struct sm_page *sm_page_cache_find(struct sm_page_cache *cache, uint64_t owner, uint64_t number);

/* Unpins `page`. If `discard`, it will not be read again, so its memory is reused while still in
 * the CPU cache. Accepts null. */
void sm_page_cache_release(struct sm_page_cache *cache, struct sm_page *page, bool discard);
