/* --sample through the library: uniformity, exact counts, and independence from resources. */
#include "support/fixture.h"

typedef SM_ARRAY(uint64_t) number_list;

/* Appends lines "INDEX<TAB>KEY", where KEY is INDEX modulo `key_count`. */
static void append_lines(struct sm_buffer *out, size_t start, size_t end, size_t key_count)
{
    for (size_t i = start; i < end; i++)
        sm_buffer_printf(out, "%zu\t%zu\n", i, i % key_count);
}

static void write_lines(const char *name, size_t start, size_t end, size_t key_count,
                        const char *compressor)
{
    SM_AUTO_FREE struct sm_buffer text = {};

    append_lines(&text, start, end, key_count);
    write_input(name, bytes_of(text), compressor, 3000);
}

/* Returns the data of all splits of `plan`, which it closes. */
static struct sm_buffer read_plan(struct sm_plan *plan)
{
    struct sm_buffer data = {};

    send_plan(plan, SM_VIEW_DATA, &data);
    sm_buffer_printf(&data, "%s", "");
    sm_plan_close(plan);
    return data;
}

/* Returns the first field of each line of `plan`, which it closes. */
static number_list read_indexes(struct sm_plan *plan)
{
    SM_AUTO_FREE struct sm_buffer data = read_plan(plan);
    number_list indexes = {};
    struct sm_error err;

    for (const char *line = data.data; *line; line = strchr(line, '\n') + 1)
        assert_int_equal(SM_PUSH(indexes, &err, strtoull(line, nullptr, 10)), 0);
    return indexes;
}

/* Asserts that `counts` fit binomial distributions of `trial_count` and `probability`. The bounds
 * on chi-squared are those of about 1e-6 in each tail for 40 cells, so that a periodic sample fails
 * as a skewed one does. */
enum { CELL_COUNT = 40 };

static void assert_uniform(const unsigned counts[CELL_COUNT], double trial_count,
                           double probability)
{
    double mean = trial_count * probability;
    double chi_squared = 0;

    for (size_t i = 0; i < CELL_COUNT; i++)
        chi_squared += (counts[i] - mean) * (counts[i] - mean) / (mean * (1 - probability));
    if (chi_squared < 10 || chi_squared > 98)
        fail_msg("chi-squared is %g for %d cells", chi_squared, CELL_COUNT);
}

static void each_record_and_each_adjacent_pair_is_equally_likely_across_seeds(void **)
{
    enum { SEED_COUNT = 250, LINE_COUNT = CELL_COUNT + 1, SAMPLE_COUNT = 12 };
    static const struct {
        const char *options;
        double probability;
        double pair_probability;
    } cases[] = {
        {"sample=30%", 0.3, 0.09},
        {"sample=12", 12.0 / 41, 12.0 / 41 * 11 / 40},
    };

    write_lines("a.txt", 0, LINE_COUNT, LINE_COUNT, nullptr);
    for (size_t row = 0; row < SM_COUNT(cases); row++) {
        unsigned counts[LINE_COUNT] = {};
        unsigned pair_counts[LINE_COUNT] = {};

        for (int seed = 0; seed < SEED_COUNT; seed++) {
            SM_AUTO_FREE number_list indexes =
                read_indexes(open_plan("%s seed=%d threads=1", cases[row].options, seed));

            assert_true(row == 0 || indexes.count == SAMPLE_COUNT);
            for (size_t i = 0; i < indexes.count; i++) {
                counts[indexes.items[i]]++;
                if (i > 0 && indexes.items[i] == indexes.items[i - 1] + 1)
                    pair_counts[indexes.items[i - 1]]++;
            }
        }
        assert_uniform(counts, SEED_COUNT, cases[row].probability);
        assert_uniform(pair_counts, SEED_COUNT, cases[row].pair_probability);
    }
}

static void a_sample_is_uniform_in_position_and_in_period(void **)
{
    enum { CELL_SIZE = 1000, LINE_COUNT = CELL_COUNT * CELL_SIZE };
    static const char *const cases[] = {"sample=10%", "sample=4k", "sample=10% key=2 splits=1",
                                        "sample=4k key=2 splits=1"};

    write_lines("a.txt", 0, LINE_COUNT, LINE_COUNT, nullptr);
    for (size_t row = 0; row < SM_COUNT(cases); row++) {
        SM_AUTO_FREE number_list indexes = read_indexes(open_plan("%s memory=1M", cases[row]));
        unsigned by_position[CELL_COUNT] = {};
        unsigned by_period[CELL_COUNT] = {};

        assert_true(row % 2 == 0 || indexes.count == 4000);
        for (size_t i = 0; i < indexes.count; i++) {
            assert_true(i == 0 || indexes.items[i] > indexes.items[i - 1]);
            by_position[indexes.items[i] / CELL_SIZE]++;
            by_period[indexes.items[i] % CELL_COUNT]++;
        }
        assert_uniform(by_position, CELL_SIZE, 0.1);
        assert_uniform(by_period, CELL_SIZE, 0.1);
    }
}

static void a_sample_does_not_depend_on_resources_codecs_or_file_boundaries(void **)
{
    enum { LINE_COUNT = 4000, KEY_COUNT = 300 };
    static const char *const samples[] = {"sample=20%", "sample=700", "sample=30 key=2 splits=1"};
    static const char *const resources[] = {"threads=1", "threads=3 memory=1K page-size=500"};
    static const char *const compressors[] = {"gzip", "zstd-frames"};

    for (size_t row = 0; row < SM_COUNT(samples); row++) {
        empty_directory("in");
        write_lines("a.txt", 0, LINE_COUNT, KEY_COUNT, nullptr);
        SM_AUTO_FREE struct sm_buffer expected = read_plan(open_plan("%s", samples[row]));

        for (size_t variant = 0; variant < SM_COUNT(resources); variant++) {
            empty_directory("in");
            write_lines("a.txt", 0, 1234, KEY_COUNT, compressors[variant]);
            write_input("b.txt", BYTES(""), nullptr, 0);
            write_lines("c.txt", 1234, LINE_COUNT, KEY_COUNT, nullptr);
            SM_AUTO_FREE struct sm_buffer actual =
                read_plan(open_plan("%s %s", samples[row], resources[variant]));

            expect_bytes(bytes_of(actual), bytes_of(expected), "the sample");
        }
    }
}

/* A plain file is read in chunks of 4 KiB here, and a compressed one in batches of whole records.
 */
static void records_that_span_chunks_are_sampled_as_in_a_compressed_file(void **)
{
    static const struct {
        const char *name;
        const char *header;
        const char *opening;
        const char *closing;
        const char *terminator;
    } formats[] = {
        {"a.txt", "\xef\xbb\xbf", "", "", "\n"},
        {"a.csv", "k,n\r\n", "\"\n", "\"\"\",1", "\r\n"},
        {"a.jsonl", "", "{\"a\":\"", "\"}", "\n"},
    };
    static const char *const samples[] = {"3%", "100%", "20"};
    uint64_t seed = 1;

    for (size_t row = 0; row < SM_COUNT(formats); row++) {
        SM_AUTO_FREE struct sm_buffer text = {};

        sm_buffer_printf(&text, "%s", formats[row].header);
        for (int i = 0; i < 600; i++) {
            int width = (int)random_below(&seed, i % 100 == 99 ? 30000 : 90);

            sm_buffer_printf(&text, "%s%s%s%0*d%s", i ? formats[row].terminator : "",
                             i % 7 == 6 ? formats[row].terminator : "", formats[row].opening, width,
                             i, formats[row].closing);
        }
        for (size_t size = 0; size < SM_COUNT(samples); size++) {
            struct sm_buffer data[2];

            for (size_t is_plain = 0; is_plain < 2; is_plain++) {
                empty_directory("in");
                write_input(formats[row].name, bytes_of(text), is_plain ? nullptr : "gzip", 9000);
                data[is_plain] = read_plan(open_plan("sample=%s memory=8K", samples[size]));
            }
            expect_bytes(bytes_of(data[1]), bytes_of(data[0]), "the sample");
            assert_true(data[0].size > 200);
            sm_buffer_free(&data[0]);
            sm_buffer_free(&data[1]);
        }
    }
}

static void a_record_above_the_size_limit_is_an_error(void **)
{
    SM_AUTO_FREE struct sm_buffer text = {};
    struct sm_error err;

    append_lines(&text, 0, 20000, 10);
    sm_buffer_printf(&text, "%0*d\n", 40000, 1);
    write_input("a.txt", bytes_of(text), nullptr, 0);
    assert_null(try_plan(&err, "sample=1 memory=8K max-record-size=20K"));
    assert_int_equal(err.code, E2BIG);
}

static void a_count_of_keys_is_exact_and_has_all_their_records(void **)
{
    enum { KEY_COUNT = 100, RECORDS_PER_KEY = 30 };
    unsigned counts[KEY_COUNT] = {};
    size_t found_count = 0;

    write_lines("a.txt", 0, (size_t)KEY_COUNT * RECORDS_PER_KEY, KEY_COUNT, nullptr);
    SM_AUTO_FREE number_list indexes = read_indexes(open_plan("sample=7 key=2 memory=1K"));

    for (size_t i = 0; i < indexes.count; i++)
        counts[indexes.items[i] % KEY_COUNT]++;
    for (size_t key = 0; key < KEY_COUNT; key++)
        found_count += counts[key] == RECORDS_PER_KEY;
    assert_int_equal(found_count, 7);
    assert_int_equal(indexes.count, 7 * RECORDS_PER_KEY);
}

static void all_records_are_taken_by_100_percent_and_by_a_larger_count(void **)
{
    static const struct {
        const char *name;
        const char *content;
    } files[] = {
        {"a.csv", "k,n\n\"a\nb\",1\nc,2\n"},
        {"a.json", "{\"rows\":[{\"a\":1},{\"a\":2},{\"a\":3}]}\n"},
        {"a.xml", "<rows>\n<row>1</row>\n<row>2</row>\n</rows>\n"},
        {"a.fq", "@r/1\nA\n+\nI\n@r/2\nC\n+\nI\n@s/1\nG\n+\nI\n"},
    };

    for (size_t row = 0; row < SM_COUNT(files); row++) {
        empty_directory("in");
        write_input(files[row].name, sm_bytes_of(files[row].content), nullptr, 0);
        SM_AUTO_FREE struct sm_buffer by_share = read_plan(open_plan("sample=100%%"));
        SM_AUTO_FREE struct sm_buffer by_count = read_plan(open_plan("sample=9 memory=1"));

        expect_bytes(bytes_of(by_share), sm_bytes_of(files[row].content), "100%");
        expect_bytes(bytes_of(by_count), sm_bytes_of(files[row].content), "9 records");
    }
}

static void plans_of_one_dataset_divide_one_sample_and_a_split_opens_elsewhere(void **)
{
    SM_AUTO_FREE struct sm_buffer last_split = {};
    struct sm_error err;

    write_lines("a.txt", 0, 500, 500, nullptr);
    write_lines("b.txt", 500, 1000, 500, "gzip");
    struct sm_plan *plan = open_plan("sample=100 seed=5 splits=2");
    struct sm_options *splitting = sm_options_new(&err);

    assert_int_equal(sm_options_set(splitting, "records", "30", &err), 0);
    assert_int_equal(sm_options_set(splitting, "combine", nullptr, &err), 0);
    struct sm_plan *resplit = sm_dataset_plan(sm_plan_dataset(plan), splitting, &err);

    assert_non_null(resplit);
    assert_int_equal(count_splits(resplit), 4);
    read_view(resplit, 3, SM_VIEW_DATA, &last_split);
    SM_AUTO_FREE char *description = sm_split_describe(resplit, 3, &err);
    struct sm_plan *restored = sm_plan_parse(sm_bytes_of(description), nullptr, &err);

    assert_non_null(restored);
    SM_AUTO_FREE struct sm_buffer restored_data = read_plan(restored);
    SM_AUTO_FREE struct sm_buffer resplit_data = read_plan(resplit);

    write_lines("a.txt", 0, 10, 10, nullptr);
    assert_int_equal(sm_split_check(plan, 0, &err), -1);
    assert_int_equal(err.code, ESTALE);
    SM_AUTO_FREE struct sm_buffer data = read_plan(plan);

    expect_bytes(bytes_of(restored_data), bytes_of(last_split), "the restored split");
    expect_bytes(bytes_of(resplit_data), bytes_of(data), "the sample");
    sm_options_free(splitting);
}

static void invalid_sizes_are_rejected(void **)
{
    static const char *const sizes[] = {"0",    "0%",  "%",   ".%",  "100.1%", "101%",
                                        "0.01", "1%%", "-1%", "1k%", "%1",     "0.0000001%"};

    for (size_t i = 0; i < SM_COUNT(sizes); i++) {
        struct sm_error err;
        struct sm_options *options = sm_options_new(&err);

        assert_int_equal(sm_options_set(options, "sample", sizes[i], &err), -1);
        assert_non_null(strstr(err.message, "a count such as 10k, or a percentage"));
        sm_options_free(options);
    }
}

int main()
{
    const struct CMUnitTest tests[] = {
        scratch_test(each_record_and_each_adjacent_pair_is_equally_likely_across_seeds),
        scratch_test(a_sample_is_uniform_in_position_and_in_period),
        scratch_test(a_sample_does_not_depend_on_resources_codecs_or_file_boundaries),
        scratch_test(records_that_span_chunks_are_sampled_as_in_a_compressed_file),
        scratch_test(a_record_above_the_size_limit_is_an_error),
        scratch_test(a_count_of_keys_is_exact_and_has_all_their_records),
        scratch_test(all_records_are_taken_by_100_percent_and_by_a_larger_count),
        scratch_test(plans_of_one_dataset_divide_one_sample_and_a_split_opens_elsewhere),
        cmocka_unit_test(invalid_sizes_are_rejected),
    };

    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
