/* The blocks of a block cache: their lookup, memory budget, eviction and spill file. Blocks take
 * their memory from the page cache, in pinned pages, so that one budget covers stored and decoded
 * bytes. Private to core/remote_source. Every function requires the cache's lock. */
#pragma once

#include "remote_source/prefetch.h"

constexpr size_t MAX_PREFETCH_THREADS = 64;

enum block_state {
    BLOCK_DROPPED, /* has no data, and stays so that its bytes are not prefetched again */
    BLOCK_QUEUED,
    BLOCK_FETCHING,
    BLOCK_READY,
    BLOCK_SPILLING, /* being written to the spill file; readers wait */
    BLOCK_SPILLED,
};

TAILQ_HEAD(block_queue, sm_block);

struct sm_block {
    struct sm_remote_object *object;
    uint64_t offset;
    size_t size;
    enum block_state state;
    struct sm_page *page; /* null once spilled */
    uint64_t spill_offset;
    size_t reader_count; /* of the threads that are copying from it */
    size_t consumed_size;
    bool is_shared;            /* the pieces on both sides of a boundary need it */
    struct block_queue *queue; /* that holds it, or null */
    TAILQ_ENTRY(sm_block) in_queue;
};

struct sm_block_cache {
    struct sm_context *runtime;
    struct sm_disk_cache *disk_cache;
    struct sm_store *store;
    size_t budget_bytes;
    atomic_bool is_closing;

    pthread_mutex_t lock; /* guards the fields below, and the blocks */
    pthread_cond_t block_queued;
    pthread_cond_t block_available; /* a fetch or a spill has ended */
    SLIST_HEAD(, sm_remote_object) objects;
    struct block_queue queued;
    struct block_queue unconsumed; /* ready and in memory, least recently used first */
    struct block_queue consumed;   /* likewise */
    size_t queued_count;
    size_t used_bytes;
    size_t consumed_bytes;
    struct sm_prefetcher prefetcher;
    pthread_t threads[MAX_PREFETCH_THREADS];
    size_t thread_count;
    size_t idle_thread_count;
    bool has_tried_spilling;
    int spill_fd;
    uint64_t spill_end;
    uint64_t spill_free_bytes;
};

/* Moves `block` to the end of `queue`, or out of any queue if that is null. */
void sm_move_block(struct sm_block *block, struct block_queue *queue);

/* Returns the memory of `block` to the page cache. */
void sm_release_block_page(struct sm_block *block);

/* Returns the block that holds `offset`. If there is none, returns null and sets `*gap` to the
 * uncached range around `offset`. */
struct sm_block *sm_find_block(const struct sm_remote_object *object, uint64_t offset,
                               struct sm_interval *gap);

/* Returns whether no block overlaps `range`. */
bool sm_is_range_uncached(const struct sm_remote_object *object, struct sm_interval range);

/* Discards the data of `block`, in memory or spilled. */
void sm_drop_block(struct sm_block *block);

/* Frees the dropped block at `offset` and the dropped ones that directly follow it. */
void sm_remove_dropped_blocks(struct sm_remote_object *object, uint64_t offset);

/* Makes a fetched block the most recently used. */
void sm_update_block(struct sm_block *block);

/* Returns whether `size` more bytes fit in the budget, after evicting blocks. The most recently
 * consumed blocks stay, as a reader may look back. Releases the lock while it writes to the spill
 * file, so any object may gain or lose blocks. */
bool sm_reclaim_block_memory(struct sm_block_cache *cache, size_t size);

/* Adds a block in the state BLOCK_FETCHING for `range`, which must be uncached. */
struct sm_block *sm_add_block(struct sm_remote_object *object, struct sm_interval range,
                              struct sm_error *err);
