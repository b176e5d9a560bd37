/* The overview of corrupt files: it fits its width and has no control characters, or is JSON.
 * OVERVIEW_TEST_SCALE multiplies the number of mutations. */
#include "support/fixture.h"

#include "base/io.h"
#include "base/json_writer.h"
#include "info/display_text.h"
#include "splitmount_info.h"

#include <cJSON.h>
#include <glob.h>
#include <stdio.h>
#include <utime.h>

enum { MUTATIONS_PER_SEED = 20 };

static glob_t seed_paths;

static int append_text(void *buffer, struct sm_bytes bytes, struct sm_error *err)
{
    sm_buffer_add(buffer, bytes.data, bytes.size);
    return sm_buffer_check(buffer, err);
}

static void expect_printable_lines(struct sm_bytes text, size_t width)
{
    assert_true(sm_is_utf8(text));
    for (size_t start = 0, end = 0; end < text.size; end++) {
        if (text.data[end] != '\n') {
            assert_true((unsigned char)text.data[end] >= ' ');
            continue;
        }
        assert_true(sm_get_display_width((struct sm_bytes){text.data + start, end - start},
                                         width) <= width);
        start = end + 1;
    }
}

/* Returns false if `content` cannot be planned. */
static bool check_overview(struct sm_bytes content, size_t width)
{
    SM_AUTO_FREE struct sm_buffer text = {};
    struct sm_writer writer = {append_text, &text};
    struct sm_error err;

    write_file("in/a", content);
    /* Opening a file with a recent mtime waits to see whether it grows. */
    assert_int_equal(utime("in/a", &(struct utimbuf){1, 1}), 0);
    struct sm_plan *plan = try_plan(&err, "threads=1");
    if (!plan)
        return false;
    assert_true(sm_plan_write_overview(plan, 0, width, writer, &err) >= 0);
    expect_printable_lines(sm_buffer_get_bytes(&text), width);
    text.size = 0;
    assert_true(sm_plan_write_overview(plan, SM_OVERVIEW_JSON, 0, writer, &err) >= 0);
    cJSON *json = cJSON_ParseWithLength(text.data, text.size);
    assert_int_equal(cJSON_GetArraySize(cJSON_GetObjectItem(json, "groups")), 1);
    cJSON_Delete(json);
    sm_plan_close(plan);
    return true;
}

static void test_mutated_files_give_printable_overviews(void **)
{
    const char *scale = getenv("OVERVIEW_TEST_SCALE");
    size_t mutation_count = MUTATIONS_PER_SEED * (scale ? strtoul(scale, nullptr, 10) : 1);
    uint64_t seed = 1;

    assert_true(seed_paths.gl_pathc > 0);
    for (size_t i = 0; i < seed_paths.gl_pathc; i++) {
        SM_AUTO_FREE struct sm_buffer content = {};
        struct sm_error err;

        assert_int_equal(sm_read_file(seed_paths.gl_pathv[i], &content, &err), 0);
        assert_true(check_overview(sm_buffer_get_bytes(&content), 80));
        for (size_t k = 0; k < mutation_count; k++) {
            size_t offset = random_below(&seed, content.size);
            char original = content.data[offset];

            content.data[offset] = (char)random_below(&seed, 256);
            check_overview(sm_buffer_get_bytes(&content), 24 + random_below(&seed, 100));
            content.data[offset] = original;
        }
    }
}

static void test_text_is_truncated_between_characters(void **)
{
    static const struct {
        const char *text;
        size_t max_width;
        const char *expected;
    } cases[] = {
        {"abc", 3, "abc"},
        {"abcd", 3, "ab…"},
        {"東京都", 4, "東…"},
        {"e\xcc\x81"
         "e\xcc\x81",
         2,
         "e\xcc\x81"
         "e\xcc\x81"},
        {"a\x1b"
         "b",
         5, "a…"},
        {"\t\x7f\xc2\x9b\xe2\x80\xa8\xe6\x9d", 99, "\\t\\x7f\\u009b\\u2028\\xe6\\x9d"},
    };

    for (size_t i = 0; i < SM_COUNT(cases); i++) {
        SM_AUTO_FREE struct sm_buffer out = {};

        sm_append_display_text(&out, sm_bytes_of(cases[i].text), cases[i].max_width);
        assert_string_equal(out.data, cases[i].expected);
    }
}

/* It runs in the root of the project. */
int main()
{
    const struct CMUnitTest tests[] = {
        scratch_test(test_mutated_files_give_printable_overviews),
        cmocka_unit_test(test_text_is_truncated_between_characters),
    };
    SM_AUTO_FREE char *pattern = nullptr;
    SM_AUTO_FREE char *root = realpath("tests/unit/previews", nullptr);

    if (!root || asprintf(&pattern, "%s/*", root) < 0 || glob(pattern, 0, nullptr, &seed_paths))
        return EXIT_FAILURE;
    int failure_count = cmocka_run_group_tests(tests, nullptr, nullptr);

    globfree(&seed_paths);
    return failure_count;
}
