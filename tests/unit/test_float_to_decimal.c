/* The shortest digits of a number, against a search with the C library. */
#include "base/float_to_decimal.h"
#include "support/fixture.h"

#include <math.h>
#include <stdio.h>

static bool reads_back(uint64_t digits, int exponent, double magnitude, bool single)
{
    char text[64];

    (void)snprintf(text, sizeof text, "%" PRIu64 "e%d", digits, exponent);
    return (single ? strtof(text, nullptr) : strtod(text, nullptr)) == magnitude;
}

static void check(double magnitude, bool single)
{
    char got[64];
    char nearest[64];

    if (!isfinite(magnitude) || magnitude == 0)
        return;
    struct sm_shortest_decimal found = sm_find_shortest_decimal(magnitude, single);
    assert_true(reads_back(found.digits, found.exponent, magnitude, single));
    for (uint64_t up = 0; up < 2; up++)
        assert_false(reads_back(found.digits / 10 + up, found.exponent + 1, magnitude, single));

    int count = snprintf(got, sizeof got, "%" PRIu64, found.digits);
    (void)snprintf(nearest, sizeof nearest, "%.*e", count - 1, magnitude);
    if ((single ? strtof(nearest, nullptr) : strtod(nearest, nullptr)) == magnitude)
        assert_true(got[0] == nearest[0] && strncmp(got + 1, nearest + 2, (size_t)count - 1) == 0);
}

static void the_digits_are_the_fewest_and_nearest(void **)
{
    uint64_t seed = 1;

    for (int exponent = -1130; exponent < 1030; exponent++) {
        uint64_t random = random_below(&seed, 1U << 26) << 27 | random_below(&seed, 1U << 27);
        const double mantissas[] = {0x1p52, 0x1p52 + 1, 0x1p53 - 1, 0x1p53 - 0x1p29,
                                    (double)random};
        for (size_t i = 0; i < SM_COUNT(mantissas); i++) {
            check(ldexp(mantissas[i], exponent), false);
            check(exponent < 75 ? (float)ldexp(mantissas[i], exponent) : 0, true);
        }
    }
    for (int i = 1; i < 3000; i++) {
        check(i / 100.0, false);
        check(i * 1e20, false);
        check((float)i / 100, true);
    }
}

int main()
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(the_digits_are_the_fewest_and_nearest)};

    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
