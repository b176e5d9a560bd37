/* The laws of codec.h, for every codec. */
#include "support/codec_checks.h"

#include "codec/decompressor.h"

static bool is_among(const char *name, const char *a, const char *b, const char *c)
{
    return strcmp(name, a) == 0 || strcmp(name, b) == 0 || strcmp(name, c) == 0;
}

static bool has_checksum(const char *name)
{
    return !is_among(name, "snappy", "hadoop-lz4", "lz4-legacy");
}

static bool has_end_marker(const char *name)
{
    return has_checksum(name) && strcmp(name, "snappy-framed") != 0;
}

static void check_round_trip(const char *name, struct sm_buffer plain, size_t block_size)
{
    struct sm_buffer stored = compress_as(name, buffer_bytes(&plain), block_size);
    struct trace trace =
        assert_decodes(get_compressor_codec(name), buffer_bytes(&stored), buffer_bytes(&plain));
    size_t next_boundary = 0;

    /* Each block that the compressor was told to end shows as a boundary. */
    for (size_t i = 0; i < trace.boundaries.count; i++)
        if (trace.boundaries.items[i].decoded_offset == next_boundary + block_size)
            next_boundary += block_size;
    assert_true(plain.size - next_boundary < block_size || strcmp(name, "xz") == 0);
    assert_true(trace.codec->memory(trace.decoder) > 0);
    trace_free(&trace);
    sm_buffer_free(&stored);
    sm_buffer_free(&plain);
}

static void boundaries_depend_only_on_the_file(void **)
{
    const char *name = nullptr;

    for (size_t n = 0; (name = get_compressor_name(n)); n++) {
        check_round_trip(name, make_sample_lines(0), 10);
        check_round_trip(name, make_sample_lines(20), 1);
        check_round_trip(name, make_sample_lines(3000), 300);
        check_round_trip(name, make_sample_lines(200000), 45000);
        check_round_trip(name, make_random_bytes(70000, 1), 40000);
    }
}

static void joined_files_read_through(void **)
{
    const char *name = nullptr;

    for (size_t n = 0; (name = get_compressor_name(n)); n++) {
        const char *parts[] = {"", "", "one\ntwo\n", "", "three\n", ""};
        struct sm_buffer stored = {};

        for (size_t i = 0; i < SM_COUNT(parts); i++)
            add_compressed(&stored, name, sm_bytes_of(parts[i]), 5);
        struct trace trace = assert_decodes(get_compressor_codec(name), buffer_bytes(&stored),
                                            sm_bytes_of("one\ntwo\nthree\n"));
        trace_free(&trace);
        if (get_compressor_codec(name)->find)
            assert_finds_units(get_compressor_codec(name), buffer_bytes(&stored),
                               sm_bytes_of("one\ntwo\nthree\n"), 1, 1);
        sm_buffer_free(&stored);
    }
}

static void find_gives_the_unit_at_any_unit_size(void **)
{
    const char *names[] = {"bgzf", "zstd", "zstd-frames", "bzip2", "bzip2-streams"};
    const uint64_t unit_sizes[] = {1, 8 * 50, 8 * 333, 8 * 4096};
    struct sm_buffer plain = make_sample_lines(1500);

    for (size_t i = 0; i < SM_COUNT(names); i++) {
        const struct sm_codec *codec = get_compressor_codec(names[i]);
        struct sm_buffer stored = compress_as(names[i], buffer_bytes(&plain), 100);

        for (size_t j = 0; j < (codec->every_restart ? 1 : SM_COUNT(unit_sizes)); j++)
            assert_finds_units(codec, buffer_bytes(&stored), buffer_bytes(&plain), unit_sizes[j],
                               13);
        sm_buffer_free(&stored);
    }
    sm_buffer_free(&plain);
}

/* Whether a file that ends at `size` is a whole one: streams or chunks simply follow each other. */
static bool may_end_at(const char *name, const struct trace *whole, size_t size)
{
    for (size_t i = 0; i < whole->boundaries.count; i++) {
        const struct boundary *boundary = &whole->boundaries.items[i];

        if (boundary->stop == SM_STOP_END)
            break;
        if (boundary->partial_crc.closes ? boundary->stored_bit == (size + 4) * 8
                                         : boundary->stored_bit == size * 8)
            return !has_end_marker(name) || boundary->partial_crc.closes ||
                   is_among(name, "gzip-members", "bgzf", "zstd-frames");
    }
    return false;
}

static void truncation_is_an_error_at_every_byte(void **)
{
    struct sm_buffer plain = make_sample_lines(400);
    const char *name = nullptr;

    for (size_t n = 0; (name = get_compressor_name(n)); n++) {
        struct sm_buffer stored = compress_as(name, buffer_bytes(&plain), 150);
        struct trace whole =
            assert_decodes(get_compressor_codec(name), buffer_bytes(&stored), buffer_bytes(&plain));

        for (size_t size = 0; size < stored.size; size++)
            if (!may_end_at(name, &whole, size))
                assert_rejected(whole.codec, (struct sm_bytes){stored.data, size}, "truncated");
        trace_free(&whole);
        sm_buffer_free(&stored);
    }
    sm_buffer_free(&plain);
}

/* One decoder serves every flip, so this also starts decoders again after each kind of failure. */
static void check_flips(const char *name, struct sm_bytes plain)
{
    const struct sm_codec *codec = get_compressor_codec(name);
    struct sm_buffer stored = compress_as(name, plain, 70);
    struct sm_buffer out = {};
    void *decoder = nullptr;
    uint8_t *bytes = (uint8_t *)stored.data;
    struct sm_error err;

    for (size_t bit = 0; bit < stored.size * 8; bit++) {
        /* Snappy's framing has no check on a chunk's type, and this bit means "skip me". */
        bool checked = has_checksum(name) && (has_end_marker(name) || bit % 8 != 7) &&
                       (has_end_marker(name) || bit >= 32);

        bytes[bit / 8] ^= (uint8_t)(1U << bit % 8);
        out.size = 0;
        if (sm_codec_decode_all(codec, &decoder, buffer_bytes(&stored), SM_MIB, &out, &err) < 0)
            assert_int_equal(err.code, EBADMSG);
        else if (checked && !sm_bytes_equal(buffer_bytes(&out), plain))
            fail_msg("%s: flipping bit %zu went unnoticed", name, bit);
        bytes[bit / 8] ^= (uint8_t)(1U << bit % 8);
    }
    out.size = 0;
    assert_int_equal(
        sm_codec_decode_all(codec, &decoder, buffer_bytes(&stored), SM_MIB, &out, &err), 0);
    assert_true(sm_bytes_equal(buffer_bytes(&out), plain));
    sm_codec_free_decoder(codec, decoder);
    sm_buffer_free(&out);
    sm_buffer_free(&stored);
}

static void a_flipped_bit_is_harmless_or_an_error(void **)
{
    struct sm_buffer plain = make_sample_lines(130);
    const char *name = nullptr;

    for (size_t n = 0; (name = get_compressor_name(n)); n++)
        check_flips(name, buffer_bytes(&plain));
    sm_buffer_free(&plain);
}

static void trailing_garbage_is_an_error(void **)
{
    const struct sm_bytes suffixes[] = {LITERAL("\n"), LITERAL("a line that someone appended\n"),
                                        LITERAL("\0\0\0\0\0\0\0\0x")};
    const char *name = nullptr;

    for (size_t n = 0; (name = get_compressor_name(n)); n++)
        for (size_t i = 0; i < SM_COUNT(suffixes); i++) {
            struct sm_buffer stored = compress_as(name, sm_bytes_of("a\nb\n"), 2);

            sm_buffer_add(&stored, suffixes[i].data, suffixes[i].size);
            assert_rejected(get_compressor_codec(name), buffer_bytes(&stored),
                            has_end_marker(name) ? "garbage" : "");
            sm_buffer_free(&stored);
        }
}

static void a_failed_read_is_passed_on(void **)
{
    struct sm_buffer plain = make_sample_lines(300);
    const char *name = nullptr;

    for (size_t n = 0; (name = get_compressor_name(n)); n++) {
        struct sm_buffer stored = compress_as(name, buffer_bytes(&plain), 100);
        struct stored_file file = {.bytes = buffer_bytes(&stored), .chunk_size = 3};
        struct trace trace = {.codec = get_compressor_codec(name), .out_size = 50};
        int code = EIO;

        while (code) {
            file.read_count = 0;
            file.failing_read++;
            code = trace_run(&trace, &file, nullptr);
            assert_int_equal(code, file.read_count < file.failing_read ? 0 : EIO);
        }
        assert_true(sm_bytes_equal(buffer_bytes(&trace.decoded), buffer_bytes(&plain)));
        trace_free(&trace);
        sm_buffer_free(&stored);
    }
    sm_buffer_free(&plain);
}

static void decode_all_appends_up_to_its_limit(void **)
{
    struct sm_buffer plain = make_sample_lines(10000);
    const char *name = nullptr;

    for (size_t n = 0; (name = get_compressor_name(n)); n++) {
        const struct sm_codec *codec = get_compressor_codec(name);
        struct sm_buffer stored = compress_as(name, buffer_bytes(&plain), 3000);
        struct sm_bytes bytes = buffer_bytes(&stored);
        struct sm_buffer out = {};
        void *decoder = nullptr;
        struct sm_error err;

        sm_buffer_add(&out, ">", 1);
        assert_int_equal(sm_codec_decode_all(codec, &decoder, bytes, plain.size, &out, &err), 0);
        assert_int_equal(out.size, 1 + plain.size);
        assert_memory_equal(out.data + 1, plain.data, plain.size);
        assert_int_equal(sm_codec_decode_all(codec, &decoder, bytes, plain.size - 1, &out, &err),
                         -1);
        assert_int_equal(err.code, E2BIG);
        sm_codec_free_decoder(codec, decoder);
        sm_buffer_free(&out);
        sm_buffer_free(&stored);
    }
    sm_buffer_free(&plain);
}

struct pipe_input {
    struct sm_bytes bytes;
    size_t offset;
};

static ssize_t read_pipe(void *context, void *buf, size_t size, uint64_t stored_offset, bool,
                         struct sm_error *)
{
    struct pipe_input *pipe = context;

    assert_int_equal(stored_offset, pipe->offset);
    size = MIN(size, pipe->bytes.size - pipe->offset);
    memcpy(buf, pipe->bytes.data + pipe->offset, size);
    pipe->offset += size;
    return (ssize_t)size;
}

/* Asserts that forward-only input of unknown length gives the same bytes or error as a file. */
static void assert_pipe_matches_file(const struct sm_codec *codec, struct sm_bytes stored,
                                     size_t chunk_size)
{
    struct trace expected = {.codec = codec, .out_size = 4096};
    int expected_code =
        trace_run(&expected, &(struct stored_file){.bytes = stored, .chunk_size = 64}, nullptr);
    struct pipe_input pipe = {stored, 0};
    struct sm_input_buffer input = {
        .path = "sample", .read = read_pipe, .context = &pipe, .chunk_size = chunk_size};
    struct sm_decompressor actual = {};
    struct sm_error err;
    bool has_failed = sm_decompressor_start(&actual, codec, input, &err) < 0 ||
                      sm_decompressor_fill(&actual, 4096, &err) < 0;

    assert_int_equal(has_failed ? err.code : 0, expected_code);
    if (has_failed)
        assert_string_equal(err.message, expected.err.message);
    else
        assert_true(sm_bytes_equal(buffer_bytes(&actual.decoded), buffer_bytes(&expected.decoded)));
    sm_decompressor_free(&actual);
    trace_free(&expected);
}

static void input_of_unknown_length_is_read_forward(void **)
{
    struct sm_buffer plain = make_sample_lines(120);
    const char *name = nullptr;

    for (size_t n = 0; (name = get_compressor_name(n)); n++) {
        struct sm_buffer stored = compress_as(name, buffer_bytes(&plain), 70);

        if (is_among(name, "zstd", "zstd-frames", "lz4"))
            sm_buffer_add(&stored, "\x50\x2a\x4d\x18\x0c\0\0\0skip 12 more", 20);
        add_compressed(&stored, name, sm_bytes_of(""), 5);
        add_compressed(&stored, name, sm_bytes_of("last\n"), 5);
        for (size_t size = 0; size <= stored.size; size++)
            assert_pipe_matches_file(get_compressor_codec(name),
                                     (struct sm_bytes){stored.data, size}, 1 + size % 3);
        for (size_t chunk_size = 1; chunk_size < 10; chunk_size++)
            assert_pipe_matches_file(get_compressor_codec(name), buffer_bytes(&stored), chunk_size);
        sm_buffer_free(&stored);
    }
    sm_buffer_free(&plain);
}

/* The codec's name, "plain" or "error". */
static const char *choose_codec_name(const char *stem, const char *extension, struct sm_bytes head,
                                     bool hadoop)
{
    const struct sm_codec *codec = nullptr;
    struct sm_buffer path = {};
    struct sm_error err;

    sm_buffer_printf(&path, "%s%s", stem, extension);
    int result = sm_codec_choose(path.data, head, hadoop, &codec, &err);
    assert_true(result == 0 || (err.code == EBADMSG && strstr(err.message, path.data)));
    sm_buffer_free(&path);
    if (result < 0)
        return "error";
    return codec ? codec->name : "plain";
}

static void magic_outranks_the_name(void **)
{
    const char *extensions[] = {"", ".txt", ".gz", ".BZ2", ".zst", ".lz4", ".snappy", ".deflate"};
    const char *name = nullptr;

    for (size_t n = 0; (name = get_compressor_name(n)); n++) {
        struct sm_buffer stored = compress_as(name, sm_bytes_of("a\nb\n"), 2);
        struct sm_bytes head = buffer_bytes(&stored);
        const char *expected =
            get_compressor_codec(name)->list ? "xz" : get_compressor_codec(name)->name;
        bool has_magic = !is_among(name, "deflate", "snappy", "hadoop-lz4");

        assert_string_equal(choose_codec_name("f", get_compressed_extension(name), head, false),
                            expected);
        assert_string_equal(choose_codec_name("f", ".txt", head, false),
                            has_magic ? expected : "plain");
        assert_string_equal(choose_codec_name("f", ".txt", head, true), "plain");
        for (size_t i = 0; has_magic && i < SM_COUNT(extensions); i++)
            assert_string_equal(choose_codec_name("f", extensions[i], head, false), expected);
        for (head.size = 0; head.size < stored.size; head.size++)
            assert_string_not_equal(
                choose_codec_name("f", get_compressed_extension(name), head, false), "plain");
        sm_buffer_free(&stored);
    }
}

static void text_is_plain_whatever_its_name(void **)
{
    const struct sm_bytes texts[] = {
        LITERAL("a\n"),
        LITERAL("BZh is how bzip2 starts\n"),
        LITERAL("BZh91AY&SY is too, and this is text\n"),
        LITERAL("80 is a valid zlib header\n"),
        LITERAL("(a list)\n"),
        LITERAL("caf\xe9 cr\xe8me\n"),
        LITERAL("上海\n"),
        LITERAL("id\x01name\n"),
        LITERAL("\xff\xfeh\0\n\0"),
    };
    const char *extensions[] = {"", ".gz", ".bz2", ".zst", ".xz", ".lz4", ".snappy", ".deflate"};

    for (size_t i = 0; i < SM_COUNT(texts); i++)
        for (size_t j = 0; j < SM_COUNT(extensions); j++)
            assert_string_equal(choose_codec_name("f", extensions[j], texts[i], false), "plain");
    assert_string_equal(choose_codec_name("f", "", LITERAL(""), false), "plain");
    assert_string_equal(choose_codec_name("f", "", LITERAL("BZh9"), false), "plain");
    assert_string_equal(choose_codec_name("f", "", LITERAL("\x1f"), false), "plain");
}

static void garbage_named_as_compressed_is_an_error(void **)
{
    const char *extensions[] = {".gz",  ".GZip", ".bgz", ".bgzf",   ".bz2",
                                ".zst", ".zstd", ".xz",  ".deflate"};
    struct sm_buffer noise = make_random_bytes(200, 2);

    for (size_t i = 0; i < SM_COUNT(extensions); i++) {
        assert_string_equal(choose_codec_name("f", extensions[i], buffer_bytes(&noise), false),
                            "error");
        assert_string_equal(choose_codec_name("f", extensions[i], LITERAL(""), false), "error");
        assert_int_equal(sm_measure_codec_extension(sm_bytes_of(extensions[i])),
                         strlen(extensions[i]));
    }
    assert_string_equal(choose_codec_name("f", ".bin", buffer_bytes(&noise), false), "plain");
    assert_int_equal(sm_measure_codec_extension(sm_bytes_of("a.gz.csv")), 0);
    assert_rejected(sm_codec_find_by_name("snappy"), buffer_bytes(&noise), "");
    assert_rejected(sm_codec_find_by_name("hadoop-lz4"), buffer_bytes(&noise), "");
    sm_buffer_free(&noise);
}

static void hadoop_goes_by_its_own_extensions(void **)
{
    struct sm_buffer gzip = compress_as("gzip", sm_bytes_of("a\n"), 2);
    struct sm_buffer xz = compress_as("xz", sm_bytes_of("a\n"), 2);

    assert_string_equal(choose_codec_name("f", ".GZ", buffer_bytes(&gzip), true), "gzip");
    assert_string_equal(choose_codec_name("f", ".gzip", buffer_bytes(&gzip), true), "plain");
    assert_string_equal(choose_codec_name("f", ".bz2", buffer_bytes(&gzip), true), "error");
    assert_string_equal(choose_codec_name("f", ".xz", buffer_bytes(&xz), true), "plain");
    assert_string_equal(choose_codec_name("f", ".gz", sm_bytes_of("text\n"), true), "error");
    assert_string_equal(choose_codec_name("f", ".snappy", sm_bytes_of("text\n"), true), "snappy");
    sm_buffer_free(&gzip);
    sm_buffer_free(&xz);
}

int main()
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(boundaries_depend_only_on_the_file),
        cmocka_unit_test(joined_files_read_through),
        cmocka_unit_test(find_gives_the_unit_at_any_unit_size),
        cmocka_unit_test(truncation_is_an_error_at_every_byte),
        cmocka_unit_test(a_flipped_bit_is_harmless_or_an_error),
        cmocka_unit_test(trailing_garbage_is_an_error),
        cmocka_unit_test(a_failed_read_is_passed_on),
        cmocka_unit_test(decode_all_appends_up_to_its_limit),
        cmocka_unit_test(input_of_unknown_length_is_read_forward),
        cmocka_unit_test(magic_outranks_the_name),
        cmocka_unit_test(text_is_plain_whatever_its_name),
        cmocka_unit_test(garbage_named_as_compressed_is_an_error),
        cmocka_unit_test(hadoop_goes_by_its_own_extensions),
    };

    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
