/* Spills decoded pages to a temporary file. Private to core/stream. Each function needs the pool
 * lock, and releases it during disk I/O. */
#pragma once

#include "stream/decoder_pool.h"

/* Returns whether decoding `unit` again from its start would exceed the rewind limit. */
bool sm_unit_exceeds_rewind_limit(const struct sm_block_index *blocks, const struct sm_unit *unit);

/* Call before a page of `unit` is decoded again; it may enable spilling. `is_restarted` says that
 * the decoder was restarted for it. */
void sm_spill_record_redecode(struct sm_block_index *blocks, struct sm_unit *unit,
                              enum sm_fetch_mode mode, bool is_restarted);

bool sm_spill_contains(const struct sm_unit *unit, uint64_t number);

/* Reads spilled page `number` of `unit`. Returns 1 with `*page` pinned, 0 to retry, or -1. */
SM_MUST_USE int sm_spill_fetch(struct sm_block_index *blocks, struct sm_unit *unit, uint64_t number,
                               struct sm_page **page, struct sm_error *err);

/* Writes the newly decoded, pinned `page`, if `unit` is spilling and the disk has space. */
void sm_spill_add_page(struct sm_block_index *blocks, struct sm_unit *unit, uint64_t number,
                       const struct sm_page *page);

void sm_spill_free(struct sm_block_index *blocks);
