#include "support/codec_checks.h"

struct sm_buffer make_sample_lines(size_t size)
{
    struct sm_buffer lines = {};

    for (unsigned i = 0; lines.size <= size; i++)
        sm_buffer_printf(&lines, "%u GET /items/%x 200\n", i, i * 2654435761U >> i % 29);
    lines.size = size;
    return lines;
}

struct sm_buffer make_random_bytes(size_t size, unsigned seed)
{
    struct sm_buffer noise = {};

    while (noise.size < size)
        sm_buffer_add(&noise, &(uint8_t){(uint8_t)(rand_r(&seed) >> 8)}, 1);
    return noise;
}

const struct sm_codec *get_compressor_codec(const char *compressor)
{
    const struct sm_codec *codec = sm_codec_find_by_name(compressor);
    char name[32] = {};

    return codec ? codec
                 : sm_codec_find_by_name(memcpy(name, compressor, strcspn(compressor, "-")));
}

void add_compressed(struct sm_buffer *out, const char *compressor, struct sm_bytes plain,
                    size_t block_size)
{
    struct sm_buffer stored = compress_as(compressor, plain, block_size);

    sm_buffer_add(out, stored.data, stored.size);
    sm_buffer_free(&stored);
}

static void assert_continues(struct trace *rest, struct stored_file file, const struct trace *whole,
                             size_t boundary_count)
{
    if (trace_run(rest, &file,
                  boundary_count ? &whole->boundaries.items[boundary_count - 1] : nullptr))
        fail_msg("%s: %s", rest->codec->name, rest->err.message);
    if (!trace_continues(whole, boundary_count, rest))
        fail_msg("%s differs after %zu edges, with chunks of %zu and output of %zu",
                 rest->codec->name, boundary_count, file.chunk_size, rest->out_size);
}

struct trace assert_decodes(const struct sm_codec *codec, struct sm_bytes stored,
                            struct sm_bytes plain)
{
    /* Large inputs get larger buffers and fewer resumes, to keep the cost linear. */
    size_t scale = 1 + MAX(plain.size, stored.size) / (8 * SM_KIB);
    const size_t sizes[] = {scale, 7 * scale, 4096};
    struct trace whole = {.codec = codec, .out_size = 100000, .keep_snapshots = true};
    struct trace rest = {.codec = codec};

    if (trace_run(&whole, &(struct stored_file){.bytes = stored, .chunk_size = SM_MIB}, nullptr))
        fail_msg("%s: %s", codec->name, whole.err.message);
    assert_true(sm_bytes_equal(buffer_bytes(&whole.decoded), plain));

    for (size_t i = 0; i < SM_COUNT(sizes); i++) {
        struct stored_file file = {.bytes = stored, .chunk_size = sizes[(i + 1) % SM_COUNT(sizes)]};

        rest.out_size = sizes[i];
        assert_continues(&rest, file, &whole, 0);
    }
    for (size_t i = 0; i < whole.boundaries.count;
         i += scale > 1 ? 1 + whole.boundaries.count / 8 : 1)
        if (whole.boundaries.items[i].stop == SM_STOP_RESTART ||
            whole.boundaries.items[i].snapshot.size)
            assert_continues(&rest, (struct stored_file){.bytes = stored, .chunk_size = 512},
                             &whole, i + 1);
    trace_free(&rest);
    return whole;
}

uint64_t find_unit(const struct sm_codec *codec, struct stored_file *file,
                   struct sm_unit_search *search)
{
    struct sm_input_buffer input = make_stored_input(file);
    struct sm_error err;

    assert_int_equal(codec->find(&input, search, &err), 0);
    sm_input_free(&input);
    return search->found_bit;
}

void assert_finds_units(const struct sm_codec *codec, struct sm_bytes stored, struct sm_bytes plain,
                        uint64_t unit_size_bits, uint64_t step_bits)
{
    struct trace trace = assert_decodes(codec, stored, plain);
    struct stored_file file = {.bytes = stored, .chunk_size = 4096};
    struct sm_unit_search rising = {.unit_size_bits =
                                        unit_size_bits}; /* keeps its hint, and raises its floor */

    for (uint64_t bit = 0; bit < stored.size * 8; bit += step_bits) {
        struct sm_unit_search fresh = {.target_bit = bit, .unit_size_bits = unit_size_bits};
        uint64_t unit_bit = trace_find_unit(&trace, bit, unit_size_bits);

        rising.target_bit = bit;
        assert_int_equal(find_unit(codec, &file, &fresh), unit_bit);
        assert_int_equal(find_unit(codec, &file, &rising), unit_bit);
        if (unit_bit > rising.floor_bit)
            rising =
                (struct sm_unit_search){.floor_bit = unit_bit, .unit_size_bits = unit_size_bits};
    }
    trace_free(&trace);
}

void assert_rejected(const struct sm_codec *codec, struct sm_bytes stored, const char *words)
{
    struct trace trace = {.codec = codec, .out_size = 4096};

    if (trace_run(&trace, &(struct stored_file){.bytes = stored, .chunk_size = 64}, nullptr) !=
        EBADMSG)
        fail_msg("%s did not refuse %zu bytes", codec->name, stored.size);
    if (!strstr(trace.err.message, "sample: at stored byte ") || !strstr(trace.err.message, words))
        fail_msg("%s: no place or no \"%s\" in: %s", codec->name, words, trace.err.message);
    trace_free(&trace);
}
