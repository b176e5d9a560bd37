/* Keys: naming the fields of rows, JSON values and lines, and getting their values. */
#include "format/common/field_accessor.h"
#include "format/registry.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

struct key_case {
    const char *key;
    const char *content;
    const char *expected; /* "[value]" or "-" for each record; or a part of the error */
    const char *separator;
    const char *escape;
};

static void add_keys(struct sm_key_extractor *key_extractor, struct sm_parser_context *context,
                     struct sm_window body, struct sm_buffer *out)
{
    for (size_t at = 0, used = 0; at < body.size; at += used) {
        struct sm_bytes value;
        struct sm_error err;

        assert_int_equal(sm_parser_context_next(context, sm_window_from(body, at), &used), SM_DONE);
        if (!context->records.count)
            continue;

        int kind = sm_key_extractor_get(key_extractor, context->records.items, &value, &err);
        assert_true(kind == SM_KEY_FOUND || (kind == SM_KEY_ABSENT && value.size == 0));
        sm_buffer_printf(out, kind == SM_KEY_FOUND ? "[%.*s]" : "-%.*s", (int)value.size,
                         value.data);
    }
}

/* `changes` gives the format's row other fields or a key of its own. */
static void assert_keys(const char *name, struct sm_format changes, const struct key_case *test,
                        size_t size)
{
    struct sm_format_options options = {
        .separator = sm_bytes_of(test->separator ? test->separator : ""),
        .quote = '"',
        .escape = test->escape ? test->escape[0] : SM_NO_BYTE,
        .has_escape = test->escape,
        .header_records = SM_AUTO,
        .max_record_size = SM_MIB,
        .rules = SM_RULES,
    };
    struct sm_error err = {};
    struct sm_formats *formats = sm_formats_open(name, nullptr, nullptr, &options, &err);
    struct sm_probe probe = {.name = sm_bytes_of("a"), .head = {test->content, size, true, 0}};
    struct sm_buffer out = {};
    struct sm_parser_context context;

    assert_int_equal(sm_formats_probe(formats, &probe), SM_DONE);

    struct sm_format format = *probe.format;
    format.fields = changes.fields ? changes.fields : format.fields;
    format.key = changes.key;

    size_t start = sm_get_body_start(&probe.layout);
    struct sm_key_source_file file = {
        "a", &format, &options, &probe.layout, {test->content, start}};
    struct sm_key *key = test->key ? sm_key_compile("--key", test->key, &err) : nullptr;
    struct sm_key_extractor *key_extractor =
        key || !test->key ? sm_key_extractor_new(key, &file, &err) : nullptr;

    sm_parser_context_init(&context, &format, &options, &probe.layout);
    sm_buffer_printf(&out, "%s", key_extractor ? "" : err.message);
    if (key_extractor)
        add_keys(key_extractor, &context, sm_window_from(probe.head, start), &out);
    if (key_extractor ? strcmp(out.data, test->expected) != 0
                      : err.code != EINVAL || !strstr(out.data, test->expected))
        fail_msg("key %s gives %s, not %s", test->key, out.data, test->expected);
    sm_parser_context_free(&context);
    sm_buffer_free(&out);
    sm_key_extractor_free(key_extractor);
    sm_key_free(key);
    sm_formats_close(formats);
}

#define ASSERT_ALL(name, cases, ...)                                                               \
    for (size_t i = 0; i < SM_COUNT(cases); i++)                                                   \
    assert_keys(name, (struct sm_format){__VA_ARGS__}, &(cases)[i], strlen((cases)[i].content))

static void columns_have_names_and_numbers(void **)
{
    static const struct key_case cases[] = {
        {"t", .content = "id,t\n1,a\n2,\"a\"\n3,\"a\"\",\n\"\n4,\n5\n",
         .expected = "[a][a][a\",\n][]-"},
        {"2", .content = "id,t\n\"1,\"\"\",a\n5\" x,b\n", .expected = "[a][b]"},
        {"t,id", .content = "id,t\r\n1,a\r\n2\r\n", .expected = "[a\t1][\t2]"},
        {"1", .content = "id,1\n5,a\n", .expected = "[a]"},
        {"\"a,b\",c", .content = "\"a,b\",c\nx,1\n", .expected = "[x\t1]"},
        {"id", .content = "\xef\xbb\xbfid;t\n1;a\n", .expected = "[1]"},
        {"t", .content = "Title\n\nid,t\n1,a\n", .expected = "[a]"},
        {"chrom", .content = "#chrom\tstart\nchr1\t5\n", .expected = "[chr1]"},
        {"t", .content = "id::t\n\"1::\"::a:b\n", .expected = "[a:b]", .separator = "::"},
        {"t", .content = "id,t\n1~,,\"a~\"b\"\n2,c~,d\n", .expected = "[a\"b][c,d]", .escape = "~"},
        {"t", .content = "", .expected = ""},
        {"x", .content = "id,t\n1,a\n",
         .expected = "a: --key 'x': there is no such column; the 2 columns are id, t"},
        {"3", .content = "id,t\n1,a\n", .expected = "no such column"},
        {"0", .content = "id,t\n1,a\n", .expected = "no such column"},
        {"id,", .content = "id,t\n1,a\n", .expected = "--key 'id,': a name is missing"},
    };
    static const char utf16[] = "\xff\xfei\0,\0\xe9\0\n\0\x31\0,\0\x22\x4e\n\0";

    ASSERT_ALL("csv", cases, 0);
    assert_keys("csv", (struct sm_format){},
                &(struct key_case){.key = "é", .content = utf16, .expected = "[丢]"},
                sizeof utf16 - 1);
}

static void members_have_paths(void **)
{
    static const struct key_case cases[] = {
        {"u.id", .content = "{\"id\":1,\"x\":{\"u\":\"}\\\\\"},\"u\" : {\"i\":[], \"id\" : 7 }}\n",
         .expected = "[7]"},
        {"u.id", .content = "{\"u\":{},\"u.id\":\"a\"}\n{\"u\":1}\n{\"uid\":1}\n[1]\n\n",
         .expected = "[a]----"},
        {"a", .content = "{\"\\u0061\":\"\\u00e9\\ud83d\\ude00\\t\\\"\\/\"}\n",
         .expected = "[é😀\t\"/]"},
        {"a", .content = "{\"a\":\"\\ud83d\\x\"}\n{\"a\":null}\n{\"a\":true}\n",
         .expected = "[\\ud83d\\x][][true]"},
        {"a", .content = "{\"a\":[1, {\"b c\": 2}],\"b\":1}\n", .expected = "[[1,{\"b c\":2}]]"},
        {"t.1,.a", .content = "{\"t\":[[0,1],\"x\"],\"a\":1}\n{\"t\":[0]}\n{\"t\":[]}\n",
         .expected = "[x\t1]--"},
        {"a", .content = "{\"a\n{\"a\":\n{\"a\":\"\n{\"b\":[\n{\n", .expected = "--[]--"},
    };

    ASSERT_ALL("text", cases, .fields = &sm_json_fields);
}

static enum sm_key_kind get_first_byte(struct sm_bytes value, struct sm_bytes *key)
{
    *key = (struct sm_bytes){value.data, 1};
    return SM_KEY_FOUND;
}

static void lines_have_numbered_fields_and_matches(void **)
{
    static const struct key_case cases[] = {
        {"2", .content = "a\tb\tc\na\t\n", .expected = "[b][]"},
        {"3", .content = "a\tb\n", .expected = "-"},
        {"3,1", .content = "a, \"b, c\n", .expected = "[c\ta]", .separator = ", "},
        {"~u=(\\w{1,3})", .content = "x u=anna\ny\n", .expected = "[ann]-"},
        {"~^a\\t(b)?", .content = "a\tb\na\tc\n", .expected = "[b]-"},
        {"~\\d+", .content = "a12\n", .expected = "[12]"},
        {"~(", .content = "a\n", .expected = "--key '(': missing closing parenthesis"},
        {"id", .content = "a\n", .expected = "have no names; give a field's number"},
        {nullptr, .content = "a\n", .expected = "has no key of its own"},
    };
    static const struct key_case own[] = {{nullptr, .content = "ab\ncd\n", .expected = "[a][c]"}};

    ASSERT_ALL("text", cases, 0);
    ASSERT_ALL("kv", cases, 0);
    ASSERT_ALL("text", own, .key = get_first_byte);
}

int main()
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(columns_have_names_and_numbers),
        cmocka_unit_test(members_have_paths),
        cmocka_unit_test(lines_have_numbered_fields_and_matches),
    };

    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
