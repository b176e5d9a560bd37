/* Saves and loads the block index of a compressed file. docs/index.md has the format.
 *
 * An index may be partial: the process that loads it continues from its last checkpoint. */
#include "stream/block_index_file.h"

#include "base/lock_guard.h"
#include "cache/build_lock.h"
#include "stream/corruption_record.h"

/* Minimum sizes that justify a cache file, and waiting for another process's build. */
constexpr size_t MIN_SAVED_DECODED_SIZE = 1 * SM_MIB;
constexpr size_t MIN_SHARED_STORED_SIZE = 2 * SM_MIB;

/* The tables are the chunk checksums, padded to 8 bytes, then for each unit this header, its
 * boundaries and its checkpoints. */
struct saved_unit {
    uint64_t start_bit;
    uint64_t end_bit;
    uint64_t known_size;
    uint64_t boundary_count;
    uint32_t checkpoint_count;
    struct sm_partial_crc partial_crc;
};

struct parsed_unit {
    const struct saved_unit *unit;
    const struct sm_block_boundary *boundaries;
    const struct sm_checkpoint *checkpoints;
};

typedef SM_ARRAY(struct sm_blob) blob_list;

static const void *take_items(struct sm_bytes *rest, uint64_t count, size_t item_size)
{
    const char *items = rest->data;

    if (count > rest->size / item_size)
        return nullptr;
    rest->data += count * item_size;
    rest->size -= count * item_size;
    return items;
}

static bool advance_boundary(struct sm_block_boundary *last, struct sm_block_boundary next,
                             struct sm_block_boundary limit)
{
    bool is_increasing = next.stored_bit > last->stored_bit && next.offset >= last->offset &&
                         next.stored_bit <= limit.stored_bit && next.offset <= limit.offset;

    *last = next;
    return is_increasing;
}

static bool is_valid_snapshot(const struct sm_block_index *blocks, struct sm_blob snapshot)
{
    char buffer[2 * SM_DECODER_STATE_MAX];

    if (!snapshot.size || !snapshot.in_entry)
        return false;
    return !blocks->must_verify ||
           (snapshot.size <= sizeof buffer &&
            sm_disk_cache_get_blob(blocks->decoders->store, sm_block_index_get_key(blocks),
                                   snapshot, buffer));
}

static bool parse_unit(const struct sm_block_index *blocks, struct sm_bytes *rest,
                       struct parsed_unit *parsed)
{
    const struct saved_unit *unit = parsed->unit = take_items(rest, 1, sizeof *unit);

    if (!unit ||
        !(parsed->boundaries =
              take_items(rest, unit->boundary_count, sizeof *parsed->boundaries)) ||
        !(parsed->checkpoints =
              take_items(rest, unit->checkpoint_count, sizeof *parsed->checkpoints)))
        return false;

    uint64_t end_bit = unit->end_bit ? unit->end_bit : sm_block_index_get_end_bit(blocks);
    struct sm_block_boundary limit = {end_bit, unit->known_size};
    struct sm_block_boundary start = {unit->start_bit, 0};
    struct sm_block_boundary last = start;
    bool is_valid = unit->start_bit < end_bit && end_bit <= sm_block_index_get_end_bit(blocks) &&
                    unit->known_size < INT64_MAX / 2 &&
                    (blocks->codec->find || unit->start_bit == 0) &&
                    (blocks->codec->snapshot || !unit->checkpoint_count);
    for (size_t i = 0; is_valid && i < unit->boundary_count; i++)
        is_valid = advance_boundary(&last, parsed->boundaries[i], limit);
    last = start;
    for (size_t i = 0; is_valid && i < unit->checkpoint_count; i++)
        is_valid = advance_boundary(&last, parsed->checkpoints[i].boundary, limit) &&
                   is_valid_snapshot(blocks, parsed->checkpoints[i].snapshot);
    return is_valid;
}

static int merge_unit(struct sm_block_index *blocks, struct parsed_unit parsed,
                      struct sm_error *err)
{
    struct sm_unit *unit = sm_block_index_add_unit(blocks, parsed.unit->start_bit, err);

    if (!unit)
        return -1;
    for (size_t i = 0; i < parsed.unit->boundary_count; i++)
        if (sm_unit_add_boundary(unit, parsed.boundaries[i], err) < 0)
            return -1;
    for (size_t i = 0; i < parsed.unit->checkpoint_count; i++) {
        struct sm_checkpoint checkpoint = parsed.checkpoints[i];
        size_t count = unit->checkpoints.count;
        if (count &&
            checkpoint.boundary.offset <= unit->checkpoints.items[count - 1].boundary.offset)
            continue;
        if (SM_PUSH(unit->checkpoints, err, checkpoint) < 0)
            return -1;
        blocks->snapshot_bytes += sizeof checkpoint + checkpoint.snapshot.size;
    }
    if (!unit->end_bit) {
        unit->known_size = MAX(unit->known_size, parsed.unit->known_size);
        unit->end_bit = parsed.unit->end_bit;
        unit->partial_crc = parsed.unit->partial_crc;
    }
    return 0;
}

/* Adds the saved index to `blocks`, unless any part of it is invalid. */
static int merge_saved(struct sm_block_index *blocks, struct sm_error *err)
{
    SM_AUTO_FREE struct sm_buffer tables = {};
    SM_AUTO_FREE SM_ARRAY(struct parsed_unit) units = {};
    enum sm_cache_validity validity =
        sm_disk_cache_load(blocks->decoders->store, sm_block_index_get_key(blocks), &tables);
    struct sm_bytes rest = sm_buffer_get_bytes(&tables);
    const uint32_t *sums = nullptr;

    if (validity == SM_CACHE_ABSENT ||
        !(sums = take_items(&rest, 1, sm_block_index_get_sums_size(blocks))))
        return 0;
    for (struct parsed_unit parsed; rest.size;) {
        if (!parse_unit(blocks, &rest, &parsed))
            return 0;
        if (SM_PUSH(units, err, parsed) < 0)
            return -1;
    }
    if (!sm_block_index_verify_checksums(blocks, sums,
                                         validity == SM_CACHE_UNVERIFIED || blocks->must_verify))
        return 0;
    for (size_t i = 0; i < sm_block_index_get_chunk_count(blocks); i++)
        if (sums[i])
            blocks->chunk_sums[i] = sums[i];

    SM_LOCK_GUARD(&blocks->decoders->lock);
    /* Saving it again under the new ctime spares the next run the verification. */
    blocks->is_unsaved |= validity == SM_CACHE_UNVERIFIED;
    for (size_t i = 0; i < units.count; i++)
        if (merge_unit(blocks, units.items[i], err) < 0)
            return -1;
    return sm_block_index_extend_chain(blocks, err);
}

/* Groups the listed blocks into units, as decoding would. */
static int add_listed_units(struct sm_block_index *blocks, const sm_block_list *entries,
                            struct sm_error *err)
{
    SM_LOCK_GUARD(&blocks->decoders->lock);
    struct sm_unit *unit = sm_block_index_find_unit(blocks, 0);
    uint64_t size = 0;

    for (size_t i = 0; i < entries->count; i++) {
        const struct sm_block_entry *next =
            i + 1 < entries->count ? &entries->items[i + 1] : nullptr;
        size += entries->items[i].decoded_size;
        if (size >= INT64_MAX / entries->count)
            return sm_fail_in(err, EBADMSG, blocks->source->path,
                              "at stored byte %" PRIu64 ": a block's listed size is absurd",
                              unit->start_bit / 8);
        if (next && !sm_is_indexed_boundary(unit->start_bit, next->start_bit,
                                            blocks->decoders->unit_size_bits))
            continue;
        unit->end_bit = next ? next->start_bit : sm_block_index_get_end_bit(blocks);
        unit->known_size = size;
        unit->is_unchecked = true;
        size = 0;
        if (next && !(unit = sm_block_index_add_unit(blocks, next->start_bit, err)))
            return -1;
        if (next)
            unit->listed_state = next->state;
    }
    blocks->may_prefetch = true;
    return sm_block_index_extend_chain(blocks, err);
}

/* A file with an embedded index, as xz has, needs no saved one: all its units are known without
 * decoding. */
static int load_embedded(struct sm_block_index *blocks, struct sm_error *err)
{
    SM_CLEANUP(sm_input_free) struct sm_input_buffer input = sm_block_index_make_input(blocks);
    SM_AUTO_FREE sm_block_list entries = {};

    if (blocks->codec->list(&input, &entries, err) < 0 ||
        add_listed_units(blocks, &entries, err) < 0)
        return err->code == EBADMSG ? sm_block_index_record_corruption(blocks, err) : -1;
    return 0;
}

static int load_index(void *context, struct sm_error *err)
{
    struct sm_block_index *blocks = context;

    if (blocks->corruption)
        return sm_fail_with(err, blocks->corruption);
    if (sm_block_index_prepare(blocks, err) < 0 || sm_corruption_load(blocks, err) < 0)
        return -1;
    return blocks->codec->list ? load_embedded(blocks, err) : merge_saved(blocks, err);
}

int sm_block_index_load(struct sm_block_index *blocks, struct sm_error *err)
{
    return sm_once(&blocks->loaded, load_index, blocks, err);
}

/* Saves only boundaries within unit->known_size, as a decoder may be partway through a page. */
static int write_unit(const struct sm_unit *unit, struct sm_buffer *tables, blob_list *blobs,
                      uint64_t *blob_offset, struct sm_error *err)
{
    size_t boundaries = unit->boundaries.count;
    size_t checkpoints = unit->checkpoints.count;

    while (boundaries && unit->boundaries.items[boundaries - 1].offset > unit->known_size)
        boundaries--;
    while (checkpoints &&
           unit->checkpoints.items[checkpoints - 1].boundary.offset >= unit->known_size)
        checkpoints--;
    struct saved_unit saved = {unit->start_bit, unit->end_bit,         unit->known_size,
                               boundaries,      (uint32_t)checkpoints, unit->partial_crc};
    sm_buffer_add(tables, &saved, sizeof saved);
    sm_buffer_add(tables, unit->boundaries.items, boundaries * sizeof(struct sm_block_boundary));
    for (size_t i = 0; i < checkpoints; i++) {
        struct sm_checkpoint checkpoint = unit->checkpoints.items[i];
        if (SM_PUSH(*blobs, err, checkpoint.snapshot) < 0)
            return -1;
        checkpoint.snapshot.offset = *blob_offset;
        checkpoint.snapshot.in_entry = true;
        *blob_offset += checkpoint.snapshot.size;
        sm_buffer_add(tables, &checkpoint, sizeof checkpoint);
    }
    return 0;
}

/* Returns 1 with the tables written, 0 if there is nothing to save, or -1. */
static int write_tables(struct sm_block_index *blocks, bool is_forced, struct sm_buffer *tables,
                        blob_list *blobs, struct sm_error *err)
{
    uint64_t decoded_size = 0;
    uint64_t blob_offset = 0;

    SM_LOCK_GUARD(&blocks->decoders->lock);
    struct sm_unit *first = sm_block_index_find_unit(blocks, 0);

    if (!blocks->is_unsaved || blocks->is_corrupt)
        return 0;
    for (const struct sm_unit *unit = first; unit;
         unit = sm_block_index_find_next_unit(blocks, unit))
        decoded_size += unit->known_size;
    if (decoded_size < MIN_SAVED_DECODED_SIZE && !is_forced)
        return 0;

    sm_block_index_add_sums(blocks, tables);
    for (const struct sm_unit *unit = first; unit;
         unit = sm_block_index_find_next_unit(blocks, unit))
        if ((unit->known_size || unit->end_bit) &&
            write_unit(unit, tables, blobs, &blob_offset, err) < 0)
            return -1;
    blocks->is_unsaved = false;
    return sm_buffer_check(tables, err) < 0 ? -1 : 1;
}

static int save_blocks(struct sm_block_index *blocks, bool is_forced, struct sm_error *err)
{
    [[gnu::cleanup(sm_buffer_free)]] struct sm_buffer tables = {};
    SM_AUTO_FREE blob_list blobs = {};
    int result = blocks->loaded.done ? write_tables(blocks, is_forced, &tables, &blobs, err) : 0;

    if (result > 0)
        result = sm_disk_cache_save(blocks->decoders->store, sm_block_index_get_key(blocks),
                                    blobs.items, blobs.count, sm_buffer_get_bytes(&tables), err);
    if (result < 0)
        blocks->is_unsaved = true;
    return result;
}

void sm_block_index_share_build(struct sm_block_index *blocks, uint64_t requested_bytes)
{
    struct sm_disk_cache *store = blocks->decoders->store;
    struct sm_error err;
    int none = -1;

    if (requested_bytes < MIN_SHARED_STORED_SIZE || blocks->build_lock >= 0)
        return;
    int build_lock = sm_build_lock_acquire(store, sm_block_index_get_key(blocks), requested_bytes,
                                           &blocks->build_lock);
    if (build_lock < 0)
        return;
    if (!atomic_compare_exchange_strong(&blocks->build_lock, &none, build_lock))
        sm_build_lock_release(store, sm_block_index_get_key(blocks), build_lock);
    /* On failure, decoding rebuilds what was not merged. */
    (void)merge_saved(blocks, &err);
    if (blocks->is_complete)
        sm_block_index_end_build(blocks);
}

void sm_block_index_report_build(struct sm_block_index *blocks, uint64_t stored_offset)
{
    if (blocks->build_lock < 0 || pthread_mutex_trylock(&blocks->build_lock_mutex) != 0)
        return;
    if (blocks->build_lock >= 0)
        sm_build_lock_report(blocks->build_lock, stored_offset);
    pthread_mutex_unlock(&blocks->build_lock_mutex);
}

void sm_block_index_end_build(struct sm_block_index *blocks)
{
    struct sm_error err;

    pthread_mutex_lock(&blocks->build_lock_mutex);
    int build_lock = atomic_exchange(&blocks->build_lock, -1);
    pthread_mutex_unlock(&blocks->build_lock_mutex);
    if (build_lock < 0)
        return;
    /* On failure, waiting processes build their own index. */
    (void)!save_blocks(blocks, false, &err);
    sm_build_lock_release(blocks->decoders->store, sm_block_index_get_key(blocks), build_lock);
}

void sm_stream_require_verification(struct sm_stream *stream)
{
    if (stream->blocks)
        stream->blocks->must_verify = true;
}

int sm_stream_save(struct sm_stream *stream, bool is_forced, struct sm_error *err)
{
    return stream->blocks ? save_blocks(stream->blocks, is_forced, err) : 0;
}
