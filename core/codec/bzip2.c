/* bzip2, one block at a time. libbz2 decodes only whole streams, so each block is shifted to a byte
 * boundary and passed to a new decoder after a synthetic stream header.
 *
 * libbz2 reads all of a block, and no byte more, before it writes anything. So when it stops
 * consuming input, the block ends within the last byte consumed, and the next magic number gives
 * the exact bit. Decoding therefore never scans, and ignores magic numbers inside a block. */
#include "codec/bzip2.h"

#include "codec/endian.h"
#include "codec/registry.h"

#include <bzlib.h>
#include <limits.h>

constexpr int MARKER_BITS = SM_BZIP2_MAGIC_BITS + SM_BZIP2_CRC_BITS;
constexpr size_t SHIFT_SIZE = 4 * SM_KIB;

struct decoder {
    bz_stream stream;
    /* libbz2 allocates its state and a 3.6 MB table. Reusing them saves 900 page faults per block.
     */
    struct sm_buffer allocations[2];
    size_t allocation_count;
    bool in_block;         /* libbz2 has read a block, and is writing it */
    uint64_t block_bit;    /* where the present block starts; 0 before the first is found */
    uint64_t near_end_bit; /* it ends here, or up to 7 bits earlier */
    uint32_t block_crc;
};

static bool bzip2_detect(struct sm_bytes head)
{
    if (!SM_MATCHES_MAGIC(head.data, head.size, "BZh") ||
        (head.size > 3 && (head.data[3] < '1' || head.data[3] > '9')))
        return false;
    return head.size <= SM_BZIP2_HEADER_SIZE ||
           SM_MATCHES_MAGIC(head.data + 4, head.size - 4, "\x31\x41\x59\x26\x53\x59") ||
           SM_MATCHES_MAGIC(head.data + 4, head.size - 4, "\x17\x72\x45\x38\x50\x90");
}

static void *allocate_cached(void *context, int count, int item_size)
{
    struct decoder *decoder = context;

    if (decoder->allocation_count == SM_COUNT(decoder->allocations))
        return nullptr;
    struct sm_buffer *allocation = &decoder->allocations[decoder->allocation_count++];
    allocation->failed = false;
    return sm_buffer_reserve(allocation, (size_t)count * (size_t)item_size);
}

static void skip_free(void *, void *)
{
}

static void bzip2_release(void *context)
{
    struct decoder *decoder = context;

    for (size_t i = 0; i < SM_COUNT(decoder->allocations); i++)
        sm_buffer_free(&decoder->allocations[i]);
}

static size_t bzip2_get_memory_size(const void *context)
{
    const struct decoder *decoder = context;

    return sizeof *decoder + decoder->allocations[0].capacity + decoder->allocations[1].capacity;
}

static int bzip2_start(void *context, struct sm_input_buffer *input, uint64_t stored_bit,
                       struct sm_bytes, struct sm_error *)
{
    struct decoder *decoder = context;

    sm_input_seek(input, stored_bit / 8);
    decoder->in_block = false;
    decoder->block_bit = stored_bit;
    return 0;
}

/* The magic number and CRC that start a block or end a stream. */
struct marker {
    uint64_t bit;
    uint64_t magic;
    uint32_t crc;
};

/* Reads the marker that starts between `first_bit` and `last_bit` inclusive. No magic number
 * overlaps itself or the other within a byte, so at most one offset matches. */
static int read_marker(struct sm_input_buffer *input, uint64_t first_bit, uint64_t last_bit,
                       struct marker *marker, struct sm_error *err)
{
    for (marker->bit = first_bit; marker->bit <= last_bit; marker->bit++) {
        sm_input_seek(input, marker->bit / 8);
        if (sm_input_require(input, howmany(marker->bit % 8 + MARKER_BITS, 8), err) < 0)
            return -1;

        struct sm_bits bits = {input->data, input->size, marker->bit % 8};
        marker->magic = sm_bits_read(&bits, SM_BZIP2_MAGIC_BITS);
        marker->crc = (uint32_t)sm_bits_read(&bits, SM_BZIP2_CRC_BITS);
        if (marker->magic == SM_BZIP2_BLOCK_MAGIC || marker->magic == SM_BZIP2_END_MAGIC)
            return 0;
    }
    return sm_input_fail(input, last_bit / 8, "a bzip2 block's magic number is corrupt", err);
}

static int fail_checksum(struct sm_input_buffer *input, uint64_t bit, struct sm_error *err)
{
    return sm_input_fail(input, bit / 8, "the bzip2 checksum is wrong", err);
}

/* From the start of a stream, skips empty streams up to a block or the end of input. */
static int find_next_block(struct sm_input_buffer *input, struct sm_decode_result *step,
                           struct sm_error *err)
{
    int has_more = 1;

    while (input->offset == 0 || (has_more = sm_input_has_more(input, err)) > 0) {
        uint64_t bit = (input->offset + SM_BZIP2_HEADER_SIZE) * 8;
        struct marker marker;

        if (sm_input_expect(input, bzip2_detect, SM_BZIP2_HEADER_SIZE, "bzip2", err) < 0 ||
            read_marker(input, bit, bit, &marker, err) < 0)
            return -1;
        if (marker.magic == SM_BZIP2_BLOCK_MAGIC) {
            step->stop = SM_STOP_RESTART;
            step->stored_bit = bit;
            return 0;
        }
        if (marker.crc != 0)
            return fail_checksum(input, bit, err);
        sm_input_consume(input, MARKER_BITS / 8);
    }
    step->stop = SM_STOP_END;
    return has_more;
}

/* Passes `size` bytes to libbz2 with no output space. Returns the count consumed, or -1. */
static ssize_t submit_input(struct decoder *decoder, struct sm_input_buffer *input,
                            const void *data, size_t size, struct sm_error *err)
{
    decoder->stream.next_in = (char *)data;
    decoder->stream.avail_in = (unsigned)size;
    decoder->stream.avail_out = 0;

    int result = BZ2_bzDecompress(&decoder->stream);
    size_t left = decoder->stream.avail_in;
    decoder->stream.next_in = nullptr;
    decoder->stream.avail_in = 0;
    if (result == BZ_MEM_ERROR)
        return sm_fail_memory(err);
    if (result != BZ_OK)
        return sm_input_fail(input, decoder->block_bit / 8, "the bzip2 block is corrupt", err);
    return (ssize_t)(size - left);
}

static int read_block(struct decoder *decoder, struct sm_input_buffer *input, struct sm_error *err)
{
    unsigned shift = decoder->block_bit % 8;
    struct marker marker;

    if (read_marker(input, decoder->block_bit, decoder->block_bit, &marker, err) < 0)
        return -1;
    decoder->block_crc = marker.crc;
    decoder->allocation_count = 0;
    decoder->stream =
        (bz_stream){.bzalloc = allocate_cached, .bzfree = skip_free, .opaque = decoder};
    if (BZ2_bzDecompressInit(&decoder->stream, 0, 0) != BZ_OK)
        return sm_fail_memory(err);
    /* The stream's header may be far back in the file, and level 9 accepts any block. */
    if (submit_input(decoder, input, "BZh9", SM_BZIP2_HEADER_SIZE, err) < 0)
        return -1;

    /* The block may end in the last byte that libbz2 took, so that byte stays buffered. */
    for (size_t kept_size = 0; !decoder->in_block; kept_size = 1) {
        uint8_t shifted[SHIFT_SIZE];

        if (sm_input_require(input, kept_size + 2, err) < 0)
            return -1;
        const uint8_t *data = input->data + kept_size;
        size_t size = MIN(input->size - kept_size - 1, sizeof shifted);
        for (size_t i = 0; i < size; i++)
            shifted[i] = (uint8_t)(data[i] << shift | data[i + 1] >> (8 - shift));
        ssize_t taken = submit_input(decoder, input, shifted, size, err);
        if (taken < 0)
            return -1;
        sm_input_consume(input, kept_size + (size_t)taken - 1);
        decoder->in_block = (size_t)taken < size;
    }
    decoder->near_end_bit = (input->offset + 1) * 8 + shift;
    return 0;
}

static int end_block(struct decoder *decoder, struct sm_input_buffer *input,
                     struct sm_decode_result *step, struct sm_error *err)
{
    struct marker marker;

    if (read_marker(input, decoder->near_end_bit - 7, decoder->near_end_bit, &marker, err) < 0)
        return -1;
    step->stop = SM_STOP_RESTART;
    step->stored_bit = marker.bit;
    step->partial_crc.part = decoder->block_crc;
    if (marker.magic == SM_BZIP2_END_MAGIC) {
        step->partial_crc.closes = true;
        step->partial_crc.whole = marker.crc;
        sm_input_seek(input, howmany(marker.bit + MARKER_BITS, 8));
        if (find_next_block(input, step, err) < 0)
            return -1;
    }
    decoder->in_block = false;
    decoder->block_bit = step->stored_bit;
    return 0;
}

static int bzip2_decode(void *context, struct sm_input_buffer *input, void *out, size_t size,
                        struct sm_decode_result *step, struct sm_error *err)
{
    struct decoder *decoder = context;

    *step = (struct sm_decode_result){};
    if (decoder->block_bit == 0) {
        if (find_next_block(input, step, err) < 0)
            return -1;
        if (step->stop == SM_STOP_END)
            return 0;
        decoder->block_bit = step->stored_bit;
        *step = (struct sm_decode_result){};
    }
    if (!decoder->in_block && read_block(decoder, input, err) < 0)
        return -1;

    size = MIN(size, UINT_MAX);
    decoder->stream.next_out = out;
    decoder->stream.avail_out = (unsigned)size;
    if (BZ2_bzDecompress(&decoder->stream) != BZ_OK)
        return fail_checksum(input, decoder->block_bit, err);
    step->size = size - decoder->stream.avail_out;
    return step->size < size ? end_block(decoder, input, step, err) : 0;
}

static uint32_t bzip2_combine_crc(uint32_t checksum_in, uint32_t part)
{
    return (checksum_in << 1 | checksum_in >> 31) ^ part;
}

const struct sm_codec sm_codec_bzip2 = {
    .name = "bzip2",
    .extensions = ".bz2",
    .splittable = true,
    .every_restart = true,
    .hadoop_splits = true,
    .small_units = true,
    .detect = bzip2_detect,
    .decoder_size = sizeof(struct decoder),
    .release = bzip2_release,
    .memory = bzip2_get_memory_size,
    .start = bzip2_start,
    .decode = bzip2_decode,
    .find = sm_bzip2_find,
    .combine_crc = bzip2_combine_crc,
};
