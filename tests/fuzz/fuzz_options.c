/* The values of every option, and block maps. The input is entries that end in NUL: a row of the
 * table, then its value. The value of --locations is the map itself. */
#include "support/fuzzing.h"

static void prepare()
{
    write_input("a.csv", BYTES("h,t\n1,\"a\nb\"\n2,c\n"), nullptr, 0);
    write_input("b.fq", BYTES("@a\nA\n+\nI\n@b\nC\n+\nI\n"), "gzip", 5);
}

/* These would leave the scratch directory, or only make the run slow. */
static bool is_left_alone(const char *name, const char *value)
{
    return strstr("plugin plan cache-dir scratch page-size", name) ||
           (strcmp(name, "splits") == 0 && strlen(value) > 3);
}

static void set_options(struct sm_options *options, const char *entries, const char *end)
{
    struct sm_error err;

    for (; entries < end; entries += strlen(entries + 1) + 2) {
        const struct sm_option *option = sm_option_at((uint8_t)entries[0]);
        const char *value = entries + 1;
        if (!option || is_left_alone(option->name, value))
            continue;
        if (strcmp(option->name, "locations") == 0) {
            write_file("blocks", sm_bytes_of(value));
            value = "blocks";
        }
        if (sm_options_set(options, option->name, option->argument ? value : nullptr, &err) < 0)
            assert_int_equal(err.code, EINVAL);
    }
}

static void test_case(struct sm_bytes input)
{
    struct sm_buffer entries = {};
    struct sm_error err;
    struct sm_options *options = sm_options_new(&err);

    sm_buffer_add(&entries, input.data, input.size);
    sm_buffer_add(&entries, "", 1);
    set_options(options, entries.data, entries.data + input.size);
    assert_int_equal(sm_options_set(options, "cache-dir", "cache", &err), 0);
    assert_int_equal(sm_options_add_input(options, "in", &err), 0);
    exercise_plan(sm_plan_open(options, &err));
    sm_options_free(options);
    sm_buffer_free(&entries);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    return fuzz_in_scratch(prepare, test_case, data, size);
}
