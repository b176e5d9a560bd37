/* Read-ahead threads for one reader of a compressed file. They only fill the page cache, so they
 * change no output. For corruption that they find, see sm_decoder_pool_fetch. */
#pragma once

#include "stream/stream.h"

struct sm_readahead;

/* Reports that a reader of `stream`, which will stop near `stored_end`, is at `reached`. `*readers`
 * counts the readers that share memory and threads, and this one takes `share_count` shares of the
 * threads. `*slot` starts null, and is allocated once a CPU is available. */
void sm_readahead_advance(struct sm_readahead **slot, struct sm_stream *stream,
                          struct sm_position reached, uint64_t stored_end,
                          const atomic_size_t *readers, size_t share_count);

/* Stops and joins the threads. Accepts null. */
void sm_readahead_free(struct sm_readahead *ahead);
