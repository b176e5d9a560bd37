/* JSON arrays and XML documents. */
#include "format/xml/scanner.h"
#include "support/format_cases.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

#define JSON(text) .name = "a.json", .content = LITERAL(text)
#define XML(text) .name = "a.xml", .content = LITERAL(text)

static void elements_are_records(void **)
{
    static const struct format_case cases[] = {
        {{JSON("\xef\xbb\xbf \n[1, \"],\\\"\" ,[[]],{\"}\":\"\\\\\"},null ]\r\n")},
         .header = "\xef\xbb\xbf \n[",
         .columns = "[",
         .records = "[1][\"],\\\"\"][[[]]][{\"}\":\"\\\\\"}][null]"},
        {{JSON("[\r\n {\r\n  \"a\": \" b\"\r\n }\r\n]")}, .records = "[{\"a\": \" b\"}]"},
        {{JSON("[ ]")}, .chosen = "json", .records = ""},
        {{JSON("{\"m\":{\"a\":[0]},\"a\":[1,2],\"z\":[\"]}\"]}"), .records_at = "a"},
         .header = "{\"m\":{\"a\":[0]},\"a\":[",
         .records = "[1][2]"},
        {{JSON("{\"a\":{\"b.c\" : [3]}}\n"), .records_at = ".a.b.c"}, .records = "[3]"},
        {{JSON("[{\"page\":1},[4,5]]"), .records_at = "1"}, .records = "[4][5]"},
        {{JSON("{\n\"a\":1\n}\n[\n2\n]\n"), .format = "json"}, .records = "[{\"a\":1}][[2]]"},
        {{JSON("[1]\n[2]\n")}, .chosen = "jsonl"},
        {{JSON("{\n\"a\":[1,2]\n}\n")}, .chosen = "whole"},
        {{JSON("[1,\n2]"), .rules = 1}, .chosen = "whole"},
        {{JSON("// note\n[1,\n2]")}, .chosen = "whole"},
        {{.name = "a.txt", .content = LITERAL("[{\"a\":1},\n{}]")}, .chosen = "json"},
        {{.name = "a.log", .content = LITERAL("[INFO] a\n[INFO] b\n")}, .chosen = "text"},
    };

    assert_format_cases(cases, SM_COUNT(cases));
}

static void malformed_arrays_are_located(void **)
{
    static const struct format_case cases[] = {
        {{JSON("[1,2")}, .error = "4: no trailer"},
        {{JSON("[1,{\"a\":")}, .error = "2: the last record is incomplete"},
        {{JSON("[1,")}, .error = "2: the last record is incomplete"},
        {{JSON("[,1]")}, .error = "1: the array starts with a comma"},
        {{JSON("[1,]")}, .error = "3: the array holds something that is no JSON value"},
        {{JSON("[1,,2]")}, .error = "3: the array holds something"},
        {{JSON("[1,{]]")}, .error = "3: the array holds something"},
        {{JSON("[{} {}]")}, .error = "4: an element of the array is followed by neither"},
        {{JSON("[1] x")}, .error = "4: more follows the end"},
        {{JSON("{\"a\":[1]]"), .records_at = "a"}, .error = "8: this ']' closes nothing"},
        {{JSON("{\"a\":[1],\"b\":2"), .records_at = "a"},
         .error = "14: the JSON document is truncated"},
        {{JSON("{\"ab\":[1]}"), .records_at = "a"}, .error = "has no array at 'a'"},
        {{JSON("{\"a\":1}"), .records_at = "a"}, .error = "5: --records-at"},
    };

    assert_format_cases(cases, SM_COUNT(cases));
}

static void children_are_records(void **)
{
    static const struct format_case cases[] = {
        {{XML("<?xml version='1.0'?>\n<r a='>'>\n <info><p/></info>\n <p>1</p>\n <p/>\n "
              "<q/></r>\n")},
         .header = "<?xml version='1.0'?>\n<r a='>'>\n <info><p/></info>",
         .records = "[<p>1</p>][<p/>][<q/>]"},
        {{XML("<r><p><p></p></p><!-- <p> --><p a=\"/>\"><![CDATA[</p>]]><?x </p>?></p ></r>")},
         .records = "[<p><p></p></p>][<p a=\"/>\"><![CDATA[</p>]]><?x </p>?></p >]"},
        {{XML("<!DOCTYPE r [<!-- ' --><!ENTITY e \"<p>]>\">]><r><p>&e;</p><p/></r><!-- end -->")},
         .records = "[<p>&e;</p>][<p/>]"},
        {{XML("<r><a/><b/><a/><a/></r>")}, .header = "<r>"},
        {{XML("<r><a/><b/><b/></r>"), .header = "0"}, .header = "<r>"},
        {{XML("<r><c><t/><x:i/><u/><x:i>1</x:i></c><z/></r>"), .records_at = "i"},
         .header = "<r><c><t/>",
         .records = "[<x:i/>][<x:i>1</x:i>]"},
        {{XML("<r><a/></r>"), .format = "xml"}, .records = "[<a/>]"},
        {{.name = "dump", .content = LITERAL("<?xml version='1.0'?><r><a/><a/></r>")},
         .chosen = "xml"},
    };

    assert_format_cases(cases, SM_COUNT(cases));
}

static void other_documents_stay_whole(void **)
{
    static const struct format_case cases[] = {
        {{XML("<r><a/><b/></r>")}, .chosen = "whole"},
        {{XML("<r><k/><v/><k/><v/></r>")}, .chosen = "whole"},
        {{XML("<r><k/><k/><g><n/><n/><n/></g></r>")}, .chosen = "whole"},
        {{XML("<r><b/><b/> and prose</r>")}, .chosen = "whole"},
        {{XML("<r><b/><b/></r><r/>")}, .chosen = "whole"},
        {{XML("<svg><g/><g/></svg>")}, .chosen = "whole"},
        {{XML("<xsl:stylesheet><t/><t/></xsl:stylesheet>")}, .chosen = "whole"},
        {{XML("<r><a/><a/></r>"), .rules = 1}, .chosen = "whole"},
    };

    assert_format_cases(cases, SM_COUNT(cases));
}

static void malformed_xml_is_located(void **)
{
    static const struct format_case cases[] = {
        {{XML("<r><a/><a/>")}, .error = "11: no trailer"},
        {{XML("<r><a/><a/><a>")}, .error = "11: the last record is incomplete"},
        {{XML("<r><a/><a/><a></b></r>")}, .error = "14: an end tag does not match"},
        {{XML("<r><a/><a/></s>")}, .error = "11: an end tag does not match"},
        {{XML("<r><a/><a/><a>1 < 2</a></r>")}, .error = "16: a '<' starts no tag"},
        {{XML("<r><a/><a/><a <a/></r>")}, .error = "11: a tag has no '>'"},
        {{XML("<r><a/></r><r/>"), .format = "xml"}, .error = "11: more follows the end"},
        {{XML("<r><c><i/></c>"), .records_at = "i"}, .error = "14: the XML document is truncated"},
        {{XML("<r><c><i/></c><c><i/></c></r>"), .records_at = "i"}, .error = "14: --records-at"},
        {{XML("<r><i/><c><i/></c></r>"), .records_at = "i"}, .error = "7: --records-at"},
        {{XML("<r><a/></r>"), .records_at = "i"}, .error = "no element within the root is named"},
    };

    assert_format_cases(cases, SM_COUNT(cases));
}

static void append_repeated(struct sm_buffer *text, const char *piece, size_t count)
{
    while (count--)
        sm_buffer_add(text, piece, strlen(piece));
}

static void nesting_is_limited(void **)
{
    for (size_t excess = 0; excess < 2; excess++) {
        struct sm_buffer text = {};

        append_repeated(&text, "<r><a/><a/>", 1);
        append_repeated(&text, "<a>", SM_XML_MAX_DEPTH + excess);
        append_repeated(&text, "</a>", SM_XML_MAX_DEPTH + excess);
        append_repeated(&text, "</r>", 1);

        struct format_case test = {{.name = "a.xml", .content = {text.data, text.size}},
                                   .chosen = "xml",
                                   .error = excess ? "nested over 1024 deep" : nullptr};
        assert_format_cases(&test, 1);
        sm_buffer_free(&text);
    }
}

static void random_documents_satisfy_the_invariants(void **)
{
    static const char *const elements[] = {",1", ", {\"a\":\"]\"}\n", ",[[],\n{}]", " ", nullptr};
    static const char *const json[] = {"[", "]",  "{",  "}",  ",",    ",1",
                                       ":", "\"", "\\", "\n", nullptr};
    static const char *const children[] = {
        "<a/>", "<b x='>'><a></a></b>", "<!-- <a> -->", "<a><![CDATA[<]]></a>", "\n", nullptr};
    static const char *const xml[] = {"<a>", "</a>", "<b/>", "</r>", "<!", "--",   "[CDATA[",
                                      "]]>", "<?",   "?>",   ">",    "'",  nullptr};

    assert_laws_on_random_files((struct sample_file){JSON("[0")}, elements, 20);
    assert_laws_on_random_files((struct sample_file){JSON("[0,")}, json, 200);
    assert_laws_on_random_files((struct sample_file){JSON("{\"a\":[1]"), .records_at = "a"}, json,
                                200);
    assert_laws_on_random_files((struct sample_file){XML("<r><a/><a/>")}, children, 20);
    assert_laws_on_random_files((struct sample_file){XML("<r>"), .format = "xml"}, xml, 200);
    assert_laws_on_random_files((struct sample_file){XML("<r><a>"), .records_at = "b"}, xml, 200);
}

int main()
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(elements_are_records),
        cmocka_unit_test(malformed_arrays_are_located),
        cmocka_unit_test(children_are_records),
        cmocka_unit_test(other_documents_stay_whole),
        cmocka_unit_test(malformed_xml_is_located),
        cmocka_unit_test(nesting_is_limited),
        cmocka_unit_test(random_documents_satisfy_the_invariants),
    };

    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
