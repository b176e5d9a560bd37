#include "support/compress.h"

#include <bzlib.h>
#include <isa-l/crc.h>
#include <lz4.h>
#include <lz4frame.h>
#include <lzma.h>
#include <snappy-c.h>
#include <stdio.h>
#include <zstd.h>
#define ZLIB_CONST
#include <zlib.h>

constexpr int GZIP_WINDOW_BITS = 16 + MAX_WBITS;
constexpr int SMALL_BLOCK_MAX = 0xff00; /* fits BGZF and Snappy's framing, even when stored */

/* Iterates over the blocks of an input. An empty input has one block. */
struct blocks {
    struct sm_bytes rest;
    size_t block_size;
    struct sm_bytes block;
    bool last;
};

static bool next_block(struct blocks *blocks)
{
    if (blocks->last)
        return false;
    blocks->block.data = blocks->rest.data;
    blocks->block.size = MIN(blocks->rest.size, blocks->block_size);
    blocks->rest.data += blocks->block.size;
    blocks->rest.size -= blocks->block.size;
    blocks->last = blocks->rest.size == 0;
    return true;
}

static void require(bool condition)
{
    if (!condition) {
        (void)fputs("a test's compressor failed\n", stderr);
        abort();
    }
}

/* Enough for any codec's output for one block. */
static size_t get_output_bound(struct sm_bytes block)
{
    return block.size * 2 + 1024;
}

static void *reserve_output(struct sm_buffer *out, struct sm_bytes block)
{
    void *capacity = sm_buffer_reserve(out, get_output_bound(block));

    require(capacity);
    return capacity;
}

static void add_little_endian(struct sm_buffer *out, size_t value, size_t size)
{
    for (size_t i = 0; i < size; i++)
        sm_buffer_add(out, &(uint8_t){(uint8_t)(value >> 8 * i)}, 1);
}

static void add_big_endian(struct sm_buffer *out, size_t value)
{
    add_little_endian(out, __builtin_bswap32((uint32_t)value), 4);
}

static void add_and_free(struct sm_buffer *out, struct sm_buffer *more)
{
    sm_buffer_add(out, more->data, more->size);
    sm_buffer_free(more);
}

static void add_deflated(struct sm_buffer *out, struct blocks *blocks, int level, int window_bits)
{
    z_stream stream = {};

    require(deflateInit2(&stream, level, Z_DEFLATED, window_bits, 8, Z_DEFAULT_STRATEGY) == Z_OK);
    while (next_block(blocks)) {
        stream.next_in = (const Bytef *)blocks->block.data;
        stream.avail_in = (uInt)blocks->block.size;
        stream.next_out = reserve_output(out, blocks->block);
        stream.avail_out = (uInt)get_output_bound(blocks->block);
        require(deflate(&stream, blocks->last ? Z_FINISH : Z_BLOCK) >= Z_OK);
        out->size += get_output_bound(blocks->block) - stream.avail_out;
    }
    deflateEnd(&stream);
}

static void add_gzip(struct sm_buffer *out, struct blocks *blocks)
{
    add_deflated(out, blocks, Z_DEFAULT_COMPRESSION, GZIP_WINDOW_BITS);
}

static void add_zlib(struct sm_buffer *out, struct blocks *blocks)
{
    add_deflated(out, blocks, Z_DEFAULT_COMPRESSION, MAX_WBITS);
}

void add_bgzf_member(struct sm_buffer *out, struct sm_bytes plain, int level)
{
    struct sm_buffer deflated = {};

    add_deflated(&deflated, &(struct blocks){.rest = plain, .block_size = SIZE_MAX}, level,
                 -MAX_WBITS);
    sm_buffer_add(out, "\x1f\x8b\x08\x04\0\0\0\0\0\xff\x06\0BC\x02\0", 16);
    add_little_endian(out, deflated.size + 25, 2);
    add_and_free(out, &deflated);
    add_little_endian(out, crc32_z(0, (const Bytef *)plain.data, plain.size), 4);
    add_little_endian(out, plain.size, 4);
}

static void add_bgzf(struct sm_buffer *out, struct blocks *blocks)
{
    blocks->block_size = MIN(blocks->block_size, SMALL_BLOCK_MAX);
    while (next_block(blocks) && blocks->block.size)
        add_bgzf_member(out, blocks->block, Z_DEFAULT_COMPRESSION);
    add_bgzf_member(out, sm_bytes_of(""), Z_DEFAULT_COMPRESSION);
}

static void add_bzip2(struct sm_buffer *out, struct blocks *blocks)
{
    bz_stream stream = {};

    require(BZ2_bzCompressInit(&stream, 1, 0, 0) == BZ_OK);
    while (next_block(blocks)) {
        stream.next_in = (char *)blocks->block.data;
        stream.avail_in = (unsigned)blocks->block.size;
        stream.next_out = reserve_output(out, blocks->block);
        stream.avail_out = (unsigned)get_output_bound(blocks->block);
        require(BZ2_bzCompress(&stream, blocks->last ? BZ_FINISH : BZ_FLUSH) ==
                (blocks->last ? BZ_STREAM_END : BZ_RUN_OK));
        out->size += get_output_bound(blocks->block) - stream.avail_out;
    }
    BZ2_bzCompressEnd(&stream);
}

static void add_zstd(struct sm_buffer *out, struct blocks *blocks)
{
    ZSTD_CCtx *context = ZSTD_createCCtx();

    require(!ZSTD_isError(ZSTD_CCtx_setParameter(context, ZSTD_c_checksumFlag, 1)));
    while (next_block(blocks)) {
        ZSTD_inBuffer from = {blocks->block.data, blocks->block.size, 0};
        ZSTD_outBuffer to = {reserve_output(out, blocks->block), get_output_bound(blocks->block),
                             0};

        require(
            !ZSTD_compressStream2(context, &to, &from, blocks->last ? ZSTD_e_end : ZSTD_e_flush));
        out->size += to.pos;
    }
    ZSTD_freeCCtx(context);
}

static void add_xz_flushing(struct sm_buffer *out, struct blocks *blocks, lzma_action flush)
{
    lzma_stream stream = LZMA_STREAM_INIT;

    require(lzma_easy_encoder(&stream, 0, LZMA_CHECK_CRC64) == LZMA_OK);
    while (next_block(blocks)) {
        stream.next_in = (const uint8_t *)blocks->block.data;
        stream.avail_in = blocks->block.size;
        stream.next_out = reserve_output(out, blocks->block);
        stream.avail_out = get_output_bound(blocks->block);
        require(lzma_code(&stream, blocks->last ? LZMA_FINISH : flush) == LZMA_STREAM_END);
        out->size += get_output_bound(blocks->block) - stream.avail_out;
    }
    lzma_end(&stream);
}

static void add_xz(struct sm_buffer *out, struct blocks *blocks)
{
    add_xz_flushing(out, blocks, LZMA_SYNC_FLUSH);
}

static void add_xz_blocks(struct sm_buffer *out, struct blocks *blocks)
{
    add_xz_flushing(out, blocks, LZMA_FULL_FLUSH);
}

static void add_lz4_result(struct sm_buffer *out, size_t result)
{
    require(!LZ4F_isError(result));
    out->size += result;
}

static void add_lz4(struct sm_buffer *out, struct blocks *blocks)
{
    LZ4F_preferences_t preferences = {.frameInfo.contentChecksumFlag = LZ4F_contentChecksumEnabled,
                                      .autoFlush = 1};
    struct sm_bytes none = {};
    LZ4F_cctx *context = nullptr;

    require(!LZ4F_isError(LZ4F_createCompressionContext(&context, LZ4F_VERSION)));
    add_lz4_result(out, LZ4F_compressBegin(context, reserve_output(out, none),
                                           get_output_bound(none), &preferences));
    while (next_block(blocks))
        add_lz4_result(out, LZ4F_compressUpdate(context, reserve_output(out, blocks->block),
                                                get_output_bound(blocks->block), blocks->block.data,
                                                blocks->block.size, nullptr));
    add_lz4_result(
        out, LZ4F_compressEnd(context, reserve_output(out, none), get_output_bound(none), nullptr));
    LZ4F_freeCompressionContext(context);
}

static struct sm_buffer compress_raw_lz4(struct sm_bytes plain)
{
    struct sm_buffer raw = {};
    char *capacity = reserve_output(&raw, plain);

    raw.size = (size_t)LZ4_compress_default(plain.data, capacity, (int)plain.size,
                                            (int)get_output_bound(plain));
    return raw;
}

static struct sm_buffer compress_raw_snappy(struct sm_bytes plain)
{
    struct sm_buffer raw = {};
    char *capacity = reserve_output(&raw, plain);

    raw.size = get_output_bound(plain);
    require(snappy_compress(plain.data, plain.size, capacity, &raw.size) == SNAPPY_OK);
    return raw;
}

static void add_lz4_legacy(struct sm_buffer *out, struct blocks *blocks)
{
    blocks->block_size = MIN(blocks->block_size, 8 * SM_MIB);
    sm_buffer_add(out, "\x02\x21\x4c\x18", 4);
    while (next_block(blocks) && blocks->block.size) {
        struct sm_buffer raw = compress_raw_lz4(blocks->block);

        add_little_endian(out, raw.size, 4);
        add_and_free(out, &raw);
    }
}

static void add_snappy_framed(struct sm_buffer *out, struct blocks *blocks)
{
    blocks->block_size = MIN(blocks->block_size, SMALL_BLOCK_MAX);
    sm_buffer_add(out, "\xff\x06\0\0sNaPpY", 10);
    while (next_block(blocks) && blocks->block.size) {
        struct sm_bytes block = blocks->block;
        struct sm_buffer raw = compress_raw_snappy(block);
        uint32_t crc = ~crc32_iscsi((uint8_t *)block.data, (int)block.size, UINT32_MAX);
        bool stored = raw.size >= block.size;

        add_little_endian(out, stored, 1);
        add_little_endian(out, 4 + MIN(raw.size, block.size), 3);
        add_little_endian(out, (crc >> 15 | crc << 17) + 0xa282ead8, 4);
        sm_buffer_add(out, stored ? block.data : raw.data, MIN(raw.size, block.size));
        sm_buffer_free(&raw);
    }
}

/* Two chunks share each length, as happens when Hadoop is given a large write. */
static void add_hadoop(struct sm_buffer *out, struct blocks *blocks,
                       struct sm_buffer (*compress_raw)(struct sm_bytes))
{
    for (size_t i = 0; next_block(blocks); i++) {
        if (i % 2 == 0)
            add_big_endian(out, blocks->block.size + MIN(blocks->rest.size, blocks->block_size));
        if (blocks->block.size) {
            struct sm_buffer raw = compress_raw(blocks->block);

            add_big_endian(out, raw.size);
            add_and_free(out, &raw);
        }
    }
}

static void add_hadoop_snappy(struct sm_buffer *out, struct blocks *blocks)
{
    add_hadoop(out, blocks, compress_raw_snappy);
}

static void add_hadoop_lz4(struct sm_buffer *out, struct blocks *blocks)
{
    add_hadoop(out, blocks, compress_raw_lz4);
}

static const struct compressor {
    const char *name;
    const char *extension;
    void (*add)(struct sm_buffer *out, struct blocks *blocks);
    bool stream_a_block;
} compressors[] = {
    {"gzip", ".gz", add_gzip, false},
    {"gzip-members", ".gz", add_gzip, true},
    {"bgzf", ".bgz", add_bgzf, false},
    {"deflate", ".deflate", add_zlib, false},
    {"bzip2", ".bz2", add_bzip2, false},
    {"bzip2-streams", ".bz2", add_bzip2, true},
    {"zstd", ".zst", add_zstd, false},
    {"zstd-frames", ".zst", add_zstd, true},
    {"xz", ".xz", add_xz, false},
    {"lz4", ".lz4", add_lz4, false},
    {"lz4-legacy", ".lz4", add_lz4_legacy, false},
    {"hadoop-lz4", ".lz4", add_hadoop_lz4, false},
    {"snappy", ".snappy", add_hadoop_snappy, false},
    {"snappy-framed", ".sz", add_snappy_framed, false},
    {"xz-blocks", ".xz", add_xz_blocks, false},
};

static const struct compressor *find_compressor(const char *name)
{
    for (size_t i = 0; i < SM_COUNT(compressors); i++)
        if (strcmp(compressors[i].name, name) == 0)
            return &compressors[i];
    (void)fprintf(stderr, "no compressor is named %s\n", name);
    abort();
}

struct sm_buffer compress_as(const char *codec_name, struct sm_bytes plain, size_t block_size)
{
    const struct compressor *compressor = find_compressor(codec_name);
    struct blocks blocks = {.rest = plain.size ? plain : sm_bytes_of(""), .block_size = block_size};
    struct sm_buffer out = {};

    if (!compressor->stream_a_block)
        compressor->add(&out, &blocks);
    while (compressor->stream_a_block && next_block(&blocks))
        compressor->add(&out, &(struct blocks){.rest = blocks.block, .block_size = SIZE_MAX});
    require(!out.failed);
    return out;
}

const char *get_compressed_extension(const char *codec_name)
{
    return find_compressor(codec_name)->extension;
}

const char *get_compressor_name(size_t index)
{
    return index < SM_COUNT(compressors) ? compressors[index].name : nullptr;
}
