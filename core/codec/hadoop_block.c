/* Hadoop's block framing for .snappy and .lz4: repeatedly, a decoded length and then chunks that
 * decode to that length. It has no magic number and no checksum. */
#include "codec/chunk_decoder.h"
#include "codec/endian.h"
#include "codec/registry.h"

/* Hadoop may end a file with a length of 0, which concatenation preserves. But more than this many
 * in a row indicate a zero-filled region of lost data. */
constexpr int EMPTY_RUN_MAX = 100;

static int read_chunk(struct sm_chunks *chunks, struct sm_input_buffer *input, struct sm_error *err)
{
    uint32_t length = 0;

    if (chunks->announced_size == 0) {
        if (sm_chunk_read_word(input, sm_load_big_endian, &length, err) < 0)
            return -1;
        chunks->announced_size = length;
        chunks->empty_count = length ? 0 : chunks->empty_count + 1;
        if (chunks->empty_count > EMPTY_RUN_MAX)
            return sm_input_fail(input, input->offset, "zeros where compressed data should be",
                                 err);
        if (length == 0)
            return 0;
    }
    if (sm_chunk_read_word(input, sm_load_big_endian, &length, err) < 0 ||
        chunks->framing->decode(chunks, input, length, MIN(chunks->announced_size, SM_CHUNK_MAX),
                                err) < 0)
        return -1;
    chunks->announced_size -= chunks->decoded.size;
    return 0;
}

const struct sm_codec sm_codec_hadoop_snappy = {
    .name = "snappy",
    .extensions = ".snappy",
    .variant = &(const struct sm_chunk_framing){read_chunk, sm_chunk_decode_snappy},
    SM_CHUNK_CALLS,
};

const struct sm_codec sm_codec_hadoop_lz4 = {
    .name = "hadoop-lz4",
    .extensions = ".lz4",
    .variant = &(const struct sm_chunk_framing){read_chunk, sm_chunk_decode_lz4},
    SM_CHUNK_CALLS,
};
