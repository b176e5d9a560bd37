/* Planning: Hadoop's formula, joining files, the sharding modes, and plans as text. */
#include "base/io.h"
#include "support/compress.h"
#include "support/fixture.h"

#include <stdio.h>

/* Each split's view, followed by a bar. */
static void expect_splits(struct sm_plan *plan, enum sm_view_kind kind, const char *expected)
{
    struct sm_buffer actual = {};

    for (size_t split = 0; split < count_splits(plan); split++) {
        read_view(plan, split, kind, &actual);
        sm_buffer_add(&actual, "|", 1);
    }
    expect_bytes(bytes_of(actual), sm_bytes_of(expected), sm_view_name(kind));
    sm_buffer_free(&actual);
    sm_plan_close(plan);
}

static void expect_ranges(struct sm_plan *plan, const char *expected)
{
    struct sm_buffer actual = {};

    for (size_t split = 0; split < count_splits(plan); split++) {
        struct sm_piece_info piece;
        sm_piece_get_info(plan, split, 0, &piece);
        sm_buffer_printf(&actual, "%" PRIu64 "+%" PRIu64 " ", piece.start, piece.length);
    }
    expect_bytes(bytes_of(actual), sm_bytes_of(expected), "the ranges");
    sm_buffer_free(&actual);
    sm_plan_close(plan);
}

static void expect_open_error(const char *options, int code, const char *message)
{
    struct sm_error err;

    assert_null(try_plan(&err, "%s", options));
    assert_int_equal(err.code, code);
    if (!strstr(err.message, message))
        fail_msg("\"%s\" lacks \"%s\"", err.message, message);
}

static void write_newlines(const char *path, size_t size)
{
    char newlines[256];

    write_file(path, (struct sm_bytes){memset(newlines, '\n', sizeof newlines), size});
}

static void sizes_follow_hadoops_formula(void **)
{
    write_newlines("in/a", 110);
    expect_ranges(open_plan("split-size=100"), "0+110 ");
    write_newlines("in/a", 111);
    expect_ranges(open_plan("split-size=100"), "0+100 100+11 ");
    expect_ranges(open_plan("split-size=10 min-split-size=50"), "0+50 50+50 100+11 ");
    expect_ranges(open_plan("max-split-size=55"), "0+55 55+56 ");
    expect_ranges(open_plan("define=mapreduce.job.maps=3"), "0+37 37+37 74+37 ");
    expect_ranges(open_plan("split-size=1 whole-files"), "0+111 ");
    write_newlines("in/a", 0);
    expect_ranges(open_plan("split-size=1"), "0+0 ");
}

static void a_line_at_a_boundary_goes_to_the_earlier_split(void **)
{
    write_file("in/a", BYTES("abc\ndef\nghi\n"));
    expect_splits(open_plan("split-size=4"), SM_VIEW_RECORDS, "0\tabc\n4\tdef\n|8\tghi\n||");
    write_file("in/a", BYTES("\xef\xbb\xbf"
                             "a\nb\n"));
    expect_splits(open_plan("split-size=2"), SM_VIEW_RECORDS, "0\ta\n||5\tb\n||");
}

static void combined_files_keep_records_separate_and_one_header(void **)
{
    write_file("in/a.txt", BYTES("\xef\xbb\xbf"
                                 "1"));
    write_file("in/b.txt", BYTES(""));
    write_file("in/c.txt", BYTES("\xef\xbb\xbf"
                                 "2"));
    expect_splits(open_plan("combine"), SM_VIEW_DATA,
                  "\xef\xbb\xbf"
                  "1\n2|");
    expect_splits(open_plan("whole-files"), SM_VIEW_BODY,
                  "\xef\xbb\xbf"
                  "1\n||2|");

    empty_directory("in");
    write_file("in/a.csv", BYTES("h"));
    write_file("in/b.csv", BYTES("h\n1"));
    write_file("in/c.csv", BYTES("h\r\n2\r\n"));
    write_file("in/d.csv", BYTES("g\n3\n"));
    expect_splits(open_plan("combine"), SM_VIEW_DATA, "h\n1\n2\r\n|g\n3\n|");
    expect_splits(open_plan("splits=2"), SM_VIEW_DATA, "h\n1\n2\r\n|g\n3\n|");
    expect_open_error("splits=1", ENOTSUP, "in/a.csv and in/d.csv");
}

static void a_delimiter_that_overlaps_itself_is_only_completed(void **)
{
    write_file("in/a.txt", BYTES("a\n\nb\n"));
    write_file("in/b.txt", BYTES("c\n\n\n"));
    write_file("in/c.txt", BYTES("d"));
    write_file("in/d.txt", BYTES("e\n"));
    expect_splits(open_plan("combine record-delimiter=\\n\\n"), SM_VIEW_DATA,
                  "a\n\nb\n\nc\n\n\n\nd\n\ne\n|");
}

static void max_bytes_counts_an_added_terminator(void **)
{
    write_file("in/a.txt", BYTES("aa\nbb"));
    write_file("in/b.txt", BYTES("cc\ndd"));
    expect_splits(open_plan("max-bytes=5"), SM_VIEW_DATA, "aa\n|bb\n|cc\ndd|");
    expect_splits(open_plan("max-bytes=9 combine"), SM_VIEW_DATA, "aa\nbb\ncc\n|dd|");
    expect_open_error("max-bytes=2", E2BIG, "record 1");
}

static void long_records_are_skipped_without_buffering(void **)
{
    struct sm_buffer text = {};
    struct sm_buffer actual = {};
    struct sm_error err;

    sm_buffer_printf(&text, "a\n%5000000d\nb\n", 1);
    write_file("in/a", bytes_of(text));
    expect_splits(open_plan("max-line-length=9 max-record-size=1M"), SM_VIEW_RECORDS,
                  "0\ta\n5000003\tb\n|");
    expect_ranges(open_plan("records=1"), "0+2 2+5000001 5000003+2 ");
    expect_ranges(open_plan("max-bytes=5000002"), "0+2 2+5000001 5000003+2 ");

    struct sm_plan *plan = open_plan("max-record-size=1M");
    assert_int_equal(try_read_view(plan, 0, SM_VIEW_VALUES, &actual, &err), -1);
    assert_int_equal(err.code, E2BIG);
    sm_plan_close(plan);
    sm_buffer_free(&text);
}

/* Writes a few CSV files with one header, and returns their rows. */
static size_t write_tables(uint64_t *seed, struct sm_buffer *rows)
{
    size_t count = 0;

    empty_directory("in");
    for (uint64_t file = 0, files = 1 + random_below(seed, 5); file <= files; file++) {
        struct sm_buffer text = {};
        char name[16];
        if (file == files || random_below(seed, 5))
            sm_buffer_printf(&text, "id,note\n");
        for (uint64_t left = text.size ? random_below(seed, 7) + (file == files) : 0; left;
             left--) {
            size_t start = text.size;
            sm_buffer_printf(&text, "%zu,%s\n", count++, random_below(seed, 2) ? "x" : "\"a\nb\"");
            sm_buffer_add(rows, text.data + start, text.size - start);
        }
        text.size -= text.size && file < files && random_below(seed, 2);
        (void)snprintf(name, sizeof name, "%" PRIu64 ".csv", file);
        write_input(name, bytes_of(text),
                    random_below(seed, 2) ? nullptr : get_compressor_name(random_below(seed, 6)),
                    9);
        sm_buffer_free(&text);
    }
    return count;
}

static size_t count_records(struct sm_plan *plan, size_t split)
{
    struct sm_buffer keys = {};
    size_t count = 0;

    read_view(plan, split, SM_VIEW_KEYS, &keys);
    for (size_t i = 0; i < keys.size; i++)
        count += keys.data[i] == '\n';
    sm_buffer_free(&keys);
    return count;
}

/* Checks what every mode must give, also after a round trip through a saved plan. */
static struct sm_plan *open_and_check_plan(struct sm_bytes rows, const char *mode, uint64_t amount)
{
    struct sm_plan *plan = open_plan("unit-size=16 %s=%" PRIu64, mode, amount);
    struct sm_buffer bodies = {};
    struct sm_error err;

    assert_int_equal(sm_plan_save(plan, "saved", &err), 0);
    sm_plan_close(plan);
    plan = open_plan("plan=saved");
    for (size_t split = 0; split < count_splits(plan); split++) {
        struct sm_buffer data = {};
        size_t start = bodies.size;
        read_view(plan, split, SM_VIEW_BODY, &bodies);
        read_view(plan, split, SM_VIEW_DATA, &data);
        if (data.size || strstr(mode, "splits"))
            assert_int_equal(data.size, strlen("id,note\n") + bodies.size - start);
        if (strstr(mode, "max-bytes"))
            assert_in_range(data.size, 0, amount);
        sm_buffer_free(&data);
    }
    expect_bytes(bytes_of(bodies), rows, mode);
    sm_buffer_free(&bodies);
    return plan;
}

static void every_mode_keeps_its_invariants_over_many_files(void **)
{
    for (uint64_t round = 0, seed = 1; round < 60; round++) {
        struct sm_buffer rows = {};
        size_t total = write_tables(&seed, &rows);
        uint64_t n = 1 + round % 9;

        struct sm_plan *plan = open_and_check_plan(bytes_of(rows), "splits", n);
        assert_int_equal(count_splits(plan), n);
        sm_plan_close(plan);

        plan = open_and_check_plan(bytes_of(rows), "by=records splits", n);
        assert_int_equal(count_splits(plan), n);
        for (size_t split = 0; split < n; split++)
            assert_int_equal(count_records(plan, split), total / n + (split < total % n));
        sm_plan_close(plan);

        plan = open_and_check_plan(bytes_of(rows), "combine records", n);
        assert_int_equal(count_splits(plan), howmany(total, n));
        for (size_t split = 0; split < count_splits(plan); split++)
            assert_int_equal(count_records(plan, split), MIN(n, total - split * n));
        sm_plan_close(plan);

        sm_plan_close(open_and_check_plan(bytes_of(rows), "records", n));
        sm_plan_close(open_and_check_plan(bytes_of(rows), "max-bytes", 17 + 3 * n));
        sm_plan_close(open_and_check_plan(bytes_of(rows), "combine max-bytes", 17 + 3 * n));
        sm_plan_close(open_and_check_plan(bytes_of(rows), "combine split-size", 10 * n));
        sm_buffer_free(&rows);
    }
}

static void a_description_opens_by_itself(void **)
{
    struct sm_error err;

    write_input("odd\t\"\xff.csv", BYTES("h\n1\n2\n3\n"), "gzip", 4);
    struct sm_plan *plan = open_plan("records=1");
    char *description = sm_split_describe(plan, 1, &err);
    sm_plan_close(plan);
    write_file("in/added.csv", BYTES("h\n0\n"));

    plan = sm_plan_parse(sm_bytes_of(description), nullptr, &err);
    assert_non_null(plan);
    char *again = sm_split_describe(plan, 0, &err);
    assert_string_equal(again, description);
    expect_splits(plan, SM_VIEW_DATA, "h\n2\n|");
    free(again);
    free(description);
}

static void a_truncated_saved_plan_is_rejected(void **)
{
    struct sm_buffer saved = {};
    struct sm_error err;

    write_file("in/a", BYTES("1\n2\n"));
    struct sm_plan *plan = open_plan("split-size=2");
    assert_int_equal(sm_plan_save(plan, "in/a", &err), -1);
    assert_int_equal(sm_plan_save(plan, "saved", &err), 0);
    sm_plan_close(plan);
    assert_int_equal(sm_read_file("saved", &saved, &err), 0);
    for (size_t size = 0; size + 1 < saved.size; size++) {
        assert_null(sm_plan_parse((struct sm_bytes){saved.data, size}, nullptr, &err));
        assert_int_equal(err.code, EBADMSG);
    }
    expect_open_error("plan=saved split-size=3", EINVAL, "pins");
    expect_open_error("plan=saved only=2", EINVAL, "split 2");
    sm_buffer_free(&saved);
}

/* The escapes fall in the first block of 16 bytes, in the second, and after the last. */
static void records_stay_text_in_json(void **)
{
    write_file("in/a", BYTES("\"\\\t\x01\x7f \xc3\xa9\n"
                             "0123456789abcdef0123\r\x1f\"789abcdef\xc3\xa9\\\n"
                             "0123456789abcde\xff!\n"));
    expect_splits(
        open_plan("whole-files"), SM_VIEW_JSONL,
        "{\"key\":0,\"value\":\"\\\"\\\\\\t\\u0001\x7f \xc3\xa9\"}\n"
        "{\"key\":9,\"value\":\"0123456789abcdef0123\\r\\u001f\\\"789abcdef\xc3\xa9\\\\\"}\n"
        "{\"key\":45,\"value_base64\":\"MDEyMzQ1Njc4OWFiY2Rl/yE=\"}\n|");
}

static bool exclude_b(void *context, const char *path, const char *real_path, bool is_directory)
{
    ++*(int *)context;
    return is_directory || real_path[0] != '/' || strcmp(path, "in/b") != 0;
}

static void a_callback_filters_paths(void **)
{
    struct sm_error err;
    struct sm_options *options = sm_options_new(&err);
    int calls = 0;

    write_file("in/a", BYTES("a\n"));
    write_file("in/b", BYTES("b\n"));
    sm_options_set_hooks(options, &(struct sm_hooks){.context = &calls, .filter = exclude_b});
    assert_int_equal(sm_options_add_input(options, "in", &err), 0);
    expect_splits(sm_plan_open(options, &err), SM_VIEW_DATA, "a\n|");
    assert_int_equal(calls, 2);
    sm_options_free(options);
}

static void invalid_options_fail_with_einval(void **)
{
    static const char *const bad[] = {
        "split-size=0",
        "split-size=1x",
        "split-size=1.5",
        "split-size=99999999999T",
        "splits=-1",
        "splits=2 records=2",
        "by=records",
        "by=lines splits=1",
        "only=3-1",
        "only=1,",
        "record-delimiter=\\q",
        "quote=ab",
        "combine=yes",
        "define=a=b",
        "nonsense",
    };

    for (size_t i = 0; i < SM_COUNT(bad); i++)
        expect_open_error(bad[i], EINVAL, "-");
    write_newlines("in/a", 200);
    expect_ranges(open_plan("split-size=0.125KiB"), "0+128 128+72 ");
    expect_open_error("splits=10000001", E2BIG, "ten million");
}

int main()
{
    const struct CMUnitTest tests[] = {
        scratch_test(sizes_follow_hadoops_formula),
        scratch_test(a_line_at_a_boundary_goes_to_the_earlier_split),
        scratch_test(combined_files_keep_records_separate_and_one_header),
        scratch_test(a_delimiter_that_overlaps_itself_is_only_completed),
        scratch_test(max_bytes_counts_an_added_terminator),
        scratch_test(long_records_are_skipped_without_buffering),
        scratch_test(every_mode_keeps_its_invariants_over_many_files),
        scratch_test(a_description_opens_by_itself),
        scratch_test(a_truncated_saved_plan_is_rejected),
        scratch_test(records_stay_text_in_json),
        scratch_test(a_callback_filters_paths),
        scratch_test(invalid_options_fail_with_einval),
    };

    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
