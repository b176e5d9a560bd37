#include "support/format_cases.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

#define MARKER "\x80\x81\x82\x83\x84\x85\x86\x87\x88\x89\x8a\x8b\x8c\x8d\x8e\x8f"
#define SCHEMA "\26avro.schema\12\"int\""
#define HEADER "Obj\1\2" SCHEMA "\0" MARKER
#define BLOCK "\4\4\2\4" MARKER

static void headers_and_blocks_are_read(void **)
{
    static const struct format_case cases[] = {
        {{"a", .content = LITERAL(HEADER BLOCK "\0\0" MARKER BLOCK)}, .chosen = "avro"},
        {{"a", .content = LITERAL("Obj\1\1\44" SCHEMA "\2\2k\0\0" MARKER BLOCK)}, .chosen = "avro"},
        {{"a", .content = LITERAL(HEADER BLOCK), .rules = 1}, .chosen = "whole"},
        {{"a", .content = LITERAL("Obj\1\2" SCHEMA)}, .error = "0: the avro header is truncated"},
        {{"a", .content = LITERAL("Obj\1\2\1")},
         .error = "6: a length in the Avro header is invalid"},
        {{"a", .content = LITERAL("Obj\1\0" MARKER)}, .error = "has no schema"},
        {{"a", .content = LITERAL(HEADER BLOCK "\4\4\2")},
         .error = "60: the Avro block is truncated"},
        {{"a", .content = LITERAL(HEADER "\4\2\2\4" MARKER)},
         .error = "43: the Avro block does not end"},
        {{"a", .content = LITERAL(HEADER "\3\4\2\4" MARKER)},
         .error = "40: the Avro block's count or size"},
        {{"a", .content = LITERAL(HEADER "\2\xfe\xff\xff\x7f")}, .error = "--max-record-size"},
        {{"a", .content = LITERAL("text\n"), .format = "avro"}, .error = "not an Avro file"},
    };

    assert_format_cases(cases, SM_COUNT(cases));
}

/* The property checks would detect a marker search that stopped inside the first block. */
static void non_random_marker_forces_sequential_scan(void **)
{
#define WITH(marker) "Obj\1\2" SCHEMA "\0" marker "\2\44\2" marker "\2" marker "\2\2\2" marker
    static const struct format_case cases[] = {
        {{"a", .content = LITERAL(WITH("\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0"))}, .chosen = "avro"},
        {{"a", .content = LITERAL(WITH("abcdefghijklmnop"))}, .chosen = "avro"},
    };

    assert_format_cases(cases, SM_COUNT(cases));
}

static void random_files_satisfy_format_properties(void **)
{
    static const char *const pieces[] = {BLOCK, BLOCK, BLOCK,
                                         "\2\40\x80\x81\x82\x83"
                                         "123456789abc" MARKER,
                                         nullptr};

    assert_laws_on_random_files((struct sample_file){"a", .content = LITERAL(HEADER)}, pieces, 30);
}

int main()
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(headers_and_blocks_are_read),
        cmocka_unit_test(non_random_marker_forces_sequential_scan),
        cmocka_unit_test(random_files_satisfy_format_properties),
    };

    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
