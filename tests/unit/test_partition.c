/* Reordered plans, through the library. tests/e2e/test_keys.py holds them to the documented order.
 */
#include "support/fixture.h"

static void write_table()
{
    write_input("a.csv", BYTES("k,n\nb,1\n\"a\",2\n"), nullptr, 0);
    write_input("b.csv", BYTES("k,n\n,3\nb,4"), nullptr, 0);
}

static void expect_split(struct sm_plan *plan, size_t split, struct sm_bytes key,
                         struct sm_bytes values)
{
    struct sm_buffer found = {};
    struct sm_split_info info;
    struct sm_record record;
    struct sm_error err;
    struct sm_reader *reader = sm_reader_open(plan, split, SM_ALL, &err);
    int more = 0;

    assert_non_null(reader);
    while ((more = sm_reader_next(reader, &record, &err)) > 0)
        sm_buffer_printf(&found, "%.*s;", (int)record.value.size, record.value.data);
    assert_int_equal(more, 0);
    expect_bytes(bytes_of(found), values, "the records");
    sm_split_get_info(plan, split, &info);
    assert_non_null(info.key.data);
    expect_bytes(info.key, key, "the key");
    sm_reader_close(reader);
    sm_buffer_free(&found);
}

static void a_dataset_is_divided_by_key_and_a_split_opens_elsewhere(void **)
{
    struct sm_plan_info info;
    struct sm_error err;

    write_table();
    struct sm_plan *plain = open_plan("splits=2");
    struct sm_options *splitting = sm_options_new(&err);
    assert_int_equal(sm_options_set(splitting, "key", "k", &err), 0);
    struct sm_plan *plan = sm_dataset_plan(sm_plan_dataset(plain), splitting, &err);
    assert_non_null(plan);

    sm_plan_get_info(plan, &info);
    assert_true(info.is_reordered && info.has_keys);
    assert_int_equal(info.split_count, 3);
    assert_int_equal(info.file_count, 2);
    expect_split(plan, 0, BYTES(""), BYTES(",3;"));
    expect_split(plan, 1, BYTES("a"), BYTES("\"a\",2;"));

    char *description = sm_split_describe(plan, 2, &err);
    struct sm_plan *alone = sm_plan_parse(sm_bytes_of(description), nullptr, &err);
    assert_non_null(alone);
    expect_split(alone, 0, BYTES("b"), BYTES("b,1;b,4;"));

    write_input("b.csv", BYTES("k,n\n"), nullptr, 0);
    assert_int_equal(sm_split_check(plan, 1, &err), -1);
    assert_int_equal(err.code, ESTALE);
    free(description);
    sm_plan_close(alone);
    sm_plan_close(plan);
    sm_options_free(splitting);
    sm_plan_close(plain);
}

static uint64_t digest_of(const char *options)
{
    struct sm_plan *plan = open_plan("%s", options);
    struct sm_plan_info info;

    sm_plan_get_info(plan, &info);
    sm_plan_close(plan);
    return info.digest;
}

static void the_digest_follows_the_order_and_not_the_resources(void **)
{
    write_table();
    uint64_t digest = digest_of("shuffle");

    assert_int_equal(digest, digest_of("shuffle seed=0 memory=1 threads=3 cache-dir=other"));
    assert_int_not_equal(digest, digest_of("shuffle seed=1"));
    assert_int_not_equal(digest_of("key=k splits=1"), digest_of("key=n splits=1"));
    write_input("b.csv", BYTES("k,n\n,3\nb,5"), nullptr, 0);
    assert_int_not_equal(digest, digest_of("shuffle"));
}

/* Tiles of a few bytes put an edge inside most reads. */
static void any_read_equals_that_slice_of_the_stream(void **)
{
    struct sm_buffer text = {};
    struct sm_buffer whole = {};
    struct sm_error err;
    uint64_t seed = 1;

    add_random_lines(&text, 100 * SM_KIB, seed);
    write_input("a.txt", bytes_of(text), "gzip", 999);
    struct sm_plan *plan = open_plan("shuffle memory=1 page-size=100");
    struct sm_view *view = sm_view_open(plan, 0, SM_ALL, SM_VIEW_DATA, &err);

    send_plan(plan, SM_VIEW_DATA, &whole);
    assert_int_equal(whole.size, text.size);
    for (int round = 0; round < 2000; round++) {
        char bytes[700];
        size_t offset = random_below(&seed, whole.size);
        size_t size = random_below(&seed, sizeof bytes);
        size_t count = MIN(size, whole.size - offset);

        assert_int_equal(sm_view_read(view, bytes, size, offset, &err), count);
        assert_memory_equal(bytes, whole.data + offset, count);
    }
    sm_view_close(view);
    sm_plan_close(plan);
    sm_buffer_free(&whole);
    sm_buffer_free(&text);
}

int main()
{
    const struct CMUnitTest tests[] = {
        scratch_test(a_dataset_is_divided_by_key_and_a_split_opens_elsewhere),
        scratch_test(the_digest_follows_the_order_and_not_the_resources),
        scratch_test(any_read_equals_that_slice_of_the_stream),
    };

    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
