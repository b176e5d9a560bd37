/* Streams of JSON values. */
#include "format/json/scanner.h"
#include "support/format_cases.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

#define JSONL(text) .format = "jsonl", .content = LITERAL(text)

static void values_are_records(void **)
{
    static const struct format_case cases[] = {
        {{JSONL("{\n\"a\":1\n}\n{\n\"a\":1\n}\n")}, .records = "[{\n\"a\":1\n}][{\n\"a\":1\n}]"},
        {{JSONL("\n \n{}\r\n\r\n 1 \n\"a\"\n\n")}, .records = "[{}][ 1 ][\"a\"]"},
        {{JSONL("[\n{}\n,\n{}\n]\n{\"a\"\n:\n{}\n}")},
         .records = "[[\n{}\n,\n{}\n]][{\"a\"\n:\n{}\n}]"},
        {{JSONL("{}{\"}\\\"\":\"\\\\\"} [\n] 1 \"a b\"true")},
         .records = "[{}][{\"}\\\"\":\"\\\\\"}][[\n]][1][\"a b\"][true]"},
        {{JSONL("{}\r{\r}\r")}, .records = "[{}][{\r}]"},
        {{JSONL("{}\nTraceback:\n  at x,\n{\"torn\n{}\n")},
         .records = "[{}][Traceback:][  at x,][{\"torn][{}]"},
        {{JSONL(" \n")}, .records = ""},
    };

    assert_format_cases(cases, SM_COUNT(cases));
}

static void malformed_values_are_located(void **)
{
    static const struct format_case cases[] = {
        {{JSONL("{}\n{\n\"a\":1\n")}, .error = "3: the JSON value is never closed"},
        {{JSONL("{}\n{\n\"a\":1\n{\n}\n}\n")}, .error = "3: the JSON value is never closed"},
        {{JSONL("{}{}{\"a")}, .error = "4: the JSON value is never closed"},
        {{JSONL("{}{}}")}, .error = "4: a JSON value cannot start with '}'"},
        {{JSONL("\xff\xfe{\0}\0")}, .error = "0: this format cannot be UTF-16"},
    };

    assert_format_cases(cases, SM_COUNT(cases));
}

static bool needs_sequential_scan(struct sample_file sample_file)
{
    struct parse_result parse_result = read_sample_file(&sample_file);

    sm_buffer_free(&parse_result.records);
    return parse_result.layout.walk;
}

static void only_values_that_share_lines_need_a_sequential_scan(void **)
{
    assert_false(needs_sequential_scan((struct sample_file){JSONL("{}\n{}\n")}));
    assert_false(needs_sequential_scan((struct sample_file){JSONL("{\n}\n{\n}\n")}));
    assert_true(needs_sequential_scan((struct sample_file){JSONL("{\n}{\n}\n")}));
}

static void random_streams_satisfy_the_invariants(void **)
{
    static const char *const values[] = {"{\"a\":1}\n",  "[]\r\n", "{\n\"a\":[\n{}\n,{}\n]\n}\n",
                                         "{\"a\":\n{}}", "\n",     " 1\n",
                                         "\"}\\\"\"\n",  nullptr};
    static const char *const scraps[] = {"{",  "}",  "[", "]\n", "\n",   ",",
                                         "\"", "\\", "a", " ",   nullptr};

    assert_laws_on_random_files((struct sample_file){JSONL("1\n")}, values, 30);
    assert_laws_on_random_files((struct sample_file){JSONL("{}{}")}, values, 20);
    assert_laws_on_random_files((struct sample_file){JSONL("1\n")}, scraps, 200);
    assert_laws_on_random_files((struct sample_file){JSONL("{}{}")}, scraps, 100);
}

static size_t measure_value_bytewise(struct sm_bytes text)
{
    bool in_string = false;
    size_t depth = 0;

    for (size_t at = 0; at < text.size; at++) {
        char byte = text.data[at];

        if (in_string && byte == '\\')
            at++;
        else if (byte == '"')
            in_string = !in_string;
        else if (!in_string)
            depth += (size_t)((byte == '{' || byte == '[') - (byte == '}' || byte == ']'));
        if (!depth && !in_string)
            return at + 1;
    }
    return 0;
}

static void scanners_agree_with_a_plain_loop(void **)
{
    static const char *const pieces[] = {
        "{", "[", "[", "]", "}", "a", "\"}\\\\\\\"]\\\\\"", "\"{\\\\\\\\\"", "}\n{"};
    struct sm_buffer json = {};

    for (unsigned seed = 1; seed <= 3000; seed++) {
        unsigned random = seed;
        uint64_t counts[2] = {};

        json.size = 0;
        sm_buffer_printf(&json, "%s", seed % 8 ? "[{[" : pieces[6]);
        for (int left = rand_r(&random) % 200; left > 0; left--)
            sm_buffer_printf(&json, "%s", pieces[(size_t)rand_r(&random) % SM_COUNT(pieces)]);

        struct sm_bytes text = {json.data, json.size};
        assert_int_equal(sm_json_measure_value(text), measure_value_bytewise(text));
        assert_int_equal(sm_json_measure_value_portable(text), measure_value_bytewise(text));
        assert_int_equal(sm_json_skip_lines(text, seed % 30, &counts[0]),
                         sm_json_skip_lines_portable(text, seed % 30, &counts[1]));
        assert_int_equal(counts[0], counts[1]);
    }
    sm_buffer_free(&json);
}

int main()
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(values_are_records),
        cmocka_unit_test(malformed_values_are_located),
        cmocka_unit_test(only_values_that_share_lines_need_a_sequential_scan),
        cmocka_unit_test(random_streams_satisfy_the_invariants),
        cmocka_unit_test(scanners_agree_with_a_plain_loop),
    };

    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
