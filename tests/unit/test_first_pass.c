/* A first pass on several threads visits the same boundaries, and fails with the same error, as one
 * on a single thread. $SEED and $SCALE vary and multiply the random cases. */
#include "boundary/first_pass.h"
#include "plan/plan.h"
#include "support/compress.h"
#include "support/fixture.h"

#include <stdio.h>

struct document_kind {
    const char *name;
    const char *options;
    const char *header;
    const char *opening; /* of a record, which has a random number of `fragments` */
    const char *fragments[6];
    const char *closing;
    const char *separator;
    const char *trailer;
};

/* The fragments contain text that looks like the end of a record. */
static const struct document_kind kinds[] = {
    {"a.csv",
     "header=1",
     "id,text\n",
     "1,\"",
     {"word ", "\n", "\"\"", ",", "\n2,x\n", "\r\n"},
     "\"\n",
     "",
     ""},
    {"a.csv",
     "header=0 quote=\" escape=\\",
     "",
     "\"",
     {"word ", "\n", "\\\"", ",", "\\\\", "'"},
     "\",5\" disk\r\n",
     "",
     ""},
    {"a.json",
     "",
     "[",
     "{\"id\":[0",
     {",1", ",{\"id\":[2,3]}", ",\"},{\"", ",[[],{}]", ",\"\\\",[\"", " ,\n null"},
     "]}",
     ",\n",
     "]\n"},
    {"a.json",
     "records-at=rows",
     "{\"rows\":[",
     "\"",
     {"word ", ",", "\\\",\\\"", "[", "]}", ",1,"},
     "\"",
     ",",
     "],\"n\":[1,2]}"},
    {"a.jsonl",
     "",
     "{} {}\n",
     "{\"a\":[0",
     {",1", ",\n{}", ",\"}\"", ",[]", "\n", " "},
     "]}\n",
     "",
     ""},
    {"a.xml",
     "format=xml header=0",
     "<all>",
     "\n<row id='>'>",
     {"word>", "<row/>", "<a><b>1</b></a>", "<!--</row><row>-->", "<![CDATA[</all>]]>", "<?p >?>"},
     "</row>",
     "",
     "</all>\n"},
    {"a.xml",
     "records-at=row",
     "<all><rows>",
     "<row>",
     {"word ", "<a/>", "<a><b>1</b></a>", "<!--<row/>-->", "\n", "<c></c>"},
     "</row>",
     "<note/>",
     "</rows><end/></all>"},
    {"a.txt", "format=text", "", "line", {"word ", "a", "bb", ",", "\"", " "}, "\n", "", ""},
    {"a.fq",
     "format=fastq",
     "",
     "@read",
     {"word ", "@", "+", "1", ":", " "},
     "\nACGT\n+\n@+@+\n",
     "",
     ""},
};

static const char *const compressors[] = {nullptr,       nullptr,         "bgzf",
                                          "zstd-frames", "bzip2-streams", "xz"};

static uint64_t get_setting(const char *name, uint64_t default_value)
{
    const char *text = getenv(name);

    return text ? strtoull(text, nullptr, 10) : default_value;
}

static struct sm_buffer make_document(const struct document_kind *kind, size_t record_count,
                                      uint64_t *seed)
{
    struct sm_buffer text = {};

    sm_buffer_printf(&text, "%s", kind->header);
    for (size_t i = 0; i < record_count; i++) {
        uint64_t count = random_below(seed, random_below(seed, 100) ? 8 : 400);

        sm_buffer_printf(&text, "%s%s", i ? kind->separator : "", kind->opening);
        while (count--)
            sm_buffer_printf(&text, "%s",
                             kind->fragments[random_below(seed, SM_COUNT(kind->fragments))]);
        sm_buffer_printf(&text, "%s", kind->closing);
    }
    sm_buffer_printf(&text, "%s", kind->trailer);
    return text;
}

struct pass_result {
    struct sm_buffer log; /* each boundary, then the error */
    uint64_t offset;
    uint64_t record_count;
    size_t step_count;
    size_t skipped_count; /* of the steps that were taken from speculative scans */
};

static int log_boundary(void *context, struct sm_scanner *scanner, struct sm_error *err)
{
    struct pass_result *result = context;
    const struct sm_boundary *now = &scanner->now;

    result->step_count++;
    /* A skipped step restarts the scanner, which drops its window. */
    result->skipped_count +=
        !scanner->is_drained && !scanner->window.size && scanner->position_offset == now->offset;
    if (sm_scanner_update_position(scanner, err) < 0)
        return -1;
    if (now->offset > result->offset)
        sm_buffer_printf(&result->log, "%" PRIu64 " %" PRIu64 "\n", now->offset, now->records);
    result->offset = now->offset;
    result->record_count = now->records;
    return 0;
}

/* Scans the file of `plan` to its end, and closes `plan`. */
static struct pass_result run_pass(struct sm_plan *plan)
{
    struct sm_file *file = plan->dataset->files.items[0];
    struct sm_scanner scanner = {.validates = true};
    struct sm_boundary start = {.offset = file->preamble.size};
    _Atomic uint64_t size = file->source.identity.size;
    struct pass_result result = {};
    struct sm_first_pass pass = {&scanner, SM_SCAN_TO_END, UINT64_MAX,
                                 &size,    log_boundary,   &result};
    struct sm_error err;

    int status = sm_stream_seek(&file->stream, start.offset, &start.position, &err);
    sm_scanner_start(&scanner, file, start, sm_stream_get_end(&file->stream), true);
    if (status < 0 || sm_first_pass_run(&pass, &err) < 0) {
        /* The last boundary before corrupt compressed data depends on the size of a read. */
        if (sm_stream_is_corrupt(&file->stream))
            result.log.size = 0;
        sm_buffer_printf(&result.log, "%s\n", err.message);
    }
    sm_scanner_free(&scanner);
    sm_plan_close(plan);
    return result;
}

static void test_threads_skip_most_steps_of_each_format(void **)
{
    enum { RECORD_COUNT = 3000 };
    uint64_t seed = 1;

    for (size_t i = 0; i < 2 * SM_COUNT(kinds); i++) {
        const struct document_kind *kind = &kinds[i / 2];
        SM_AUTO_FREE struct sm_buffer text = make_document(kind, RECORD_COUNT, &seed);

        empty_directory("in");
        write_input(kind->name, bytes_of(text), i % 2 ? "zstd-frames" : nullptr, 2000);
        struct pass_result result =
            run_pass(open_plan("threads=3 unit-size=%d %s", i % 2 ? 256 : 1024, kind->options));
        sm_buffer_free(&result.log);
        /* Two values on one line make the stream need a sequential scan. */
        assert_int_equal(result.record_count,
                         RECORD_COUNT + (strcmp(kind->header, "{} {}\n") ? 0 : 2));
        if (result.skipped_count < result.step_count / 2)
            fail_msg("case %zu: %zu of %zu steps were skipped", i, result.skipped_count,
                     result.step_count);
    }
}

/* Appends the boundaries of the pass, then the splits and their sizes, or the errors. */
static void describe_input(const char *options, const char *mode, uint64_t thread_count,
                           struct sm_buffer *out)
{
    struct sm_error err;

    empty_directory("cache");
    struct sm_plan *plan = try_plan(&err, "threads=%" PRIu64 " %s", thread_count, options);
    *out = plan ? run_pass(plan).log : (struct sm_buffer){};
    empty_directory("cache");
    plan = try_plan(&err, "threads=%" PRIu64 " %s %s", thread_count, options, mode);
    int result = plan ? 0 : -1;
    /* The last split comes first, as it needs the longest scan. */
    for (size_t split = plan ? count_splits(plan) : 0; result == 0 && split--;) {
        result = try_read_view(plan, split, SM_VIEW_DATA, out, &err);
        sm_buffer_printf(out, "\nend of split %zu\n", split);
    }
    if (result < 0)
        sm_buffer_printf(out, "%s", err.message);
    sm_plan_close(plan);
}

/* Writes `text`, sometimes with corrupt compressed data, and otherwise sometimes with stray markup
 * or without its end. */
static void write_random_input(const char *name, struct sm_buffer *text, const char *compressor,
                               uint64_t *seed)
{
    static const char markup[] = "\"\n,[]{}<>/\\";
    size_t block_size = 500 + random_below(seed, 3000);
    char path[64];

    empty_directory("in");
    if (compressor && random_below(seed, 4) == 0) {
        SM_AUTO_FREE struct sm_buffer stored = compress_as(compressor, bytes_of(*text), block_size);

        stored.data[stored.size / 2 + random_below(seed, stored.size / 2)] ^= 1;
        (void)snprintf(path, sizeof path, "in/%s%s", name, get_compressed_extension(compressor));
        write_file(path, bytes_of(stored));
        return;
    }
    while (random_below(seed, 3) == 0)
        text->data[random_below(seed, text->size)] = markup[random_below(seed, strlen(markup))];
    if (random_below(seed, 8) == 0)
        text->size -= random_below(seed, 100);
    write_input(name, bytes_of(*text), compressor, block_size);
}

static void check_random_case(uint64_t seed)
{
    static const char *const modes[] = {"splits=3", "splits=4 by=records", "records=300",
                                        "max-bytes=9K"};
    const struct document_kind *kind = &kinds[random_below(&seed, SM_COUNT(kinds))];
    const char *compressor = compressors[random_below(&seed, SM_COUNT(compressors))];
    const char *mode = modes[random_below(&seed, SM_COUNT(modes))];
    SM_AUTO_FREE struct sm_buffer text = make_document(kind, 800, &seed);
    SM_AUTO_FREE struct sm_buffer expected = {};
    SM_AUTO_FREE struct sm_buffer actual = {};
    char options[256];

    write_random_input(kind->name, &text, compressor, &seed);
    uint64_t unit_size = 16 + random_below(&seed, compressor ? 200 : 1500);
    (void)snprintf(options, sizeof options, "unit-size=%" PRIu64 " page-size=512 memory=%s %s",
                   unit_size, random_below(&seed, 4) ? "64M" : "16K", kind->options);
    describe_input(options, mode, 1, &expected);
    describe_input(options, mode, 2 + random_below(&seed, 7), &actual);
    expect_bytes(bytes_of(actual), bytes_of(expected), "the boundaries, splits and errors");
}

static void test_results_do_not_depend_on_the_thread_count(void **)
{
    uint64_t seed = get_setting("SEED", 1);

    print_message("SEED=%" PRIu64 "\n", seed);
    for (uint64_t count = 60 * get_setting("SCALE", 1); count; count--)
        check_random_case(random_below(&seed, UINT64_MAX));
}

/* A source that counts the bytes read from another. */
struct counting_ops {
    struct sm_source_ops ops;
    sm_source_read_fn *read;
    _Atomic uint64_t read_size;
};

static int read_and_count(struct sm_source *source, void *buf, size_t size, uint64_t stored_offset,
                          struct sm_error *err)
{
    struct counting_ops *counting = (struct counting_ops *)source->ops;

    counting->read_size += size;
    return counting->read(source, buf, size, stored_offset, err);
}

static uint64_t count_bytes_read(int thread_count, uint64_t expected_record_count)
{
    struct sm_plan *plan = open_plan("threads=%d header=0 quote=\" escape=none", thread_count);
    struct sm_source *source = &plan->dataset->files.items[0]->source;
    struct counting_ops counting = {*source->ops, source->ops->read, 0};

    counting.ops.read = read_and_count;
    source->ops = &counting.ops;
    struct pass_result result = run_pass(plan);
    sm_buffer_free(&result.log);
    assert_int_equal(result.record_count, expected_record_count);
    return counting.read_size;
}

/* Each chunk starts inside a quoted field. From there, closing quotes look like opening ones, so
 * the scan neither fails nor meets a true boundary. The first rows may be plain, to pass the trial.
 */
static void test_misleading_input_is_read_at_most_twice(void **)
{
    enum { ROW_SIZE = 32, ROW_COUNT = 20 * SM_MIB / ROW_SIZE };
    static const char plain[ROW_SIZE + 1] = "000000000000000000000,111111111\n";
    static const char quoted[ROW_SIZE + 1] = "0,\"\n11111111111111111111111\n2,\"\n";
    char *text = malloc(ROW_COUNT * (size_t)ROW_SIZE);

    assert_non_null(text);
    for (size_t plain_count = 0; plain_count <= ROW_COUNT / 10; plain_count += ROW_COUNT / 10) {
        for (size_t row = 0; row < ROW_COUNT; row++)
            memcpy(text + row * ROW_SIZE, row < plain_count ? plain : quoted, ROW_SIZE);
        write_input("a.csv", (struct sm_bytes){text, ROW_COUNT * (size_t)ROW_SIZE}, nullptr, 0);
        uint64_t serial_size = count_bytes_read(1, ROW_COUNT);
        uint64_t max_size = plain_count ? 2 * serial_size : serial_size + serial_size / 20;
        assert_in_range(count_bytes_read(16, ROW_COUNT), serial_size + 1, max_size);
    }
    free(text);
}

int main()
{
    const struct CMUnitTest tests[] = {
        scratch_test(test_threads_skip_most_steps_of_each_format),
        scratch_test(test_results_do_not_depend_on_the_thread_count),
        scratch_test(test_misleading_input_is_read_at_most_twice),
    };

    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
