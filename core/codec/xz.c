/* Sequential xz decoder: any number of streams and their padding, with no block boundaries.
 * Inspection assigns a file with several blocks to xz_blocks.c. */
#include "codec/registry.h"
#include "codec/xz_index.h"

static int xz_inspect(struct sm_input_buffer *input, const struct sm_codec **codec,
                      struct sm_error *err)
{
    SM_AUTO_FREE sm_block_list blocks = {};

    if (sm_xz_list_blocks(input, 2, &blocks, err) < 0)
        return -1;
    if (blocks.count > 1)
        *codec = &sm_codec_xz_blocks;
    return 0;
}

/* Merges all blocks into one entry, as this decoder reports no restart points. Its decoded size
 * avoids a pass over the file before the first split point. */
static int xz_list(struct sm_input_buffer *input, sm_block_list *blocks, struct sm_error *err)
{
    if (sm_xz_list_blocks(input, SIZE_MAX, blocks, err) < 0)
        return -1;
    for (; blocks->count > 1; blocks->count--) {
        uint64_t *total = &blocks->items[0].decoded_size;
        *total = MIN(*total + blocks->items[blocks->count - 1].decoded_size, INT64_MAX);
    }
    return 0;
}

static size_t xz_get_memory_size(const void *decoder)
{
    return sizeof(lzma_stream) + MIN(lzma_memusage(decoder), SM_LZMA_MEMORY_LIMIT);
}

static int xz_start(void *decoder, struct sm_input_buffer *input, uint64_t stored_bit,
                    struct sm_bytes, struct sm_error *err)
{
    lzma_ret result = lzma_stream_decoder(decoder, SM_LZMA_MEMORY_LIMIT,
                                          LZMA_CONCATENATED | LZMA_TELL_UNSUPPORTED_CHECK);

    sm_input_seek(input, stored_bit / 8);
    return sm_lzma_check(result, input, err) < 0 ? -1 : sm_input_require(input, 1, err);
}

static int xz_decode(void *decoder, struct sm_input_buffer *input, void *out, size_t size,
                     struct sm_decode_result *step, struct sm_error *err)
{
    int ended = sm_lzma_run(decoder, input, out, &size, err);

    *step = (struct sm_decode_result){.size = size, .stop = ended ? SM_STOP_END : SM_STOP_INSIDE};
    return MIN(ended, 0);
}

const struct sm_codec sm_codec_xz = {
    .name = "xz",
    .extensions = ".xz",
    .detect = sm_xz_detect,
    .inspect = xz_inspect,
    .decoder_size = sizeof(lzma_stream),
    .release = sm_xz_release,
    .memory = xz_get_memory_size,
    .start = xz_start,
    .decode = xz_decode,
    .list = xz_list,
};
