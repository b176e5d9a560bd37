/* The laws, on any bytes: however a file is stored and divided, it reads as it does plain and
 * unsplit, and it fails if that fails; and the thread count changes nothing. The first four bytes
 * choose how. */
#include "support/compress.h"
#include "support/fuzzing.h"

static const struct {
    const char *name;
    const char *options;
} kinds[] = {
    {"a.txt", "format=text"},
    {"a.txt", "format=text header=1"},
    {"a.txt", "record-delimiter=aab"},
    {"a.txt", "record-delimiter=aba"},
    {"a.txt", "record-start=^a"},
    {"a.txt", "format=text max-line-length=5"},
    {"a.txt", "record-length=3"},
    {"a.csv", "format=csv"},
    {"a.csv", "format=csv header=0 escape=~"},
    {"a.csv", "format=csv quote=none"},
    {"a.fq", "format=fastq"},
    {"a.fa", "format=fasta"},
    {"a.vcf", "format=vcf"},
    {"a.seq", "format=seq"},
    {"a.json", "format=json"},
    {"a.json", "format=json records-at=a"},
    {"a.xml", "format=xml"},
    {"a.xml", "format=xml records-at=b"},
    {"a.tar", "format=tar"},
    {"a.tfrecord", "format=tfrecord"},
    {"a.avro", "format=avro"},
    {"a.bam", "format=bam"},
    {"a.txt", "format=text group-by=1"},
    {"a.csv", "format=csv header=0 group-by=1"},
    {"a.jsonl", "format=jsonl"},
    {"a.gff", "format=gff"},
    {"a.sdf", "format=sdf"},
    {"a.bcf", "format=bcf"},
    {"a.cram", "format=cram"},
};

static const char *const modes[] = {"split-size", "splits", "by=records splits", "records"};

static bool read_joined(struct sm_plan *plan, struct sm_buffer *out)
{
    struct sm_error err;
    bool is_read = plan && try_send_plan(plan, SM_VIEW_DATA, out, &err) == 0;

    for (size_t split = 0; is_read && split < count_splits(plan); split++)
        is_read = !sm_split_has_view(plan, split, SM_VIEW_RECORDS) ||
                  try_read_view(plan, split, SM_VIEW_RECORDS, out, &err) == 0;
    sm_plan_close(plan);
    return is_read;
}

/* Compressing these changes how they read: one layer is decoded, and binary files none. */
static bool must_stay_plain(const struct sm_plan *plan)
{
    struct sm_file_info info = {.format = ""};

    if (plan)
        sm_file_get_info(plan, 0, &info);
    return info.codec || strcmp(info.format, "whole") == 0;
}

/* Appends the splits of a plan by records, which scans the whole file, or the error. */
static void describe_splits(const char *options, int thread_count, struct sm_buffer *out)
{
    struct sm_error err;
    struct sm_plan *plan =
        try_plan(&err, "threads=%d unit-size=5 by=records splits=3 %s", thread_count, options);

    if (!plan || try_send_plan(plan, SM_VIEW_MANIFEST, out, &err) < 0)
        sm_buffer_printf(out, "%s", err.message);
    sm_plan_close(plan);
}

static void compare_thread_counts(const char *options)
{
    SM_AUTO_FREE struct sm_buffer serial = {};
    SM_AUTO_FREE struct sm_buffer parallel = {};

    describe_splits(options, 1, &serial);
    describe_splits(options, 3, &parallel);
    expect_bytes(bytes_of(parallel), bytes_of(serial), "the splits on several threads");
}

/* Reads fields of every type from binary records, which may be malformed. */
static void read_named_fields(const char *name, const char *options)
{
    const char *key = strcmp(name, "a.bam") == 0   ? "QNAME,RNAME,CIGAR,RNEXT,SEQ,QUAL,RG,12,13"
                      : strcmp(name, "a.bcf") == 0 ? "CHROM,ID,REF,ALT,QUAL,FILTER,INFO"
                                                   : nullptr;
    struct sm_error err;

    if (key)
        sm_plan_close(try_plan(&err, "threads=1 memory=4K sample=2 key=%s %s", key, options));
}

static void test_case(struct sm_bytes input)
{
    const uint8_t *choice = (const uint8_t *)input.data;
    struct sm_buffer unsplit = {};
    struct sm_buffer split = {};
    struct sm_error err;

    if (input.size < 4)
        return;
    struct sm_bytes text = {input.data + 4, input.size - 4};
    const char *name = kinds[choice[0] % SM_COUNT(kinds)].name;
    const char *options = kinds[choice[0] % SM_COUNT(kinds)].options;
    empty_directory("in");
    write_input(name, text, nullptr, 0);
    struct sm_plan *plan = try_plan(&err, "whole-files %s", options);
    const char *compressor = must_stay_plain(plan) ? nullptr : get_compressor_name(choice[1] % 16);
    bool is_readable = read_joined(plan, &unsplit);
    compare_thread_counts(options);
    read_named_fields(name, options);

    empty_directory("in");
    write_input(name, text, compressor, 1 + text.size / 8 + choice[1] / 16);
    plan =
        try_plan(&err, "threads=1 page-size=7 unit-size=5 checkpoint-size=9 memory=4K %s %s=%zu",
                 options, modes[choice[2] % SM_COUNT(modes)], 1 + choice[3] % 32 + text.size / 64);
    if (is_readable || !compressor)
        assert_int_equal(read_joined(plan, &split), is_readable);
    else
        exercise_plan(plan);
    if (is_readable)
        expect_bytes(bytes_of(split), bytes_of(unsplit), "the data and records");
    sm_buffer_free(&unsplit);
    sm_buffer_free(&split);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    return fuzz_in_scratch(nullptr, test_case, data, size);
}
