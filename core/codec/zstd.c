/* Zstandard (RFC 8878). Every frame is a restart point, including skippable ones. There are no
 * snapshots within a frame, as the window may be 2 GiB. */
#include "codec/frame_decoder.h"
#include "codec/registry.h"

#include <zstd.h>
#include <zstd_errors.h>

constexpr int WINDOW_LOG_MAX = 31; /* libzstd's maximum */
constexpr int BLOCK_HEADER_SIZE = 3;
constexpr int CHECKSUM_SIZE = 4;
constexpr int RUN_BLOCK = 1;

enum { HAS_CHECKSUM = 0x04, SINGLE_SEGMENT = 0x20 };

static size_t get_header_size(uint8_t flags)
{
    static const uint8_t dictionary_id_sizes[] = {0, 1, 2, 4};
    static const uint8_t content_size_sizes[] = {0, 2, 4, 8};
    size_t content_size_size = content_size_sizes[flags >> 6];

    /* A single segment has no window byte, but has at least one of content size. */
    return 5U + dictionary_id_sizes[flags & 3] +
           (flags & SINGLE_SEGMENT ? MAX(content_size_size, 1) : content_size_size + 1);
}

static size_t get_block_size(uint32_t header, uint8_t flags, bool *last)
{
    size_t size = BLOCK_HEADER_SIZE + ((header >> 1 & 3) == RUN_BLOCK ? 1 : header >> 3);

    *last = header & 1;
    return *last && flags & HAS_CHECKSUM ? size + CHECKSUM_SIZE : size;
}

static int zstd_transfer(void *library, struct sm_input_buffer *input, struct sm_transfer *transfer,
                         struct sm_error *err)
{
    ZSTD_inBuffer from = {input->data, transfer->stored_size, 0};
    ZSTD_outBuffer to = {transfer->out, transfer->decoded_size, 0};
    size_t result = ZSTD_decompressStream(library, &to, &from);

    if (ZSTD_getErrorCode(result) == ZSTD_error_memory_allocation)
        return sm_fail_in(err, ENOMEM, input->path, "out of memory for a zstd frame's window");
    if (ZSTD_isError(result))
        return sm_input_failf(input, input->offset, err, "the zstd data cannot be decoded: %s",
                              ZSTD_getErrorName(result));
    transfer->stored_size = from.pos;
    transfer->decoded_size = to.pos;
    transfer->frame_ended = result == 0;
    return 0;
}

static const struct sm_frame_syntax syntax = {
    .name = "zstd",
    .magic = "\x28\xb5\x2f\xfd",
    .has_restart_points = true,
    .header_size = get_header_size,
    .block_header_size = BLOCK_HEADER_SIZE,
    .block_size = get_block_size,
    .transfer = zstd_transfer,
};

static bool zstd_detect(struct sm_bytes head)
{
    return sm_frame_decoder_detect(&syntax, head);
}

static void zstd_release(void *decoder)
{
    struct sm_frame_decoder *frames = decoder;

    ZSTD_freeDCtx(frames->library);
}

static size_t zstd_get_memory_size(const void *decoder)
{
    const struct sm_frame_decoder *frames = decoder;

    return sizeof *frames + ZSTD_sizeof_DCtx(frames->library);
}

static int zstd_start(void *decoder, struct sm_input_buffer *input, uint64_t stored_bit,
                      struct sm_bytes, struct sm_error *err)
{
    struct sm_frame_decoder *frames = decoder;

    if (!frames->library && !(frames->library = ZSTD_createDCtx()))
        return sm_fail_memory(err);
    ZSTD_DCtx_reset(frames->library, ZSTD_reset_session_only);
    if (ZSTD_isError(ZSTD_DCtx_setParameter(frames->library, ZSTD_d_windowLogMax, WINDOW_LOG_MAX)))
        return sm_fail_memory(err);
    sm_frame_decoder_start(frames, input, stored_bit);
    return 0;
}

/* A search hint encodes a cursor in the unit at floor_bit, with the flag that the block size
 * depends on. */
static uint64_t pack_hint(const struct sm_frame_cursor *cursor)
{
    return cursor->offset << 3 | (cursor->flags & HAS_CHECKSUM) | cursor->previous_part;
}

static struct sm_frame_cursor unpack_hint(uint64_t hint)
{
    return (struct sm_frame_cursor){.offset = hint >> 3,
                                    .flags = hint & HAS_CHECKSUM,
                                    .previous_part = (enum sm_part)(hint & 3)};
}

static int zstd_find(struct sm_input_buffer *input, struct sm_unit_search *search,
                     struct sm_error *err)
{
    struct sm_frame_cursor cursor = {.offset = search->floor_bit / 8};

    if (search->hint)
        cursor = unpack_hint(search->hint);
    search->found_bit = search->floor_bit;
    while (cursor.offset <= search->target_bit / 8) {
        uint64_t bit = cursor.offset * 8;
        bool restart = !sm_frame_cursor_is_inside(&cursor);
        uint8_t head[SM_PART_HEAD_SIZE];
        ssize_t count = sm_input_peek(input, head, sizeof head, cursor.offset, err);

        if (count < 0)
            return -1;
        if (!sm_frame_cursor_advance(&syntax, &cursor, head, (size_t)count) ||
            cursor.offset > input->stored_size)
            break;
        if (restart && sm_is_indexed_boundary(search->found_bit, bit, search->unit_size_bits))
            search->found_bit = bit;
        if (search->found_bit == search->floor_bit)
            search->hint = pack_hint(&cursor);
    }
    return 0;
}

const struct sm_codec sm_codec_zstd = {
    .name = "zstd",
    .extensions = ".zst .zstd",
    .splittable = true,
    .detect = zstd_detect,
    .decoder_size = sizeof(struct sm_frame_decoder),
    .variant = &syntax,
    .release = zstd_release,
    .memory = zstd_get_memory_size,
    .start = zstd_start,
    .decode = sm_frame_decoder_decode,
    .find = zstd_find,
};
