/* Corruption records in the cache directory. Private to core/stream. The caller must not hold the
 * pool lock. */
#pragma once

#include "stream/block_index.h"

/* Saves the corruption recorded in `blocks`, or removes the saved index if the file contradicts
 * it. */
void sm_corruption_save(struct sm_block_index *blocks);

/* Returns -1 with EBADMSG, and marks `blocks` corrupt, if an earlier run recorded corruption and
 * the file is unchanged. Otherwise returns 0. */
SM_MUST_USE int sm_corruption_load(struct sm_block_index *blocks, struct sm_error *err);

/* Call after decoding the whole file. Removes a record that verification has disproved. */
void sm_corruption_clear(struct sm_block_index *blocks);
