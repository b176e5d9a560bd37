/* Speculative decoding of a run of deflate blocks, before the window that precedes it is known.
 *
 * The chunk is decoded twice, with the windows A[i] = i & 255 and B[i] = A[i] + 1 + (i >> 8). A
 * byte that is equal in both outputs is a literal or a copy of one. Any other is a copy from the
 * window, and the pair of values gives its index i there.
 *
 * A chunk is valid only if the serial decoder has a block boundary at `start_bit`, with a full
 * window. It never includes the final block of a member, and it starts and ends in front of a
 * dynamic block. */
#pragma once

#include "codec/inflate.h"

struct sm_chunk_block {
    uint64_t end_bit;
    size_t end_offset; /* in the chunk's output */
    uint32_t crc;      /* of the output up to end_offset; set by sm_inflate_chunk_resolve */
};

struct sm_inflate_chunk {
    uint8_t *outputs[2]; /* the caller's buffers; the resolved bytes end up in the first */
    size_t capacity;     /* of each */

    uint64_t start_bit;
    SM_ARRAY(struct sm_chunk_block) blocks;              /* empty if speculation failed */
    size_t unresolved_size;                              /* no later byte depends on the window */
    uint8_t substitutions[256 + SM_INFLATE_WINDOW_SIZE]; /* all byte values, then the window */
    struct sm_inflater inflater;
};

/* Returns the maximum memory use of a chunk with this `capacity`, including its outputs. */
size_t sm_inflate_chunk_get_memory(size_t capacity);

/* Decodes from the first dynamic block that starts in the stored bytes [`from`, `to`) to the first
 * that starts after them, or as far as the capacity allows. The cost is proportional to the range
 * and the capacity. An error leaves the chunk short or empty, and the serial decoder reports it. */
void sm_inflate_chunk_speculate(struct sm_inflate_chunk *chunk, struct sm_input_buffer *input,
                                uint64_t from, uint64_t to);

/* Sets the SM_INFLATE_WINDOW_SIZE bytes that precede the chunk. The functions below need them. */
void sm_inflate_chunk_set_window(struct sm_inflate_chunk *chunk, const uint8_t *window);

/* Copies the SM_INFLATE_WINDOW_SIZE bytes that precede `offset`, resolved or not, to `window`. */
void sm_inflate_chunk_get_window(const struct sm_inflate_chunk *chunk, size_t offset,
                                 uint8_t *window);

/* Substitutes the window's bytes in chunk->outputs[0], and computes the CRCs. */
void sm_inflate_chunk_resolve(struct sm_inflate_chunk *chunk);

/* `chunk` must not be empty. */
static inline struct sm_chunk_block
sm_inflate_chunk_get_last_block(const struct sm_inflate_chunk *chunk)
{
    return chunk->blocks.items[chunk->blocks.count - 1];
}
