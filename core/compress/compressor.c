/* Buffers input into blocks for a block encoder. All blocks are full except the last before a
 * flush, so the output does not depend on the sizes of the writes. */
#include "splitmount_output.h"

#include "base/writer.h"
#include "compress/block_encoder.h"

/* Encoded bytes are written once this many have accumulated. */
constexpr size_t BATCH_SIZE = 128 * SM_KIB;

static const struct sm_block_encoder *const encoders[] = {
    &sm_block_encoder_bgzf, &sm_block_encoder_bgzf_stored, &sm_block_encoder_warc_gzip,
    &sm_block_encoder_zstd};

struct sm_compressor {
    const struct sm_block_encoder *encoder;
    struct sm_writer writer;
    struct sm_buffer block;
    struct sm_buffer encoded;
    bool has_encoded;
    max_align_t state[];
};

const char *sm_compressor_for(const char *file_name)
{
    for (size_t row = 0; row < SM_COUNT(encoders); row++)
        if (sm_match_extension(sm_bytes_of(file_name), encoders[row]->extensions))
            return encoders[row]->codec;
    return nullptr;
}

static const struct sm_block_encoder *find_encoder(const char *codec)
{
    for (size_t row = 0; row < SM_COUNT(encoders); row++)
        if (strcmp(codec, encoders[row]->codec) == 0 ||
            (encoders[row]->compatible_codec &&
             strcmp(codec, encoders[row]->compatible_codec) == 0))
            return encoders[row];
    return nullptr;
}

struct sm_compressor *sm_compressor_open(const char *codec, struct sm_writer writer,
                                         struct sm_error *err)
{
    const struct sm_block_encoder *encoder = find_encoder(codec);

    if (!encoder) {
        sm_error_set(err, ENOTSUP, nullptr, "cannot write %s", SM_ESCAPED(codec));
        return nullptr;
    }
    struct sm_compressor *compressor = sm_new(1, sizeof *compressor + encoder->state_size, err);
    if (compressor)
        *compressor = (struct sm_compressor){.encoder = encoder, .writer = writer};
    return compressor;
}

void sm_compressor_close(struct sm_compressor *compressor)
{
    if (!compressor)
        return;
    if (compressor->encoder->release)
        compressor->encoder->release(compressor->state);
    sm_buffer_free(&compressor->block);
    sm_buffer_free(&compressor->encoded);
    free(compressor);
}

static int write_encoded(struct sm_compressor *compressor, struct sm_error *err)
{
    struct sm_bytes bytes = {compressor->encoded.data, compressor->encoded.size};

    compressor->encoded.size = 0;
    return sm_write(compressor->writer, bytes, err);
}

/* Encodes `*block`, or with a null `block` ends the last unit. */
static int encode_block(struct sm_compressor *compressor, const struct sm_bytes *block,
                        struct sm_error *err)
{
    const struct sm_block_encoder *encoder = compressor->encoder;
    char *out = sm_buffer_reserve(&compressor->encoded, encoder->max_encoded_size);

    if (!out)
        return sm_fail_memory(err);
    ssize_t size = block ? encoder->encode(compressor->state, *block, out, err)
                         : encoder->finish(compressor->state, out, err);
    if (size < 0)
        return -1;
    compressor->encoded.size += (size_t)size;
    compressor->has_encoded = true;
    return compressor->encoded.size >= BATCH_SIZE ? write_encoded(compressor, err) : 0;
}

static int encode_buffered(struct sm_compressor *compressor, struct sm_error *err)
{
    struct sm_bytes block = {compressor->block.data, compressor->block.size};

    compressor->block.size = 0;
    return block.size ? encode_block(compressor, &block, err) : 0;
}

static int add_input(void *context, struct sm_bytes bytes, struct sm_error *err)
{
    struct sm_compressor *compressor = context;
    struct sm_buffer *buffered = &compressor->block;
    size_t block_size = compressor->encoder->block_size;

    for (size_t done = 0, size; done < bytes.size; done += size) {
        size = MIN(bytes.size - done, block_size - buffered->size);
        if (size < block_size)
            sm_buffer_add(buffered, bytes.data + done, size);
        else if (encode_block(compressor, &(struct sm_bytes){bytes.data + done, size}, err) < 0)
            return -1;
        if (sm_buffer_check(buffered, err) < 0 ||
            (buffered->size == block_size && encode_buffered(compressor, err) < 0))
            return -1;
    }
    return 0;
}

struct sm_writer sm_compressor_input(struct sm_compressor *compressor)
{
    return (struct sm_writer){add_input, compressor};
}

int sm_compressor_flush(struct sm_compressor *compressor, struct sm_error *err)
{
    return encode_buffered(compressor, err) < 0 ? -1 : write_encoded(compressor, err);
}

int sm_compressor_finish(struct sm_compressor *compressor, struct sm_error *err)
{
    struct sm_bytes trailer = compressor->encoder->trailer;

    if (encode_buffered(compressor, err) < 0)
        return -1;
    /* A file of no bytes is valid in no codec. */
    if (!compressor->has_encoded && !trailer.size &&
        encode_block(compressor, &(struct sm_bytes){"", 0}, err) < 0)
        return -1;
    if (compressor->encoder->finish && encode_block(compressor, nullptr, err) < 0)
        return -1;
    return write_encoded(compressor, err) < 0 ? -1 : sm_write(compressor->writer, trailer, err);
}
