/* Hand-built footers that no available writer produces. tests/e2e/readers.py tests with real
 * readers. */
#include "support/fixture.h"
#include "support/format_cases.h"
#include "support/parquet_files.h"

#include <fcntl.h>
#include <unistd.h>

#define FIRST PARQUET_GROUP(5, 2, "aa")
#define SECOND PARQUET_GROUP(6, 2, "bbb")
#define THIRD PARQUET_GROUP(4, 2, "c")

/* Unknown fields with ids 100 to 103: true, a map from a string to a list of booleans, a double and
 * a UUID. */
#define UNKNOWN                                                                                    \
    "\x01\xc8\x01\x1b\x01\x89\1k\x21\1\2\x17"                                                      \
    "12345678\x1d"                                                                                 \
    "0123456789abcdef"

static struct sm_buffer make_file(const char *groups, struct parquet_extras extras)
{
    struct sm_buffer file = {};

    sm_buffer_printf(&file, "PAR1%s", groups);
    add_parquet_footer(&file, &extras);
    return file;
}

static void write_parquet(const char *name, const char *groups, struct parquet_extras extras)
{
    struct sm_buffer file = make_file(groups, extras);

    write_input(name, bytes_of(file), nullptr, 0);
    sm_buffer_free(&file);
}

static void expect_split(const char *options, size_t split, const char *groups,
                         struct parquet_extras extras)
{
    struct sm_plan *plan = open_plan("%s", options);
    struct sm_buffer expected = make_file(groups, extras);
    struct sm_buffer data = {};

    read_view(plan, split, SM_VIEW_DATA, &data);
    expect_bytes(bytes_of(data), bytes_of(expected), "data");
    sm_buffer_free(&data);
    sm_buffer_free(&expected);
    sm_plan_close(plan);
}

static void expect_error(const char *cause)
{
    struct sm_error err;

    assert_null(try_plan(&err, "splits=2"));
    if (!strstr(err.message, cause))
        fail_msg("'%s' lacks '%s'", err.message, cause);
}

static void fields_without_offsets_are_copied(void **)
{
    const struct parquet_extras extras = {LITERAL(UNKNOWN), LITERAL(UNKNOWN), LITERAL(UNKNOWN),
                                          LITERAL("\x19\x2c\x18\1k\x18\1v\0\x18\4bare\0" UNKNOWN),
                                          .has_filters = true};

    write_parquet("a", FIRST SECOND THIRD, extras);
    expect_split("records=2", 1, SECOND, extras);
}

static void offsets_outside_a_row_group_are_dropped(void **)
{
    /* A dictionary at 0 and a filter elsewhere; page indexes; an ordinal; a second footer. */
    write_parquet("a", FIRST SECOND THIRD,
                  (struct parquet_extras){.column = LITERAL("\x26\0\x36\x24\x15\2"),
                                          .chunk = LITERAL("\x16\x24\x15\2\x16\x24\x15\2"),
                                          .group = LITERAL("\x24\2"),
                                          .file = LITERAL("\x08\xff\xff\1\3old")});
    expect_split("records=2", 1, SECOND, (struct parquet_extras){});
}

static void understated_chunk_sizes_lose_no_bytes(void **)
{
    write_parquet("a", FIRST SECOND THIRD, (struct parquet_extras){.size_error = -1});
    expect_split("records=2", 1, SECOND, (struct parquet_extras){.size_error = -1});
    expect_split("records=2", 2, THIRD, (struct parquet_extras){.size_error = -1});
}

/* The offsets outgrow one byte, and the row groups the short form of a list. */
static void merged_footer_stays_within_size_bound(void **)
{
    struct sm_buffer groups = {};

    for (char name[] = "a"; name[0] < 'j'; name[0]++) {
        write_parquet(name, FIRST SECOND, (struct parquet_extras){});
        sm_buffer_printf(&groups, FIRST SECOND);
    }
    expect_split("combine", 0, groups.data, (struct parquet_extras){});
    for (size_t limit = 250; limit < 3000; limit += 97) {
        struct sm_plan *plan = open_plan("combine max-bytes=%zu", limit);

        for (size_t split = 0; split < count_splits(plan); split++) {
            groups.size = 0;
            read_view(plan, split, SM_VIEW_DATA, &groups);
            assert_in_range(groups.size, 1, limit);
        }
        sm_plan_close(plan);
    }
    sm_buffer_free(&groups);
}

static void unrelocatable_files_stay_whole(void **)
{
    static const struct {
        const char *groups;
        struct parquet_extras extras;
        const char *reason;
    } cases[] = {
        {FIRST SECOND, {.file = LITERAL("\x4c\x1c\0\0")}, "it is encrypted"},
        {FIRST SECOND, {.chunk = LITERAL("\x08\2\1b")}, "in other files"},
        {FIRST SECOND PARQUET_GROUP(3, 0, ""), {.size_error = 1}, "overlap"},
    };

    for (size_t i = 0; i < SM_COUNT(cases); i++) {
        write_parquet("a", cases[i].groups, cases[i].extras);
        write_parquet("b", cases[i].groups, cases[i].extras);
        expect_split("combine", 1, cases[i].groups, cases[i].extras);
        expect_split("records=1", 0, cases[i].groups, cases[i].extras);
        unlink("in/b");
        expect_error(cases[i].reason);
    }
    write_input("a", BYTES("PARE\0\1\2PARE"), nullptr, 0);
    expect_error("it is encrypted");
    empty_directory("in");

    struct sm_buffer file = make_file(FIRST SECOND, (struct parquet_extras){});
    write_input("a.parquet", bytes_of(file), "gzip", 99);
    expect_error("compressed as a whole");
    sm_buffer_free(&file);
}

static void corruption_is_reported_with_its_offset(void **)
{
    struct sm_buffer file = make_file(FIRST SECOND, (struct parquet_extras){});

    for (size_t size = 5; size < file.size; size++) {
        write_input("a", (struct sm_bytes){file.data, size}, nullptr, 0);
        expect_error("is truncated");
    }
    file.data[file.size - 7] = 1;
    write_input("a", bytes_of(file), nullptr, 0);
    expect_error("at byte 104: the Parquet footer's size is invalid");
    write_parquet("a", FIRST SECOND, (struct parquet_extras){.size_error = 1});
    expect_error("at byte 70: the Parquet footer puts a column outside");
    /* A dictionary at 4, so that the column ends before its data page. */
    write_parquet("a", FIRST SECOND,
                  (struct parquet_extras){.column = LITERAL("\x26\x08"), .size_error = -1});
    expect_error("at byte 72: the Parquet footer puts a column outside");
    write_parquet("a", FIRST, (struct parquet_extras){.file = LITERAL("\x29\xfc\xff\xff\xff\x7f")});
    expect_error("is corrupt");
    sm_buffer_free(&file);
}

static void limits_are_enforced(void **)
{
    char nested[2 * 65];

    for (size_t depth = 64; depth <= 65; depth++) {
        struct parquet_extras extras = {.file = {nested, 2 * depth}};

        memset(nested, 0, sizeof nested);
        memset(nested, 0xfc, depth);
        write_parquet("a", FIRST SECOND, extras);
        if (depth == 64)
            expect_split("records=2", 1, SECOND, extras);
        else
            expect_error("nests too deeply");
    }

    int fd = open("in/a", O_WRONLY | O_CLOEXEC);
    assert_int_equal(pwrite(fd, "\1\0\0\x10PAR1", 8, 300 * SM_MIB), 8);
    close(fd);
    expect_error("over 256 MiB; --format whole");
}

int main()
{
    const struct CMUnitTest tests[] = {
        scratch_test(fields_without_offsets_are_copied),
        scratch_test(offsets_outside_a_row_group_are_dropped),
        scratch_test(understated_chunk_sizes_lose_no_bytes),
        scratch_test(merged_footer_stays_within_size_bound),
        scratch_test(unrelocatable_files_stay_whole),
        scratch_test(corruption_is_reported_with_its_offset),
        scratch_test(limits_are_enforced),
    };

    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
