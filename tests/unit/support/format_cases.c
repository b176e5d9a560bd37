#include "support/format_cases.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>

#include <cmocka.h>

static bool differs(const char *what, const char *expected, struct sm_bytes actual)
{
    char text[256];

    if (!expected || sm_bytes_equal(sm_bytes_of(expected), actual))
        return false;
    (void)snprintf(text, sizeof text, "%.*s", (int)actual.size, actual.data);
    print_error("%s: expected '%s', got '%s'\n", what, SM_ESCAPED(expected), SM_ESCAPED(text));
    return true;
}

static bool check_case(const struct format_case *test)
{
    struct parse_result parse_result = read_sample_file(&test->sample_file);
    const struct sm_layout *layout = &parse_result.layout;
    const char *file = test->sample_file.content.size ? test->sample_file.content.data : "";
    bool wrong = differs(
        "law", "",
        sm_bytes_of(parse_result.violated_invariant ? parse_result.violated_invariant : ""));

    if (!test->error || !strstr(parse_result.error, test->error))
        wrong |= differs("error", test->error ? test->error : "", sm_bytes_of(parse_result.error));
    wrong |= differs("format", test->chosen, sm_bytes_of(parse_result.format));
    wrong |= differs("header", test->header, (struct sm_bytes){file, layout->header_size});
    wrong |= differs("columns", test->columns,
                     (struct sm_bytes){file + layout->title_size, layout->columns_size});
    wrong |= differs("records", test->records,
                     (struct sm_bytes){parse_result.records.data, parse_result.records.size});
    sm_buffer_free(&parse_result.records);
    return !wrong;
}

static void print_file(size_t number, struct sm_bytes content)
{
    char text[256];

    (void)snprintf(text, sizeof text, "%.*s", (int)content.size, content.size ? content.data : "");
    print_error("  in case %zu: %s\n", number, SM_ESCAPED(text));
}

void assert_format_cases(const struct format_case *cases, size_t count)
{
    size_t failures = 0;

    for (size_t i = 0; i < count; i++) {
        if (!check_case(&cases[i])) {
            print_file(i, cases[i].sample_file.content);
            failures++;
        }
    }
    assert_int_equal(failures, 0);
}

void assert_laws_on_random_files(struct sample_file sample_file, const char *const *pieces,
                                 size_t count)
{
    size_t piece_count = 1;
    struct sm_buffer file = {};

    while (pieces[piece_count])
        piece_count++;
    for (unsigned seed = 1; seed <= count; seed++) {
        unsigned state = seed;

        file.size = 0;
        sm_buffer_add(&file, sample_file.content.data, sample_file.content.size);
        for (int left = rand_r(&state) % 90; left > 0; left--) {
            const char *piece = pieces[(size_t)rand_r(&state) % piece_count];
            sm_buffer_add(&file, piece, MAX(strlen(piece), 1));
        }

        struct sample_file random = sample_file;
        random.content = (struct sm_bytes){file.data, file.size};
        struct parse_result parse_result = read_sample_file(&random);
        sm_buffer_free(&parse_result.records);
        if (parse_result.violated_invariant) {
            print_file(seed, random.content);
            fail_msg("seed %u breaks a law: %s", seed, parse_result.violated_invariant);
        }
    }
    sm_buffer_free(&file);
}
