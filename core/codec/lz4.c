/* The formats of the `lz4` command: frames, or with -l a magic number and then chunks with no
 * checksum. A file may concatenate both kinds, so the two codecs differ only in detection. */
#include "codec/chunk_decoder.h"
#include "codec/endian.h"
#include "codec/frame_decoder.h"
#include "codec/registry.h"

#include <lz4frame.h>

constexpr int BLOCK_HEADER_SIZE = 4;
constexpr int CHECKSUM_SIZE = 4;
constexpr uint32_t STORED_BLOCK = 0x80000000;

#define LEGACY_MAGIC "\x02\x21\x4c\x18"
constexpr size_t LEGACY_DECODED_MAX = 8 * SM_MIB;
constexpr int WORD_SIZE = 4;

/* liblz4 does not report its memory use. The maximum is two 4 MiB blocks plus history. */
constexpr size_t MEMORY_MAX = 8 * SM_MIB + 128 * SM_KIB;

enum {
    HAS_DICTIONARY_ID = 0x01,
    HAS_CONTENT_CHECKSUM = 0x04,
    HAS_CONTENT_SIZE = 0x08,
    HAS_BLOCK_CHECKSUMS = 0x10,
};

static size_t get_header_size(uint8_t flags)
{
    return 7U + (flags & HAS_CONTENT_SIZE ? 8U : 0U) + (flags & HAS_DICTIONARY_ID ? 4U : 0U);
}

/* The end mark is treated as the last block. */
static size_t get_block_size(uint32_t header, uint8_t flags, bool *last)
{
    size_t size = BLOCK_HEADER_SIZE + (header & ~STORED_BLOCK);

    *last = header == 0;
    return flags & (*last ? HAS_CONTENT_CHECKSUM : HAS_BLOCK_CHECKSUMS) ? size + CHECKSUM_SIZE
                                                                        : size;
}

static int lz4_transfer(void *library, struct sm_input_buffer *input, struct sm_transfer *transfer,
                        struct sm_error *err)
{
    size_t result = LZ4F_decompress(library, transfer->out, &transfer->decoded_size, input->data,
                                    &transfer->stored_size, nullptr);

    transfer->frame_ended = result == 0;
    if (!LZ4F_isError(result))
        return 0;
    /* The shared library exposes its error codes only by name. */
    if (strcmp(LZ4F_getErrorName(result), "ERROR_allocation_failed") == 0)
        return sm_fail_memory(err);
    return sm_input_failf(input, input->offset, err, "the lz4 data cannot be decoded: %s",
                          LZ4F_getErrorName(result));
}

static const struct sm_frame_syntax syntax = {
    .name = "lz4",
    .magic = "\x04\x22\x4d\x18",
    .header_size = get_header_size,
    .block_header_size = BLOCK_HEADER_SIZE,
    .block_size = get_block_size,
    .transfer = lz4_transfer,
};

static bool lz4_detect(struct sm_bytes head)
{
    return sm_frame_decoder_detect(&syntax, head);
}

static bool legacy_detect(struct sm_bytes head)
{
    return SM_MATCHES_MAGIC(head.data, head.size, LEGACY_MAGIC);
}

static int read_legacy_chunk(struct sm_chunks *chunks, struct sm_input_buffer *input,
                             struct sm_error *err)
{
    uint32_t word = 0;

    if (sm_chunk_read_word(input, sm_load_little_endian, &word, err) < 0)
        return -1;
    if (word == sm_load_little_endian(LEGACY_MAGIC, WORD_SIZE))
        return 0;
    return sm_chunk_decode_lz4(chunks, input, word, LEGACY_DECODED_MAX, err);
}

struct decoder {
    struct sm_frame_decoder frames; /* first, to receive the `variant` */
    struct sm_chunks chunks;
    bool is_legacy;
    bool is_between; /* frames or chunks, where the other kind may begin */
};

static void lz4_release(void *state)
{
    struct decoder *decoder = state;

    LZ4F_freeDecompressionContext(decoder->frames.library);
    sm_buffer_free(&decoder->chunks.decoded);
}

static size_t lz4_get_memory_size(const void *state)
{
    const struct decoder *decoder = state;

    return sm_chunks_get_memory_size(&decoder->chunks) + (decoder->is_legacy ? 0 : MEMORY_MAX);
}

static int lz4_start(void *state, struct sm_input_buffer *input, uint64_t stored_bit,
                     struct sm_bytes snapshot, struct sm_error *err)
{
    static const struct sm_chunk_framing framing = {.read = read_legacy_chunk};
    struct decoder *decoder = state;
    LZ4F_dctx *library = nullptr;

    /* A new context, since one that is reset in mid-frame keeps that frame's content size. */
    if (LZ4F_isError(LZ4F_createDecompressionContext(&library, LZ4F_VERSION)))
        return sm_fail_memory(err);
    LZ4F_freeDecompressionContext(decoder->frames.library);
    decoder->frames.library = library;
    decoder->chunks.framing = &framing;
    decoder->is_legacy = false;
    decoder->is_between = true;
    return sm_chunks_start(&decoder->chunks, input, stored_bit, snapshot, err);
}

/* Read as a chunk's length, any frame's magic would be far too large. */
static int choose_kind(struct decoder *decoder, struct sm_input_buffer *input, struct sm_error *err)
{
    if (sm_input_require(input, 1, err) < 0 || sm_input_fill(input, WORD_SIZE, err) < 0)
        return -1;
    struct sm_bytes word = {(const char *)input->data, MIN(input->size, WORD_SIZE)};

    decoder->is_legacy = decoder->is_legacy ? !lz4_detect(word) : legacy_detect(word);
    sm_frame_decoder_start(&decoder->frames, input, input->offset * 8);
    return 0;
}

static int lz4_decode(void *state, struct sm_input_buffer *input, void *out, size_t size,
                      struct sm_decode_result *step, struct sm_error *err)
{
    struct decoder *decoder = state;

    if ((decoder->is_between && choose_kind(decoder, input, err) < 0) ||
        (decoder->is_legacy
             ? sm_chunks_decode(&decoder->chunks, input, out, size, step, err)
             : sm_frame_decoder_decode(&decoder->frames, input, out, size, step, err)) < 0)
        return -1;
    decoder->is_between =
        step->stop != SM_STOP_INSIDE && !sm_frame_cursor_is_inside(&decoder->frames.cursor);
    return 0;
}

#define LZ4_MEMBERS                                                                                \
    .extensions = ".lz4", .decoder_size = sizeof(struct decoder), .variant = &syntax,              \
    .release = lz4_release, .memory = lz4_get_memory_size, .start = lz4_start,                     \
    .decode = lz4_decode

const struct sm_codec sm_codec_lz4 = {
    .name = "lz4",
    .detect = lz4_detect,
    LZ4_MEMBERS,
};

const struct sm_codec sm_codec_lz4_legacy = {
    .name = "lz4-legacy",
    .detect = legacy_detect,
    LZ4_MEMBERS,
};
