#include "format/schema/block_prefix.h"

#include "codec/decompressor.h"
#include "format/common/varint.h"

#include <isa-l/igzip_lib.h>
#include <lz4.h>

enum { STEP_SIZE = 4096 };

/* libsnappy decodes only whole blocks. An element's tag has its type in the low two bits: a
 * literal, or a copy with an offset of 11, 16 or 32 bits. */
static size_t decode_snappy(struct sm_bytes stored, char *out, size_t capacity)
{
    struct sm_byte_reader in = {.rest = stored};
    uint64_t decoded_size = sm_take_varint(&in);
    size_t end = MIN(capacity, decoded_size);
    size_t size = 0;

    while (size < end && in.rest.size && !in.overrun) {
        uint32_t tag = sm_take_little_endian(&in, 1);
        size_t length = (tag >> 2) + 1;

        if (tag % 4 == 0) {
            length = length > 60 ? (size_t)sm_take_little_endian(&in, length - 60) + 1 : length;
            struct sm_bytes literal =
                sm_take_bytes(&in, MIN(MIN(length, end - size), in.rest.size));
            memcpy(out + size, literal.data, literal.size);
            size += literal.size;
            continue;
        }
        size_t distance = tag % 4 == 1 ? (tag >> 5) << 8 | sm_take_little_endian(&in, 1)
                                       : sm_take_little_endian(&in, tag % 4 == 2 ? 2 : 4);
        if (in.overrun || !distance || distance > size)
            break;
        for (length = tag % 4 == 1 ? (tag >> 2 & 7) + 4 : length; length && size < end; length--) {
            out[size] = out[size - distance];
            size++;
        }
    }
    return size;
}

static size_t decode_deflate(struct sm_bytes stored, bool is_gzip, char *out, size_t capacity)
{
    struct inflate_state *state = malloc(sizeof *state);

    if (!state)
        return 0;
    isal_inflate_init(state);
    state->crc_flag = is_gzip ? ISAL_GZIP : ISAL_DEFLATE;
    state->next_in = (uint8_t *)stored.data;
    state->avail_in = (uint32_t)stored.size;
    state->next_out = (uint8_t *)out;
    state->avail_out = (uint32_t)capacity;
    size_t size = isal_inflate(state) < 0 ? 0 : capacity - state->avail_out;

    free(state);
    return size;
}

/* The steps are short because one that fails, as at the end of a prefix, yields nothing. */
static size_t decode_stream(const char *codec, struct sm_bytes stored, char *out, size_t capacity)
{
    SM_CLEANUP(sm_decompressor_free) struct sm_decompressor decompressor = {};
    struct sm_error ignored;
    int result = sm_decompressor_start(&decompressor, sm_codec_find_by_name(codec),
                                       sm_input_from_memory(stored), &ignored);

    while (result == 0 && decompressor.decoded.size < capacity &&
           decompressor.step.stop != SM_STOP_END)
        result = sm_decompressor_step(&decompressor, STEP_SIZE, &ignored);
    size_t size = MIN(decompressor.decoded.size, capacity);
    if (size)
        memcpy(out, decompressor.decoded.data, size);
    return size;
}

struct sm_bytes sm_decompress_block_prefix(struct sm_bytes codec, struct sm_bytes stored,
                                           size_t max_size, struct sm_buffer *buffer)
{
    char *out = sm_buffer_reserve(buffer, max_size);
    size_t size = 0;

    if (!out || !stored.size)
        return sm_bytes_of("");
    if (sm_equals(codec, "null") || sm_equals(codec, "uncompressed")) {
        size = MIN(stored.size, max_size);
        memcpy(out, stored.data, size);
    } else if (sm_equals(codec, "snappy")) {
        size = decode_snappy(stored, out, max_size);
    } else if (sm_equals(codec, "deflate") || sm_equals(codec, "gzip")) {
        size = decode_deflate(stored, sm_equals(codec, "gzip"), out, max_size);
    } else if (sm_equals(codec, "zstd") || sm_equals(codec, "zstandard")) {
        size = decode_stream("zstd", stored, out, max_size);
    } else if (sm_equals(codec, "bzip2") || sm_equals(codec, "xz")) {
        size = decode_stream(sm_equals(codec, "xz") ? "xz" : "bzip2", stored, out, max_size);
    } else if (sm_equals(codec, "lz4_raw")) {
        int result = LZ4_decompress_safe_partial(stored.data, out, (int)stored.size, (int)max_size,
                                                 (int)max_size);

        size = (size_t)MAX(result, 0);
    }
    return (struct sm_bytes){out, size};
}
