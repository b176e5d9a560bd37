#include "codec/chunk_decoder.h"

#include <lz4.h>
#include <snappy-c.h>

/* Maximum compression ratios, which bound the allocation that a corrupt length can cause. */
constexpr int SNAPPY_RATIO_MAX = 22;
constexpr int LZ4_RATIO_MAX = 255;

static int require_chunk(struct sm_input_buffer *input, size_t stored_size, struct sm_error *err)
{
    if (stored_size == 0 || stored_size > SM_CHUNK_MAX)
        return sm_input_fail(input, input->offset, "a chunk's length is 0 or over 64 MiB", err);
    return sm_input_require(input, stored_size, err);
}

int sm_chunk_decode_snappy(struct sm_chunks *chunks, struct sm_input_buffer *input,
                           size_t stored_size, size_t decoded_max, struct sm_error *err)
{
    size_t size = 0;

    if (require_chunk(input, stored_size, err) < 0)
        return -1;
    const char *stored = (const char *)input->data;
    if (snappy_uncompressed_length(stored, stored_size, &size) != SNAPPY_OK ||
        size > MIN(decoded_max, stored_size * SNAPPY_RATIO_MAX))
        return sm_input_fail(input, input->offset, "the Snappy chunk's decoded size is wrong", err);
    char *destination = sm_buffer_reserve(&chunks->decoded, size);
    if (!destination)
        return sm_fail_memory(err);
    if (snappy_uncompress(stored, stored_size, destination, &size) != SNAPPY_OK)
        return sm_input_fail(input, input->offset, "the Snappy chunk is corrupt", err);
    chunks->decoded.size = size;
    sm_input_consume(input, stored_size);
    return 0;
}

int sm_chunk_decode_lz4(struct sm_chunks *chunks, struct sm_input_buffer *input, size_t stored_size,
                        size_t decoded_max, struct sm_error *err)
{
    if (require_chunk(input, stored_size, err) < 0)
        return -1;
    size_t capacity = MIN(decoded_max, (uint64_t)stored_size * LZ4_RATIO_MAX);
    char *destination = sm_buffer_reserve(&chunks->decoded, capacity);
    if (!destination)
        return sm_fail_memory(err);
    int size = LZ4_decompress_safe((const char *)input->data, destination, (int)stored_size,
                                   (int)capacity);
    if (size < 0)
        return sm_input_fail(input, input->offset, "the LZ4 chunk is corrupt", err);
    chunks->decoded.size = (size_t)size;
    sm_input_consume(input, stored_size);
    return 0;
}

int sm_chunk_read_word(struct sm_input_buffer *input,
                       uint32_t (*parse)(const void *data, size_t size), uint32_t *word,
                       struct sm_error *err)
{
    if (sm_input_require(input, sizeof *word, err) < 0)
        return -1;
    *word = parse(input->data, sizeof *word);
    sm_input_consume(input, sizeof *word);
    return 0;
}

void sm_chunks_release(void *decoder)
{
    struct sm_chunks *chunks = decoder;

    sm_buffer_free(&chunks->decoded);
}

size_t sm_chunks_get_memory_size(const void *decoder)
{
    const struct sm_chunks *chunks = decoder;

    return sizeof *chunks + chunks->decoded.capacity;
}

int sm_chunks_start(void *decoder, struct sm_input_buffer *input, uint64_t stored_bit,
                    struct sm_bytes, struct sm_error *)
{
    struct sm_chunks *chunks = decoder;

    sm_input_seek(input, stored_bit / 8);
    if (chunks->decoded.failed)
        sm_buffer_free(&chunks->decoded);
    chunks->decoded.size = chunks->served_size = chunks->announced_size = chunks->empty_count = 0;
    return 0;
}

int sm_chunks_decode(void *decoder, struct sm_input_buffer *input, void *out, size_t size,
                     struct sm_decode_result *step, struct sm_error *err)
{
    struct sm_chunks *chunks = decoder;

    *step = (struct sm_decode_result){};
    if (chunks->served_size == chunks->decoded.size) {
        chunks->served_size = chunks->decoded.size = 0;
        if (chunks->framing->read(chunks, input, err) < 0)
            return -1;
    }
    step->size = MIN(size, chunks->decoded.size - chunks->served_size);
    if (step->size)
        memcpy(out, chunks->decoded.data + chunks->served_size, step->size);
    chunks->served_size += step->size;
    if (chunks->served_size < chunks->decoded.size)
        return 0;
    return sm_report_block_end(input, chunks->announced_size > 0, false, step, err);
}
