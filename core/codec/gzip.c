/* gzip (RFC 1952): any number of members, then optional zero padding, as from tapes and `dd`. */
#include "codec/endian.h"
#include "codec/inflate.h"
#include "codec/registry.h"

#include <isa-l/crc.h>

constexpr int FIXED_HEADER_SIZE = 10;
constexpr int TRAILER_SIZE = 8;

enum {
    HAS_HEADER_CRC = 0x02,
    HAS_EXTRA = 0x04,
    HAS_NAME = 0x08,
    HAS_COMMENT = 0x10,
    RESERVED_FLAGS = 0xe0,
};

static bool gzip_detect(struct sm_bytes head)
{
    return SM_MATCHES_MAGIC(head.data, head.size, SM_GZIP_MAGIC) &&
           (head.size < 4 || !((uint8_t)head.data[3] & RESERVED_FLAGS));
}

static int skip_field(struct sm_input_buffer *input, size_t size, uint32_t *crc,
                      struct sm_error *err)
{
    if (sm_input_require(input, size, err) < 0)
        return -1;
    *crc = crc32_gzip_refl(*crc, input->data, size);
    sm_input_consume(input, size);
    return 0;
}

static int skip_extra(struct sm_input_buffer *input, uint32_t *crc, struct sm_error *err)
{
    if (sm_input_require(input, 2, err) < 0)
        return -1;
    return skip_field(input, 2 + (size_t)sm_load_little_endian(input->data, 2), crc, err);
}

static int skip_string(struct sm_input_buffer *input, uint32_t *crc, struct sm_error *err)
{
    for (const uint8_t *nul = nullptr; !nul;) {
        if (sm_input_require(input, 1, err) < 0)
            return -1;
        nul = memchr(input->data, 0, input->size);
        if (skip_field(input, nul ? (size_t)(nul - input->data) + 1 : input->size, crc, err) < 0)
            return -1;
    }
    return 0;
}

static int check_header_crc(struct sm_input_buffer *input, uint32_t crc, struct sm_error *err)
{
    if (sm_input_require(input, 2, err) < 0)
        return -1;
    if (sm_load_little_endian(input->data, 2) != (crc & 0xffff))
        return sm_input_fail(input, input->offset, "the gzip header's checksum is wrong", err);
    sm_input_consume(input, 2);
    return 0;
}

static int read_header(struct sm_input_buffer *input, struct sm_gzip_member *, struct sm_error *err)
{
    uint32_t crc = 0;

    if (sm_input_expect(input, gzip_detect, FIXED_HEADER_SIZE, "gzip", err) < 0)
        return -1;
    uint8_t flags = input->data[3];
    if (skip_field(input, FIXED_HEADER_SIZE, &crc, err) < 0 ||
        (flags & HAS_EXTRA && skip_extra(input, &crc, err) < 0) ||
        (flags & HAS_NAME && skip_string(input, &crc, err) < 0) ||
        (flags & HAS_COMMENT && skip_string(input, &crc, err) < 0))
        return -1;
    return flags & HAS_HEADER_CRC ? check_header_crc(input, crc, err) : 0;
}

/* Consumes zero padding, which must extend to the end of input. */
static int skip_padding(struct sm_input_buffer *input, struct sm_error *err)
{
    uint64_t member_end = input->offset;
    int result = 0;

    while ((result = sm_input_fill(input, 1, err)) == 0 && input->size && input->data[0] == 0)
        sm_input_consume(input, 1);
    if (result == 0 && input->size && input->offset != member_end)
        return sm_input_fail_garbage(input, member_end, "gzip", err);
    return result;
}

static int read_trailer(struct sm_input_buffer *input, const struct sm_gzip_member *member,
                        struct sm_error *err)
{
    if (sm_input_require(input, TRAILER_SIZE, err) < 0)
        return -1;
    if (sm_load_little_endian(input->data, 4) != member->checksum)
        return sm_input_fail(input, input->offset, "the gzip checksum is wrong", err);
    if (sm_load_little_endian(input->data + 4, 4) != member->size)
        return sm_input_fail(input, input->offset + 4, "the gzip trailer's size is wrong", err);
    sm_input_consume(input, TRAILER_SIZE);
    return skip_padding(input, err);
}

const struct sm_deflate_wrapper sm_gzip_wrapper = {
    .read_header = read_header,
    .read_trailer = read_trailer,
    .checksum = crc32_gzip_refl,
};

const struct sm_codec sm_codec_gzip = {
    .name = "gzip",
    .extensions = SM_GZIP_EXTENSIONS,
    .detect = gzip_detect,
    .variant = &sm_gzip_wrapper,
    SM_INFLATE_CALLS,
};
