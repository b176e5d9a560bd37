/* Loads and saves a block index, and coordinates its build between processes. Private to
 * core/stream. The caller must not hold the pool lock. */
#pragma once

#include "stream/block_index.h"

/* Must precede any other use of `blocks`. The first call reads the embedded or the saved index.
 * Returns 0, or -1 with `err` filled, as for corruption that an earlier run recorded. */
SM_MUST_USE int sm_block_index_load(struct sm_block_index *blocks, struct sm_error *err);
/* Call before decoding `requested_bytes` stored bytes only to index them. Acquires the build lock,
 * or waits for the process that holds it, and merges the saved index. */
void sm_block_index_share_build(struct sm_block_index *blocks, uint64_t requested_bytes);
/* If this process holds the build lock, publishes `stored_offset` as its progress. */
void sm_block_index_report_build(struct sm_block_index *blocks, uint64_t stored_offset);
/* If this process holds the build lock, saves the index and releases the lock. */
void sm_block_index_end_build(struct sm_block_index *blocks);
