/* Pool of decoders that fills the page cache with decoded pages. Private to core/stream. */
#pragma once

#include "stream/block_index.h"

/* The purpose of a fetch. Only reads may rewind a decoder, which in some codecs means to the start
 * of the file: when another thread requests a page, the reader may already have dropped it. */
enum sm_fetch_mode {
    SM_FETCH_READ,
    SM_FETCH_STREAM,    /* a read that will not request the page again */
    SM_FETCH_INDEX,     /* only if it has never been decoded */
    SM_FETCH_READAHEAD, /* only a decoder's next page, or the first after a start point */
};

/* Sets `*page` to page `number` of `unit`, pinned, or to null if the unit ends before it or `mode`
 * excludes it. Returns 0, or -1 with `err` filled. With SM_FETCH_READAHEAD, a decoder's EBADMSG is
 * not recorded in blocks->corruption; a later read of that page records it. A wrong combined CRC,
 * or a chunk that differs from the index, is recorded in any mode. */
SM_MUST_USE int sm_decoder_pool_fetch(struct sm_block_index *blocks, struct sm_unit *unit,
                                      uint64_t number, enum sm_fetch_mode mode,
                                      struct sm_page **page, struct sm_error *err);

/* Detaches idle decoders from `blocks` before its units are freed. Needs the pool lock. */
void sm_decoder_pool_detach(struct sm_block_index *blocks);
