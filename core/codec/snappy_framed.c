/* Snappy's own framing format: typed chunks, with a CRC-32C for those that hold data. */
#include "base/crc.h"
#include "codec/chunk_decoder.h"
#include "codec/endian.h"
#include "codec/registry.h"

#define MAGIC "\xff\x06\0\0sNaPpY"
constexpr size_t DECODED_MAX = 64 * SM_KIB;

enum { COMPRESSED = 0x00, STORED = 0x01, FIRST_SKIPPABLE = 0x80 };

static bool snappy_framed_detect(struct sm_bytes head)
{
    return SM_MATCHES_MAGIC(head.data, head.size, MAGIC);
}

static int read_stored(struct sm_chunks *chunks, struct sm_input_buffer *input, size_t size,
                       struct sm_error *err)
{
    if (sm_input_require(input, size, err) < 0)
        return -1;
    sm_buffer_add(&chunks->decoded, input->data, size);
    sm_input_consume(input, size);
    return sm_buffer_check(&chunks->decoded, err);
}

static int read_chunk(struct sm_chunks *chunks, struct sm_input_buffer *input, struct sm_error *err)
{
    uint64_t start = input->offset;
    uint32_t header = 0;
    uint32_t crc = 0;

    if (sm_chunk_read_word(input, sm_load_little_endian, &header, err) < 0)
        return -1;
    uint8_t type = header & 0xff;
    size_t size = header >> 8;
    if (sm_input_check_remaining(input, size, err) < 0)
        return -1;
    if (type >= FIRST_SKIPPABLE) /* which includes the stream identifier chunk */
        return sm_input_skip(input, size, err);
    if (type > STORED || size < sizeof crc)
        return sm_input_fail_garbage(input, start, "Snappy", err);

    size -= sizeof crc;
    if (sm_chunk_read_word(input, sm_load_little_endian, &crc, err) < 0 ||
        (type == COMPRESSED ? sm_chunk_decode_snappy(chunks, input, size, DECODED_MAX, err)
                            : read_stored(chunks, input, size, err)) < 0)
        return -1;
    if (crc != sm_compute_masked_crc32c(chunks->decoded.data, chunks->decoded.size))
        return sm_input_fail(input, start, "the Snappy chunk's checksum is wrong", err);
    return 0;
}

const struct sm_codec sm_codec_snappy_framed = {
    .name = "snappy-framed",
    .extensions = ".sz .snappy",
    .detect = snappy_framed_detect,
    .variant = &(const struct sm_chunk_framing){.read = read_chunk},
    SM_CHUNK_CALLS,
};
