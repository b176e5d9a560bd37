/* In-memory index of one compressed file: its decode units, with their block boundaries and
 * checkpoints. Private to core/stream. Entries do not depend on which thread decodes.
 *
 * Functions that return int return 0, or -1 with `err` filled, unless they say otherwise. */
#pragma once

#include "stream/stream.h"

/* Stored bytes are read, and checksummed, in chunks of this size. */
constexpr size_t SM_CHUNK_SIZE = 128 * SM_KIB;

/* An indexed block boundary. */
struct sm_block_boundary {
    uint64_t stored_bit;
    uint64_t offset; /* in its unit */
};

/* A block boundary with an LZ4-compressed decoder snapshot. */
struct sm_checkpoint {
    struct sm_block_boundary boundary;
    struct sm_blob snapshot;
};

struct sm_unit {
    uint64_t start_bit;
    uint64_t page_owner;

    uint64_t end_bit;    /* 0 until it has been decoded to its end, or listed */
    uint64_t known_size; /* decoded bytes known to exist: its size, once it has an end */
    uint64_t base;       /* its offset in the decoded file, once it is in the chain */
    _Atomic uint64_t search_hint;
    struct sm_partial_crc partial_crc;
    SM_ARRAY(struct sm_block_boundary) boundaries; /* strictly inside it */
    SM_ARRAY(struct sm_checkpoint) checkpoints;
    struct sm_error *corruption; /* the error from decoding beyond `known_size` */

    uint8_t listed_state;
    bool is_unchecked; /* its end is known only from the embedded index */

    uint64_t high_water_mark;      /* how much of it this process has decoded */
    bool has_long_block;           /* a block exceeds the rewind limit, as from `igzip -0` */
    atomic_bool is_spill_deferred; /* see spill.c */
    bool is_spilling;
    SM_ARRAY(struct sm_blob) spilled_pages; /* by page number; empty for a page not spilled */
};

typedef SM_ARRAY(struct sm_unit *) sm_units;

struct sm_deferred_spill {
    struct sm_block_index *blocks;
    struct sm_unit *unit;
};

struct sm_decoder_pool {
    struct sm_context *runtime;
    struct sm_disk_cache *store;
    uint64_t unit_size_bits;
    uint64_t machine_memory;
    atomic_bool has_reported_spill;
    atomic_bool has_reported_disk_full;
    _Atomic int64_t backlog;    /* of units with deferred spill: decoded minus streamed */
    atomic_size_t writer_count; /* threads that are passing a page to their consumer */
    struct sm_inflate_workers *inflate_workers;

    /* Guards the fields below, and the mutable fields of every sm_block_index and sm_unit. It is
     * never held while reading, writing or decoding. */
    pthread_mutex_t lock;
    pthread_cond_t decoder_available;
    TAILQ_HEAD(sm_decoder_list, sm_decoder) all; /* least recently used first */
    size_t busy_count;
    uint64_t first_pass_page_count;
    TAILQ_HEAD(, sm_spill_file) spills; /* likewise */
    size_t spill_count;
    SM_ARRAY(struct sm_deferred_spill) deferred_spills;
    bool is_lagging; /* set once any unit must spill; ends all deferral */
};

struct sm_block_index {
    struct sm_source *source;
    const struct sm_codec *codec;
    struct sm_decoder_pool *decoders;
    struct sm_once loaded;
    _Atomic uint32_t *chunk_sums;     /* 0 where unknown; allocated on loading */
    atomic_int build_lock;            /* see cache/build_lock.h; -1 if not held */
    pthread_mutex_t build_lock_mutex; /* keeps it open while it is written to */
    atomic_bool must_verify;
    atomic_bool is_complete; /* the chain reaches the end of the file */
    atomic_bool is_unsaved;
    atomic_bool is_corrupt;
    atomic_bool is_wholly_corrupt; /* corruption affects all units, even small ones */
    atomic_bool contradicts_index; /* the index is wrong, or the file changed */
    atomic_bool is_corruption_saved;
    atomic_bool rechecks_corruption;     /* corruption that an earlier run recorded */
    struct sm_error *_Atomic corruption; /* the first error; null if out of memory */
    _Atomic uint64_t largest_unit_size;  /* of those whose end is known */
    atomic_size_t decoder_memory;        /* the most that one of its decoders has used */

    pthread_cond_t page_done;
    /* Units sorted by start_bit, the first at 0. Each bucket covers an equal range of the stored
     * file, so that an insertion moves few units. Allocated on loading. */
    sm_units *buckets;
    sm_units chain; /* the contiguous complete units from bit 0 */
    struct sm_spill_file *spill;
    uint32_t combined_crc;
    uint64_t bad_crc_bit; /* where a checksum across units failed, or 0 */
    uint64_t snapshot_bytes;
    bool may_prefetch; /* a blocked reader may decode later listed units */
};

static inline uint64_t sm_block_index_get_end_bit(const struct sm_block_index *blocks)
{
    return blocks->source->identity.size * 8;
}

static inline size_t sm_block_index_get_chunk_count(const struct sm_block_index *blocks)
{
    return howmany(blocks->source->identity.size, SM_CHUNK_SIZE);
}

/* Returns the decoded distance above which decoding again from an earlier point is expensive. */
static inline uint64_t sm_get_rewind_limit(const struct sm_decoder_pool *decoders)
{
    return decoders->runtime->tuning.memory / 8;
}

/* Returns whether reaching a byte of `unit` may require decoding an unbounded distance. */
static inline bool sm_unit_is_sequential(const struct sm_codec *codec, const struct sm_unit *unit)
{
    return !codec->small_units && (!codec->snapshot || unit->has_long_block);
}

static inline void sm_block_index_lock(struct sm_block_index *blocks)
{
    pthread_mutex_lock(&blocks->decoders->lock);
}

static inline void sm_block_index_unlock(struct sm_block_index *blocks)
{
    pthread_mutex_unlock(&blocks->decoders->lock);
}

/* Allocates the chunk checksums and the buckets, and adds the first unit. */
SM_MUST_USE int sm_block_index_prepare(struct sm_block_index *blocks, struct sm_error *err);
void sm_block_index_free(struct sm_block_index *blocks);

/* Of the functions below, those that access units need the pool lock. */

/* Returns the last known unit that starts at or before `stored_bit`. */
struct sm_unit *sm_block_index_find_unit(struct sm_block_index *blocks, uint64_t stored_bit);
/* Returns the next known unit after `unit`, or null. */
struct sm_unit *sm_block_index_find_next_unit(struct sm_block_index *blocks,
                                              const struct sm_unit *unit);
/* Returns the unit that starts at `start_bit`, adding it if necessary; null if out of memory. */
SM_MUST_USE struct sm_unit *sm_block_index_add_unit(struct sm_block_index *blocks,
                                                    uint64_t start_bit, struct sm_error *err);
/* Appends the complete units that follow the chain. A wrong combined CRC is EBADMSG. */
SM_MUST_USE int sm_block_index_extend_chain(struct sm_block_index *blocks, struct sm_error *err);
/* Returns the start of the first unit that is not in the chain. */
struct sm_block_boundary sm_block_index_get_chain_end(const struct sm_block_index *blocks);
/* Returns the last known boundary of `unit`, which may be its start or end. */
struct sm_block_boundary sm_unit_get_last_boundary(const struct sm_unit *unit);
SM_MUST_USE int sm_unit_add_boundary(struct sm_unit *unit, struct sm_block_boundary boundary,
                                     struct sm_error *err);
/* Returns the last checkpoint of `unit` at or before `offset`; zeroed if there is none. */
struct sm_checkpoint sm_unit_find_checkpoint(const struct sm_unit *unit, uint64_t offset);
/* Marks the file corrupt, and keeps `err` if it is the first such error. Returns -1. */
int sm_block_index_record_corruption(struct sm_block_index *blocks, const struct sm_error *err);
/* Returns the recorded error if it invalidates the whole file, or null. */
const struct sm_error *sm_block_index_get_file_error(const struct sm_block_index *blocks);
/* Returns an input buffer that verifies each chunk against its checksum from the first read. */
struct sm_input_buffer sm_block_index_make_input(struct sm_block_index *blocks);
/* The size of the chunk checksums as saved, padded to 8 bytes; and appending them to `tables`. */
size_t sm_block_index_get_sums_size(const struct sm_block_index *blocks);
void sm_block_index_add_sums(const struct sm_block_index *blocks, struct sm_buffer *tables);
/* Returns whether `sums` match the checksums of the chunks that this process has read. With `all`,
 * it first reads every chunk that they cover. */
bool sm_block_index_verify_checksums(struct sm_block_index *blocks, const uint32_t *sums, bool all);
struct sm_cache_key sm_block_index_get_key(const struct sm_block_index *blocks);
