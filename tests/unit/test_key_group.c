/* Groups, against a plain model: on random runs of keys, over every codec and in every mode, the
 * splits tile the records, part no group, and are the same whatever is read first. */
#include "support/compress.h"
#include "support/fixture.h"

#include <stdio.h>

/* So small that tiny inputs cross every kind of edge, and pages are evicted. */
#define TINY "page-size=16 unit-size=40 checkpoint-size=50 memory=4K"

enum { MAX_GROUPS = 24, MAX_SPLITS = 512, LONG_RECORD = 5000 };

/* Writes record `n` of a group. Key 0 is one that records lack, where the format allows that. */
typedef void write_record(struct sm_buffer *out, unsigned key, unsigned n, const char *filler);

static void write_field(struct sm_buffer *out, unsigned key, unsigned n, const char *filler)
{
    if (key)
        sm_buffer_printf(out, "%s\tk%u\n", filler, key);
    else
        sm_buffer_printf(out, "%s%s\n", filler, n % 2 ? "\t" : "");
}

static void write_row(struct sm_buffer *out, unsigned key, unsigned n, const char *filler)
{
    sm_buffer_printf(out, n % 2 ? "\"%s\n\",\"k%u\"\n" : "%s,k%u\n", filler, key);
}

static void write_value(struct sm_buffer *out, unsigned key, unsigned n, const char *filler)
{
    if (key)
        sm_buffer_printf(out,
                         n % 2 ? "{\n\"t\":\"%s\",\n\"k\":%u}\n\n" : "{\"t\":\"%s\",\"k\":%u}\n",
                         filler, key);
    else
        sm_buffer_printf(out, "{\"t\":\"%s\"}\n", filler);
}

static void write_read(struct sm_buffer *out, unsigned key, unsigned n, const char *filler)
{
    sm_buffer_printf(out, "@r%u/%u\n%s\n+\n%s\n", key, 1 + n % 2, filler, filler);
}

static void write_sequence(struct sm_buffer *out, unsigned key, unsigned n, const char *filler)
{
    sm_buffer_printf(out, ">r%u/%u\n%s\n", key, 1 + n % 2, filler);
}

static void write_variant(struct sm_buffer *out, unsigned key, unsigned n, const char *filler)
{
    sm_buffer_printf(out, "c\t%u\t%u\tA\t%s\t.\t.\t.\n", key + 1, n, filler);
}

/* Children and comments inherit their key. */
static void write_feature(struct sm_buffer *out, unsigned key, unsigned n, const char *filler)
{
    if (n % 3 == 2)
        sm_buffer_printf(out, "# %s\n", filler);
    else
        sm_buffer_printf(out, "c\t%s\tgene\t%u\t%u\t.\t+\t.\t%s=g%u\n", filler, 10 * key + 1,
                         10 * key + 9, n ? "Parent" : "ID", key);
}

static const struct kind {
    const char *name;
    const char *options;
    const char *header;
    write_record *write;
} kinds[] = {
    {"a.log", "format=text group-by=2", "", write_field},
    {"a.log", "format=text group-by=~k(.+)", "", write_field},
    {"a.csv", "header=1 group-by=k", "t,k\n", write_row},
    {"a.jsonl", "group-by=k", "", write_value},
    {"a.fq", "", "", write_read},
    {"a.fa", "", "", write_sequence},
    {"a.vcf", "", "##fileformat=VCFv4.2\n", write_variant},
    {"a.gff3", "", "##gff-version 3\n", write_feature},
};

struct header_source {
    const struct kind *kind;
    uint64_t seed;
    struct sm_buffer file;
    size_t count;
    size_t starts[MAX_GROUPS + 1];  /* of each group in the file, and then its end */
    size_t records[MAX_GROUPS + 1]; /* before each */
};

/* The first group is small, or a format would drop its own key. */
static void make_header_source(struct header_source *header_source)
{
    static char filler[LONG_RECORD + 1];
    uint64_t *seed = &header_source->seed;
    bool has_long = random_below(seed, 4) == 0;

    memset(filler, 'A', LONG_RECORD);
    sm_buffer_printf(&header_source->file, "%s", header_source->kind->header);
    header_source->count = 2 + random_below(seed, MAX_GROUPS - 1);
    for (unsigned group = 0; group < header_source->count; group++) {
        unsigned size = 1 + (unsigned)random_below(seed, group && !random_below(seed, 6) ? 30 : 3);

        header_source->starts[group] = header_source->file.size;
        header_source->records[group + 1] = header_source->records[group] + size;
        for (unsigned n = 0; n < size; n++) {
            size_t length =
                1 + random_below(seed, has_long && !random_below(seed, 30) ? LONG_RECORD : 9);
            header_source->kind->write(&header_source->file, group == 3 ? 0 : group + 1, n,
                                       filler + LONG_RECORD - length);
        }
    }
    header_source->starts[header_source->count] = header_source->file.size;
}

/* Sets, for each split, how many groups lie before its end. Splits are first sized at random. */
static size_t find_ends(struct header_source *header_source, const char *mode, size_t amount,
                        const char *tuning, size_t ends[MAX_SPLITS])
{
    struct sm_plan *plan =
        open_plan("%s %s=%zu %s", header_source->kind->options, mode, amount, tuning);
    size_t count = count_splits(plan);
    struct sm_buffer bodies = {};
    size_t group = 0;

    assert_in_range(count, 1, MAX_SPLITS);
    for (size_t turn = random_below(&header_source->seed, 4); turn > 0; turn--)
        read_view(plan, random_below(&header_source->seed, count), SM_VIEW_BODY, &bodies);
    bodies.size = 0;
    sm_buffer_printf(&bodies, "%s", header_source->kind->header);
    for (size_t split = 0; split < count; split++) {
        read_view(plan, split, SM_VIEW_BODY, &bodies);
        while (group < header_source->count && header_source->starts[group] < bodies.size)
            group++;
        expect_bytes(bytes_of(bodies),
                     (struct sm_bytes){header_source->file.data, header_source->starts[group]},
                     "the bodies up to a cut");
        ends[split] = group;
    }
    assert_int_equal(group, header_source->count);
    bodies.size = 0;
    send_plan(plan, SM_VIEW_DATA, &bodies);
    expect_bytes(bytes_of(bodies), bytes_of(header_source->file), "the stream");
    sm_buffer_free(&bodies);
    sm_plan_close(plan);
    return count;
}

/* `limits` gives each group's start in the measure that `most` bounds. A split takes all that fits,
 * and at least one group. */
static void check_filling(const struct header_source *header_source, const size_t *ends,
                          size_t count, const size_t *limits, size_t most)
{
    for (size_t split = 0, start = 0; split < count; start = ends[split++]) {
        size_t end = start + 1;

        while (end < header_source->count && limits[end + 1] - limits[start] <= most)
            end++;
        assert_int_equal(ends[split], end);
    }
}

static void check_modes(struct header_source *header_source, size_t stored_size)
{
    static const char *const modes[] = {"split-size", "splits", "by=records splits", "records",
                                        "max-bytes"};
    size_t header_size = header_source->starts[0];
    size_t largest = 0;

    for (size_t group = 0; group < header_source->count; group++)
        largest = MAX(largest, header_source->starts[group + 1] - header_source->starts[group]);
    for (size_t mode = 0; mode < SM_COUNT(modes); mode++) {
        size_t least = mode == 0 ? stored_size / 40 : mode == 4 ? header_size + largest : 0;
        size_t amount = least + 1 + random_below(&header_source->seed, 20);
        size_t ends[MAX_SPLITS];
        size_t again[MAX_SPLITS];
        size_t count = find_ends(header_source, modes[mode], amount, TINY, ends);

        assert_int_equal(find_ends(header_source, modes[mode], amount, "unit-size=40", again),
                         count);
        assert_memory_equal(ends, again, count * sizeof *ends);
        if (mode == 3)
            check_filling(header_source, ends, count, header_source->records, amount);
        if (mode == 4)
            check_filling(header_source, ends, count, header_source->starts, amount - header_size);
    }
}

/* Each codec gets every other kind. */
static void check_kinds(const char *compressor, uint64_t seed)
{
    for (size_t i = compressor ? seed % 2 : 0; i < SM_COUNT(kinds); i += compressor ? 2 : 1) {
        struct header_source header_source = {.kind = &kinds[i],
                                              .seed = seed * SM_COUNT(kinds) + i};

        make_header_source(&header_source);
        check_modes(
            &header_source,
            write_input(kinds[i].name, bytes_of(header_source.file), compressor,
                        8 + header_source.file.size / 20 + random_below(&header_source.seed, 60)));
        empty_directory("in");
        sm_buffer_free(&header_source.file);
    }
}

static uint64_t chosen_seed()
{
    const char *text = getenv("SEED");

    return text ? strtoull(text, nullptr, 10) : 1;
}

static void groups_stay_whole_in_plain_files(void **)
{
    for (uint64_t round = 0; round < 4; round++)
        check_kinds(nullptr, 100 * chosen_seed() + round);
}

static void groups_stay_whole_over_every_codec(void **)
{
    for (size_t i = 0; get_compressor_name(i); i++)
        check_kinds(get_compressor_name(i), 101 * chosen_seed() + 50 + i);
}

int main()
{
    const struct CMUnitTest tests[] = {
        scratch_test(groups_stay_whole_in_plain_files),
        scratch_test(groups_stay_whole_over_every_codec),
    };

    printf("SEED=%" PRIu64 "\n", chosen_seed());
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
