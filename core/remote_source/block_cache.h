/* The stored bytes of a dataset's remote objects.
 *
 * A block is the body of one range request. An object's blocks never overlap, so a byte is fetched
 * again only after its block was dropped. When memory is full, blocks that were consumed are
 * dropped, and others move to a scratch file while that has space. prefetch.h decides what to fetch
 * ahead of the readers.
 *
 * Functions that take `err` return -1 or null with it filled on failure. All are thread-safe. */
#pragma once

#include "cache/disk_cache.h"
#include "remote/request.h"

struct sm_block_cache;
struct sm_block;

/* One version of an object. The cache owns it. */
struct sm_remote_object {
    struct sm_block_cache *cache;
    char *url;           /* may hold secrets */
    char *etag;          /* null if the server gave none */
    char *last_modified; /* null unless `etag` is */
    uint64_t size;
    int64_t modified_time; /* in seconds since the epoch */

    /* Guarded by the cache's lock. */
    SM_ARRAY(struct sm_block *) blocks; /* sorted by offset */
    SM_ARRAY(uint64_t) piece_ends;      /* sorted */
    bool has_pieces; /* planning is over, so what is read now may not be needed again */
    bool has_failed; /* the last request failed, which suspends prefetching */
    SLIST_ENTRY(sm_remote_object) in_cache;
};

/* Returns the most bytes that the blocks may hold in memory. A quarter of --memory is the third of
 * the page cache that read-ahead leaves free. */
static inline size_t sm_block_cache_get_budget(const struct sm_tuning *tuning)
{
    return tuning->memory / 4;
}

/* Returns an empty cache. It starts no thread and sends no request until an object is read. If
 * `is_anonymous`, S3 requests are not signed. */
SM_MUST_USE struct sm_block_cache *sm_block_cache_new(struct sm_context *runtime,
                                                      struct sm_disk_cache *disk_cache,
                                                      bool is_anonymous, struct sm_error *err);
/* Cancels prefetching and frees the objects. Accepts null. Must precede freeing runtime->cache. */
void sm_block_cache_free(struct sm_block_cache *cache);

struct sm_store *sm_block_cache_get_store(const struct sm_block_cache *cache);
bool sm_block_cache_has_objects(struct sm_block_cache *cache);

/* Adds the object at `url`, without a request. `etag` and `last_modified` may be null or empty. */
SM_MUST_USE struct sm_remote_object *sm_block_cache_add_object(struct sm_block_cache *cache,
                                                               const char *url, const char *etag,
                                                               const char *last_modified,
                                                               uint64_t size, int64_t modified_time,
                                                               struct sm_error *err);

/* Caches `head`, the first bytes of an `object` that has no blocks yet. */
SM_MUST_USE int sm_block_cache_store_head(struct sm_remote_object *object, struct sm_bytes head,
                                          struct sm_error *err);

/* Reads exactly `size` bytes at `offset`. Fails with ESTALE if they are not cached and the object
 * was replaced or removed. */
SM_MUST_USE int sm_block_cache_read(struct sm_remote_object *object, void *buf, size_t size,
                                    uint64_t offset, struct sm_error *err);

/* As sm_source_advise. */
void sm_block_cache_advise(struct sm_remote_object *object, enum sm_advice advice,
                           struct sm_interval range);
