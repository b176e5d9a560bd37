/* The parts that the two xz codecs share: liblzma calls, stream headers and indexes. Functions
 * return 0, or -1 with `err` filled, unless they say otherwise. */
#pragma once

#include "codec/codec.h"

#include <lzma.h>

/* Above the largest dictionary that xz writes, 1.5 GiB. */
constexpr uint64_t SM_LZMA_MEMORY_LIMIT = UINT64_C(2) * SM_GIB + SM_MIB;

/* Returns 0 if `result` is LZMA_OK; otherwise -1, with the cause and input->offset in `err`. */
SM_MUST_USE int sm_lzma_check(lzma_ret result, struct sm_input_buffer *input, struct sm_error *err);

/* Runs `coder` on `input` until it ends or has written `*size` bytes to `out`, which is null for a
 * coder with no output. Sets `*size` to the count written. Returns 1 if it ended, 0 if not, or
 * -1. */
SM_MUST_USE int sm_lzma_run(lzma_stream *coder, struct sm_input_buffer *input, void *out,
                            size_t *size, struct sm_error *err);

/* Operations of struct sm_codec. `decoder` starts with an lzma_stream. */
bool sm_xz_detect(struct sm_bytes head);
void sm_xz_release(void *decoder);

/* Consumes an index into `*index`, which the caller frees with lzma_index_end even on failure. */
SM_MUST_USE int sm_xz_read_index(struct sm_input_buffer *input, lzma_index **index,
                                 struct sm_error *err);

/* Consumes a stream header, and decodes it into `flags`. */
SM_MUST_USE int sm_xz_read_header(struct sm_input_buffer *input, lzma_stream_flags *flags,
                                  struct sm_error *err);

/* Appends the file's blocks to `blocks`, last stream first, until there are at least `min_count`.
 * Each entry's `state` is its stream's lzma_check. */
SM_MUST_USE int sm_xz_list_blocks(struct sm_input_buffer *input, size_t min_count,
                                  sm_block_list *blocks, struct sm_error *err);
