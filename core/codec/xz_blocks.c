/* xz in several blocks, as `xz -T` writes it, or in several streams. Each block is a restart point,
 * and contains no block boundary.
 *
 * A decoder that starts in mid-stream cannot compare the stream's index with all its blocks.
 * core/stream checks each block against the result of `list`, which comes from that index. */
#include "base/compare.h"
#include "codec/endian.h"
#include "codec/registry.h"
#include "codec/xz_index.h"

constexpr int PADDING_SIZE = 4;
constexpr int INDEX_INDICATOR = 0;

struct decoder {
    lzma_stream coder; /* first, for sm_xz_release */
    lzma_block block;  /* the coder keeps a pointer to it */
    lzma_check check;
    uint64_t memory;
    enum { BEFORE_STREAM, BEFORE_BLOCK, IN_BLOCK, AT_END } state;
};

static size_t get_memory_size(const void *state)
{
    const struct decoder *decoder = state;

    return sizeof *decoder + decoder->memory;
}

static int start_decoder(void *state, struct sm_input_buffer *input, uint64_t stored_bit,
                         struct sm_bytes snapshot, struct sm_error *err)
{
    struct decoder *decoder = state;

    sm_input_seek(input, stored_bit / 8);
    decoder->state = stored_bit ? BEFORE_BLOCK : BEFORE_STREAM;
    decoder->check = stored_bit ? (lzma_check)snapshot.data[0] : LZMA_CHECK_NONE;
    return sm_input_require(input, 1, err);
}

/* Consumes an index, a footer and any padding. */
static int end_stream(struct sm_input_buffer *input, struct sm_error *err)
{
    lzma_stream_flags footer;
    lzma_index *index = nullptr;
    int result = sm_xz_read_index(input, &index, err);

    lzma_index_end(index, nullptr);
    if (result < 0 || sm_input_require(input, LZMA_STREAM_HEADER_SIZE, err) < 0 ||
        sm_lzma_check(lzma_stream_footer_decode(&footer, input->data), input, err) < 0)
        return -1;
    sm_input_consume(input, LZMA_STREAM_HEADER_SIZE);
    while ((result = sm_input_fill(input, PADDING_SIZE, err)) == 0 && input->size >= PADDING_SIZE &&
           sm_load_little_endian(input->data, PADDING_SIZE) == 0)
        sm_input_consume(input, PADDING_SIZE);
    return result;
}

/* Moves to the next block's header, or to the end of the file. */
static int find_block(struct decoder *decoder, struct sm_input_buffer *input, struct sm_error *err)
{
    while (decoder->state != AT_END) {
        if (decoder->state == BEFORE_STREAM) {
            lzma_stream_flags header;
            if (sm_xz_read_header(input, &header, err) < 0)
                return -1;
            decoder->check = header.check;
        }
        decoder->state = BEFORE_BLOCK;
        if (sm_input_require(input, 1, err) < 0)
            return -1;
        if (input->data[0] != INDEX_INDICATOR)
            break;
        int has_more = end_stream(input, err) < 0 ? -1 : sm_input_has_more(input, err);
        if (has_more < 0)
            return -1;
        decoder->state = has_more ? BEFORE_STREAM : AT_END;
    }
    return 0;
}

static int begin_block(struct decoder *decoder, struct sm_input_buffer *input, struct sm_error *err)
{
    lzma_filter filters[LZMA_FILTERS_MAX + 1];
    lzma_block *block = &decoder->block;

    *block = (lzma_block){.header_size = lzma_block_header_size_decode(input->data[0]),
                          .check = decoder->check,
                          .filters = filters};
    int result = sm_input_require(input, block->header_size, err);
    if (result == 0)
        result = sm_lzma_check(lzma_block_header_decode(block, nullptr, input->data), input, err);
    if (result == 0) {
        uint64_t needed = lzma_raw_decoder_memusage(filters);
        bool exceeds_limit = needed > SM_LZMA_MEMORY_LIMIT && needed != UINT64_MAX;
        result = sm_lzma_check(exceeds_limit ? LZMA_MEMLIMIT_ERROR
                                             : lzma_block_decoder(&decoder->coder, block),
                               input, err);
        for (size_t i = 0; filters[i].id != LZMA_VLI_UNKNOWN; i++)
            free(filters[i].options);
        decoder->memory = result == 0 ? needed : 0;
        decoder->state = IN_BLOCK;
        sm_input_consume(input, block->header_size);
    }
    block->filters = nullptr;
    return result;
}

static int decode_block(void *state, struct sm_input_buffer *input, void *out, size_t size,
                        struct sm_decode_result *step, struct sm_error *err)
{
    struct decoder *decoder = state;

    *step = (struct sm_decode_result){};
    if (decoder->state != IN_BLOCK &&
        (find_block(decoder, input, err) < 0 ||
         (decoder->state == BEFORE_BLOCK && begin_block(decoder, input, err) < 0)))
        return -1;
    if (decoder->state == IN_BLOCK) {
        int ended = sm_lzma_run(&decoder->coder, input, out, &size, err);
        step->size = size;
        if (ended <= 0)
            return ended;
        if (find_block(decoder, input, err) < 0)
            return -1;
    }
    step->stop = decoder->state == AT_END ? SM_STOP_END : SM_STOP_RESTART;
    step->stored_bit = input->offset * 8;
    return 0;
}

static int list_blocks(struct sm_input_buffer *input, sm_block_list *blocks, struct sm_error *err)
{
    if (sm_xz_list_blocks(input, SIZE_MAX, blocks, err) < 0)
        return -1;
    SM_SORT(*blocks, sm_compare_leading_uint64); /* by start_bit */
    return 0;
}

const struct sm_codec sm_codec_xz_blocks = {
    .name = "xz-blocks",
    .splittable = true,
    .decoder_size = sizeof(struct decoder),
    .release = sm_xz_release,
    .memory = get_memory_size,
    .start = start_decoder,
    .decode = decode_block,
    .list = list_blocks,
};
