#include "support/fixture.h"

#include "base/io.h"
#include "support/compress.h"

#include <fcntl.h>
#include <ftw.h>
#include <limits.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

static char last_input[PATH_MAX];
static char last_options[512];

static int remove_below(const char *path, const struct stat *, int, struct FTW *position)
{
    return position->level ? remove(path) : 0;
}

void empty_directory(const char *path)
{
    assert_true(nftw(path, remove_below, 16, FTW_DEPTH | FTW_PHYS) == 0 || errno == ENOENT);
}

int enter_scratch(void **state)
{
    char *path = strdup(P_tmpdir "/splitmount-test-XXXXXX");

    *state = path;
    return path && mkdtemp(path) && chdir(path) == 0 ? mkdir("in", 0700) : -1;
}

int leave_scratch(void **state)
{
    empty_directory(*state);
    int result = chdir("/") == 0 ? rmdir(*state) : -1;
    free(*state);
    return result;
}

void write_file(const char *path, struct sm_bytes bytes)
{
    FILE *file = fopen(path, "we");

    assert_non_null(file);
    if (bytes.size)
        assert_int_equal(fwrite(bytes.data, 1, bytes.size, file), bytes.size);
    assert_int_equal(fclose(file), 0);
}

size_t write_input(const char *name, struct sm_bytes plain, const char *compressor,
                   size_t block_size)
{
    struct sm_buffer packed =
        compressor ? compress_as(compressor, plain, block_size) : (struct sm_buffer){};
    struct sm_bytes stored = compressor ? bytes_of(packed) : plain;

    (void)snprintf(last_input, sizeof last_input, "in/%s%s", name,
                   compressor ? get_compressed_extension(compressor) : "");
    write_file(last_input, stored);
    sm_buffer_free(&packed);
    return stored.size;
}

static struct sm_plan *plan_with_last_options(struct sm_error *err)
{
    struct sm_options *options = sm_options_new(err);
    char words[sizeof last_options];
    char *rest = nullptr;
    int result = options ? sm_options_set(options, "cache-dir", "cache", err) : -1;

    memcpy(words, last_options, sizeof words);
    if (result == 0 && !strstr(words, "plan="))
        result = sm_options_add_input(options, "in", err);
    for (char *word = strtok_r(words, " ", &rest); word && result == 0;
         word = strtok_r(nullptr, " ", &rest)) {
        const char *name = strsep(&word, "=");
        result = sm_options_set(options, name, word, err);
    }
    struct sm_plan *plan = result == 0 ? sm_plan_open(options, err) : nullptr;
    sm_options_free(options);
    return plan;
}

struct sm_plan *try_plan(struct sm_error *err, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    (void)vsnprintf(last_options, sizeof last_options, format, arguments);
    va_end(arguments);
    return plan_with_last_options(err);
}

static void expect_success(bool succeeded, const struct sm_error *err)
{
    if (!succeeded)
        fail_msg("%s with %s: %s", last_input, last_options, err->message);
}

struct sm_plan *open_plan(const char *format, ...)
{
    struct sm_error err;
    va_list arguments;

    va_start(arguments, format);
    (void)vsnprintf(last_options, sizeof last_options, format, arguments);
    va_end(arguments);
    struct sm_plan *plan = plan_with_last_options(&err);
    expect_success(plan, &err);
    return plan;
}

size_t count_splits(const struct sm_plan *plan)
{
    struct sm_plan_info info;

    sm_plan_get_info(plan, &info);
    return info.split_count;
}

int try_read_view(struct sm_plan *plan, size_t split, enum sm_view_kind kind, struct sm_buffer *out,
                  struct sm_error *err)
{
    struct sm_view *view = sm_view_open(plan, split, SM_ALL, kind, err);
    int64_t size = view ? sm_view_size(view, err) : -1;
    char *capacity = size < 0 ? nullptr : sm_buffer_reserve(out, (size_t)size + 1);
    ssize_t count = capacity ? sm_view_read(view, capacity, (size_t)size + 1, 0, err) : -1;

    sm_view_close(view);
    if (count < 0)
        return size >= 0 && !capacity ? sm_fail_memory(err) : -1;
    assert_int_equal(count, size);
    out->size += (size_t)count;
    return 0;
}

int try_send_plan(struct sm_plan *plan, enum sm_view_kind kind, struct sm_buffer *out,
                  struct sm_error *err)
{
    struct sm_sink sink = {.fd = memfd_create("view", MFD_CLOEXEC)};

    assert_true(sink.fd >= 0);
    int result = sm_plan_send(plan, SM_ALL, kind, &sink, err);
    size_t size = (size_t)lseek(sink.fd, 0, SEEK_CUR);
    if (result == 0 && size) {
        void *sent = mmap(nullptr, size, PROT_READ, MAP_SHARED, sink.fd, 0);
        assert_true(sent != MAP_FAILED);
        sm_buffer_add(out, sent, size);
        munmap(sent, size);
        result = sm_buffer_check(out, err);
    }
    close(sink.fd);
    return result;
}

void read_view(struct sm_plan *plan, size_t split, enum sm_view_kind kind, struct sm_buffer *out)
{
    struct sm_error err;

    expect_success(try_read_view(plan, split, kind, out, &err) == 0, &err);
}

void send_plan(struct sm_plan *plan, enum sm_view_kind kind, struct sm_buffer *out)
{
    struct sm_error err;

    expect_success(try_send_plan(plan, kind, out, &err) == 0, &err);
}

void expect_bytes(struct sm_bytes actual, struct sm_bytes expected, const char *what)
{
    size_t at = 0;

    if (sm_bytes_equal(actual, expected))
        return;
    while (at < MIN(actual.size, expected.size) && actual.data[at] == expected.data[at])
        at++;
    fail_msg("%s with %s: %s has %zu bytes, not %zu, and differs at %zu: \"%.*s\"", last_input,
             last_options, what, actual.size, expected.size, at, (int)MIN(actual.size - at, 40),
             actual.size ? actual.data + at : "");
}

uint64_t random_below(uint64_t *seed, uint64_t bound)
{
    *seed = *seed * 6364136223846793005U + 1442695040888963407U;
    return (*seed >> 24) % bound;
}

void add_random_lines(struct sm_buffer *out, size_t size, uint64_t seed)
{
    for (size_t end = out->size + size; out->size < end;) {
        for (uint64_t words = random_below(&seed, 12); words; words--)
            sm_buffer_printf(out, "%" PRIx64 " ", random_below(&seed, 5000));
        sm_buffer_add(out, "\n", 1);
    }
}
