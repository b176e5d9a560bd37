/* Lines, delimiters, multi-line records, kv, fixed, and choosing a format. */
#include "support/format_cases.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

#define TEXT(text) .content = LITERAL(text)
#define BOM "\xef\xbb\xbf"

static void lines_end_at_the_files_own_line_end(void **)
{
    static const struct format_case cases[] = {
        {{TEXT("")}, .records = "", .chosen = "text"},
        {{TEXT("a\n\nb")}, .records = "[a][][b]"},
        {{TEXT("a\r\nb\r\nc\r\n")}, .records = "[a][b][c]"},
        {{TEXT("10%\r50%\r100%\nok\n")}, .records = "[10%\r50%\r100%][ok]"},
        {{TEXT("10%\r50%\r100%\nok\r\n"), .hadoop = true}, .records = "[10%][50%][100%][ok]"},
        {{TEXT("a\rb\r\rc\r")}, .records = "[a][b][][c]"},
        {{TEXT(BOM "a\n" BOM "b\n")}, .records = "[a][" BOM "b]", .header = ""},
        {{TEXT(BOM)}, .records = ""},
    };

    assert_format_cases(cases, SM_COUNT(cases));
}

static void utf16_gives_utf8_values(void **)
{
    static const struct format_case cases[] = {
        {{TEXT("\xff\xfeh\0\n\0\x0a\x4e\n\0b\0\n\0")},
         .records = "[h][上][b]",
         .header = "\xff\xfe"},
        {{TEXT("\xfe\xff\0h\0\r\0\n\x4e\x0a\0\r\0\n\xd8\x3d\xde\x00")}, .records = "[h][上][😀]"},
        {{TEXT("\xff\xfeh\0\r\0i\0\r\0")}, .records = "[h][i]"},
        {{TEXT("\xff\xfe\x00\x0a\x00\x01\n\0")}, .records = "[\u0a00\u0100]"},
        {{TEXT("\xff\xfeh\0\n\0 \0i\0\n\0j\0"), .record_start = "^\\S"}, .records = "[h\n i][j]"},
        {{TEXT("\xff\xfeh\0\n\0\x3d\xd8\n\0")}, .error = "6: the text is not valid UTF-16"},
        {{TEXT("\xff\xfeh\0\n\0i")}, .error = "6: the text is not valid UTF-16"},
        {{TEXT("\xff\xfeh\0;\0"), .delimiter = ";"}, .error = "the file is UTF-16"},
        {{"a.vcf", TEXT("\xff\xfe#\0\n\0")}, .error = "cannot be UTF-16"},
    };

    assert_format_cases(cases, SM_COUNT(cases));
}

static void delimiters_match_leftmost_without_overlap(void **)
{
    static const struct format_case cases[] = {
        {{TEXT("1<<>2<>"), .delimiter = "<>"}, .records = "[1<][2]"},
        {{TEXT("a---b"), .delimiter = "--"}, .records = "[a][-b]"},
        {{TEXT("a----b"), .delimiter = "--"}, .records = "[a][][b]"},
        {{TEXT("aaabx"), .delimiter = "aab"}, .records = "[a][x]"},
        {{TEXT("aaaaaba"), .delimiter = "aab"}, .records = "[aaa][a]"},
        {{TEXT(BOM "a\r\n;b"), .delimiter = ";"}, .records = "[a\r\n][b]"},
    };

    assert_format_cases(cases, SM_COUNT(cases));
}

static void record_start_groups_lines(void **)
{
    static const struct format_case cases[] = {
        {{TEXT("x\n1 a\n b\n\n2 c\r\n d\r\n3"), .record_start = "^\\d"},
         .records = "[x][1 a\n b\n][2 c\r\n d][3]"},
        {{TEXT("a\r\nb\r\n\r\nc\r\n"), .record_start = "^$"}, .records = "[a\r\nb][\r\nc]"},
        {{TEXT("a\nb\n"), .record_start = "z"}, .records = "[a\nb]"},
        {{TEXT("a\n"), .record_start = "(a"}, .error = "--record-start '(a': missing closing"},
    };

    assert_format_cases(cases, SM_COUNT(cases));
}

static void header_takes_the_first_records(void **)
{
    static const struct format_case cases[] = {
        {{TEXT("a\r\nb\r\nc\r\n"), .header = "2"},
         .records = "[c]",
         .header = "a\r\nb\r\n",
         .columns = "a\r\nb"},
        {{TEXT(BOM "a\nb\n"), .header = "1"},
         .records = "[b]",
         .header = BOM "a\n",
         .columns = "a"},
        {{TEXT("a\nb"), .header = "5"}, .records = "", .header = "a\nb", .columns = "a\nb"},
        {{TEXT(""), .header = "1"}, .records = "", .header = ""},
        {{TEXT("a;;b;;c"), .delimiter = ";;", .header = "1"}, .records = "[b][c]", .columns = "a"},
        {{TEXT("hhaabb"), .record_length = 2, .header = "1"},
         .records = "[aa][bb]",
         .header = "hh"},
        {{"a.xml", TEXT("<a>\n</a>\n"), .header = "1"}, .header = "", .chosen = "whole"},
    };

    assert_format_cases(cases, SM_COUNT(cases));
}

static void kv_splits_at_the_first_separator(void **)
{
    static const struct format_case cases[] = {
        {{TEXT("a\tb\tc\nd\n\te\r\n"), .format = "kv"}, .records = "[a=b\tc][d=][=e]"},
        {{TEXT("a:b::c"), .format = "kv", .separator = "::"}, .records = "[a:b=c]"},
        {{TEXT("a:b::c"), .format = "kv", .separator = "::", .hadoop = true},
         .records = "[a=b::c]"},
        {{TEXT("x\xe9y"), .format = "kv", .separator = "é", .hadoop = true}, .records = "[x=y]"},
        {{TEXT("a\tb;c"), .format = "kv", .delimiter = ";"}, .records = "[a=b][c=]"},
        {{TEXT("a\tb;c"), .format = "kv", .delimiter = ";", .hadoop = true}, .records = "[a=b;c]"},
    };

    assert_format_cases(cases, SM_COUNT(cases));
}

static void fixed_records_have_one_length(void **)
{
    static const struct format_case cases[] = {
        {{TEXT("ab\ncd\n"), .record_length = 3}, .records = "[ab\n][cd\n]", .chosen = "fixed"},
        {{TEXT("\1\xff\0\x10"), .record_length = 2, .hadoop = true}, .records = "[01 ff][00 10]"},
        {{TEXT("abcde"), .record_length = 2},
         .error = "4: the last record has only 1 of its 2 bytes"},
    };

    assert_format_cases(cases, SM_COUNT(cases));
}

static void formats_are_chosen_by_name_and_content(void **)
{
    static const struct format_case cases[] = {
        {{"A.CSV", TEXT("a\n")}, .chosen = "csv"},
        {{"a.csv", TEXT("a\n"), .hadoop = true}, .chosen = "text"},
        {{"a.csv", TEXT("a\n"), .format = "text"}, .chosen = "text"},
        {{"a.Parquet", TEXT("a\n")}, .chosen = "whole"},
        {{"a", TEXT("ORC\n\x11\n")}, .chosen = "whole"},
        {{"a", TEXT("PAR1\nx\nPAR1")}, .chosen = "whole"},
        {{"a.csv", TEXT("ORCID,name\n")}, .chosen = "csv"},
        {{"a", TEXT("PAR1\nPAR2\n")}, .chosen = "text"},
        {{"a", TEXT("SEQ\n")}, .chosen = "text"},
        {{"a.log", TEXT("a\0b\n")}, .chosen = "whole"},
        {{"a.csv", TEXT("a\0,\0b\0\n\0")}, .chosen = "whole"},
        {{"a.csv", TEXT("a,b\nc\0,d\n")}, .chosen = "csv"},
        {{"a.csv", TEXT("a,b\nc\0,\1\n")}, .chosen = "whole"},
        {{"a.log", TEXT("a\0b\n"), .delimiter = "b"}, .chosen = "text"},
        {{"a", TEXT("\xff\xfe\0\0a\0\0\0")}, .chosen = "whole"},
        {{"a", TEXT(BOM "<?xml version=\"1.0\"?>\n<a/>\n")}, .chosen = "whole"},
        {{"a.xml", TEXT("<a></a>\n"), .delimiter = "</a>"}, .chosen = "text"},
    };

    assert_format_cases(cases, SM_COUNT(cases));
}

static void json_is_split_only_if_it_is_a_stream(void **)
{
    static const struct format_case cases[] = {
        {{"a.json", TEXT("{\"a\":\"{\\\"\"}\r\n{\"a\":2}")}, .chosen = "jsonl"},
        {{"a.json", TEXT(BOM "\n[1]\n\n[2]\n")}, .chosen = "jsonl"},
        {{"a.json", TEXT("{\"a\":1}\n")}, .chosen = "jsonl"},
        {{"a.json", TEXT("{\n\"a\":1\n}\n{\n}")}, .chosen = "jsonl"},
        {{"a.json", TEXT("")}, .chosen = "text"},
        {{"a.json", TEXT("{\"a\":1}")}, .chosen = "whole"},
        {{"a.json", TEXT("[{\"a\":1}]\n")}, .chosen = "json"},
        {{"a.json", TEXT("[\n{\"a\":1},\n{\"a\":2}\n]\n")}, .chosen = "json"},
        {{"a.json", TEXT("{\"a\":\"}\",\n\"b\":2}\n")}, .chosen = "whole"},
        {{"a.json", TEXT("\xff\xfe{\0\r\0\n\0}\0")}, .chosen = "whole"},
    };

    assert_format_cases(cases, SM_COUNT(cases));
}

static void conflicting_options_are_rejected(void **)
{
    static const struct format_case cases[] = {
        {{.format = "cvs"}, .error = "unknown format 'cvs'; the formats are text, csv"},
        {{.format = "fixed"}, .error = "needs --record-length"},
        {{.format = "csv", .record_length = 2}, .error = "--record-length does not apply"},
        {{.format = "fasta", .delimiter = ";"}, .error = "--record-delimiter does not apply"},
        {{.delimiter = ";", .record_start = "a"}, .error = "exclude each other"},
        {{.format = "text", .paired = true}, .error = "--paired needs FASTQ"},
        {{.separator = "\n"}, .error = "cannot be line ends"},
        {{.separator = "\""}, .error = "must differ"},
    };

    assert_format_cases(cases, SM_COUNT(cases));
}

static void the_tail_distinguishes_a_progress_bar_from_cr_lines(void **)
{
    struct sm_buffer file = {};

    while (file.size < 300 * SM_KIB)
        sm_buffer_printf(&file, "%3000zu\r", file.size);
    for (int has_lf = 0; has_lf <= 1; has_lf++) {
        sm_buffer_add(&file, "done\n", has_lf ? 5 : 0);
        struct parse_result parse_result =
            read_sample_file(&(struct sample_file){.content = {file.data, file.size}});
        assert_null(parse_result.violated_invariant);
        assert_int_equal(parse_result.record_block_count, has_lf ? 1 : file.size / 3001);
        sm_buffer_free(&parse_result.records);
    }
    sm_buffer_free(&file);
}

static void joined_files_get_their_own_line_end(void **)
{
    struct parse_result lf = read_sample_file(&(struct sample_file){TEXT("a\nb")});
    struct parse_result crlf = read_sample_file(&(struct sample_file){TEXT("a\r\nb")});
    struct parse_result cr = read_sample_file(&(struct sample_file){TEXT("a\rb")});

    assert_true(sm_bytes_equal(lf.layout.terminator, sm_bytes_of("\n")));
    assert_true(sm_bytes_equal(crlf.layout.terminator, sm_bytes_of("\r\n")));
    assert_true(sm_bytes_equal(crlf.layout.ending, sm_bytes_of("\n")));
    assert_true(sm_bytes_equal(cr.layout.terminator, sm_bytes_of("\r")));
    assert_int_equal(lf.layout.dialect, crlf.layout.dialect);
    assert_int_not_equal(lf.layout.dialect, cr.layout.dialect);
    sm_buffer_free(&lf.records);
    sm_buffer_free(&crlf.records);
    sm_buffer_free(&cr.records);
}

static void random_text_satisfies_the_invariants(void **)
{
    static const char *const lines[] = {"a", "b", "\n", "\r", "\r\n", "a longer stretch", nullptr};
    static const char *const cr_lines[] = {"a", "\r", "a longer stretch", nullptr};
    static const char *const units[] = {"", "", "\n", "\r", "a", nullptr};

    assert_laws_on_random_files((struct sample_file){}, lines, 30);
    assert_laws_on_random_files((struct sample_file){}, cr_lines, 30);
    assert_laws_on_random_files((struct sample_file){.hadoop = true}, lines, 30);
    assert_laws_on_random_files((struct sample_file){.record_start = "^a|b$"}, lines, 30);
    assert_laws_on_random_files((struct sample_file){.delimiter = "aab"}, lines, 30);
    assert_laws_on_random_files((struct sample_file){.delimiter = "\n\n"}, lines, 30);
    assert_laws_on_random_files((struct sample_file){.record_length = 3}, lines, 30);
    assert_laws_on_random_files((struct sample_file){TEXT("\xff\xfe"
                                                          "a\0")},
                                units, 100);
    assert_laws_on_random_files((struct sample_file){TEXT("\xfe\xff"), .record_start = "^a"}, units,
                                100);
}

int main()
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(lines_end_at_the_files_own_line_end),
        cmocka_unit_test(utf16_gives_utf8_values),
        cmocka_unit_test(delimiters_match_leftmost_without_overlap),
        cmocka_unit_test(record_start_groups_lines),
        cmocka_unit_test(header_takes_the_first_records),
        cmocka_unit_test(kv_splits_at_the_first_separator),
        cmocka_unit_test(fixed_records_have_one_length),
        cmocka_unit_test(formats_are_chosen_by_name_and_content),
        cmocka_unit_test(json_is_split_only_if_it_is_a_stream),
        cmocka_unit_test(conflicting_options_are_rejected),
        cmocka_unit_test(the_tail_distinguishes_a_progress_bar_from_cr_lines),
        cmocka_unit_test(joined_files_get_their_own_line_end),
        cmocka_unit_test(random_text_satisfies_the_invariants),
    };

    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
