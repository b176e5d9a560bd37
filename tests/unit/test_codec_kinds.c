/* What is particular to each codec. */
#include "support/codec_checks.h"

#include <lz4frame.h>
#include <zstd.h>
#define ZLIB_CONST
#include <zlib.h>

constexpr int GZIP_WINDOW_BITS = 16 + MAX_WBITS;

static void check_decodes(const char *name, const struct sm_buffer *stored, struct sm_bytes plain)
{
    struct trace trace = assert_decodes(sm_codec_find_by_name(name), buffer_bytes(stored), plain);

    trace_free(&trace);
}

struct gzip_style {
    int level;
    int strategy;
    int flush;
    size_t flush_size;
    gz_header *header;
};

static struct sm_buffer compress_gzip(struct sm_bytes plain, struct gzip_style style)
{
    struct sm_buffer stored = {};
    size_t capacity = plain.size * 2 + 1000;
    z_stream stream = {.next_in = (const Bytef *)plain.data,
                       .next_out = (Bytef *)sm_buffer_reserve(&stored, capacity),
                       .avail_out = (uInt)capacity};

    assert_int_equal(
        deflateInit2(&stream, style.level, Z_DEFLATED, GZIP_WINDOW_BITS, 5, style.strategy), Z_OK);
    assert_int_equal(deflateSetHeader(&stream, style.header), Z_OK);
    while (stream.total_in < plain.size) {
        stream.avail_in = (uInt)MIN(style.flush_size, plain.size - stream.total_in);
        assert_int_equal(deflate(&stream, style.flush), Z_OK);
    }
    assert_int_equal(deflate(&stream, Z_FINISH), Z_STREAM_END);
    stored.size = stream.total_out;
    deflateEnd(&stream);
    return stored;
}

static void check_boundaries_against_zlib(struct sm_bytes plain, struct gzip_style style)
{
    enum { UNUSED_BITS = 63, IN_LAST_BLOCK = 64, AT_EDGE = 128 };
    struct sm_buffer stored = compress_gzip(plain, style);
    struct trace trace =
        assert_decodes(sm_codec_find_by_name("gzip"), buffer_bytes(&stored), plain);
    z_stream stream = {.next_in = (const Bytef *)stored.data,
                       .avail_in = (uInt)stored.size,
                       .next_out = (Bytef *)trace.decoded.data,
                       .avail_out = (uInt)plain.size + 1};
    size_t count = 0;

    assert_int_equal(inflateInit2(&stream, GZIP_WINDOW_BITS), Z_OK);
    assert_int_equal(inflate(&stream, Z_BLOCK), Z_OK); /* the header */
    while (inflate(&stream, Z_BLOCK) == Z_OK && !(stream.data_type & IN_LAST_BLOCK)) {
        assert_true(stream.data_type & AT_EDGE && count < trace.boundaries.count);
        assert_int_equal(trace.boundaries.items[count].stored_bit,
                         stream.total_in * 8 - (unsigned)(stream.data_type & UNUSED_BITS));
        assert_int_equal(trace.boundaries.items[count++].decoded_offset, stream.total_out);
    }
    assert_int_equal(count + 1, trace.boundaries.count);
    inflateEnd(&stream);
    trace_free(&trace);
    sm_buffer_free(&stored);
}

static void deflate_boundaries_match_zlib(void **)
{
    const struct gzip_style styles[] = {
        {6, Z_DEFAULT_STRATEGY, Z_NO_FLUSH, SIZE_MAX, nullptr},
        {0, Z_DEFAULT_STRATEGY, Z_NO_FLUSH, SIZE_MAX, nullptr},
        {6, Z_FIXED, Z_NO_FLUSH, SIZE_MAX, nullptr},
        {6, Z_HUFFMAN_ONLY, Z_BLOCK, 32768, nullptr},
        {9, Z_DEFAULT_STRATEGY, Z_SYNC_FLUSH, 300, nullptr},
        {1, Z_DEFAULT_STRATEGY, Z_PARTIAL_FLUSH, 333, nullptr},
    };
    struct sm_buffer plain = make_sample_lines(150000);
    struct sm_buffer noise = make_random_bytes(32000, 3);

    for (int i = 0; i < 4; i++) /* matches at nearly the window's whole length */
        sm_buffer_add(&plain, noise.data, noise.size);
    for (int i = 0; i < 30000; i++)
        sm_buffer_add(&plain, "aaaaaaaaaa", 10);
    for (size_t i = 0; i < SM_COUNT(styles); i++)
        check_boundaries_against_zlib(buffer_bytes(&plain), styles[i]);
    sm_buffer_free(&plain);
    sm_buffer_free(&noise);
}

static void gzip_reads_every_header_field(void **)
{
    gz_header header = {.extra = (Bytef *)"XY\2\0ab",
                        .extra_len = 6,
                        .name = (Bytef *)"name",
                        .comment = (Bytef *)"comment",
                        .hcrc = 1};
    struct sm_buffer stored =
        compress_gzip(sm_bytes_of("a\n"), (struct gzip_style){.flush_size = 2, .header = &header});

    check_decodes("gzip", &stored, sm_bytes_of("a\n"));
    stored.data[20] ^= 1;
    assert_rejected(sm_codec_find_by_name("gzip"), buffer_bytes(&stored), "header's checksum");
    sm_buffer_free(&stored);
}

static void gzip_takes_zeros_only_at_the_end(void **)
{
    const char *names[] = {"gzip", "bgzf"};

    for (size_t i = 0; i < SM_COUNT(names); i++) {
        struct sm_buffer stored = compress_as(names[i], sm_bytes_of("a\nb\n"), 2);

        sm_buffer_add(&stored, (char[700]){}, 700);
        check_decodes(names[i], &stored, sm_bytes_of("a\nb\n"));
        add_compressed(&stored, names[i], sm_bytes_of("c\n"), 2);
        assert_rejected(sm_codec_find_by_name(names[i]), buffer_bytes(&stored), "garbage");
        sm_buffer_free(&stored);
    }
}

static void gzip_checks_its_trailer_after_a_resume(void **)
{
    struct sm_buffer stored = compress_as("gzip", sm_bytes_of("one\ntwo\n"), 4);
    struct stored_file file = {.bytes = buffer_bytes(&stored), .chunk_size = 64};
    struct trace whole =
        assert_decodes(sm_codec_find_by_name("gzip"), file.bytes, sm_bytes_of("one\ntwo\n"));
    struct trace rest = {.codec = whole.codec, .out_size = 10};

    for (size_t at = stored.size - 8; at < stored.size; at++) {
        stored.data[at] ^= 1;
        assert_int_equal(trace_run(&rest, &file, &whole.boundaries.items[0]), EBADMSG);
        stored.data[at] ^= 1;
    }
    whole.boundaries.items[0].snapshot.size = 3;
    assert_int_equal(trace_run(&rest, &file, &whole.boundaries.items[0]), EBADMSG);
    trace_free(&whole);
    trace_free(&rest);
    sm_buffer_free(&stored);
}

static void bgzf_finds_from_nearby_bytes(void **)
{
    struct sm_buffer plain = make_random_bytes(1500000, 4);
    struct sm_buffer stored = compress_as("bgzf", buffer_bytes(&plain), SIZE_MAX);
    struct stored_file file = {.bytes = buffer_bytes(&stored), .chunk_size = 4096};
    struct sm_unit_search search = {.target_bit = stored.size * 8 - 1,
                                    .unit_size_bits = 8 * 100000};

    assert_finds_units(sm_codec_find_by_name("bgzf"), file.bytes, buffer_bytes(&plain), 8 * 100000,
                       199999);
    assert_true(find_unit(sm_codec_find_by_name("bgzf"), &file, &search) > 0);
    /* Far from the start, corruption there is not even seen. */
    uint64_t found_bit = search.found_bit;
    memset(stored.data, 0, 1000000);
    assert_int_equal(find_unit(sm_codec_find_by_name("bgzf"), &file, &search), found_bit);
    sm_buffer_free(&plain);
    sm_buffer_free(&stored);
}

/* With members of 31 bytes, the overhead of a stored one, false chains never break. */
static void bgzf_is_not_fooled_by_bgzf_inside(void **)
{
    const size_t inner_sizes[] = {3, 2000};
    const size_t outer_size = 31 * 2000;
    struct sm_buffer noise = make_random_bytes(2000, 5);

    for (size_t i = 0; i < SM_COUNT(inner_sizes); i++) {
        struct sm_buffer member = {};
        struct sm_buffer inner = {};
        struct sm_buffer stored = {};

        add_bgzf_member(&member, (struct sm_bytes){i ? noise.data : "abc", inner_sizes[i]}, 6);
        assert_true(i > 0 || member.size == 31);
        while (inner.size < 8 * outer_size)
            sm_buffer_add(&inner, member.data, member.size);
        for (size_t at = 0; at < inner.size; at += outer_size)
            add_bgzf_member(
                &stored, (struct sm_bytes){inner.data + at, MIN(outer_size, inner.size - at)}, 0);
        assert_finds_units(sm_codec_find_by_name("bgzf"), buffer_bytes(&stored),
                           buffer_bytes(&inner), 8, 70001);
        sm_buffer_free(&member);
        sm_buffer_free(&inner);
        sm_buffer_free(&stored);
    }
    sm_buffer_free(&noise);
}

static void bgzf_reads_ordinary_members(void **)
{
    struct sm_buffer stored = {};

    add_bgzf_member(&stored, sm_bytes_of("a\n"), 6);
    add_compressed(&stored, "gzip", sm_bytes_of("b\nc\n"), 2);
    add_bgzf_member(&stored, sm_bytes_of("d\n"), 6);
    check_decodes("bgzf", &stored, sm_bytes_of("a\nb\nc\nd\n"));
    add_compressed(&stored, "gzip", sm_bytes_of("e\n"), 2);
    check_decodes("bgzf", &stored, sm_bytes_of("a\nb\nc\nd\ne\n"));
    stored.data[16]++;
    assert_rejected(sm_codec_find_by_name("bgzf"), buffer_bytes(&stored), "block's size");
    sm_buffer_free(&stored);
}

static void bzip2_is_not_fooled_by_a_magic_in_the_symbol_map(void **)
{
    struct sm_bytes plain = sm_bytes_of("\"#')/1347:=>ACFGIKLO\"#')/1347:=>ACFGIKLO");
    struct sm_buffer stored = compress_as("bzip2", plain, 20);

    assert_finds_units(sm_codec_find_by_name("bzip2"), buffer_bytes(&stored), plain, 1, 1);
    sm_buffer_free(&stored);
}

/* Each byte value in use sets one bit of the map, so a file can spell a whole block header. */
static void bzip2_is_not_fooled_by_a_header_in_the_symbol_map(void **)
{
    const char *map = "001100010100000101011001001001100101001101011001" /* magic */
                      "11111111111111111111111111111111"                 /* CRC */
                      "0000000010000000100000001"                        /* flag and origin */
                      "00000001000000000000000100000000"                 /* one byte value */
                      "0100000000000000010"    /* two tables, one selector */
                      "000010100000001010001"; /* code lengths 1, 2, 2, twice; a 1 to spare */
    struct sm_buffer plain = {};

    for (size_t i = 0; map[i]; i++)
        if (map[i] == '1')
            sm_buffer_add(&plain, &(uint8_t){(uint8_t)i}, 1);
    struct sm_buffer stored = compress_as("bzip2", buffer_bytes(&plain), SIZE_MAX);
    assert_finds_units(sm_codec_find_by_name("bzip2"), buffer_bytes(&stored), buffer_bytes(&plain),
                       1, 7);
    sm_buffer_free(&plain);
    sm_buffer_free(&stored);
}

static void bzip2_scans_back_over_a_large_block(void **)
{
    struct sm_buffer plain = make_random_bytes(99000, 6);
    struct sm_buffer stored = compress_as("bzip2", buffer_bytes(&plain), 9000);
    struct stored_file file = {.bytes = buffer_bytes(&stored), .chunk_size = 4096};
    struct sm_unit_search search = {.target_bit = stored.size * 8 - 1, .unit_size_bits = 1};
    uint64_t last_bit = find_unit(sm_codec_find_by_name("bzip2"), &file, &search);

    assert_finds_units(sm_codec_find_by_name("bzip2"), file.bytes, buffer_bytes(&plain), 1, 19997);
    for (int i = 0; i < 3; i++)
        sm_buffer_add(&stored, plain.data, plain.size);
    file.bytes = buffer_bytes(&stored);
    /* The block falls at each place around the boundary between two pieces of the scan. */
    for (uint64_t bit = 0; bit < 100; bit++) {
        search.target_bit = last_bit + 8 * 256 * SM_KIB - 50 + bit;
        assert_int_equal(find_unit(sm_codec_find_by_name("bzip2"), &file, &search), last_bit);
    }
    sm_buffer_free(&plain);
    sm_buffer_free(&stored);
}

static void bzip2_stream_crc_detects_a_missing_block(void **)
{
    const struct sm_codec *codec = sm_codec_find_by_name("bzip2");
    struct sm_buffer stored = compress_as("bzip2", sm_bytes_of("one\ntwo\nthree\n"), 4);
    struct trace trace =
        assert_decodes(codec, buffer_bytes(&stored), sm_bytes_of("one\ntwo\nthree\n"));
    uint32_t folded = 0;
    uint32_t less_one = 0;

    assert_int_equal(trace.boundaries.count, 4);
    for (size_t i = 0; i < 4; i++) {
        struct sm_partial_crc partial_crc = trace.boundaries.items[i].partial_crc;

        assert_int_equal(partial_crc.closes, i == 3);
        folded = codec->combine_crc(folded, partial_crc.part);
        less_one = i == 1 ? less_one : codec->combine_crc(less_one, partial_crc.part);
    }
    assert_int_equal(folded, trace.boundaries.items[3].partial_crc.whole);
    assert_int_not_equal(less_one, folded);
    trace_free(&trace);
    sm_buffer_free(&stored);
}

static void skippable_frames_are_skipped(void **)
{
    const char *names[] = {"zstd", "lz4"};

    for (size_t i = 0; i < SM_COUNT(names); i++) {
        const struct sm_codec *codec = nullptr;
        struct sm_buffer stored = {};
        struct sm_error err;

        sm_buffer_add(&stored, "\x50\x2a\x4d\x18\4\0\0\0\x28\xb5\x2f\xfd", 12);
        add_compressed(&stored, names[i], sm_bytes_of("a\nb\n"), 2);
        sm_buffer_add(&stored, "\x5e\x2a\x4d\x18\0\0\0\0", 8);
        assert_int_equal(sm_codec_choose("f", buffer_bytes(&stored), false, &codec, &err), 0);
        assert_ptr_equal(codec, sm_codec_find_by_name(names[i]));
        check_decodes(names[i], &stored, sm_bytes_of("a\nb\n"));
        if (codec->find)
            assert_finds_units(codec, buffer_bytes(&stored), sm_bytes_of("a\nb\n"), 1, 1);
        sm_buffer_free(&stored);
    }
}

static void zstd_reads_every_size_of_header(void **)
{
    const size_t sizes[] = {1, 300, 70000, 3 * SM_MIB}; /* the last has run blocks and a window */
    struct sm_buffer plain = {};
    struct sm_buffer stored = {};

    for (size_t i = 0; i < SM_COUNT(sizes); i++) {
        char *run = memset(sm_buffer_reserve(&plain, sizes[i]), 'a', sizes[i]);

        plain.size += sizes[i];
        stored.size += ZSTD_compress(sm_buffer_reserve(&stored, 1000), 1000, run, sizes[i], 1);
    }
    assert_finds_units(sm_codec_find_by_name("zstd"), buffer_bytes(&stored), buffer_bytes(&plain),
                       1, 1);
    sm_buffer_free(&plain);
    sm_buffer_free(&stored);
}

static void zstd_takes_and_reports_a_large_window(void **)
{
    struct sm_bytes stored = LITERAL("\x28\xb5\x2f\xfd\0\x90\x11\0\0a\n"); /* 256 MiB */
    struct trace trace = {.codec = sm_codec_find_by_name("zstd"), .out_size = 10};

    assert_int_equal(
        trace_run(&trace, &(struct stored_file){.bytes = stored, .chunk_size = 9}, nullptr), 0);
    assert_true(sm_bytes_equal(buffer_bytes(&trace.decoded), sm_bytes_of("a\n")));
    assert_true(trace.codec->memory(trace.decoder) > 256 * SM_MIB);
    trace_free(&trace);
}

static void zstd_searches_one_frame_in_linear_time(void **)
{
    const size_t block_count = 500;
    struct sm_buffer plain = make_sample_lines(block_count * 100);
    struct sm_buffer stored = compress_as("zstd", buffer_bytes(&plain), 100);
    struct stored_file file = {.bytes = buffer_bytes(&stored), .chunk_size = 4096};
    struct sm_unit_search search = {.unit_size_bits = 1};

    for (; search.target_bit < stored.size * 8; search.target_bit += 100)
        assert_int_equal(find_unit(sm_codec_find_by_name("zstd"), &file, &search), 0);
    assert_in_range(file.read_count, block_count, block_count + 1);
    sm_buffer_free(&plain);
    sm_buffer_free(&stored);
}

static void lz4_reads_optional_fields_and_forgets_a_failed_frame(void **)
{
    struct sm_buffer plain = make_sample_lines(100000);
    LZ4F_preferences_t preferences = {
        .frameInfo = {.contentSize = plain.size,
                      .dictID = 7,
                      .blockChecksumFlag = LZ4F_blockChecksumEnabled}};
    struct sm_buffer stored = {};
    struct trace trace = {.codec = sm_codec_find_by_name("lz4"), .out_size = 4096};
    struct stored_file file = {.chunk_size = 4096};

    stored.size = LZ4F_compressFrame(sm_buffer_reserve(&stored, SM_MIB), SM_MIB, plain.data,
                                     plain.size, &preferences);
    check_decodes("lz4", &stored, buffer_bytes(&plain));
    file.bytes = (struct sm_bytes){stored.data, stored.size - 100};
    assert_int_equal(trace_run(&trace, &file, nullptr), EBADMSG);
    stored.size = 0;
    add_compressed(&stored, "lz4", sm_bytes_of("a\n"), 2);
    file.bytes = buffer_bytes(&stored);
    assert_int_equal(trace_run(&trace, &file, nullptr), 0);
    trace_free(&trace);
    sm_buffer_free(&plain);
    sm_buffer_free(&stored);
}

static void lz4_frames_and_legacy_chunks_may_be_joined(void **)
{
    const char *const kinds[] = {"lz4", "lz4-legacy"};

    for (unsigned order = 0; order < 16; order++) {
        struct sm_buffer stored = {};
        for (unsigned i = 0; i < 4; i++)
            add_compressed(&stored, kinds[order >> i & 1], sm_bytes_of(i == 2 ? "" : "a\nb\n"), 3);
        sm_buffer_add(&stored, "\x50\x2a\x4d\x18\1\0\0\0x", 9);
        check_decodes(kinds[order & 1], &stored, sm_bytes_of("a\nb\na\nb\na\nb\n"));
        sm_buffer_free(&stored);
    }
}

/* The name of the codec that a look at the file's end gives, or "unfinished". */
static const char *inspect_codec_name(const char *name, const struct sm_buffer *stored, size_t size)
{
    struct stored_file file = {.bytes = {stored->data, size}, .chunk_size = 64};
    const struct sm_codec *codec = sm_codec_find_by_name(name);
    struct sm_input_buffer input = make_stored_input(&file);
    struct sm_error err;
    int result = codec->inspect(&input, &codec, &err);

    sm_input_free(&input);
    assert_true(result == 0 || (err.code == EBADMSG && strstr(err.message, "truncated")));
    return result < 0 ? "unfinished" : codec->name;
}

static void a_file_cut_anywhere_is_seen_to_be_unfinished(void **)
{
    const char *const kinds[][2] = {{"bgzf", "bgzf"}, {"xz", "xz"}, {"xz", "xz-blocks"}};
    struct sm_buffer plain = make_sample_lines(1000);

    for (size_t i = 0; i < SM_COUNT(kinds); i++) {
        struct sm_buffer stored = compress_as(kinds[i][1], buffer_bytes(&plain), 300);
        assert_string_equal(inspect_codec_name(kinds[i][0], &stored, stored.size), kinds[i][1]);
        for (size_t size = 18; size < stored.size; size++)
            assert_string_equal(inspect_codec_name(kinds[i][0], &stored, size), "unfinished");
        sm_buffer_add(&stored, (char[8]){}, 8);
        assert_string_equal(inspect_codec_name(kinds[i][0], &stored, stored.size), kinds[i][1]);
        sm_buffer_free(&stored);
    }
    sm_buffer_free(&plain);
}

static void bgzf_may_end_in_an_ordinary_member(void **)
{
    struct sm_buffer stored = {};

    add_bgzf_member(&stored, sm_bytes_of("a\n"), 6);
    add_compressed(&stored, "gzip", sm_bytes_of(""), 2);
    assert_string_equal(inspect_codec_name("bgzf", &stored, stored.size), "bgzf");

    struct sm_buffer inner = compress_as("bgzf", sm_bytes_of("b\n"), 2);
    add_bgzf_member(&stored, buffer_bytes(&inner), 0);
    assert_string_equal(inspect_codec_name("bgzf", &stored, stored.size), "unfinished");
    sm_buffer_free(&inner);
    sm_buffer_free(&stored);
}

static void xz_streams_may_be_padded(void **)
{
    struct sm_buffer stored = {};

    for (int i = 0; i < 2; i++) {
        add_compressed(&stored, "xz", sm_bytes_of("a\n"), 2);
        sm_buffer_add(&stored, (char[8]){}, 8);
    }
    check_decodes("xz", &stored, sm_bytes_of("a\na\n"));
    check_decodes("xz-blocks", &stored, sm_bytes_of("a\na\n"));
    assert_string_equal(inspect_codec_name("xz", &stored, stored.size), "xz-blocks");
    sm_buffer_free(&stored);
}

static void chunk_lengths_are_checked_before_use(void **)
{
    const struct sm_codec *snappy = sm_codec_find_by_name("snappy");

    assert_rejected(snappy, LITERAL("\0\0\0\1\xff\xff\xff\xff"), "over 64 MiB");
    assert_rejected(snappy, LITERAL("\0\0\0\1\x01\0\0\0"), "truncated");
    assert_rejected(snappy, LITERAL("\x7f\0\0\0\0\0\0\4\x80\x80\x80\x10"), "decoded size");
    assert_rejected(snappy, LITERAL("\0\0\0\1\0\0\0\4\2\4ab"), "decoded size");
    assert_rejected(snappy, LITERAL("\0\0\0\3\0\0\0\4\2\4ab"), "truncated");
    assert_rejected(snappy, (struct sm_bytes){(char[512]){}, 512}, "zeros");
    assert_rejected(sm_codec_find_by_name("hadoop-lz4"), LITERAL("\0\0\0\1\0\0\0\3\040ab"),
                    "corrupt");
}

int main()
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(deflate_boundaries_match_zlib),
        cmocka_unit_test(gzip_reads_every_header_field),
        cmocka_unit_test(gzip_takes_zeros_only_at_the_end),
        cmocka_unit_test(gzip_checks_its_trailer_after_a_resume),
        cmocka_unit_test(bgzf_finds_from_nearby_bytes),
        cmocka_unit_test(bgzf_is_not_fooled_by_bgzf_inside),
        cmocka_unit_test(bgzf_reads_ordinary_members),
        cmocka_unit_test(bzip2_is_not_fooled_by_a_magic_in_the_symbol_map),
        cmocka_unit_test(bzip2_is_not_fooled_by_a_header_in_the_symbol_map),
        cmocka_unit_test(bzip2_scans_back_over_a_large_block),
        cmocka_unit_test(bzip2_stream_crc_detects_a_missing_block),
        cmocka_unit_test(skippable_frames_are_skipped),
        cmocka_unit_test(zstd_reads_every_size_of_header),
        cmocka_unit_test(zstd_takes_and_reports_a_large_window),
        cmocka_unit_test(zstd_searches_one_frame_in_linear_time),
        cmocka_unit_test(lz4_reads_optional_fields_and_forgets_a_failed_frame),
        cmocka_unit_test(lz4_frames_and_legacy_chunks_may_be_joined),
        cmocka_unit_test(a_file_cut_anywhere_is_seen_to_be_unfinished),
        cmocka_unit_test(bgzf_may_end_in_an_ordinary_member),
        cmocka_unit_test(xz_streams_may_be_padded),
        cmocka_unit_test(chunk_lengths_are_checked_before_use),
    };

    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
