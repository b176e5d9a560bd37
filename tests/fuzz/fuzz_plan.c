/* Saved plans and descriptions. The input is laid over a real one, so that the files match. */
#include "base/io.h"
#include "support/fuzzing.h"

static struct sm_buffer originals[2];

/* Relative sources keep every path that the fuzzer can spell inside the scratch directory. */
static void make_relative(struct sm_buffer *text)
{
    static const char key[] = "\"source\":\"";

    for (char *at = strstr(text->data, key); at; at = strstr(at, key)) {
        at += strlen(key);
        char *name = strstr(at, "/in/") + 1;
        memmove(at, name, strlen(name) + 1);
    }
    text->size = strlen(text->data);
}

static void prepare()
{
    static const char *const modes[] = {"splits=2 include=*.csv* quote=\"", "records=2 combine"};
    struct sm_error err;

    write_input("a.csv", BYTES("h,t\n1,\"a\nb\"\n2,c\n3,d"), nullptr, 0);
    write_input("b.csv", BYTES("h,t\n4,e\n5,f\n"), "bgzf", 5);
    for (size_t i = 0; i < SM_COUNT(modes); i++) {
        struct sm_plan *plan = open_plan("unit-size=8 %s", modes[i]);
        for (size_t split = 0; split < count_splits(plan); split++) {
            char *line = sm_split_describe(plan, split, &err);
            sm_buffer_printf(&originals[i], "%s", line);
            free(line);
        }
        make_relative(&originals[i]);
        sm_plan_close(plan);
    }
}

/* Each edit is two bytes of offset, a count to delete, a count to insert, and those bytes. */
static void apply_edits(struct sm_buffer *text, struct sm_bytes edits)
{
    while (edits.size >= 4) {
        const uint8_t *head = (const uint8_t *)edits.data;
        size_t at = (size_t)(head[0] << 8 | head[1]) % (text->size + 1);
        size_t deleted = MIN(head[2], text->size - at);
        size_t inserted = MIN(head[3], edits.size - 4);
        sm_buffer_reserve(text, inserted);
        memmove(text->data + at + inserted, text->data + at + deleted, text->size - at - deleted);
        memcpy(text->data + at, edits.data + 4, inserted);
        text->size += inserted - deleted;
        edits = (struct sm_bytes){edits.data + 4 + inserted, edits.size - 4 - inserted};
    }
}

static bool reaches_outside(struct sm_buffer text)
{
    static const char *const words[] = {"\"/", "..", "\\u", "\\/", "source_base64", "plugin"};

    for (size_t i = 0; i < SM_COUNT(words); i++)
        if (memmem(text.data, text.size, words[i], strlen(words[i])))
            return true;
    return false;
}

static void test_case(struct sm_bytes input)
{
    struct sm_buffer original = originals[input.size % 2];
    struct sm_buffer text = {};
    struct sm_error err;

    sm_buffer_add(&text, original.data, original.size);
    apply_edits(&text, input);
    if (!reaches_outside(text)) {
        write_file("saved", bytes_of(text));
        exercise_plan(try_plan(&err, "plan=saved"));
    }
    sm_buffer_free(&text);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    return fuzz_in_scratch(prepare, test_case, data, size);
}
