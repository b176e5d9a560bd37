#include "stream/unit_state.h"

#include "base/lock_guard.h"
#include "stream/block_index_file.h"

static struct sm_unit_state copy_unit_state(struct sm_unit *unit)
{
    return (struct sm_unit_state){unit, unit->known_size, unit->end_bit,
                                  sm_unit_get_last_boundary(unit)};
}

int sm_unit_get_state(struct sm_block_index *blocks, uint64_t start_bit,
                      struct sm_unit_state *state, struct sm_error *err)
{
    if (sm_block_index_load(blocks, err) < 0)
        return -1;
    SM_LOCK_GUARD(&blocks->decoders->lock);
    struct sm_unit *unit = sm_block_index_add_unit(blocks, start_bit, err);
    if (unit)
        *state = copy_unit_state(unit);
    return unit ? 0 : -1;
}

int sm_unit_decode_next_page(struct sm_block_index *blocks, struct sm_unit_state *state,
                             bool drop_behind, struct sm_error *err)
{
    struct sm_context *runtime = blocks->decoders->runtime;
    struct sm_page *page = nullptr;

    if (sm_decoder_pool_fetch(blocks, state->unit, state->known_size / runtime->tuning.page_size,
                              SM_FETCH_INDEX, &page, err) < 0)
        return -1;
    sm_page_cache_release(runtime->cache, page, drop_behind);
    return sm_unit_get_state(blocks, state->unit->start_bit, state, err);
}

int sm_unit_decode_until(struct sm_block_index *blocks, uint64_t start_bit, uint64_t size,
                         struct sm_unit_state *state, struct sm_error *err)
{
    if (sm_unit_get_state(blocks, start_bit, state, err) < 0)
        return -1;
    while (!state->end_bit && state->known_size < size)
        if (sm_unit_decode_next_page(blocks, state, false, err) < 0)
            return -1;
    return 0;
}

struct sm_unit_state sm_unit_get_preceding_state(struct sm_block_index *blocks, uint64_t stored_bit)
{
    SM_LOCK_GUARD(&blocks->decoders->lock);
    return copy_unit_state(sm_block_index_find_unit(blocks, stored_bit));
}
