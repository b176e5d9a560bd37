/* The part numbers of a pipe, whose split count is unknown when their width is chosen. */
#include "common/split_iterator.h"
#include "support/fixture.h"

enum { STREAM_INDEX_WIDTH = 5 };

static void longer_numbers_get_a_letter(void **)
{
    assert_string_equal(PAD_INDEX(0, STREAM_INDEX_WIDTH), "00000");
    assert_string_equal(PAD_INDEX(99'999, STREAM_INDEX_WIDTH), "99999");
    assert_string_equal(PAD_INDEX(100'000, STREAM_INDEX_WIDTH), "a100000");
    assert_string_equal(PAD_INDEX(1'000'000, STREAM_INDEX_WIDTH), "b1000000");
}

static void numbers_sort_across_every_length(void **)
{
    for (size_t index = 10; index <= SIZE_MAX / 10; index *= 10) {
        const char *previous = PAD_INDEX(index - 1, STREAM_INDEX_WIDTH);
        const char *first = PAD_INDEX(index, STREAM_INDEX_WIDTH);
        const char *last = PAD_INDEX(index * 10 - 1, STREAM_INDEX_WIDTH);

        assert_true(strcmp(previous, first) < 0);
        assert_true(strcmp(first, last) < 0);
    }
}

int main()
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(longer_numbers_get_a_letter),
        cmocka_unit_test(numbers_sort_across_every_length),
    };

    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
