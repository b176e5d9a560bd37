/* Decompresses the start of an Avro block or a Parquet page, of which only a prefix may be at hand.
 */
#pragma once

#include "base/buffer.h"

/* Returns as much of the first `max_size` decoded bytes as `stored` yields, in the free space of
 * `buffer`. Corruption only shortens the result. `codec` is a name from either format, in lower
 * case; for an unknown one, the result is empty. */
struct sm_bytes sm_decompress_block_prefix(struct sm_bytes codec, struct sm_bytes stored,
                                           size_t max_size, struct sm_buffer *buffer);
