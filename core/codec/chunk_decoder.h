/* Decoder for sequences of length-prefixed raw Snappy or LZ4 chunks. The libraries decode only
 * whole chunks, so each is buffered here. These formats have no end marker: truncation exactly
 * between two chunks may go undetected.
 *
 * Functions that return int return 0, or -1 with `err` filled; corrupt data is EBADMSG. */
#pragma once

#include "codec/codec.h"

/* Maximum stored or decoded size of a chunk. Hadoop's default is 256 KiB. */
constexpr size_t SM_CHUNK_MAX = 64 * SM_MIB;

struct sm_chunks;

/* Consumes one chunk and its framing, or only framing. */
typedef int sm_chunk_reader(struct sm_chunks *chunks, struct sm_input_buffer *input,
                            struct sm_error *err);

/* Consumes `stored_size` bytes and decodes at most `decoded_max` bytes into
 * chunks->decoded. */
typedef int sm_chunk_decoder(struct sm_chunks *chunks, struct sm_input_buffer *input,
                             size_t stored_size, size_t decoded_max, struct sm_error *err);

/* The `variant` of a chunked codec. */
struct sm_chunk_framing {
    sm_chunk_reader *read;
    sm_chunk_decoder *decode; /* for a `read` that several codecs share */
};

struct sm_chunks {
    const struct sm_chunk_framing *framing; /* first, as it is the `variant` */
    struct sm_buffer decoded;
    size_t served_size;
    size_t announced_size; /* decoded bytes that the framing has announced for later chunks */
    size_t empty_count;    /* consecutive zero lengths, counted by `read` */
};

sm_chunk_decoder sm_chunk_decode_snappy;
sm_chunk_decoder sm_chunk_decode_lz4;

/* Consumes four bytes, and sets `*word` to their value according to `parse`. */
int sm_chunk_read_word(struct sm_input_buffer *input,
                       uint32_t (*parse)(const void *data, size_t size), uint32_t *word,
                       struct sm_error *err);

/* Operations of struct sm_codec. */
void sm_chunks_release(void *decoder);
size_t sm_chunks_get_memory_size(const void *decoder);
int sm_chunks_start(void *decoder, struct sm_input_buffer *input, uint64_t stored_bit,
                    struct sm_bytes snapshot, struct sm_error *err);
int sm_chunks_decode(void *decoder, struct sm_input_buffer *input, void *out, size_t size,
                     struct sm_decode_result *step, struct sm_error *err);

#define SM_CHUNK_CALLS                                                                             \
    .decoder_size = sizeof(struct sm_chunks), .release = sm_chunks_release,                        \
    .memory = sm_chunks_get_memory_size, .start = sm_chunks_start, .decode = sm_chunks_decode
