/* Maps stored offsets to positions and back. Whenever the index lacks a boundary that this needs,
 * it searches for a later unit or decodes the unit's next page, and retries. */
#include "base/binary_search.h"
#include "base/lock_guard.h"
#include "stream/block_index_file.h"
#include "stream/corruption_record.h"
#include "stream/unit_state.h"

/* Asks the codec for a later unit at or before `stored_bit`, and adds it. */
static int search_for_unit(struct sm_block_index *blocks, struct sm_unit *floor,
                           uint64_t stored_bit, struct sm_error *err)
{
    SM_CLEANUP(sm_input_free) struct sm_input_buffer input = sm_block_index_make_input(blocks);
    uint64_t unit_size_bits = blocks->codec->every_restart ? 1 : blocks->decoders->unit_size_bits;
    struct sm_unit_search query = {floor->start_bit, stored_bit, unit_size_bits, floor->search_hint,
                                   floor->start_bit};
    struct sm_unit_state state;

    if (blocks->codec->find(&input, &query, err) < 0) {
        sm_corruption_save(blocks);
        return -1;
    }
    floor->search_hint = query.hint;
    return sm_unit_get_state(blocks, query.found_bit, &state, err);
}

/* Sets `*state` to the last unit found, without decoding, at or before `stored_bit`. */
static int find_preceding_unit(struct sm_block_index *blocks, uint64_t stored_bit,
                               struct sm_unit_state *state, struct sm_error *err)
{
    if (sm_block_index_load(blocks, err) < 0)
        return -1;
    *state = sm_unit_get_preceding_state(blocks, stored_bit);
    if (state->last_boundary.stored_bit <= stored_bit && blocks->codec->find &&
        search_for_unit(blocks, state->unit, stored_bit, err) < 0)
        return -1;
    *state = sm_unit_get_preceding_state(blocks, stored_bit);
    return 0;
}

/* Finds the unit that contains `stored_bit`, and decodes it until a later boundary is known. */
static int find_containing_unit(struct sm_block_index *blocks, uint64_t stored_bit,
                                struct sm_unit_state *state, struct sm_error *err)
{
    uint64_t near_bits = blocks->codec->every_restart ? 0 : blocks->decoders->unit_size_bits;

    if (sm_block_index_load(blocks, err) < 0)
        return -1;
    for (bool has_tried_search = false;;) {
        *state = sm_unit_get_preceding_state(blocks, stored_bit);
        if (state->last_boundary.stored_bit > stored_bit)
            return 0;

        uint64_t gap_bits = stored_bit - state->last_boundary.stored_bit;
        int result = 0;
        if (state->end_bit) {
            result = sm_unit_get_state(blocks, state->end_bit, state, err);
        } else if (has_tried_search || gap_bits <= near_bits) {
            result = sm_unit_decode_next_page(blocks, state, false, err);
        } else {
            has_tried_search = true;
            if (blocks->codec->find)
                result = search_for_unit(blocks, state->unit, stored_bit, err);
            else
                sm_block_index_share_build(blocks, gap_bits / 8);
        }
        if (result < 0)
            return -1;
    }
}

/* Sets `boundaries` to the last boundary of `unit` that is within both fields of `limit`, and the
 * one after it. */
static void find_adjacent_boundaries(struct sm_block_index *blocks, const struct sm_unit *unit,
                                     struct sm_block_boundary limit,
                                     struct sm_block_boundary boundaries[2])
{
    SM_LOCK_GUARD(&blocks->decoders->lock);
    const struct sm_block_boundary *items = unit->boundaries.items;

    SM_PARTITION_POINT(after, unit->boundaries.count,
                       items[i].stored_bit <= limit.stored_bit && items[i].offset <= limit.offset)
    boundaries[0] = after ? items[after - 1] : (struct sm_block_boundary){unit->start_bit, 0};
    boundaries[1] = after < unit->boundaries.count ? items[after] : sm_unit_get_last_boundary(unit);
}

int sm_stream_locate(struct sm_stream *stream, uint64_t stored_offset, struct sm_position *position,
                     struct sm_error *err)
{
    uint64_t bit = stored_offset * 8;
    struct sm_block_boundary boundaries[2];
    struct sm_unit_state state;

    *position = (struct sm_position){0, stored_offset};
    if (stored_offset >= stream->source->identity.size)
        *position = sm_stream_get_end(stream);
    if (!stream->codec || stored_offset == 0 || stored_offset >= stream->source->identity.size)
        return 0;
    if (find_containing_unit(stream->blocks, bit, &state, err) < 0)
        return -1;

    find_adjacent_boundaries(stream->blocks, state.unit,
                             (struct sm_block_boundary){bit, UINT64_MAX}, boundaries);
    position->unit_bit = state.unit->start_bit;
    position->offset =
        boundaries[0].offset + sm_scale(boundaries[1].offset - boundaries[0].offset,
                                        bit - boundaries[0].stored_bit,
                                        boundaries[1].stored_bit - boundaries[0].stored_bit);
    return 0;
}

int64_t sm_stream_get_undecoded_size(struct sm_stream *stream, uint64_t stored_offset,
                                     struct sm_position *reached, struct sm_error *err)
{
    struct sm_unit_state state;

    if (!stream->codec || stream->codec->small_units)
        return 0;
    if (find_preceding_unit(stream->blocks, stored_offset * 8, &state, err) < 0)
        return -1;
    *reached = (struct sm_position){state.unit->start_bit, state.known_size};
    return (int64_t)(stored_offset - MIN(stored_offset, state.last_boundary.stored_bit / 8));
}

int sm_stream_locate_unit(struct sm_stream *stream, uint64_t stored_offset,
                          struct sm_position *position, struct sm_error *err)
{
    struct sm_unit_state state;

    if (sm_stream_locate(stream, stored_offset, position, err) < 0)
        return -1;
    if (position->unit_bit == stored_offset * 8 ||
        !sm_position_is_before(*position, sm_stream_get_end(stream)))
        return 0;
    if (sm_unit_decode_until(stream->blocks, position->unit_bit, UINT64_MAX, &state, err) < 0)
        return -1;
    *position = (struct sm_position){state.end_bit, 0};
    return 0;
}

int sm_stream_estimate_offset(struct sm_stream *stream, struct sm_position position,
                              struct sm_offset_estimate *estimate, struct sm_error *err)
{
    struct sm_block_boundary boundaries[2];
    struct sm_unit_state state;

    if (!stream->codec || !sm_position_is_before(position, sm_stream_get_end(stream))) {
        uint64_t offset = stream->codec ? stream->source->identity.size : position.offset;
        *estimate = (struct sm_offset_estimate){offset, offset};
        return 0;
    }
    if (sm_unit_get_state(stream->blocks, position.unit_bit, &state, err) < 0)
        return -1;
    while (!state.end_bit && state.last_boundary.offset <= position.offset)
        if (sm_unit_decode_next_page(stream->blocks, &state, false, err) < 0)
            return -1;
    if (state.end_bit && position.offset >= state.known_size)
        return sm_stream_estimate_offset(stream, (struct sm_position){state.end_bit, 0}, estimate,
                                         err);

    find_adjacent_boundaries(stream->blocks, state.unit,
                             (struct sm_block_boundary){UINT64_MAX, position.offset}, boundaries);
    uint64_t bits_in = sm_scale(boundaries[1].stored_bit - boundaries[0].stored_bit,
                                position.offset - boundaries[0].offset,
                                boundaries[1].offset - boundaries[0].offset);
    *estimate = (struct sm_offset_estimate){boundaries[0].stored_bit / 8,
                                            (boundaries[0].stored_bit + bits_in) / 8};
    return 0;
}

struct sm_position sm_stream_find_start_point(struct sm_stream *stream, uint64_t stored_offset)
{
    struct sm_unit_state state;
    struct sm_error ignored;

    if (stored_offset >= stream->source->identity.size)
        return sm_stream_get_end(stream);
    bool is_found = find_preceding_unit(stream->blocks, stored_offset * 8, &state, &ignored) == 0;

    return (struct sm_position){is_found ? state.unit->start_bit : 0, 0};
}

bool sm_stream_has_restarts(struct sm_stream *stream)
{
    /* Files with many units have short ones, so the first few megabytes are a sufficient sample. */
    uint64_t sample_offset = MIN(stream->source->identity.size / 2, 8 * SM_MIB);

    if (!stream->codec || stream->codec->small_units)
        return true;
    if (stream->codec->list)
        return stream->codec->splittable;
    return stream->codec->find && sm_stream_find_start_point(stream, sample_offset).unit_bit;
}
