/* Fails each allocation and each system call in turn. The result must be right or an error, a
 * second try must be right, and nothing may leak: the sanitizers watch memory, and we count
 * descriptors. */
#include "support/fixture.h"

#include <cjson/cJSON.h>
#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

static long calls_before_fault = -1;

static bool strikes(int code)
{
    if (calls_before_fault < 0 || calls_before_fault-- > 0)
        return false;
    errno = code;
    return true;
}

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp,bugprone-macro-parentheses)
 */
#define FAIL_WITH(code, failure, type, name, parameters, arguments)                                \
    type __real_##name parameters;                                                                 \
    type __wrap_##name parameters;                                                                 \
    type __wrap_##name parameters                                                                  \
    {                                                                                              \
        return strikes(code) ? failure : __real_##name arguments;                                  \
    }

/* The Makefile looks for these names: __wrap_malloc __wrap_calloc __wrap_realloc __wrap_strdup
 * __wrap_reallocarray __wrap_realpath __wrap_opendir __wrap_open __wrap_fstat __wrap_rename
 * __wrap_pwrite __wrap_sendfile __wrap_read */
FAIL_WITH(ENOMEM, nullptr, void *, malloc, (size_t size), (size))
FAIL_WITH(ENOMEM, nullptr, void *, calloc, (size_t count, size_t size), (count, size))
FAIL_WITH(ENOMEM, nullptr, void *, realloc, (void *old, size_t size), (old, size))
FAIL_WITH(ENOMEM, nullptr, void *, reallocarray, (void *old, size_t count, size_t size),
          (old, count, size))
FAIL_WITH(ENOMEM, nullptr, char *, strdup, (const char *text), (text))
FAIL_WITH(ENOMEM, nullptr, char *, realpath, (const char *path, char *out), (path, out))
FAIL_WITH(EMFILE, nullptr, DIR *, opendir, (const char *path), (path))
FAIL_WITH(EMFILE, -1, int, open, (const char *path, int flags, mode_t mode), (path, flags, mode))
FAIL_WITH(EIO, -1, int, fstat, (int fd, struct stat *status), (fd, status))
FAIL_WITH(ENOSPC, -1, int, rename, (const char *from, const char *to), (from, to))
FAIL_WITH(ENOSPC, -1, ssize_t, pwrite, (int fd, const void *buf, size_t size, off_t at),
          (fd, buf, size, at))
FAIL_WITH(EIO, -1, ssize_t, sendfile, (int to, int from, off_t *at, size_t size),
          (to, from, at, size))
FAIL_WITH(EIO, -1, ssize_t, read, (int fd, void *buf, size_t size), (fd, buf, size))

ssize_t __real_pread(int fd, void *buf, size_t size, off_t at);
ssize_t __wrap_pread(int fd, void *buf, size_t size, off_t at);
ssize_t __real_write(int fd, const void *buf, size_t size);
ssize_t __wrap_write(int fd, const void *buf, size_t size);

/* These two can also come up short. */
ssize_t __wrap_pread(int fd, void *buf, size_t size, off_t at)
{
    return strikes(EIO) ? -1 : __real_pread(fd, buf, strikes(0) ? (size + 1) / 2 : size, at);
}

ssize_t __wrap_write(int fd, const void *buf, size_t size)
{
    return strikes(ENOSPC) ? -1 : __real_write(fd, buf, strikes(0) ? (size + 1) / 2 : size);
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp,bugprone-macro-parentheses) */

static size_t count_descriptors()
{
    size_t count = 0;

    for (int fd = 0; fd < 64; fd++)
        count += fcntl(fd, F_GETFD) >= 0;
    return count;
}

static int read_everything(struct sm_plan *plan, struct sm_buffer *out, struct sm_error *err)
{
    static const enum sm_view_kind kinds[] = {SM_VIEW_DATA, SM_VIEW_JSONL, SM_VIEW_INFO};

    sm_buffer_free(out);
    for (size_t split = count_splits(plan); split--;)
        for (size_t i = 0; i < SM_COUNT(kinds); i++)
            if (try_read_view(plan, split, kinds[i], out, err) < 0)
                return -1;
    if (try_send_plan(plan, SM_VIEW_BODY, out, err) < 0 ||
        try_send_plan(plan, SM_VIEW_RECORDS, out, err) < 0 || sm_plan_index(plan, nullptr, err) < 0)
        return -1;
    return sm_plan_save(plan, "copy", err);
}

static void expect_injected(const struct sm_error *err)
{
    if (err->code != ENOMEM && err->code != EIO && err->code != EMFILE && err->code != ENOSPC)
        fail_msg("a passing fault was reported as: %s", err->message);
}

/* Returns false once the job has fewer calls than `calls`. */
static bool run_with_fault(const char *options, long calls, struct sm_bytes expected)
{
    struct sm_buffer got = {};
    struct sm_error err;

    calls_before_fault = calls;
    struct sm_plan *plan = try_plan(&err, "%s", options);
    if (!plan || read_everything(plan, &got, &err) < 0) {
        expect_injected(&err);
        plan = plan ? plan : open_plan("%s", options);
        if (read_everything(plan, &got, &err) < 0)
            fail_msg("the fault at call %ld was remembered: %s", calls, err.message);
    }
    sm_plan_close(plan);
    bool has_struck = calls_before_fault < 0;
    calls_before_fault = -1;
    expect_bytes(bytes_of(got), expected, "the result");
    sm_buffer_free(&got);
    return has_struck;
}

static void fail_each_call(const char *mode, bool keep_index)
{
    size_t descriptors = count_descriptors();
    struct sm_buffer expected = {};
    struct sm_error err;
    char options[256];
    long calls = 0;

    (void)snprintf(options, sizeof options,
                   "threads=1 page-size=16 checkpoint-size=16 memory=1K %s", mode);
    struct sm_plan *plan = open_plan("%s", options);
    assert_int_equal(read_everything(plan, &expected, &err), 0);
    sm_plan_close(plan);
    do {
        if (!keep_index)
            empty_directory("cache");
    } while (run_with_fault(options, calls++, bytes_of(expected)));

    assert_true(calls > 100);
    assert_int_equal(count_descriptors(), descriptors);
    sm_buffer_free(&expected);
}

static const char table[] = "id,note\n1,\"a\nb\"\n2,\xff\n3,third\n4,fourth\n5,fifth";

static void plain_files(void **)
{
    write_input("a.csv", BYTES(table), nullptr, 0);
    write_input("b.txt", BYTES("\xff\xfeh\0\n\0i\0"), nullptr, 0);
    write_input("c.fq", BYTES("@a\nA\n+\nI\n@b\nC\n+\nI\n"), nullptr, 0);
    write_file("blocks", BYTES("a.csv\t0\t99\tn1,n2\n"));
    fail_each_call("split-size=20 locations=blocks exclude=*.tmp", false);
}

static void compressed_files(void **)
{
    static const char *const compressors[] = {"gzip", "bgzf", "bzip2", "zstd",
                                              "xz",   "lz4",  "snappy"};

    for (size_t i = 0; i < SM_COUNT(compressors); i++) {
        empty_directory("in");
        write_input("a.txt", BYTES(table), compressors[i], 24);
        fail_each_call("splits=2 unit-size=16", false);
    }
}

static void counting_modes(void **)
{
    write_input("a.csv", BYTES(table), "gzip", 12);
    write_input("b.csv", BYTES(table), nullptr, 0);
    fail_each_call("max-bytes=40 combine unit-size=16", false);
}

/* Counting passes over a very long line without holding it, and saves how far it came. */
static void a_fault_inside_a_long_line(void **)
{
    struct sm_buffer text = {};
    struct sm_error err;
    bool has_struck = true;

    sm_buffer_printf(&text, "a\n%7500000d\nb\n", 1);
    write_file("in/a", bytes_of(text));
    sm_buffer_free(&text);
    for (long calls = 0; has_struck; calls += 3) {
        empty_directory("cache");
        calls_before_fault = calls;
        sm_plan_close(try_plan(&err, "threads=1 records=1"));
        has_struck = calls_before_fault < 0;
        calls_before_fault = -1;

        struct sm_plan *plan = open_plan("threads=1 records=1");
        struct sm_piece_info piece;
        sm_piece_get_info(plan, 0, 0, &piece);
        assert_int_equal(piece.length, 2);
        sm_plan_close(plan);
    }
}

static void *allocate_for_json(size_t size)
{
    return malloc(size);
}

static void saved_plans_and_indexes(void **)
{
    struct sm_error err;

    cJSON_InitHooks(&(cJSON_Hooks){allocate_for_json, free});
    write_input("a.csv", BYTES(table), "gzip", 12);
    struct sm_plan *plan = open_plan("records=3 unit-size=16");
    assert_int_equal(sm_plan_save(plan, "saved", &err), 0);
    sm_plan_close(plan);
    fail_each_call("plan=saved", true);
}

int main()
{
    const struct CMUnitTest tests[] = {
        scratch_test(plain_files),
        scratch_test(compressed_files),
        scratch_test(counting_modes),
        scratch_test(a_fault_inside_a_long_line),
        scratch_test(saved_plans_and_indexes),
    };

    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
