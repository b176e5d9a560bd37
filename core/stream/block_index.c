#include "stream/block_index.h"

#include "base/binary_search.h"
#include "base/hash.h"
#include "base/lock_guard.h"

#include <isa-l/crc.h>

enum { UNITS_PER_BUCKET = 256 };

static size_t get_bucket_index(const struct sm_block_index *blocks, uint64_t stored_bit)
{
    return MIN(stored_bit, sm_block_index_get_end_bit(blocks)) / blocks->decoders->unit_size_bits /
           UNITS_PER_BUCKET;
}

static size_t get_bucket_count(const struct sm_block_index *blocks)
{
    return get_bucket_index(blocks, UINT64_MAX) + 1;
}

int sm_block_index_prepare(struct sm_block_index *blocks, struct sm_error *err)
{
    SM_LOCK_GUARD(&blocks->decoders->lock);
    if ((!blocks->chunk_sums &&
         !(blocks->chunk_sums = sm_new(1, sm_block_index_get_sums_size(blocks), err))) ||
        (!blocks->buckets &&
         !(blocks->buckets = sm_new(get_bucket_count(blocks), sizeof(sm_units), err))))
        return -1;
    return sm_block_index_add_unit(blocks, 0, err) ? 0 : -1;
}

void sm_block_index_free(struct sm_block_index *blocks)
{
    for (size_t bucket = 0; blocks->buckets && bucket < get_bucket_count(blocks); bucket++) {
        for (size_t i = 0; i < blocks->buckets[bucket].count; i++) {
            struct sm_unit *unit = blocks->buckets[bucket].items[i];
            free(unit->boundaries.items);
            free(unit->checkpoints.items);
            free(unit->corruption);
            free(unit);
        }
        free(blocks->buckets[bucket].items);
    }
    free(blocks->buckets);
    free(blocks->corruption);
    free(blocks->chain.items);
    free((void *)blocks->chunk_sums);
    free(blocks);
}

static size_t count_units_up_to(const sm_units *bucket, uint64_t stored_bit)
{
    SM_PARTITION_POINT(count, bucket->count, bucket->items[i]->start_bit <= stored_bit)
    return count;
}

struct sm_unit *sm_block_index_find_unit(struct sm_block_index *blocks, uint64_t stored_bit)
{
    for (const sm_units *bucket = &blocks->buckets[get_bucket_index(blocks, stored_bit)];;
         bucket--) {
        size_t count = count_units_up_to(bucket, stored_bit);
        if (count)
            return bucket->items[count - 1];
    }
}

struct sm_unit *sm_block_index_find_next_unit(struct sm_block_index *blocks,
                                              const struct sm_unit *unit)
{
    for (size_t i = get_bucket_index(blocks, unit->start_bit), end = get_bucket_count(blocks);
         i < end; i++) {
        size_t count = count_units_up_to(&blocks->buckets[i], unit->start_bit);
        if (count < blocks->buckets[i].count)
            return blocks->buckets[i].items[count];
    }
    return nullptr;
}

struct sm_unit *sm_block_index_add_unit(struct sm_block_index *blocks, uint64_t start_bit,
                                        struct sm_error *err)
{
    sm_units *bucket = &blocks->buckets[get_bucket_index(blocks, start_bit)];
    size_t at = count_units_up_to(bucket, start_bit);

    if (at && bucket->items[at - 1]->start_bit == start_bit)
        return bucket->items[at - 1];

    struct sm_unit *unit = sm_new(1, sizeof *unit, err);
    if (!unit || SM_PUSH(*bucket, err, unit) < 0) {
        free(unit);
        return nullptr;
    }
    unit->start_bit = start_bit;
    unit->page_owner = sm_page_cache_new_owner(blocks->decoders->runtime->cache);
    memmove(bucket->items + at + 1, bucket->items + at,
            (bucket->count - 1 - at) * sizeof(struct sm_unit *));
    bucket->items[at] = unit;
    return unit;
}

struct sm_block_boundary sm_block_index_get_chain_end(const struct sm_block_index *blocks)
{
    if (!blocks->chain.count)
        return (struct sm_block_boundary){0, 0};
    const struct sm_unit *last = blocks->chain.items[blocks->chain.count - 1];
    return (struct sm_block_boundary){last->end_bit, last->base + last->known_size};
}

int sm_block_index_record_corruption(struct sm_block_index *blocks, const struct sm_error *err)
{
    sm_error_store_first(&blocks->corruption, err);
    blocks->is_corrupt = true;
    return -1;
}

const struct sm_error *sm_block_index_get_file_error(const struct sm_block_index *blocks)
{
    return blocks->is_wholly_corrupt || !blocks->codec->small_units ? blocks->corruption : nullptr;
}

int sm_block_index_extend_chain(struct sm_block_index *blocks, struct sm_error *err)
{
    while (!blocks->bad_crc_bit) {
        struct sm_block_boundary end = sm_block_index_get_chain_end(blocks);
        struct sm_unit *unit = sm_block_index_find_unit(blocks, end.stored_bit);
        if (unit->start_bit != end.stored_bit || !unit->end_bit)
            return 0;
        if (SM_PUSH(blocks->chain, err, unit) < 0)
            return -1;
        unit->base = end.offset;
        blocks->is_complete = unit->end_bit == sm_block_index_get_end_bit(blocks);
        blocks->largest_unit_size = MAX(blocks->largest_unit_size, unit->known_size);
        if (!sm_codec_add_crc(blocks->codec, &blocks->combined_crc, unit->partial_crc))
            blocks->bad_crc_bit = unit->end_bit;
    }
    (void)sm_fail_in(err, EBADMSG, blocks->source->path,
                     "the checksum of the %s stream that ends at stored byte %" PRIu64 " is wrong",
                     blocks->codec->name, blocks->bad_crc_bit / 8);
    blocks->is_wholly_corrupt = true;
    return sm_block_index_record_corruption(blocks, err);
}

struct sm_block_boundary sm_unit_get_last_boundary(const struct sm_unit *unit)
{
    if (unit->end_bit)
        return (struct sm_block_boundary){unit->end_bit, unit->known_size};
    if (unit->boundaries.count)
        return unit->boundaries.items[unit->boundaries.count - 1];
    return (struct sm_block_boundary){unit->start_bit, 0};
}

int sm_unit_add_boundary(struct sm_unit *unit, struct sm_block_boundary boundary,
                         struct sm_error *err)
{
    if (boundary.stored_bit <= sm_unit_get_last_boundary(unit).stored_bit)
        return 0;
    return SM_PUSH(unit->boundaries, err, boundary);
}

struct sm_checkpoint sm_unit_find_checkpoint(const struct sm_unit *unit, uint64_t offset)
{
    SM_PARTITION_POINT(count, unit->checkpoints.count,
                       unit->checkpoints.items[i].boundary.offset <= offset)
    return count ? unit->checkpoints.items[count - 1] : (struct sm_checkpoint){};
}

static uint32_t compute_chunk_checksum(const void *data, size_t size)
{
    uint32_t sum = crc32_gzip_refl(0, data, size);

    return sum ? sum : 1;
}

/* A decoder that starts at a checkpoint never verifies the stream's own checksum. But these stored
 * bytes were verified once, so it suffices to check that they are unchanged. */
static ssize_t read_chunks(void *context, void *buf, size_t size, uint64_t stored_offset,
                           bool whole_chunks, struct sm_error *err)
{
    struct sm_block_index *blocks = context;

    if (sm_source_read(blocks->source, buf, size, stored_offset, err) < 0)
        return -1;
    for (size_t at = 0; whole_chunks && at < size; at += SM_CHUNK_SIZE) {
        uint32_t sum = compute_chunk_checksum((char *)buf + at, MIN(size - at, SM_CHUNK_SIZE));
        uint32_t known = 0;
        if (atomic_compare_exchange_strong(
                &blocks->chunk_sums[(stored_offset + at) / SM_CHUNK_SIZE], &known, sum) ||
            known == sum)
            continue;
        blocks->contradicts_index = true;
        (void)sm_fail_in(
            err, EBADMSG, blocks->source->path,
            "the stored bytes after %" PRIu64
            " are not those that were indexed; the index is discarded, so run the command again",
            stored_offset + at);
        return sm_block_index_record_corruption(blocks, err);
    }
    return (ssize_t)size;
}

struct sm_input_buffer sm_block_index_make_input(struct sm_block_index *blocks)
{
    struct sm_input_buffer input = sm_source_make_input(blocks->source);

    input.read = read_chunks;
    input.context = blocks;
    input.chunk_size = SM_CHUNK_SIZE;
    return input;
}

size_t sm_block_index_get_sums_size(const struct sm_block_index *blocks)
{
    return roundup(sm_block_index_get_chunk_count(blocks) * sizeof(uint32_t), sizeof(uint64_t));
}

void sm_block_index_add_sums(const struct sm_block_index *blocks, struct sm_buffer *tables)
{
    for (size_t i = 0; i < sm_block_index_get_sums_size(blocks) / sizeof(uint32_t); i++)
        sm_buffer_add(tables, &(uint32_t){blocks->chunk_sums[i]}, sizeof(uint32_t));
}

bool sm_block_index_verify_checksums(struct sm_block_index *blocks, const uint32_t *sums, bool all)
{
    [[gnu::cleanup(sm_input_free)]] struct sm_input_buffer input =
        sm_block_index_make_input(blocks);
    struct sm_error err;

    for (size_t i = 0; i < sm_block_index_get_chunk_count(blocks); i++) {
        if (sums[i] && all && !blocks->chunk_sums[i]) {
            sm_input_seek(&input, i * SM_CHUNK_SIZE);
            if (sm_input_fill(&input, 1, &err) != 0)
                return false;
        }
        if (sums[i] && blocks->chunk_sums[i] && sums[i] != blocks->chunk_sums[i])
            return false;
    }
    return true;
}

struct sm_cache_key sm_block_index_get_key(const struct sm_block_index *blocks)
{
    return sm_cache_key_make(blocks->source, SM_BLOCKS_SUFFIX,
                             sm_hash_string(blocks->decoders->unit_size_bits, blocks->codec->name));
}
