#include "codec/decompressor.h"

int sm_codec_start(const struct sm_codec *codec, void **decoder, struct sm_input_buffer *input,
                   uint64_t stored_bit, struct sm_bytes snapshot, struct sm_error *err)
{
    if (!*decoder) {
        if (!(*decoder = malloc(codec->decoder_size)))
            return sm_fail_memory(err);
        memset(*decoder, 0, codec->decoder_size - codec->uninitialized_size);
        memcpy(*decoder, (const void *)&codec->variant, sizeof codec->variant);
    }
    return codec->start(*decoder, input, stored_bit, snapshot, err);
}

void sm_codec_free_decoder(const struct sm_codec *codec, void *decoder)
{
    if (decoder && codec->release)
        codec->release(decoder);
    free(decoder);
}

int sm_decompressor_start(struct sm_decompressor *decompressor, const struct sm_codec *codec,
                          struct sm_input_buffer input, struct sm_error *err)
{
    decompressor->codec = codec;
    decompressor->input = input;
    if (!codec)
        return 0;
    return sm_codec_start(codec, &decompressor->state, &decompressor->input, 0, (struct sm_bytes){},
                          err);
}

void sm_decompressor_free(struct sm_decompressor *decompressor)
{
    sm_codec_free_decoder(decompressor->codec, decompressor->state);
    sm_input_free(&decompressor->input);
    sm_buffer_free(&decompressor->decoded);
}

int sm_decompressor_step(struct sm_decompressor *decompressor, size_t size, struct sm_error *err)
{
    const struct sm_codec *codec = decompressor->codec;
    struct sm_input_buffer *input = &decompressor->input;
    struct sm_decode_result *step = &decompressor->step;
    char *out = sm_buffer_reserve(&decompressor->decoded, size);

    if (!out)
        return sm_fail_memory(err);
    if (codec->decode(decompressor->state, input, out, size, step, err) < 0)
        return -1;
    decompressor->decoded.size += step->size;
    if (step->stop >= SM_STOP_RESTART &&
        !sm_codec_add_crc(codec, &decompressor->combined_crc, step->partial_crc))
        return sm_input_fail(input, input->offset, "the stream's checksum is wrong", err);
    return 0;
}

static int fill_plain(const struct sm_input_buffer *input, struct sm_buffer *head, size_t size,
                      struct sm_error *err)
{
    size_t end = input->is_end_known ? MIN(size, input->stored_size) : size;
    size_t missing_size = end - MIN(end, head->size);
    char *out = sm_buffer_reserve(head, missing_size + 1);

    if (!out)
        return sm_fail_memory(err);
    ssize_t count =
        missing_size ? input->read(input->context, out, missing_size, head->size, false, err) : 0;
    head->size += (size_t)MAX(count, 0);
    return count < 0 ? -1 : 0;
}

int sm_decompressor_fill(struct sm_decompressor *decompressor, size_t size, struct sm_error *err)
{
    if (!decompressor->codec)
        return fill_plain(&decompressor->input, &decompressor->decoded, size, err);
    while (decompressor->decoded.size < size && decompressor->step.stop != SM_STOP_END)
        if (sm_decompressor_step(decompressor, size - decompressor->decoded.size, err) < 0)
            return -1;
    return 0;
}

int sm_codec_decode_all(const struct sm_codec *codec, void **decoder, struct sm_bytes stored,
                        size_t limit, struct sm_buffer *out, struct sm_error *err)
{
    struct sm_decompressor decompressor = {.state = *decoder, .decoded = *out};
    const struct sm_buffer *decoded = &decompressor.decoded;
    int result = sm_decompressor_start(&decompressor, codec, sm_input_from_memory(stored), err);

    while (result == 0 && decompressor.step.stop != SM_STOP_END) {
        size_t step_size = MAX((decoded->size - out->size) / 2, 64 * SM_KIB);

        result = sm_decompressor_step(&decompressor, step_size, err);
        if (decoded->size - out->size > limit)
            result = sm_fail(err, E2BIG, "the %s data decodes to more than %zu bytes", codec->name,
                             limit);
    }
    *decoder = decompressor.state;
    *out = *decoded;
    return result;
}
