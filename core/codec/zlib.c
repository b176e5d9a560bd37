/* Hadoop's .deflate: any number of zlib streams (RFC 1950). */
#include "codec/endian.h"
#include "codec/inflate.h"
#include "codec/registry.h"

constexpr int HEADER_SIZE = 2;
constexpr int TRAILER_SIZE = 4;
constexpr int NEEDS_DICTIONARY = 0x20;

static bool deflate_detect(struct sm_bytes head)
{
    const uint8_t *header = (const uint8_t *)head.data;

    /* Method 8 with a window of at most 32 KiB; the two bytes make a multiple of 31. */
    return (header[0] & 0x8f) == 8 && (head.size < 2 || sm_load_big_endian(header, 2) % 31 == 0);
}

static int read_header(struct sm_input_buffer *input, struct sm_gzip_member *member,
                       struct sm_error *err)
{
    if (sm_input_expect(input, deflate_detect, HEADER_SIZE, "zlib", err) < 0)
        return -1;
    if (input->data[1] & NEEDS_DICTIONARY)
        return sm_input_fail(input, input->offset, "the zlib stream needs a dictionary", err);
    sm_input_consume(input, HEADER_SIZE);
    member->checksum = 1; /* Adler-32 of nothing */
    return 0;
}

static int read_trailer(struct sm_input_buffer *input, const struct sm_gzip_member *member,
                        struct sm_error *err)
{
    if (sm_input_require(input, TRAILER_SIZE, err) < 0)
        return -1;
    if (sm_load_big_endian(input->data, TRAILER_SIZE) != member->checksum)
        return sm_input_fail(input, input->offset, "the zlib checksum is wrong", err);
    sm_input_consume(input, TRAILER_SIZE);
    return 0;
}

const struct sm_codec sm_codec_deflate = {
    .name = "deflate",
    .extensions = ".deflate",
    .has_weak_magic = true,
    .detect = deflate_detect,
    .variant =
        &(const struct sm_deflate_wrapper){read_header, read_trailer, .checksum = isal_adler32},
    SM_INFLATE_CALLS,
};
