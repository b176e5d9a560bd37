#include "format/cram/container.h"

#include "codec/endian.h"
#include "codec/registry.h"
#include "format/common/byte_reader.h"
#include "format/common/string_util.h"

#include <isa-l/crc.h>

enum { WORD_SIZE = 4, DEFINITION_SIZE = 26, MAX_ITF8_SIZE = 5 };
enum { METHOD_RAW = 0, METHOD_GZIP = 1, CONTENT_SAM_HEADER = 0 };
enum { EOF_START = 'E' << 16 | 'O' << 8 | 'F' };

struct reader {
    struct sm_byte_reader in;
    bool has_checksums;
    const char *error;     /* the first */
    const char *structure; /* the start of the container or block that is being read */
};

struct block {
    uint8_t method;
    uint8_t content_type;
    int32_t decoded_size;
    struct sm_bytes data;
};

bool sm_cram_has_signature(struct sm_bytes file)
{
    return file.size >= SM_CRAM_VERSION_OFFSET + SM_CRAM_VERSION_SIZE &&
           sm_has_prefix(file, SM_CRAM_MAGIC) &&
           (sm_has_prefix(file, SM_CRAM_MAGIC "\2\1") ||
            (file.data[SM_CRAM_VERSION_OFFSET] == 3 &&
             (uint8_t)file.data[SM_CRAM_VERSION_OFFSET + 1] <= 1));
}

/* ---- Reading ---- */

static unsigned count_leading_ones(uint8_t byte)
{
    return (unsigned)__builtin_clzg((uint8_t)~byte, 8);
}

/* The leading one bits of the first byte count the bytes that follow. Of a fifth byte, only the low
 * four bits are used. */
static int32_t take_itf8(struct sm_byte_reader *in)
{
    uint8_t first = (uint8_t)sm_take_unsigned(in, 1);
    unsigned rest_size = MIN(count_leading_ones(first), MAX_ITF8_SIZE - 1U);
    uint32_t rest = (uint32_t)sm_take_unsigned(in, rest_size);

    if (rest_size == MAX_ITF8_SIZE - 1)
        return (int32_t)((first & 0xfU) << 28 | rest >> 8 << 4 | (rest & 0xf));
    return (int32_t)((first & 0x7fU >> rest_size) << 8 * rest_size | rest);
}

static void skip_ltf8(struct sm_byte_reader *in)
{
    sm_take_bytes(in, count_leading_ones((uint8_t)sm_take_unsigned(in, 1)));
}

static bool has_stopped(const struct reader *reader)
{
    return reader->error || reader->in.overrun;
}

/* Records `error` unless `is_valid`. Values that were read past the end prove nothing. */
static void require_condition(struct reader *reader, bool is_valid, const char *error)
{
    if (!is_valid && !has_stopped(reader))
        reader->error = error;
}

static uint32_t compute_checksum(const char *data, size_t size)
{
    return crc32_gzip_refl(0, (const unsigned char *)data, size);
}

static void take_checksum(struct reader *reader, const char *error)
{
    size_t size = (size_t)(reader->in.rest.data - reader->structure);

    if (reader->has_checksums && !has_stopped(reader))
        require_condition(reader,
                          sm_take_little_endian(&reader->in, WORD_SIZE) ==
                              compute_checksum(reader->structure, size),
                          error);
}

static struct sm_cram_container take_fields(struct sm_byte_reader *in)
{
    struct sm_cram_container container = {.blocks_size =
                                              (int32_t)sm_take_little_endian(in, WORD_SIZE)};

    container.reference = take_itf8(in);
    container.start = take_itf8(in);
    container.span = take_itf8(in);
    container.record_count = take_itf8(in);
    skip_ltf8(in); /* the record counter */
    skip_ltf8(in); /* the base count */
    container.block_count = take_itf8(in);
    return container;
}

struct sm_cram_container sm_cram_peek_container(struct sm_bytes bytes)
{
    return take_fields(&(struct sm_byte_reader){.rest = bytes});
}

static struct sm_cram_container take_container_header(struct reader *reader)
{
    reader->structure = reader->in.rest.data;

    struct sm_cram_container container = take_fields(&reader->in);
    int32_t landmark_count = take_itf8(&reader->in);

    require_condition(reader,
                      container.record_count >= 0 && landmark_count >= 0 &&
                          landmark_count <= container.blocks_size &&
                          container.reference >= SM_CRAM_SEVERAL_REFERENCES,
                      "the CRAM container's header is invalid");
    for (; !has_stopped(reader) && landmark_count > 0; landmark_count--)
        take_itf8(&reader->in);
    take_checksum(reader, "the checksum of the CRAM container's header is wrong");
    return container;
}

static struct block take_block(struct reader *reader)
{
    struct sm_byte_reader *in = &reader->in;
    struct block block = {};

    reader->structure = in->rest.data;
    block.method = (uint8_t)sm_take_unsigned(in, 1);
    block.content_type = (uint8_t)sm_take_unsigned(in, 1);
    take_itf8(in); /* the content ID */
    int32_t size = take_itf8(in);
    block.decoded_size = take_itf8(in);
    require_condition(reader, size >= 0 && block.decoded_size >= 0,
                      "the CRAM block's sizes are invalid");
    block.data = sm_take_bytes(in, reader->error ? 0 : (uint64_t)size);
    take_checksum(reader, "the checksum of the CRAM block is wrong");
    return block;
}

/* `start` is where `reader` began. */
static enum sm_verdict get_verdict(const struct reader *reader, const char *start, size_t *size,
                                   const char **error)
{
    *error = reader->error;
    *size = (size_t)((reader->error ? reader->structure : reader->in.rest.data) - start);
    return reader->error ? SM_FAILED : reader->in.overrun ? SM_MORE : SM_DONE;
}

enum sm_verdict sm_cram_check_container(struct sm_bytes bytes, bool has_checksums, size_t *size,
                                        const char **error)
{
    struct reader reader = {{.rest = bytes}, .has_checksums = has_checksums};
    struct sm_cram_container container = take_container_header(&reader);
    struct sm_bytes blocks = sm_take_bytes(&reader.in, (uint32_t)container.blocks_size);

    if (has_stopped(&reader))
        return get_verdict(&reader, bytes.data, size, error);
    for (reader.in.rest = blocks; reader.in.rest.size && !has_stopped(&reader);)
        take_block(&reader);
    if (reader.in.overrun)
        reader.error = "the CRAM block extends past its container";
    return get_verdict(&reader, bytes.data, size, error);
}

bool sm_cram_is_eof_container(const struct sm_cram_container *container)
{
    return container->reference == SM_CRAM_UNPLACED && container->start == EOF_START &&
           !container->record_count;
}

struct sm_bytes sm_cram_get_eof_container(bool has_checksums)
{
    static const char version_2[] = "\x0b\0\0\0\xff\xff\xff\xff\xff\xe0"
                                    "EOF\0\0\0\0\1\0"
                                    "\0\1\0\6\6\1\0\1\0\1\0";
    static const char version_3[] = "\x0f\0\0\0\xff\xff\xff\xff\x0f\xe0"
                                    "EOF\0\0\0\0\1\0\x05\xbd\xd9\x4f"
                                    "\0\1\0\6\6\1\0\1\0\1\0\xee\x63\x01\x4b";

    return has_checksums ? (struct sm_bytes){version_3, sizeof version_3 - 1}
                         : (struct sm_bytes){version_2, sizeof version_2 - 1};
}

/* Appends the content of `block` to `out`, and returns false if it cannot be decoded. */
static bool decode_block(const struct block *block, struct sm_buffer *out)
{
    struct sm_error err;

    if (block->method == METHOD_RAW)
        sm_buffer_add(out, block->data.data, block->data.size);
    if (block->method != METHOD_GZIP)
        return block->method == METHOD_RAW && !out->failed;

    void *decoder = nullptr;
    int result = sm_codec_decode_all(&sm_codec_gzip, &decoder, block->data,
                                     (size_t)block->decoded_size, out, &err);
    sm_codec_free_decoder(&sm_codec_gzip, decoder);
    out->failed |= !decoder;
    return result == 0;
}

/* The block has the size of the text, the text and perhaps padding. */
static bool decode_text(const struct block *block, struct sm_buffer *text)
{
    if (block->content_type != CONTENT_SAM_HEADER || !decode_block(block, text) ||
        text->size < WORD_SIZE)
        return false;

    size_t stated_size = sm_load_little_endian(text->data, WORD_SIZE);
    if (stated_size > text->size - WORD_SIZE)
        return false;
    text->size = strnlen(text->data + WORD_SIZE, stated_size);
    memmove(text->data, text->data + WORD_SIZE, text->size);
    return true;
}

/* Further blocks and unused space reserve room for editing the text in place. */
enum sm_verdict sm_cram_read_header(struct sm_bytes file, struct sm_buffer *text, size_t *size,
                                    const char **error)
{
    struct reader reader = {{.rest = file}, .has_checksums = sm_cram_has_checksums(file)};
    struct block block = {};

    sm_take_bytes(&reader.in, DEFINITION_SIZE);
    struct sm_cram_container container = take_container_header(&reader);
    const char *blocks = reader.in.rest.data;

    if (!has_stopped(&reader))
        block = take_block(&reader);
    for (int32_t index = 1; index < container.block_count && !has_stopped(&reader); index++)
        take_block(&reader);
    if (!has_stopped(&reader)) {
        sm_take_bytes(&reader.in,
                      (uint64_t)MAX(container.blocks_size - (reader.in.rest.data - blocks), 0));
        reader.structure = blocks;
    }
    require_condition(&reader, has_stopped(&reader) || decode_text(&block, text),
                      "the CRAM file's first block is not a valid SAM header, raw or in gzip");
    return get_verdict(&reader, file.data, size, error);
}

/* ---- Writing ---- */

/* Readers compute the size of a block's header from its values, so the encoding is the shortest. */
static void add_itf8(struct sm_buffer *out, uint32_t value)
{
    unsigned rest_size = (unsigned)(31 - __builtin_clz(value | 1)) / 7;
    uint64_t bits =
        rest_size == MAX_ITF8_SIZE - 1 ? (uint64_t)(value >> 4) << 8 | (value & 0xf) : value;

    bits |= (uint64_t)(uint8_t)(0xff00 >> rest_size) << 8 * rest_size;
    bits = htobe64(bits << 8 * (sizeof bits - 1 - rest_size));
    sm_buffer_add(out, &bits, rest_size + 1);
}

/* Ends the structure that starts at `offset` in `out`. */
static void add_checksum(struct sm_bytes file, struct sm_buffer *out, size_t offset)
{
    if (sm_cram_has_checksums(file) && !out->failed)
        sm_buffer_add_le32(out, compute_checksum(out->data + offset, out->size - offset));
}

void sm_cram_write_header(struct sm_bytes file, struct sm_bytes text, struct sm_buffer *out)
{
    /* No reference, position, records or bases; one block; one landmark, at offset 0. */
    static const char container_fields[] = {0, 0, 0, 0, 0, 0, 1, 1, 0};
    static const char block_fields[] = {METHOD_RAW, CONTENT_SAM_HEADER, 0};
    SM_AUTO_FREE struct sm_buffer block = {};

    sm_buffer_add(&block, block_fields, sizeof block_fields);
    add_itf8(&block, (uint32_t)(WORD_SIZE + text.size));
    add_itf8(&block, (uint32_t)(WORD_SIZE + text.size));
    sm_buffer_add_le32(&block, (uint32_t)text.size);
    sm_buffer_add(&block, text.data, text.size);
    add_checksum(file, &block, 0);

    sm_buffer_add(out, file.data, DEFINITION_SIZE);
    size_t container_offset = out->size;
    sm_buffer_add_le32(out, (uint32_t)block.size);
    sm_buffer_add(out, container_fields, sizeof container_fields);
    add_checksum(file, out, container_offset);
    sm_buffer_add(out, block.data, block.size);
    out->failed |= block.failed;
}
