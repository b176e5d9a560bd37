/* Parallel gzip against the serial decoder, and when the decoder pool uses it. SEED selects other
 * random cases, and SCALE multiplies their number. */
#include "base/parallel.h"
#include "boundary/record_count.h"
#include "plan/plan.h"
#include "support/compress.h"
#include "support/fixture.h"
#include "support/parallel_codec.h"

#include <pthread.h>
#include <stdio.h>
#include <unistd.h>
#define ZLIB_CONST
#include <zlib.h>

#define SMALL_PAGES "page-size=4K unit-size=4K checkpoint-size=64K"

static atomic_size_t worker_read_count;
static atomic_size_t started_thread_count;
static atomic_size_t joined_thread_count;

ssize_t __real_pread(int fd, void *buf, size_t size, off_t offset);
ssize_t __wrap_pread(int fd, void *buf, size_t size, off_t offset);
typeof(pthread_create) __real_pthread_create, __wrap_pthread_create;
typeof(pthread_join) __real_pthread_join, __wrap_pthread_join;

int __wrap_pthread_create(pthread_t *thread, const pthread_attr_t *attributes,
                          void *(*run)(void *context), void *context)
{
    started_thread_count++;
    return __real_pthread_create(thread, attributes, run, context);
}

int __wrap_pthread_join(pthread_t thread, void **result)
{
    joined_thread_count++;
    return __real_pthread_join(thread, result);
}

ssize_t __wrap_pread(int fd, void *buf, size_t size, off_t offset)
{
    worker_read_count += gettid() != getpid();
    return __real_pread(fd, buf, size, offset);
}

static uint64_t get_environment_number(const char *name)
{
    const char *text = getenv(name);

    return text ? strtoull(text, nullptr, 10) : 1;
}

struct zlib_settings {
    int level;
    int memory_level; /* a block has at most 2^(memory_level + 6) symbols */
    int strategy;
    int flush;
    size_t flush_interval; /* in decoded bytes; 0 for no flush */
};

static void add_zlib_member(struct sm_buffer *out, struct sm_bytes plain,
                            struct zlib_settings settings)
{
    z_stream stream = {.next_in = (const Bytef *)plain.data};
    size_t capacity = 2 * plain.size + SM_KIB;

    assert_int_equal(deflateInit2(&stream, settings.level, Z_DEFLATED, 16 + MAX_WBITS,
                                  settings.memory_level, settings.strategy),
                     Z_OK);
    stream.next_out = (Bytef *)sm_buffer_reserve(out, capacity);
    stream.avail_out = (uInt)capacity;
    while (settings.flush_interval && plain.size - stream.total_in > settings.flush_interval) {
        stream.avail_in = (uInt)settings.flush_interval;
        assert_int_equal(deflate(&stream, settings.flush), Z_OK);
    }
    stream.avail_in = (uInt)(plain.size - stream.total_in);
    assert_int_equal(deflate(&stream, Z_FINISH), Z_STREAM_END);
    out->size += stream.total_out;
    deflateEnd(&stream);
}

static void add_isal_member(struct sm_buffer *out, struct sm_bytes plain, uint32_t level)
{
    struct isal_zstream *stream = malloc(sizeof *stream);
    uint8_t *level_buffer = calloc(1, ISAL_DEF_LVL3_MIN);
    size_t capacity = 2 * plain.size + SM_KIB;

    isal_deflate_init(stream);
    stream->level = level;
    stream->level_buf = level_buffer;
    stream->level_buf_size = level == 1   ? ISAL_DEF_LVL1_MIN
                             : level == 2 ? ISAL_DEF_LVL2_MIN
                                          : ISAL_DEF_LVL3_MIN;
    stream->gzip_flag = IGZIP_GZIP;
    stream->end_of_stream = 1;
    stream->next_in = (uint8_t *)plain.data;
    stream->avail_in = (uint32_t)plain.size;
    stream->next_out = (uint8_t *)sm_buffer_reserve(out, capacity);
    stream->avail_out = (uint32_t)capacity;
    assert_int_equal(isal_deflate(stream), COMP_OK);
    out->size += stream->total_out;
    free(level_buffer);
    free(stream);
}

/* Appends a run of text, random bytes, one byte value, far copies, or deflate data. The last ends
 * up in stored blocks, where it gives the search false starts. */
static void add_random_run(struct sm_buffer *out, uint64_t *seed)
{
    size_t size = 1 + random_below(seed, 30 * SM_KIB);
    size_t distance = SM_INFLATE_WINDOW_SIZE - 262 - random_below(seed, 1000);
    uint64_t kind = random_below(seed, 10);
    SM_AUTO_FREE struct sm_buffer text = {};

    if (kind > 3 || (kind == 2 && out->size < distance)) {
        add_random_lines(out, size, random_below(seed, 1000));
    } else if (kind == 3) {
        add_random_lines(&text, size, 1);
        add_zlib_member(out, bytes_of(text), (struct zlib_settings){.level = 1, .memory_level = 3});
    } else {
        for (char *at = sm_buffer_reserve(out, size); size--; at++, out->size++)
            *at = kind == 0 ? (char)random_below(seed, 256) : kind == 1 ? 'x' : *(at - distance);
    }
}

static void add_random_member(struct sm_buffer *out, size_t size, uint64_t *seed)
{
    static const int strategies[] = {Z_FILTERED, Z_HUFFMAN_ONLY, Z_RLE, Z_FIXED};
    static const int flushes[] = {Z_PARTIAL_FLUSH, Z_SYNC_FLUSH, Z_FULL_FLUSH, Z_BLOCK};
    SM_AUTO_FREE struct sm_buffer plain = {};
    struct zlib_settings settings = {};

    while (plain.size < size)
        add_random_run(&plain, seed);
    settings.level = (int)random_below(seed, 10);
    settings.memory_level = 3 + (int)random_below(seed, 4);
    if (!random_below(seed, 4))
        settings.strategy = strategies[random_below(seed, SM_COUNT(strategies))];
    if (!random_below(seed, 3)) {
        settings.flush = flushes[random_below(seed, SM_COUNT(flushes))];
        settings.flush_interval = 1000 + random_below(seed, 20000);
    }
    if (random_below(seed, 5))
        add_zlib_member(out, bytes_of(plain), settings);
    else
        add_isal_member(out, bytes_of(plain), (uint32_t)random_below(seed, 4));
}

static struct parallel_settings make_settings(size_t thread_count, size_t chunk_size)
{
    return (struct parallel_settings){.thread_count = thread_count,
                                      .options = {.chunk_size = chunk_size,
                                                  .stored_chunk_size = chunk_size / 4,
                                                  .max_chunk_count = 4 + thread_count,
                                                  .pass_count = 1}};
}

struct comparison {
    int code;
    size_t decoded_size;
    size_t parallel_size;
};

static struct comparison compare_decoders(struct sm_buffer stored, size_t output_size,
                                          struct parallel_settings settings)
{
    struct stored_file file = {.bytes = bytes_of(stored), .chunk_size = 4 * SM_KIB};
    struct trace serial = {
        .codec = sm_codec_find_by_name("gzip"), .out_size = output_size, .keep_snapshots = true};
    struct comparison result = {.code = trace_run(&serial, &file, nullptr)};

    result.parallel_size = compare_parallel_trace(&serial, result.code, &file, settings);
    result.decoded_size = serial.decoded.size;
    trace_free(&serial);
    return result;
}

static void random_files_decode_as_serially_also_when_corrupt(void **)
{
    uint64_t first_seed = get_environment_number("SEED");
    uint64_t case_count = 10 * get_environment_number("SCALE");
    size_t parallel_size = 0;

    printf("SEED=%" PRIu64 "\n", first_seed);
    for (uint64_t i = 0; i < case_count; i++) {
        uint64_t seed = first_seed + i;
        SM_AUTO_FREE struct sm_buffer stored = {};

        for (uint64_t count = random_below(&seed, 3) ? 1 : 4, left = count; left; left--)
            add_random_member(&stored, 200 * SM_KIB / count, &seed);
        for (int round = 0; round < 4; round++) {
            size_t thread_count = 1 + random_below(&seed, 6);
            struct parallel_settings settings =
                make_settings(thread_count, 4 * SM_KIB + random_below(&seed, 60 * SM_KIB));
            settings.toggle_step_count = random_below(&seed, 3) ? 0 : 1 + random_below(&seed, 20);
            struct comparison result =
                compare_decoders(stored, 100 + random_below(&seed, 40 * SM_KIB), settings);
            assert_true(round ? result.code == 0 || result.code == EBADMSG : result.code == 0);
            parallel_size += result.parallel_size;

            /* The first fault is a truncation. The others replace up to 500 bytes each. */
            size_t offset = stored.size - 1 - random_below(&seed, stored.size / 2);
            size_t end = offset + 1 + random_below(&seed, 500);
            if (round == 0)
                stored.size = offset;
            while (offset < MIN(end, stored.size))
                stored.data[offset++] = (char)random_below(&seed, 256);
        }
    }
    assert_in_range(parallel_size, case_count * 100 * SM_KIB, SIZE_MAX);
}

static void nearly_all_dynamic_blocks_come_from_chunks(void **)
{
    SM_AUTO_FREE struct sm_buffer text = {};

    add_random_lines(&text, 600 * SM_KIB, 1);
    for (int level = 1; level <= 9; level += 4) {
        SM_AUTO_FREE struct sm_buffer stored = {};
        add_zlib_member(&stored, bytes_of(text),
                        (struct zlib_settings){.level = level,
                                               .memory_level = 5,
                                               .flush = Z_SYNC_FLUSH,
                                               .flush_interval = level == 5 ? 20000 : 0});
        struct comparison result = compare_decoders(stored, 5000, make_settings(3, 48 * SM_KIB));
        assert_int_equal(result.code, 0);
        /* A chunk that starts in the first window is discarded, and the final block is serial. */
        assert_in_range(result.parallel_size, text.size - 110 * SM_KIB, text.size);
    }
}

/* With a dictionary, zlib writes a match that reaches before the start of the member. */
static void a_distance_beyond_the_member_start_is_an_error_in_a_chunk_too(void **)
{
    SM_AUTO_FREE struct sm_buffer text = {};
    SM_AUTO_FREE struct sm_buffer stored = {};
    z_stream stream = {};

    add_random_lines(&text, 100 * SM_KIB, 1);
    /* A gzip header, and a stored block of one byte. */
    sm_buffer_add(&stored, "\x1f\x8b\x08\0\0\0\0\0\0\x03\0\x01\0\xfe\xffx", 16);
    assert_int_equal(deflateInit2(&stream, 6, Z_DEFLATED, -MAX_WBITS, 4, Z_DEFAULT_STRATEGY), Z_OK);
    assert_int_equal(deflateSetDictionary(&stream, (const Bytef *)text.data, 1000), Z_OK);
    stream.next_in = (const Bytef *)text.data;
    stream.avail_in = stream.avail_out = (uInt)text.size;
    stream.next_out = (Bytef *)sm_buffer_reserve(&stored, text.size);
    assert_int_equal(deflate(&stream, Z_FINISH), Z_STREAM_END);
    stored.size += stream.total_out;
    deflateEnd(&stream);

    struct comparison result = compare_decoders(stored, 5000, make_settings(2, 16 * SM_KIB));
    assert_int_equal(result.code, EBADMSG);
    assert_int_equal(result.decoded_size, 1);
}

static void write_gzip_input(struct sm_bytes plain, struct zlib_settings settings)
{
    SM_AUTO_FREE struct sm_buffer stored = {};

    add_zlib_member(&stored, plain, settings);
    write_file("in/a.txt.gz", bytes_of(stored));
}

/* Returns the number of reads on other threads during a first pass that has no read-ahead. */
static size_t count_worker_reads(const char *options)
{
    struct sm_error err;

    empty_directory("cache");
    struct sm_plan *plan = open_plan(SMALL_PAGES " %s", options);
    worker_read_count = 0;
    assert_int_equal(sm_file_verify(plan, 0, &err), 0);
    sm_plan_close(plan);
    return worker_read_count;
}

static void workers_start_only_where_they_can_gain(void **)
{
    SM_AUTO_FREE struct sm_buffer text = {};

    add_random_lines(&text, 600 * SM_KIB, 1);
    write_gzip_input(bytes_of(text), (struct zlib_settings){.level = 1, .memory_level = 4});
    assert_int_not_equal(count_worker_reads("threads=4"), 0);
    assert_int_equal(count_worker_reads("threads=3"), 0);
    assert_int_equal(count_worker_reads("threads=16 memory=1M"), 0);

    write_gzip_input(bytes_of(text), (struct zlib_settings){.level = 0, .memory_level = 4});
    assert_int_equal(count_worker_reads("threads=16"), 0);
    write_gzip_input(bytes_of(text),
                     (struct zlib_settings){.level = 1, .memory_level = 4, .strategy = Z_FIXED});
    assert_int_equal(count_worker_reads("threads=16"), 0);
    write_input("a.txt", bytes_of(text), "gzip-members", 10000);
    assert_int_equal(count_worker_reads("threads=16"), 0);

    SM_AUTO_FREE struct sm_buffer one_block = {};
    add_isal_member(&one_block, bytes_of(text), 0);
    write_file("in/a.txt.gz", bytes_of(one_block));
    assert_int_equal(count_worker_reads("threads=16"), 0);
}

struct split_reader {
    struct sm_plan *plan;
    struct sm_buffer outputs[12];
};

static int read_split(void *context, size_t split, struct sm_error *err)
{
    struct split_reader *reader = context;

    return try_read_view(reader->plan, split, SM_VIEW_DATA, &reader->outputs[split], err);
}

static void concurrent_readers_of_two_files_get_their_splits(void **)
{
    SM_AUTO_FREE struct sm_buffer text = {};
    SM_AUTO_FREE struct sm_buffer joined = {};
    struct sm_error err;

    add_random_lines(&text, SM_MIB, 1);
    size_t stored_size = write_input("a.txt", bytes_of(text), "gzip", 5000);
    write_input("b.txt", bytes_of(text), "gzip", 5000);
    struct split_reader reader = {
        .plan = open_plan(SMALL_PAGES " threads=8 split-size=%zu", stored_size / 6 + 1)};
    assert_int_equal(count_splits(reader.plan), SM_COUNT(reader.outputs));
    assert_int_equal(sm_parallel_for(8, SM_COUNT(reader.outputs), read_split, &reader, &err), 0);
    sm_plan_close(reader.plan);
    for (size_t i = 0; i < SM_COUNT(reader.outputs); i++) {
        sm_buffer_add(&joined, reader.outputs[i].data, reader.outputs[i].size);
        sm_buffer_free(&reader.outputs[i]);
        if (i % 6 == 5) {
            expect_bytes(bytes_of(joined), bytes_of(text), "the splits of one file");
            joined.size = 0;
        }
    }
}

static void no_thread_outlives_a_call_that_ends_inside_the_pass(void **)
{
    SM_AUTO_FREE struct sm_buffer text = {};
    SM_AUTO_FREE struct sm_buffer joined = {};

    add_random_lines(&text, SM_MIB, 1);
    write_input("a.txt", bytes_of(text), "gzip", 5000);
    struct sm_plan *plan = open_plan(SMALL_PAGES " threads=8 splits=4");
    started_thread_count = joined_thread_count = 0;
    for (size_t split = 0; split < count_splits(plan); split++) {
        read_view(plan, split, SM_VIEW_DATA, &joined);
        assert_int_equal(joined_thread_count, started_thread_count);
    }
    assert_in_range(started_thread_count, 8, SIZE_MAX);
    expect_bytes(bytes_of(joined), bytes_of(text), "the splits");
    sm_plan_close(plan);
}

static void a_record_count_starts_and_joins_the_workers(void **)
{
    SM_AUTO_FREE struct sm_buffer text = {};
    struct sm_error err;

    add_random_lines(&text, 600 * SM_KIB, 1);
    write_gzip_input(bytes_of(text), (struct zlib_settings){.level = 1, .memory_level = 4});
    struct sm_plan *plan = open_plan(SMALL_PAGES " threads=8");
    started_thread_count = joined_thread_count = 0;
    assert_int_equal(sm_count_records(plan->dataset->files.items, 1, false, &err), 0);
    assert_in_range(started_thread_count, 8, SIZE_MAX);
    assert_int_equal(joined_thread_count, started_thread_count);
    sm_plan_close(plan);
}

int main()
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(random_files_decode_as_serially_also_when_corrupt),
        cmocka_unit_test(nearly_all_dynamic_blocks_come_from_chunks),
        cmocka_unit_test(a_distance_beyond_the_member_start_is_an_error_in_a_chunk_too),
        scratch_test(workers_start_only_where_they_can_gain),
        scratch_test(concurrent_readers_of_two_files_get_their_splits),
        scratch_test(no_thread_outlives_a_call_that_ends_inside_the_pass),
        scratch_test(a_record_count_starts_and_joins_the_workers),
    };

    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
