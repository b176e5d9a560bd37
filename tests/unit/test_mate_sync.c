/* The laws for paired FASTQ: however a pair is stored and divided, each mate's splits join to its
 * file, and each split holds the same reads of both. */
#include "support/compress.h"
#include "support/fixture.h"

/* So small that tiny inputs cross every kind of edge, and pages are evicted. */
#define TINY "page-size=5 unit-size=9 checkpoint-size=11 memory=2K"

enum { READ_COUNT = 9 };

struct pair {
    struct sm_buffer files[2];
    struct sm_buffer interleaved; /* the reads, each followed by NUL */
    uint64_t seed;
};

/* R2's reads may be longer than R1's or shorter, and either file may be untidy in its own way. */
static void make_pair(struct pair *pair)
{
    static const char *const openings[] = {"", "", "\xef\xbb\xbf", "\n\n"};
    static const char letters[] = "@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@";
    uint64_t longest[2];

    for (size_t mate = 0; mate < 2; mate++) {
        longest[mate] = 1 + random_below(&pair->seed, sizeof letters - 1);
        sm_buffer_printf(&pair->files[mate], "%s", openings[random_below(&pair->seed, 4)]);
    }
    for (size_t number = 0; number < 2 * (size_t)READ_COUNT; number++) {
        struct sm_buffer *file = &pair->files[number % 2];
        int size = 1 + (int)random_below(&pair->seed, longest[number % 2]);
        size_t start = file->size;
        sm_buffer_printf(file, "@r%zu/%zu\n%0*d\n+\n%.*s", number / 2, 1 + number % 2, size, 0,
                         size, letters);
        sm_buffer_add(&pair->interleaved, file->data + start, file->size - start);
        sm_buffer_add(&pair->interleaved, "", 1);
        sm_buffer_printf(file, random_below(&pair->seed, 5) ? "\n" : "\n\n");
    }
}

/* Appends the view, and returns how many reads it holds. */
static size_t read_mate(struct sm_plan *plan, size_t split, enum sm_mate mate,
                        struct sm_buffer *out)
{
    struct sm_error err;
    struct sm_view *view = sm_view_open(plan, split, mate, SM_VIEW_DATA, &err);
    char data[1024];
    ssize_t size = sm_view_read(view, data, sizeof data, 0, &err);
    size_t count = 0;

    assert_in_range(size, 0, sizeof data - 1);
    for (ssize_t i = 0; i < size; i++)
        count += data[i] == '+';
    sm_buffer_add(out, data, (size_t)size);
    sm_view_close(view);
    return count;
}

static void check_sized(struct pair *pair, struct sm_plan *plan)
{
    struct sm_buffer joined[2] = {{}, {}};

    for (size_t split = 0; split < count_splits(plan); split++)
        assert_int_equal(read_mate(plan, split, SM_R2, &joined[1]),
                         read_mate(plan, split, SM_R1, &joined[0]));
    for (size_t mate = 0; mate < 2; mate++) {
        expect_bytes(bytes_of(joined[mate]), bytes_of(pair->files[mate]), "a mate's data");
        sm_buffer_free(&joined[mate]);
    }
}

static void check_streamed(struct pair *pair, struct sm_plan *plan)
{
    struct sm_buffer values = {};

    send_plan(plan, SM_VIEW_VALUES, &values);
    expect_bytes(bytes_of(values), bytes_of(pair->interleaved), "the interleaved reads");
    sm_buffer_free(&values);
}

static void check_laws(struct pair *pair, const char *mode, uint64_t amount)
{
    struct sm_plan *plan = open_plan("paired null %s=%" PRIu64 " %s", mode, amount,
                                     random_below(&pair->seed, 4) ? TINY : "");
    bool streams_first = random_below(&pair->seed, 2);

    (streams_first ? check_streamed : check_sized)(pair, plan);
    (streams_first ? check_sized : check_streamed)(pair, plan);
    sm_plan_close(plan);
}

static void check_pair(uint64_t seed, const char *first_compressor, const char *second_compressor)
{
    struct pair pair = {.seed = seed};

    make_pair(&pair);
    size_t size = write_input("s_R1.fq", bytes_of(pair.files[0]), first_compressor,
                              20 + random_below(&pair.seed, 60));
    write_input("s_R2.fq", bytes_of(pair.files[1]), second_compressor,
                20 + random_below(&pair.seed, 60));
    for (uint64_t split_size = 1; split_size <= size; split_size++)
        if (!(first_compressor || second_compressor) || random_below(&pair.seed, size) < 3)
            check_laws(&pair, "split-size", split_size);
    check_laws(&pair, "splits", 1 + random_below(&pair.seed, 30));
    check_laws(&pair, "by=records splits", 1 + random_below(&pair.seed, 12));
    check_laws(&pair, "records", 1 + random_below(&pair.seed, 3));
    empty_directory("in");
    sm_buffer_free(&pair.files[0]);
    sm_buffer_free(&pair.files[1]);
    sm_buffer_free(&pair.interleaved);
}

static void laws_hold_for_plain_pairs(void **)
{
    for (uint64_t seed = 1; seed <= 12; seed++)
        check_pair(seed, nullptr, nullptr);
}

static void laws_hold_over_every_codec(void **)
{
    for (size_t i = 0; get_compressor_name(i); i++) {
        check_pair(100 + i, get_compressor_name(i), get_compressor_name(i));
        check_pair(200 + i, get_compressor_name(i), nullptr);
        check_pair(300 + i, nullptr, get_compressor_name(i));
    }
}

int main()
{
    const struct CMUnitTest tests[] = {
        scratch_test(laws_hold_for_plain_pairs),
        scratch_test(laws_hold_over_every_codec),
    };

    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
