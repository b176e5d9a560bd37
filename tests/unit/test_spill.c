/* What reading out of order costs in files that cannot be entered in the middle, counted in the
 * bytes that their libraries put out. */
#include "base/parallel.h"
#include "support/fixture.h"

#include <fcntl.h>
#include <lz4frame.h>
#include <lzma.h>
#include <snappy-c.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>
#include <zstd.h>

#define SMALL "page-size=4K unit-size=4K memory=128K scratch=scratch"
#define TABLE "format=csv header=0 quote=\" separator=," /* its cuts are found by walking */
constexpr size_t TEXT_SIZE = 3 * SM_MIB / 2;

/* Planning decodes a file's head by itself, and a decoder may go back over the first 16K freely. */
constexpr size_t SLACK = 160 * SM_KIB;

enum { SPLITS = 24 };

static atomic_size_t decoded_size;
static atomic_size_t written_size;
static atomic_size_t disk_size;
static bool disk_reports_size;

typeof(ZSTD_decompressStream) __real_ZSTD_decompressStream, __wrap_ZSTD_decompressStream;
typeof(lzma_code) __real_lzma_code, __wrap_lzma_code;
typeof(LZ4F_decompress) __real_LZ4F_decompress, __wrap_LZ4F_decompress;
typeof(snappy_uncompress) __real_snappy_uncompress, __wrap_snappy_uncompress;
ssize_t __real_pwrite64(int fd, const void *buf, size_t size, off_t at);
ssize_t __wrap_pwrite64(int fd, const void *buf, size_t size, off_t at);
int __wrap_fstatvfs64(int fd, struct statvfs *disk);

size_t __wrap_ZSTD_decompressStream(ZSTD_DStream *stream, ZSTD_outBuffer *to, ZSTD_inBuffer *from)
{
    size_t result = __real_ZSTD_decompressStream(stream, to, from);

    decoded_size += to->pos;
    return result;
}

lzma_ret __wrap_lzma_code(lzma_stream *stream, lzma_action action)
{
    size_t capacity = stream->avail_out;
    lzma_ret result = __real_lzma_code(stream, action);

    decoded_size += capacity - stream->avail_out;
    return result;
}

size_t __wrap_LZ4F_decompress(LZ4F_dctx *context, void *to, size_t *to_size, const void *from,
                              size_t *from_size, const LZ4F_decompressOptions_t *options)
{
    size_t result = __real_LZ4F_decompress(context, to, to_size, from, from_size, options);

    decoded_size += *to_size;
    return result;
}

snappy_status __wrap_snappy_uncompress(const char *from, size_t from_size, char *to,
                                       size_t *to_size)
{
    snappy_status result = __real_snappy_uncompress(from, from_size, to, to_size);

    decoded_size += *to_size;
    return result;
}

ssize_t __wrap_pwrite64(int fd, const void *buf, size_t size, off_t at)
{
    struct stat status;

    /* Only spill files count. They are anonymous, whereas a saved index has a name. */
    if (fstat(fd, &status) == 0 && status.st_nlink > 0)
        return __real_pwrite64(fd, buf, size, at);
    if (written_size + size > disk_size) {
        errno = ENOSPC;
        return -1;
    }
    written_size += size;
    return __real_pwrite64(fd, buf, size, at);
}

int __wrap_fstatvfs64(int, struct statvfs *disk)
{
    *disk = (struct statvfs){.f_frsize = 1,
                             .f_blocks = disk_reports_size ? disk_size : 0,
                             .f_bavail = disk_size - written_size};
    return 0;
}

struct reading {
    struct sm_plan *plan;
    int first_mate, last_mate;
    size_t order[3 * SPLITS];
    struct sm_buffer data[3 * SPLITS];
};

static int read_split(void *context, size_t number, struct sm_error *err)
{
    struct reading *reading = context;

    struct sm_buffer *data = &reading->data[number];
    int result = 0;

    for (int mate = reading->first_mate; result == 0 && mate <= reading->last_mate; mate++) {
        struct sm_view *view = sm_view_open(reading->plan, reading->order[number],
                                            (enum sm_mate)mate, SM_VIEW_DATA, err);
        int64_t size = view ? sm_view_size(view, err) : -1;
        char *capacity = size < 0 ? nullptr : sm_buffer_reserve(data, (size_t)size);
        result = capacity && sm_view_read(view, capacity, (size_t)size, 0, err) == size ? 0 : -1;
        data->size += result == 0 ? (size_t)size : 0;
        sm_view_close(view);
    }
    return result;
}

/* Reads every split three times, in an order that the seed fixes, and returns the bytes decoded. */
static size_t read_shuffled(const char *options, struct sm_bytes text, size_t readers,
                            uint64_t seed)
{
    bool is_pair = strstr(options, "paired");
    struct reading reading = {.first_mate = is_pair ? SM_R1 : SM_ALL,
                              .last_mate = is_pair ? SM_R2 : SM_ALL};
    struct sm_buffer joined = {};
    struct sm_error err;

    decoded_size = written_size = 0;
    reading.plan = open_plan(SMALL " splits=%d %s", SPLITS, options);
    for (size_t i = 0; i < SM_COUNT(reading.order); i++) {
        size_t other = random_below(&seed, i + 1);
        reading.order[i] = reading.order[other];
        reading.order[other] = i % SPLITS;
    }
    assert_int_equal(sm_parallel_for(readers, SM_COUNT(reading.order), read_split, &reading, &err),
                     0);
    sm_plan_close(reading.plan);

    for (size_t split = 0; split < SPLITS; split++) {
        size_t start = joined.size;
        for (size_t i = 0; i < SM_COUNT(reading.order); i++) {
            if (reading.order[i] != split)
                continue;
            if (joined.size == start)
                sm_buffer_add(&joined, reading.data[i].data, reading.data[i].size);
            expect_bytes(bytes_of(reading.data[i]),
                         (struct sm_bytes){joined.data + start, joined.size - start}, "a split");
            sm_buffer_free(&reading.data[i]);
        }
    }
    if (text.data)
        expect_bytes(bytes_of(joined), text, "the splits");
    sm_buffer_free(&joined);
    return decoded_size;
}

static struct sm_buffer write_lines(const char *compressor, size_t block_size)
{
    struct sm_buffer text = {};

    disk_size = SIZE_MAX;
    empty_directory("in");
    empty_directory("cache");
    add_random_lines(&text, TEXT_SIZE, 1);
    write_input("a.txt", bytes_of(text), compressor, block_size);
    return text;
}

static void no_order_of_reading_decodes_more_than_twice(void **)
{
    static const char *const compressors[] = {"zstd", "xz", "lz4", "snappy-framed", "snappy"};

    for (size_t i = 0; i < SM_COUNT(compressors); i++) {
        struct sm_buffer text = write_lines(compressors[i], 20000);
        /* The second time there is an index. */
        for (size_t readers = 1; readers <= 16; readers *= 16) {
            assert_in_range(read_shuffled("", bytes_of(text), readers, i + readers), text.size,
                            2 * text.size + SLACK);
            assert_in_range(written_size, 1, text.size + SLACK);
        }
        assert_int_equal(rmdir("scratch"), 0);
        sm_buffer_free(&text);
    }
}

static void no_order_of_reading_a_pair_decodes_more_than_twice(void **)
{
    struct sm_buffer reads = {};
    uint64_t seed = 1;

    disk_size = SIZE_MAX;
    for (int number = 0; reads.size < TEXT_SIZE; number++)
        sm_buffer_printf(&reads, "@%d\n%040" PRIu64 "\n+\n%040d\n", number,
                         random_below(&seed, UINT32_MAX), 0);
    write_input("s_R1.fq", bytes_of(reads), "zstd", 20000);
    write_input("s_R2.fq", bytes_of(reads), "lz4", 20000);
    assert_in_range(read_shuffled("paired", (struct sm_bytes){}, 8, 1), 2 * reads.size,
                    2 * (2 * reads.size + SLACK));
    sm_buffer_free(&reads);
}

/* Streams all of the file, or its last splits. */
static void expect_one_pass(const char *compressor, const char *options, bool is_all)
{
    struct sm_buffer text = write_lines(compressor, 20000);
    struct sm_buffer data = {};

    decoded_size = 0;
    struct sm_plan *plan = open_plan(SMALL " memory=512K threads=1 %s", options);
    send_plan(plan, SM_VIEW_BODY, &data);
    sm_plan_close(plan);
    assert_in_range(data.size, is_all ? text.size : 1, text.size);
    expect_bytes(bytes_of(data), (struct sm_bytes){text.data + text.size - data.size, data.size},
                 options);
    assert_in_range(decoded_size, text.size / 2, text.size + SLACK);
    assert_int_equal(access("scratch", F_OK), -1);
    sm_buffer_free(&data);
    sm_buffer_free(&text);
}

static void one_pass_in_order_decodes_once_without_spilling(void **)
{
    static const char *const compressors[] = {"zstd", "xz", "lz4", "snappy-framed", "snappy"};

    for (size_t i = 0; i < SM_COUNT(compressors); i++) {
        expect_one_pass(compressors[i], "splits=24", true);
        expect_one_pass(compressors[i], "splits=2", true);
        expect_one_pass(compressors[i], "splits=24 only=23", false);
        expect_one_pass(compressors[i], TABLE " splits=2", true);
        expect_one_pass(compressors[i], TABLE " splits=24 only=23", false);
    }
}

static int append(void *buffer, struct sm_bytes bytes, struct sm_error *err)
{
    sm_buffer_add(buffer, bytes.data, bytes.size);
    return sm_buffer_check(buffer, err);
}

/* Counts the records, then streams each split once: in order, or shuffled by a seed above 0. */
static void count_and_stream(struct sm_bytes text, int records, uint64_t seed)
{
    struct sm_buffer data[4 * SPLITS] = {};
    size_t order[SM_COUNT(data)] = {};
    struct sm_plan_info info;
    struct sm_error err;

    empty_directory("cache");
    decoded_size = written_size = 0;
    struct sm_plan *plan = open_plan(SMALL " memory=256K threads=1 records=%d", records);
    sm_plan_get_info(plan, &info);
    assert_in_range(info.split_count, 3, SM_COUNT(data));
    for (size_t i = 0; i < info.split_count; i++) {
        size_t other = seed ? random_below(&seed, i + 1) : i;
        order[i] = order[other];
        order[other] = i;
    }
    for (size_t i = 0; i < info.split_count; i++) {
        struct sm_view *view = sm_view_open(plan, order[i], SM_ALL, SM_VIEW_DATA, &err);
        struct sm_sink sink = {.writer = {append, &data[order[i]]}};
        assert_true(view && sm_view_send(view, &sink, &err) == 0);
        sm_view_close(view);
    }
    sm_plan_close(plan);
    for (size_t i = 1; i < info.split_count; i++) {
        sm_buffer_add(&data[0], data[i].data, data[i].size);
        sm_buffer_free(&data[i]);
    }
    expect_bytes(bytes_of(data[0]), text, "the streams");
    sm_buffer_free(&data[0]);
    assert_in_range(decoded_size, text.size, 2 * text.size + SLACK);
}

static void streams_after_a_count_spill_only_out_of_order(void **)
{
    struct sm_buffer text = write_lines("zstd", 20000);
    int lines = 0;

    for (size_t i = 0; i < text.size; i++)
        lines += text.data[i] == '\n';
    for (int splits = 4; splits <= 64; splits *= 4) {
        count_and_stream(bytes_of(text), lines / splits, 0);
        assert_int_equal(written_size, 0);
        for (uint64_t seed = 1; seed <= 8; seed++)
            count_and_stream(bytes_of(text), lines / splits, seed);
    }
    assert_in_range(written_size, 1, text.size + SLACK);
    sm_buffer_free(&text);
}

static void sizing_each_view_after_a_count_is_no_third_pass(void **)
{
    static const enum sm_view_kind kinds[] = {SM_VIEW_RECORDS, SM_VIEW_VALUES, SM_VIEW_DATA};
    struct sm_buffer text = write_lines("zstd", 20000);
    struct sm_buffer data = {};
    struct sm_plan_info info;

    decoded_size = 0;
    struct sm_plan *plan = open_plan(SMALL " threads=1 max-bytes=200K");
    sm_plan_get_info(plan, &info);
    for (size_t i = 0; i < SM_COUNT(kinds) * info.split_count; i++) {
        data.size = i % info.split_count ? data.size : 0;
        read_view(plan, i % info.split_count, kinds[i / info.split_count], &data);
    }
    sm_plan_close(plan);
    expect_bytes(bytes_of(data), bytes_of(text), "the splits");
    assert_in_range(decoded_size, text.size, 2 * text.size + SLACK);
    sm_buffer_free(&data);
    sm_buffer_free(&text);
}

static void planning_by_records_decodes_each_file_once(void **)
{
    static const char *const modes[] = {"records=2000", "max-bytes=200K", "max-bytes=200K combine"};
    struct sm_buffer text = write_lines("zstd", 20000);

    write_input("b.txt", bytes_of(text), "lz4", 20000);
    write_input("c.txt", bytes_of(text), "xz", 20000);
    for (size_t i = 0; i < SM_COUNT(modes); i++) {
        empty_directory("cache");
        decoded_size = written_size = 0;
        sm_plan_close(open_plan(SMALL " memory=1M threads=3 %s", modes[i]));
        assert_in_range(decoded_size, 3 * text.size, 3 * (text.size + SLACK));
        assert_int_equal(access("scratch", F_OK), -1);
    }
    sm_buffer_free(&text);
}

static void a_full_disk_costs_only_speed(void **)
{
    struct sm_buffer text = write_lines("lz4", 20000);

    disk_size = text.size / 2;
    assert_true(read_shuffled("", bytes_of(text), 4, 1) > 3 * text.size);
    assert_in_range(written_size, disk_size * 9 / 10, disk_size);
    sm_buffer_free(&text);
}

static void spilling_leaves_disk_space_for_the_output(void **)
{
    struct sm_buffer text = write_lines("lz4", 20000);

    disk_size = text.size;
    disk_reports_size = true;
    read_shuffled("page-size=1K", bytes_of(text), 1, 1);
    disk_reports_size = false;
    assert_in_range(written_size, disk_size * 3 / 4, disk_size * 9 / 10);
    sm_buffer_free(&text);
}

static size_t count_descriptors()
{
    size_t count = 0;

    for (int fd = 0; fd < 1024; fd++)
        count += fcntl(fd, F_GETFD) >= 0;
    return count;
}

static void only_the_latest_spill_files_are_kept(void **)
{
    enum { FILES = 80 };
    struct sm_buffer text = {};
    struct sm_buffer data = {};
    size_t before = 0;
    char name[16];

    disk_size = SIZE_MAX;
    add_random_lines(&text, 40 * SM_KIB, 1);
    for (int i = 0; i < FILES; i++) {
        (void)snprintf(name, sizeof name, "%d.txt", i);
        write_input(name, bytes_of(text), "zstd", 20000);
    }
    struct sm_plan *plan = open_plan(SMALL " threads=1 memory=32K");
    before = count_descriptors();
    for (size_t i = 0; i < 2 * FILES; i++) {
        data.size = 0;
        read_view(plan, i % FILES, SM_VIEW_DATA, &data);
        expect_bytes(bytes_of(data), bytes_of(text), "a file");
    }
    assert_in_range(count_descriptors() - before, 1, FILES / 2);
    sm_plan_close(plan);
    sm_buffer_free(&data);
    sm_buffer_free(&text);
}

static void readers_who_share_a_block_of_xz_decode_it_once(void **)
{
    struct sm_buffer text = write_lines("xz-blocks", 256 * SM_KIB);

    assert_in_range(read_shuffled("threads=8 memory=16M", bytes_of(text), 8, 1), text.size,
                    text.size + SLACK);
    sm_buffer_free(&text);
}

static size_t measure_split_cost(size_t split)
{
    struct sm_buffer data = {};

    decoded_size = 0;
    struct sm_plan *plan = open_plan("page-size=4K unit-size=4K splits=%d", SPLITS);
    read_view(plan, split, SM_VIEW_DATA, &data);
    sm_plan_close(plan);
    sm_buffer_free(&data);
    return decoded_size;
}

static void a_split_of_xz_decodes_only_its_own_blocks(void **)
{
    const size_t block_size = 32 * SM_KIB;
    struct sm_buffer text = write_lines("xz-blocks", block_size);

    size_t first_cost = measure_split_cost(0);
    for (size_t split = 1; split < SPLITS; split++)
        assert_in_range(measure_split_cost(split), 1, first_cost + 2 * block_size);
    assert_in_range(first_cost, 1, text.size / SPLITS + SLACK);
    sm_buffer_free(&text);
}

int main()
{
    const struct CMUnitTest tests[] = {
        scratch_test(no_order_of_reading_decodes_more_than_twice),
        scratch_test(no_order_of_reading_a_pair_decodes_more_than_twice),
        scratch_test(one_pass_in_order_decodes_once_without_spilling),
        scratch_test(streams_after_a_count_spill_only_out_of_order),
        scratch_test(sizing_each_view_after_a_count_is_no_third_pass),
        scratch_test(planning_by_records_decodes_each_file_once),
        scratch_test(a_full_disk_costs_only_speed),
        scratch_test(spilling_leaves_disk_space_for_the_output),
        scratch_test(only_the_latest_spill_files_are_kept),
        scratch_test(readers_who_share_a_block_of_xz_decode_it_once),
        scratch_test(a_split_of_xz_decodes_only_its_own_blocks),
    };

    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
