/* The fast ways of writing numbers and JSON, beside slow and plain ones. */
#include "base/decimal.h"
#include "base/json_writer.h"
#include "support/fixture.h"

#include <stdio.h>

static void expect_decimal(uint64_t number)
{
    static struct sm_decimal_prefix_cache last;
    char expected[SM_DECIMAL_CAPACITY];
    char got[SM_DECIMAL_CAPACITY];
    size_t size = (size_t)(sm_write_decimal(got, number) - got);

    (void)snprintf(expected, sizeof expected, "%" PRIu64, number);
    expect_bytes((struct sm_bytes){got, size}, sm_bytes_of(expected), "a number");
    size = (size_t)(sm_write_decimal_cached(got, number, &last) - got);
    expect_bytes((struct sm_bytes){got, size}, sm_bytes_of(expected), "a number after another");
}

static void numbers_print_as_printf_prints_them(void **)
{
    uint64_t seed = 1;

    /* Every value of each half of eight digits. */
    for (uint64_t half = 0; half < 10000; half++) {
        expect_decimal(half);
        expect_decimal(half * 10000 + 9999 - half);
    }
    for (uint64_t rising = 99'980'000; rising < 100'020'000; rising += random_below(&seed, 5))
        expect_decimal(rising);
    for (uint64_t power = 1, exponent = 0; exponent < 20; exponent++, power *= 10) {
        expect_decimal(power - 1);
        expect_decimal(power);
        expect_decimal(power + random_below(&seed, power / 2 + 1));
    }
    expect_decimal(UINT64_MAX);
}

static void escape_plainly(struct sm_buffer *out, struct sm_bytes text)
{
    static const char named[] = "\t\n\r\"\\";

    sm_buffer_printf(out, "\"");
    for (size_t i = 0; i < text.size; i++) {
        unsigned char byte = (unsigned char)text.data[i];
        const char *name = byte ? strchr(named, byte) : nullptr;
        if (name)
            sm_buffer_printf(out, "\\%c", "tnr\"\\"[name - named]);
        else
            sm_buffer_printf(out, byte < ' ' ? "\\u%04x" : "%c", byte);
    }
    sm_buffer_printf(out, "\"");
}

static void strings_of_every_length_are_escaped(void **)
{
    static const char odd[] = "\"\\\n\t\r\0\x1f \x7f\x80\xff";
    uint64_t seed = 1;

    for (size_t test_case = 0; test_case < 3000; test_case++) {
        size_t size = test_case < 2900 ? test_case % 70 : 4050 + test_case % 100;
        uint64_t rarity = 1 + random_below(&seed, 30);
        char *text = malloc(MAX(size, 1)); /* exact, so that ASan sees a read past it */
        struct sm_buffer expected = {};
        struct sm_buffer got = {};

        for (size_t i = 0; i < size; i++)
            text[i] =
                (char)(random_below(&seed, rarity) ? 'a' + (int)(i % 26)
                                                   : odd[random_below(&seed, sizeof odd - 1)]);
        escape_plainly(&expected, (struct sm_bytes){text, size});
        sm_json_write_string(&got, (struct sm_bytes){text, size});
        expect_bytes(bytes_of(got), bytes_of(expected), "a string");
        sm_buffer_free(&expected);
        sm_buffer_free(&got);
        free(text);
    }
}

static void a_stray_byte_anywhere_turns_a_member_to_base64(void **)
{
    for (size_t size = 1; size < 40; size++) {
        for (size_t at = 0; at < size; at++) {
            struct sm_buffer got = {};
            char text[40];

            memset(text, 'a', sizeof text);
            text[at] = '\xff';
            sm_json_write_member(&got, "k", (struct sm_bytes){text, size});
            assert_memory_equal(got.data, "\"k_base64\"", strlen("\"k_base64\""));
            sm_buffer_free(&got);
        }
    }
}

int main()
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(numbers_print_as_printf_prints_them),
        cmocka_unit_test(strings_of_every_length_are_escaped),
        cmocka_unit_test(a_stray_byte_anywhere_turns_a_member_to_base64),
    };

    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
