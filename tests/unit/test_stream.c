/* What reading costs, counted in stored bytes read, and when a saved index may be believed. */
#include "base/bgzf.h"
#include "codec/endian.h"
#include "plan/plan.h"
#include "stream/decoder_pool.h"
#include "support/compress.h"
#include "support/fixture.h"

#include <fcntl.h>
#include <isa-l/crc.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#define SMALL "threads=1 page-size=4K unit-size=4K checkpoint-size=256K"

static atomic_size_t bytes_read;
static atomic_size_t bytes_read_ahead; /* on other threads than the test's */

ssize_t __real_pread(int fd, void *buf, size_t size, off_t at);
ssize_t __wrap_pread(int fd, void *buf, size_t size, off_t at);

ssize_t __wrap_pread(int fd, void *buf, size_t size, off_t at)
{
    bytes_read += size;
    if (gettid() != getpid())
        bytes_read_ahead += size;
    return __real_pread(fd, buf, size, at);
}

static size_t write_lines(const char *compressor, size_t size, struct sm_buffer *text)
{
    empty_directory("in");
    empty_directory("cache");
    text->size = 0;
    add_random_lines(text, size, 1);
    return write_input("a.txt", bytes_of(*text), compressor, 20000);
}

static size_t measure_split_cost(const char *options, size_t split)
{
    struct sm_buffer data = {};

    bytes_read = 0;
    struct sm_plan *plan = open_plan("%s", options);
    read_view(plan, split, SM_VIEW_DATA, &data);
    sm_plan_close(plan);
    sm_buffer_free(&data);
    return bytes_read;
}

static void streaming_decodes_once_though_splits_exceed_memory(void **)
{
    static const char *const compressors[] = {"gzip", "bgzf", "zstd", "zstd-frames", "lz4"};
    struct sm_buffer text = {};

    for (size_t i = 0; i < SM_COUNT(compressors); i++) {
        size_t stored_size = write_lines(compressors[i], 3 * SM_MIB, &text);
        struct sm_plan *plan = open_plan(SMALL " memory=256K split-size=300K");
        struct sm_buffer data = {};
        bytes_read = 0;
        send_plan(plan, SM_VIEW_DATA, &data);
        assert_in_range(bytes_read, stored_size, stored_size * 5 / 4);
        expect_bytes(bytes_of(data), bytes_of(text), "the stream");
        sm_buffer_free(&data);
        sm_plan_close(plan);
    }
    sm_buffer_free(&text);
}

static void streaming_a_pair_decodes_each_mate_once(void **)
{
    struct sm_buffer reads = {};
    struct sm_buffer data = {};
    uint64_t seed = 1;

    for (int number = 0; reads.size < 3 * SM_MIB; number++)
        sm_buffer_printf(&reads, "@%d\n%040" PRIu64 "\n+\n%040d\n", number,
                         random_below(&seed, UINT32_MAX), 0);
    size_t stored_size = write_input("s_R1.fq", bytes_of(reads), "zstd", 20000) +
                         write_input("s_R2.fq", bytes_of(reads), "zstd", 20000);
    bytes_read = 0;
    struct sm_plan *plan =
        open_plan(SMALL " paired page-size=300 unit-size=8K memory=4M splits=23");
    send_plan(plan, SM_VIEW_DATA, &data);
    assert_in_range(bytes_read, stored_size, stored_size * 3 / 2);
    assert_int_equal(data.size, 2 * reads.size);
    sm_plan_close(plan);
    sm_buffer_free(&reads);
    sm_buffer_free(&data);
}

/* Holds the stream up, for at most ten seconds in all, until another thread has read something. */
static void await_read_ahead(void *timeout_ms, uint64_t)
{
    for (int *left = timeout_ms; !bytes_read_ahead && *left > 0; --*left)
        usleep(1000);
}

static void expect_read_ahead(const struct sm_buffer *text, size_t max_bytes)
{
    /* With more threads, the overlapping reads of parallel gzip would exceed `max_bytes`. */
    struct sm_plan *plan = open_plan("threads=3 page-size=16K unit-size=16K");
    int timeout_ms = 10000;
    struct sm_sink sink = {.fd = memfd_create("view", MFD_CLOEXEC),
                           .advance = await_read_ahead,
                           .context = &timeout_ms};
    struct sm_error err;

    bytes_read = bytes_read_ahead = 0;
    assert_int_equal(sm_plan_send(plan, SM_ALL, SM_VIEW_DATA, &sink, &err), 0);
    assert_in_range(bytes_read_ahead, 1, bytes_read);
    assert_in_range(bytes_read, 1, max_bytes);
    assert_int_equal(lseek(sink.fd, 0, SEEK_CUR), text->size);
    char *sent = mmap(nullptr, text->size, PROT_READ, MAP_SHARED, sink.fd, 0);
    expect_bytes((struct sm_bytes){sent, text->size}, bytes_of(*text), "the stream");
    munmap(sent, text->size);
    close(sink.fd);
    assert_int_equal(sm_plan_index(plan, nullptr, &err), 0);
    sm_plan_close(plan);
}

static void idle_cores_decode_ahead_with_an_index_or_without(void **)
{
    static const struct {
        const char *compressor;
        bool has_restarts; /* whose search reads some bytes again */
    } kinds[] = {
        {"gzip", false}, {"zstd", false}, {"bgzf", true}, {"bzip2", true}, {"zstd-frames", true}};
    struct sm_buffer text = {};

    for (size_t i = 0; i < SM_COUNT(kinds); i++) {
        size_t stored_size = write_lines(kinds[i].compressor, 3 * SM_MIB, &text);
        for (int pass = 0; pass < 2; pass++)
            expect_read_ahead(&text, kinds[i].has_restarts ? SIZE_MAX : stored_size * 5 / 4);
    }
    sm_buffer_free(&text);
}

/* A single read-ahead thread would stop a sixth of the way into the file. */
static void await_half_read_ahead(void *half_size, uint64_t)
{
    size_t *expected = half_size;

    for (int left_ms = 10000; bytes_read_ahead < *expected && left_ms > 0; left_ms--)
        usleep(1000);
    assert_true(bytes_read_ahead >= *expected);
}

static void readahead_starts_at_the_checkpoints_of_an_index(void **)
{
    const char *options = "threads=5 page-size=16K checkpoint-size=500K";
    struct sm_buffer text = {};
    struct sm_error err;

    size_t half_size = write_lines("gzip", 3 * SM_MIB, &text) / 2;
    struct sm_sink sink = {.fd = memfd_create("view", MFD_CLOEXEC),
                           .advance = await_half_read_ahead,
                           .context = &half_size};
    struct sm_plan *plan = open_plan("%s", options);
    assert_int_equal(sm_plan_index(plan, nullptr, &err), 0);
    sm_plan_close(plan);

    plan = open_plan("%s", options);
    bytes_read_ahead = 0;
    assert_int_equal(sm_plan_send(plan, SM_ALL, SM_VIEW_DATA, &sink, &err), 0);
    assert_int_equal(lseek(sink.fd, 0, SEEK_CUR), text.size);
    char *sent = mmap(nullptr, text.size, PROT_READ, MAP_SHARED, sink.fd, 0);
    expect_bytes((struct sm_bytes){sent, text.size}, bytes_of(text), "the stream");
    munmap(sent, text.size);
    close(sink.fd);
    sm_plan_close(plan);
    sm_buffer_free(&text);
}

/* A process may fork between calls, so no thread may outlive one. */
static void a_reader_decodes_on_its_own_thread(void **)
{
    struct sm_buffer text = {};
    struct sm_record record;
    struct sm_error err;
    size_t size = 0;

    write_lines("bgzf", 3 * SM_MIB, &text);
    struct sm_plan *plan = open_plan("threads=4 page-size=16K unit-size=16K");
    struct sm_reader *reader = sm_reader_open(plan, 0, SM_ALL, &err);
    bytes_read_ahead = 0;
    while (sm_reader_next(reader, &record, &err) > 0)
        size += record.value.size + 1;
    assert_int_equal(size, text.size);
    assert_int_equal(bytes_read_ahead, 0);
    sm_reader_close(reader);
    sm_plan_close(plan);
    sm_buffer_free(&text);
}

/* As happens to a thread that waits for a decoder, and wakes after the page has been spent. */
static void indexing_a_dropped_page_rewinds_no_decoder(void **)
{
    struct sm_buffer text = {};
    struct sm_position position = {};
    struct sm_page *page = nullptr;
    struct sm_error err;

    write_lines("zstd", 3 * SM_MIB, &text);
    struct sm_plan *plan = open_plan(SMALL " memory=256K");
    struct sm_stream *stream = &plan->dataset->files.items[0]->stream;
    assert_int_equal(sm_stream_advance(stream, &position, 2 * SM_MIB, &err), 2 * SM_MIB);
    struct sm_unit *unit = sm_block_index_find_unit(stream->blocks, 0);
    bytes_read = 0;
    assert_int_equal(sm_decoder_pool_fetch(stream->blocks, unit, 256, SM_FETCH_INDEX, &page, &err),
                     0);
    assert_int_equal(
        sm_decoder_pool_fetch(stream->blocks, unit, 256, SM_FETCH_READAHEAD, &page, &err), 0);
    assert_int_equal(bytes_read, 0);
    assert_int_equal(sm_decoder_pool_fetch(stream->blocks, unit, 256, SM_FETCH_READ, &page, &err),
                     0);
    assert_memory_equal(page->data, text.data + SM_MIB, page->size);
    assert_true(bytes_read > 0);
    sm_page_cache_release(plan->runtime->cache, page, true);
    sm_plan_close(plan);
    sm_buffer_free(&text);
}

static void readahead_corruption_is_recorded_only_when_read(void **)
{
    struct sm_buffer text = {};
    struct sm_position position = {};
    struct sm_page *page = nullptr;
    struct sm_error err;
    uint64_t number = 0;

    size_t stored_size = write_lines("gzip", SM_MIB, &text);
    assert_int_equal(truncate("in/a.txt.gz", (off_t)stored_size / 2), 0);
    struct sm_plan *plan = open_plan(SMALL);
    struct sm_stream *stream = &plan->dataset->files.items[0]->stream;
    assert_int_equal(sm_stream_advance(stream, &position, 1, &err), 1);
    struct sm_unit *unit = sm_block_index_find_unit(stream->blocks, 0);
    for (;
         sm_decoder_pool_fetch(stream->blocks, unit, number, SM_FETCH_READAHEAD, &page, &err) == 0;
         number++) {
        assert_non_null(page);
        sm_page_cache_release(plan->runtime->cache, page, false);
    }
    assert_int_equal(err.code, EBADMSG);
    assert_false(sm_file_is_damaged(plan, 0));

    bytes_read = 0;
    assert_int_equal(
        sm_decoder_pool_fetch(stream->blocks, unit, number, SM_FETCH_READ, &page, &err), -1);
    assert_int_equal(bytes_read, 0);
    assert_true(sm_file_is_damaged(plan, 0));
    sm_plan_close(plan);
    sm_buffer_free(&text);
}

static void a_late_split_needs_no_pass_from_the_start(void **)
{
    struct sm_buffer text = {};

    size_t stored_size = write_lines("bgzf", 4 * SM_MIB, &text);
    assert_in_range(measure_split_cost(SMALL " splits=32", 31), 1, stored_size / 3);
    stored_size = write_lines("gzip", 4 * SM_MIB, &text);
    assert_in_range(measure_split_cost(SMALL " splits=32", 31), stored_size, 2 * stored_size);
    assert_in_range(measure_split_cost(SMALL " splits=32", 31), 1, stored_size / 3);
    sm_buffer_free(&text);
}

static void splits_inside_one_long_line_do_not_each_read_it(void **)
{
    struct sm_buffer text = {};
    struct sm_buffer bodies = {};

    sm_buffer_printf(&text, "a\n%4000000d\nb\n", 1);
    write_file("in/a", bytes_of(text));
    struct sm_plan *plan = open_plan("split-size=64K");
    bytes_read = 0;
    for (size_t split = 0; split < count_splits(plan); split++)
        read_view(plan, split, SM_VIEW_BODY, &bodies);
    assert_in_range(bytes_read, text.size, 5 * text.size);
    expect_bytes(bytes_of(bodies), bytes_of(text), "the bodies");
    sm_plan_close(plan);
    sm_buffer_free(&text);
    sm_buffer_free(&bodies);
}

static void build_index(const char *options)
{
    struct sm_plan *plan = open_plan("%s", options);
    struct sm_error err;

    assert_int_equal(sm_plan_index(plan, nullptr, &err), 0);
    sm_plan_close(plan);
}

/* Leaves the size, the mtime, the head and the tail as they were. */
static void edit_preserving_metadata(const char *path, off_t offset, struct sm_bytes bytes)
{
    int fd = open(path, O_WRONLY | O_CLOEXEC);
    struct stat before;
    struct stat after;

    assert_int_equal(fstat(fd, &before), 0);
    do {
        assert_int_equal(pwrite(fd, bytes.data, bytes.size, offset), bytes.size);
        assert_int_equal(futimens(fd, (struct timespec[]){before.st_atim, before.st_mtim}), 0);
        assert_int_equal(fstat(fd, &after), 0);
    } while (memcmp(&before.st_ctim, &after.st_ctim, sizeof after.st_ctim) == 0);
    close(fd);
}

static void an_index_does_not_hide_an_edit_that_kept_the_mtime(void **)
{
    struct sm_buffer text = {};
    struct sm_error err;

    size_t stored_size = write_lines("gzip", SM_MIB, &text);
    build_index(SMALL " splits=4");
    edit_preserving_metadata("in/a.txt.gz", (off_t)stored_size / 2, BYTES("edited"));
    struct sm_plan *plan = open_plan(SMALL " splits=4");
    assert_int_equal(try_read_view(plan, 3, SM_VIEW_DATA, &text, &err), -1);
    assert_int_equal(err.code, EBADMSG);
    assert_true(sm_file_is_damaged(plan, 0));
    sm_plan_close(plan);

    empty_directory("in");
    text.size = 0;
    sm_buffer_printf(&text, "name\n");
    for (int i = 0; i < 20000; i++)
        sm_buffer_printf(&text, "ab\n");
    write_file("in/a.csv", bytes_of(text));
    build_index(SMALL " splits=2");
    edit_preserving_metadata("in/a.csv", 5 + 3 * 5000, BYTES("\""));
    edit_preserving_metadata("in/a.csv", 5 + 3 * 15000, BYTES("a\""));
    plan = open_plan(SMALL " splits=2");
    text.size = 0;
    read_view(plan, 0, SM_VIEW_DATA, &text);
    assert_int_equal(text.size, 5 + 3 * 15001);
    sm_plan_close(plan);
    sm_buffer_free(&text);
}

static void an_index_survives_a_change_of_mode(void **)
{
    struct sm_buffer text = {};

    size_t stored_size = write_lines("gzip", 4 * SM_MIB, &text);
    build_index(SMALL " splits=32");
    assert_int_equal(chmod("in/a.txt.gz", 0400), 0);
    struct sm_plan *plan = open_plan(SMALL " splits=32");
    assert_int_equal(sm_plan_unindexed(plan), 0);
    sm_plan_close(plan);
    assert_in_range(measure_split_cost(SMALL " splits=32", 31), 1, stored_size / 3);
    sm_buffer_free(&text);
}

static void corruption_is_not_detected_as_a_binary_file(void **)
{
    struct sm_buffer text = {};
    struct sm_error err;

    sm_buffer_add(&text, "\0", 1);
    add_random_lines(&text, SM_MIB / 8, 1);
    size_t stored_size = write_input("a.log", bytes_of(text), "gzip", 20000);
    struct sm_plan *plan = open_plan("whole-files");
    text.size = 0;
    read_view(plan, 0, SM_VIEW_DATA, &text);
    assert_int_equal(text.size, stored_size);
    sm_plan_close(plan);

    edit_preserving_metadata("in/a.log.gz", (off_t)stored_size - 8, BYTES("oops"));
    plan = open_plan("whole-files");
    assert_int_equal(try_read_view(plan, 0, SM_VIEW_DATA, &text, &err), -1);
    assert_int_equal(err.code, EBADMSG);
    sm_plan_close(plan);
    sm_buffer_free(&text);
}

static void add_stored_block_header(struct sm_buffer *out, size_t size, bool is_final)
{
    sm_buffer_add(out, &is_final, 1);
    sm_buffer_add_le32(out, (uint32_t)(size | ~size << 16));
}

/* Returns a valid BGZF file whose second member is ordinary gzip that stores BGZF members. The
 * headers of its deflate blocks lie in the data of those, so their chain of sizes is unbroken. */
static struct sm_buffer make_false_bgzf_chain()
{
    static const char gzip_header[10] = "\x1f\x8b\x08";
    SM_AUTO_FREE struct sm_buffer text = {};
    SM_AUTO_FREE struct sm_buffer data = {};
    SM_AUTO_FREE struct sm_buffer inner = {};
    SM_AUTO_FREE struct sm_buffer decoded = {};
    struct sm_buffer file = {};

    add_random_lines(&text, 1000, 1);
    size_t block_size = text.size + SM_BGZF_STORED_OVERHEAD;
    add_stored_block_header(&data, block_size, false);
    sm_buffer_add(&data, text.data, text.size);
    add_bgzf_member(&inner, bytes_of(data), 0);
    assert_int_equal(inner.size, data.size + SM_BGZF_STORED_OVERHEAD);

    /* A block runs from one inner member's text to the end of the next one's header. */
    add_bgzf_member(&file, bytes_of(text), 0);
    sm_buffer_add(&file, gzip_header, sizeof gzip_header);
    size_t rest_size = block_size - SM_BGZF_STORED_OFFSET;
    while (file.size < 600 * SM_KIB) {
        struct sm_buffer *outputs[] = {&file, &decoded};

        add_stored_block_header(&file, block_size, false);
        for (size_t i = 0; i < SM_COUNT(outputs); i++) {
            sm_buffer_add(outputs[i], inner.data + inner.size - rest_size, rest_size);
            sm_buffer_add(outputs[i], inner.data, SM_BGZF_STORED_OFFSET);
        }
    }
    add_stored_block_header(&file, 0, true);
    sm_buffer_add_le32(&file, crc32_gzip_refl(0, (const uint8_t *)decoded.data, decoded.size));
    sm_buffer_add_le32(&file, (uint32_t)decoded.size);
    sm_buffer_add(&file, SM_BGZF_END, SM_BGZF_END_SIZE);
    return file;
}

static void a_split_that_ends_in_a_false_unit_is_an_error(void **)
{
    SM_AUTO_FREE struct sm_buffer file = make_false_bgzf_chain();
    SM_AUTO_FREE struct sm_buffer data = {};
    struct sm_error err;

    write_file("in/a.txt.gz", bytes_of(file));
    struct sm_plan *plan = open_plan(SMALL " format=text split-size=150K");
    /* Split 2 is located by a search, and split 1 by decoding from the file's start. */
    read_view(plan, 2, SM_VIEW_DATA, &data);
    assert_int_equal(try_read_view(plan, 1, SM_VIEW_DATA, &data, &err), -1);
    assert_int_equal(err.code, EBADMSG);
    if (!strstr(err.message, "the blocks do not join up at stored byte"))
        fail_msg("unexpected error: %s", err.message);
    sm_plan_close(plan);
}

int main()
{
    const struct CMUnitTest tests[] = {
        scratch_test(streaming_decodes_once_though_splits_exceed_memory),
        scratch_test(streaming_a_pair_decodes_each_mate_once),
        scratch_test(idle_cores_decode_ahead_with_an_index_or_without),
        scratch_test(readahead_starts_at_the_checkpoints_of_an_index),
        scratch_test(a_reader_decodes_on_its_own_thread),
        scratch_test(indexing_a_dropped_page_rewinds_no_decoder),
        scratch_test(readahead_corruption_is_recorded_only_when_read),
        scratch_test(a_late_split_needs_no_pass_from_the_start),
        scratch_test(splits_inside_one_long_line_do_not_each_read_it),
        scratch_test(an_index_does_not_hide_an_edit_that_kept_the_mtime),
        scratch_test(an_index_survives_a_change_of_mode),
        scratch_test(corruption_is_not_detected_as_a_binary_file),
        scratch_test(a_split_that_ends_in_a_false_unit_is_an_error),
    };

    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
