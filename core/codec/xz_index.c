/* A stream is a header, blocks, an index and a footer. The footer gives the index's size and the
 * index the stream's, so a file's streams are found from its end. Zeros may follow each. */
#include "codec/xz_index.h"

#include "codec/endian.h"

constexpr int ALIGNMENT = 4;

int sm_lzma_check(lzma_ret result, struct sm_input_buffer *input, struct sm_error *err)
{
    switch (result) {
    case LZMA_OK:
        return 0;
    case LZMA_MEM_ERROR:
        return sm_fail_memory(err);
    case LZMA_MEMLIMIT_ERROR:
        return sm_fail_in(err, E2BIG, input->path,
                          "at stored byte %" PRIu64 ": the xz dictionary or index is over 2 GiB",
                          input->offset);
    case LZMA_BUF_ERROR:
        return sm_input_fail(input, input->offset,
                             "the xz data is truncated, or has trailing garbage", err);
    case LZMA_OPTIONS_ERROR:
    case LZMA_UNSUPPORTED_CHECK:
        return sm_input_fail(input, input->offset, "the xz data needs a newer liblzma", err);
    default:
        return sm_input_fail(input, input->offset,
                             "the xz data is corrupt, or has trailing garbage", err);
    }
}

int sm_lzma_run(lzma_stream *coder, struct sm_input_buffer *input, void *out, size_t *size,
                struct sm_error *err)
{
    lzma_ret result = LZMA_OK;

    coder->next_out = out;
    coder->avail_out = *size;
    while (result == LZMA_OK && (coder->avail_out || !out)) {
        if (sm_input_fill(input, 1, err) < 0)
            return -1;
        coder->next_in = input->data;
        coder->avail_in = input->size;
        result = lzma_code(coder, input->size ? LZMA_RUN : LZMA_FINISH);
        sm_input_consume(input, input->size - coder->avail_in);
    }
    *size -= coder->avail_out;
    return result == LZMA_STREAM_END ? 1 : sm_lzma_check(result, input, err);
}

bool sm_xz_detect(struct sm_bytes head)
{
    return SM_MATCHES_MAGIC(head.data, head.size, "\xfd\x37zXZ\0");
}

void sm_xz_release(void *decoder)
{
    lzma_end(decoder);
}

int sm_xz_read_header(struct sm_input_buffer *input, lzma_stream_flags *flags, struct sm_error *err)
{
    if (sm_input_expect(input, sm_xz_detect, LZMA_STREAM_HEADER_SIZE, "xz", err) < 0 ||
        sm_lzma_check(lzma_stream_header_decode(flags, input->data), input, err) < 0)
        return -1;
    sm_input_consume(input, LZMA_STREAM_HEADER_SIZE);
    return lzma_check_is_supported(flags->check)
               ? 0
               : sm_lzma_check(LZMA_UNSUPPORTED_CHECK, input, err);
}

int sm_xz_read_index(struct sm_input_buffer *input, lzma_index **index, struct sm_error *err)
{
    lzma_stream coder = LZMA_STREAM_INIT;
    int result = sm_lzma_check(lzma_index_decoder(&coder, index, SM_LZMA_MEMORY_LIMIT), input, err);

    if (result == 0)
        result = sm_lzma_run(&coder, input, nullptr, &(size_t){}, err);
    lzma_end(&coder);
    return MIN(result, 0);
}

/* Moves `*end` back over any padding, to the end of a footer, and decodes it into `footer`. */
static int find_footer(struct sm_input_buffer *input, uint64_t *end, lzma_stream_flags *footer,
                       struct sm_error *err)
{
    for (; *end >= 2 * LZMA_STREAM_HEADER_SIZE && *end % ALIGNMENT == 0; *end -= ALIGNMENT) {
        sm_input_seek(input, *end - LZMA_STREAM_HEADER_SIZE);
        if (sm_input_require(input, LZMA_STREAM_HEADER_SIZE, err) < 0)
            return -1;
        if (sm_load_little_endian(input->data + LZMA_STREAM_HEADER_SIZE - ALIGNMENT, ALIGNMENT) ==
            0)
            continue;
        if (lzma_stream_footer_decode(footer, input->data) == LZMA_OK &&
            footer->backward_size <= input->offset)
            return 0;
        break;
    }
    sm_input_seek(input, *end);
    return sm_lzma_check(LZMA_BUF_ERROR, input, err);
}

/* Appends the blocks of the stream that ends at `*end`, and sets `*end` to its start. */
static int list_stream(struct sm_input_buffer *input, uint64_t *end, lzma_index **index,
                       sm_block_list *blocks, struct sm_error *err)
{
    lzma_stream_flags footer = {};
    lzma_stream_flags header;

    if (find_footer(input, end, &footer, err) < 0)
        return -1;
    sm_input_seek(input, input->offset - footer.backward_size);
    if (sm_xz_read_index(input, index, err) < 0)
        return -1;
    if (lzma_index_size(*index) != footer.backward_size || lzma_index_stream_size(*index) > *end)
        return sm_lzma_check(LZMA_DATA_ERROR, input, err);
    *end -= lzma_index_stream_size(*index);
    sm_input_seek(input, *end);
    if (sm_xz_read_header(input, &header, err) < 0 ||
        sm_lzma_check(lzma_stream_flags_compare(&header, &footer), input, err) < 0)
        return -1;
    lzma_index_iter at;
    for (lzma_index_iter_init(&at, *index); !lzma_index_iter_next(&at, LZMA_INDEX_ITER_BLOCK);) {
        struct sm_block_entry block = {(*end + at.block.compressed_stream_offset) * 8,
                                       at.block.uncompressed_size, (uint8_t)header.check};
        if (SM_PUSH(*blocks, err, block) < 0)
            return -1;
    }
    return 0;
}

int sm_xz_list_blocks(struct sm_input_buffer *input, size_t min_count, sm_block_list *blocks,
                      struct sm_error *err)
{
    uint64_t end = input->stored_size;
    int result = 0;

    do {
        lzma_index *index = nullptr;
        result = list_stream(input, &end, &index, blocks, err);
        lzma_index_end(index, nullptr);
    } while (result == 0 && end && blocks->count < min_count);
    return result;
}
