/* Position arithmetic and reads, in terms of units and pages. Whenever the index lacks what an
 * operation needs, it decodes the unit's next page and retries. */
#include "stream/stream.h"

#include "base/binary_search.h"
#include "base/lock_guard.h"
#include "stream/block_index_file.h"
#include "stream/corruption_record.h"
#include "stream/parallel_policy.h"
#include "stream/spill.h"
#include "stream/unit_state.h"

int sm_stream_init(struct sm_stream *stream, struct sm_source *source, const struct sm_codec *codec,
                   struct sm_decoder_pool *decoders, struct sm_error *err)
{
    *stream = (struct sm_stream){.source = source, .codec = codec};
    if (!codec)
        return 0;
    stream->blocks = sm_new(1, sizeof *stream->blocks, err);
    if (!stream->blocks)
        return -1;
    *stream->blocks = (struct sm_block_index){source,
                                              codec,
                                              decoders,
                                              SM_ONCE_INIT,
                                              .build_lock = -1,
                                              .build_lock_mutex = PTHREAD_MUTEX_INITIALIZER,
                                              .page_done = PTHREAD_COND_INITIALIZER};
    return 0;
}

void sm_stream_free(struct sm_stream *stream)
{
    struct sm_block_index *blocks = stream->blocks;

    if (!blocks)
        return;
    sm_block_index_end_build(blocks);
    sm_block_index_lock(blocks);
    sm_decoder_pool_detach(blocks);
    sm_spill_free(blocks);
    sm_block_index_unlock(blocks);
    sm_block_index_free(blocks);
}

int64_t sm_stream_advance(struct sm_stream *stream, struct sm_position *position, uint64_t size,
                          struct sm_error *err)
{
    struct sm_position end = sm_stream_get_end(stream);
    uint64_t left = size;

    while (left && sm_position_is_before(*position, end)) {
        struct sm_unit_state state = {.known_size = end.offset};
        if (stream->codec && sm_unit_decode_until(stream->blocks, position->unit_bit,
                                                  position->offset + left, &state, err) < 0)
            return -1;
        uint64_t step = MIN(left, state.known_size - MIN(position->offset, state.known_size));
        position->offset += step;
        left -= step;
        if (left && stream->codec)
            *position = (struct sm_position){state.end_bit, 0};
    }
    return (int64_t)(size - left);
}

/* Moves to the next unit. If that passes `end`, then `end` was never a unit's start. */
static int leave_unit(struct sm_stream *stream, struct sm_position *position, uint64_t end_bit,
                      struct sm_position end, struct sm_error *err)
{
    if (position->unit_bit == end.unit_bit || end_bit > end.unit_bit)
        return sm_fail_in(err, EBADMSG, stream->source->path,
                          "the blocks do not join up at stored byte %" PRIu64, end.unit_bit / 8);
    *position = (struct sm_position){end_bit, 0};
    return 0;
}

int64_t sm_stream_measure_rest_of_unit(struct sm_stream *stream, struct sm_position *position,
                                       struct sm_position end, struct sm_error *err)
{
    while (position->unit_bit < end.unit_bit) {
        struct sm_unit_state state;
        if (sm_unit_decode_until(stream->blocks, position->unit_bit, UINT64_MAX, &state, err) < 0)
            return -1;
        if (position->offset < state.known_size)
            return (int64_t)(state.known_size - position->offset);
        if (leave_unit(stream, position, state.end_bit, end, err) < 0)
            return -1;
    }
    return sm_position_is_before(*position, end) ? (int64_t)(end.offset - position->offset) : 0;
}

int64_t sm_stream_measure_distance(struct sm_stream *stream, struct sm_position from,
                                   struct sm_position to, struct sm_error *err)
{
    for (int64_t total = 0;;) {
        int64_t size = sm_stream_measure_rest_of_unit(stream, &from, to, err);
        if (size <= 0)
            return size < 0 ? -1 : total;
        from.offset += (uint64_t)size;
        total += size;
    }
}

/* Sets `*floor` to the start of the last unit, in the chain or right after it, that is within both
 * fields of `limit`. */
static int find_chain_floor(struct sm_block_index *blocks, struct sm_block_boundary limit,
                            struct sm_block_boundary *floor, struct sm_error *err)
{
    if (sm_block_index_load(blocks, err) < 0)
        return -1;
    SM_LOCK_GUARD(&blocks->decoders->lock);
    struct sm_unit *const *chain = blocks->chain.items;
    SM_PARTITION_POINT(before, blocks->chain.count,
                       chain[i]->end_bit <= limit.stored_bit &&
                           chain[i]->base + chain[i]->known_size <= limit.offset)
    *floor = before < blocks->chain.count
                 ? (struct sm_block_boundary){chain[before]->start_bit, chain[before]->base}
                 : sm_block_index_get_chain_end(blocks);
    return 0;
}

int64_t sm_stream_tell(struct sm_stream *stream, struct sm_position position, struct sm_error *err)
{
    struct sm_block_boundary floor = {};

    if (position.unit_bit &&
        find_chain_floor(stream->blocks, (struct sm_block_boundary){position.unit_bit, UINT64_MAX},
                         &floor, err) < 0)
        return -1;
    int64_t rest = sm_stream_measure_distance(stream, (struct sm_position){floor.stored_bit, 0},
                                              position, err);
    return rest < 0 ? -1 : (int64_t)floor.offset + rest;
}

int sm_stream_seek(struct sm_stream *stream, uint64_t decoded_offset, struct sm_position *position,
                   struct sm_error *err)
{
    struct sm_block_boundary floor = {};

    if (stream->codec &&
        find_chain_floor(stream->blocks, (struct sm_block_boundary){UINT64_MAX, decoded_offset},
                         &floor, err) < 0)
        return -1;
    *position = (struct sm_position){floor.stored_bit, 0};
    int64_t moved = sm_stream_advance(stream, position, decoded_offset - floor.offset, err);
    if (moved >= 0 && floor.offset + (uint64_t)moved < decoded_offset)
        return sm_fail_in(err, ESTALE, stream->source->path, "the file ends before byte %" PRIu64,
                          decoded_offset);
    return moved < 0 ? -1 : 0;
}

/* Returns 1 with up to `size` bytes of a pinned page, 0 at the range's end, or -1. */
static int pin_next_bytes(struct sm_stream *stream, struct sm_range *range, size_t size,
                          enum sm_fetch_mode mode, struct sm_page **page, struct sm_bytes *bytes,
                          struct sm_error *err)
{
    struct sm_block_index *blocks = stream->blocks;
    const struct sm_context *runtime = blocks->decoders->runtime;
    struct sm_position *position = &range->from;

    while (sm_position_is_before(*position, range->to)) {
        size_t at = position->offset % runtime->tuning.page_size;
        struct sm_unit_state state;
        if (sm_unit_decode_until(blocks, position->unit_bit,
                                 stream->codec->small_units ? UINT64_MAX : 0, &state, err) < 0)
            return -1;
        if (state.end_bit && position->offset >= state.known_size) {
            if (leave_unit(stream, position, state.end_bit, range->to, err) < 0)
                return -1;
            continue;
        }
        if (sm_decoder_pool_fetch(blocks, state.unit, position->offset / runtime->tuning.page_size,
                                  mode, page, err) < 0)
            return -1;
        if (*page && at < (*page)->size) {
            if (position->unit_bit == range->to.unit_bit)
                size = MIN(size, range->to.offset - position->offset);
            *bytes = (struct sm_bytes){(*page)->data + at, MIN(size, (*page)->size - at)};
            position->offset += bytes->size;
            if (mode == SM_FETCH_STREAM && state.unit->is_spill_deferred)
                blocks->decoders->backlog -= (int64_t)bytes->size;
            return 1;
        }
        sm_page_cache_release(runtime->cache, *page, false);
    }
    return 0;
}

static void release_page(struct sm_stream *stream, struct sm_page *page, struct sm_bytes bytes,
                         bool drop_behind)
{
    sm_page_cache_release(stream->blocks->decoders->runtime->cache, page,
                          drop_behind && (page->consumed_size += bytes.size) >= page->size);
}

ssize_t sm_stream_read(struct sm_stream *stream, struct sm_range *range, void *buf, size_t size,
                       struct sm_error *err)
{
    size_t done = 0;

    if (!stream->codec) {
        done = MIN(size, range->to.offset - MIN(range->from.offset, range->to.offset));
        if (done && sm_source_read(stream->source, buf, done, range->from.offset, err) < 0)
            return -1;
        if (range->drop_behind)
            sm_source_advise(stream->source, SM_ADVICE_CONSUMED,
                             (struct sm_interval){range->from.offset, range->from.offset + done});
        range->from.offset += done;
        return (ssize_t)done;
    }
    while (done < size) {
        struct sm_page *page = nullptr;
        struct sm_bytes bytes;
        int result = pin_next_bytes(stream, range, size - done, SM_FETCH_READ, &page, &bytes, err);
        if (result <= 0)
            return result < 0 ? -1 : (ssize_t)done;
        memcpy((char *)buf + done, bytes.data, bytes.size);
        done += bytes.size;
        release_page(stream, page, bytes, range->drop_behind);
    }
    return (ssize_t)done;
}

int sm_stream_write_range(struct sm_stream *stream, struct sm_range range, struct sm_writer writer,
                          struct sm_error *err)
{
    for (;;) {
        struct sm_page *page = nullptr;
        struct sm_bytes bytes;
        int result =
            pin_next_bytes(stream, &range, SIZE_MAX,
                           range.drop_behind ? SM_FETCH_STREAM : SM_FETCH_READ, &page, &bytes, err);
        if (result <= 0)
            return result;
        stream->blocks->decoders->writer_count++;
        result = writer.write(writer.context, bytes, err);
        stream->blocks->decoders->writer_count--;
        release_page(stream, page, bytes, range.drop_behind);
        if (result < 0)
            return -1;
    }
}

/* Returns 1 with `*start_bit` at the first incomplete unit, 0 if there is none, or -1. */
static int find_incomplete_unit(struct sm_block_index *blocks, uint64_t *start_bit,
                                struct sm_error *err)
{
    if (sm_block_index_load(blocks, err) < 0)
        return -1;
    SM_LOCK_GUARD(&blocks->decoders->lock);
    if (sm_block_index_extend_chain(blocks, err) < 0)
        return -1;
    *start_bit = sm_block_index_get_chain_end(blocks).stored_bit;
    return *start_bit != sm_block_index_get_end_bit(blocks);
}

/* Decodes the unverified units of the embedded index to their ends. */
static int verify_listed_units(struct sm_block_index *blocks, bool drop_behind,
                               struct sm_error *err)
{
    struct sm_context *runtime = blocks->decoders->runtime;
    int result = 0;

    SM_LOCK_GUARD(&blocks->decoders->lock);
    for (size_t i = 0; result == 0 && i < blocks->chain.count; i++) {
        struct sm_unit *unit = blocks->chain.items[i];
        while (result == 0 && unit->is_unchecked) {
            uint64_t number = unit->high_water_mark / runtime->tuning.page_size;
            struct sm_page *page = nullptr;
            sm_block_index_unlock(blocks);
            result = sm_decoder_pool_fetch(blocks, unit, number, SM_FETCH_READ, &page, err);
            sm_page_cache_release(runtime->cache, page, drop_behind);
            sm_block_index_lock(blocks);
        }
    }
    return result;
}

int sm_stream_complete(struct sm_stream *stream, bool drop_behind, struct sm_error *err)
{
    struct sm_block_index *blocks = stream->blocks;
    struct sm_unit_state state;
    int result = 0;

    if (!blocks)
        return 0;
    SM_DECODER_THREAD_SCOPE(blocks->decoders);
    for (uint64_t start_bit = 0; (result = find_incomplete_unit(blocks, &start_bit, err)) > 0;)
        if (sm_unit_get_state(blocks, start_bit, &state, err) < 0 ||
            sm_unit_decode_next_page(blocks, &state, drop_behind, err) < 0)
            return -1;
    if (result < 0 || verify_listed_units(blocks, drop_behind, err) < 0)
        return -1;
    sm_corruption_clear(blocks);
    return 0;
}

bool sm_stream_is_complete(struct sm_stream *stream)
{
    uint64_t start_bit = 0;
    struct sm_error err;

    return !stream->blocks || find_incomplete_unit(stream->blocks, &start_bit, &err) == 0;
}

bool sm_stream_can_inflate_in_parallel(const struct sm_stream *stream)
{
    return stream->codec &&
           sm_parallel_policy_applies(stream->codec, &stream->blocks->decoders->runtime->tuning);
}

size_t sm_stream_get_decoder_memory(const struct sm_stream *stream)
{
    return stream->blocks ? stream->blocks->decoder_memory : 0;
}

bool sm_stream_is_sequential(struct sm_stream *stream)
{
    return stream->codec && !stream->codec->snapshot && !sm_stream_has_restarts(stream);
}

void sm_stream_acquire_build_lock(struct sm_stream *stream)
{
    if (!sm_stream_is_complete(stream) && stream->blocks->loaded.done)
        sm_block_index_share_build(stream->blocks, stream->source->identity.size);
}
