/* CSV: the grammar, dialect and header detection, and the SIMD row scanner. */
#include "support/format_cases.h"

#include "format/common/row_scanner.h"
#include "format/csv/tokenizer.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

#define CSV(text) .name = "a.csv", .content = LITERAL(text)
#define TSV(text) .name = "a.tsv", .content = LITERAL(text)
#define BOM "\xef\xbb\xbf"
#define AMBIGUOUS "this row could be data or a header; give --header 0 if it is data, or --header 1"
#define NO_HEADER .header = ""

static void quoted_line_terminators_are_literal(void **)
{
    static const struct format_case cases[] = {
        {{CSV("h,t\n1,\"a\nb\"\n2,c\n")}, .records = "[1,\"a\nb\"][2,c]", .header = "h,t\n"},
        {{CSV("h,t\r\n1,\"a\"\"\r\n\"\"\"\r\n2,\"\"")},
         .records = "[1,\"a\"\"\r\n\"\"\"][2,\"\"]",
         .columns = "h,t"},
        {{CSV("1,\"x\n2,y\n3,z\"\n4,w\n"), .header = "0"}, .records = "[1,\"x\n2,y\n3,z\"][4,w]"},
        {{CSV("\"h\n1\",t\nx,y\n")}, .records = "[x,y]", .header = "\"h\n1\",t\n"},
        {{CSV("h,t\n1,'a\nb'\n2,\"\n"), .quote = "'"}, .records = "[1,'a\nb'][2,\"]"},
        {{CSV("h::t\n1::\"a\nb\"\n2:\"\n"), .separator = "::"}, .records = "[1::\"a\nb\"][2:\"]"},
        {{CSV("h,t\r1,\"a\nb\"\r2,c\r")}, .records = "[1,\"a\nb\"][2,c]", .header = "h,t\r"},
        {{CSV("\"h\n\",t\r1,a\r2,c\n")}, .records = "[1,a][2,c]"},
        {{CSV("h,t\n1,a\rb\n")}, .records = "[1,a\rb]"},
        {{CSV("\xff\xfeh\0"), .separator = "§"}, .error = "--separator must be ASCII"},
        {{CSV("h,t\r\r\n1,a\r\r\n")}, .records = "[1,a\r]", .header = "h,t\r\r\n"},
        {{TSV("\xff\xfeh\0\t\0t\0\n\0x\0\t\0\"\0\n\0\"\0\n\0y\0\t\0\x22\x4e\n\0")},
         .records = "[x\t\"\n\"][y\t丢]"},
    };

    assert_format_cases(cases, SM_COUNT(cases));
}

static void a_quote_opens_a_field_only_at_its_start(void **)
{
    static const struct format_case cases[] = {
        {{CSV("a,b\n1,5\" x\n2,y\n3,z\n")}, .records = "[1,5\" x][2,y][3,z]"},
        {{CSV("a,b\n1,5\"\"\n2,\"y\" \"z\n3, \"\n")}, .records = "[1,5\"\"][2,\"y\" \"z][3, \"]"},
        {{CSV("a;b\n1;x,\"y\n2;z\n")}, .records = "[1;x,\"y][2;z]"},
    };

    assert_format_cases(cases, SM_COUNT(cases));
}

static void escaped_bytes_are_literal(void **)
{
    static const struct format_case cases[] = {
        {{CSV("1,\"a~\"\nb\"\n2,c\n"), .header = "0", .escape = "~"},
         .records = "[1,\"a~\"\nb\"][2,c]"},
        {{CSV("1,a~\nb\n2,~~\n3,~,"), .header = "0", .quote = "none", .escape = "~"},
         .records = "[1,a~\nb][2,~~][3,~,]"},
        {{CSV("1,\"a\"\"\n\"\n"), .header = "0", .escape = "\""}, .records = "[1,\"a\"\"\n\"]"},
    };

    assert_format_cases(cases, SM_COUNT(cases));
}

static void an_open_quote_is_an_error(void **)
{
    static const struct format_case cases[] = {
        {{TSV("a\tb\n1\t\"Hi\" x\n2\t\"y\n3\tz\n"), .quote = "\""},
         .error = "15: a quote opens here and is never closed"},
        {{CSV("a,b\n1,x\n2,\"cut sho")}, .error = "10: a quote opens here"},
        {{CSV("a,b\n1,x\n2,\"cut\nsho")}, .error = "10: a quote opens here"},
        {{TSV("a\tb\n1\t\"Hi\" x\n2\t\"y\n3\tz\n"), .quote = "none"},
         .records = "[1\t\"Hi\" x][2\t\"y][3\tz]"},
        {{CSV("a,b\n1,x~"), .escape = "~"}, .error = "6: the file ends in an escape"},
        {{CSV("a,b\n1,x~\n"), .escape = "~"}, .error = "6: the file ends in an escape"},
        {{CSV("a,\"b\nc,d\n"), .quote = "\""}, .error = "2: a quote opens here"},
    };

    assert_format_cases(cases, SM_COUNT(cases));
}

static void empty_lines_are_records_only_in_one_column(void **)
{
    static const struct format_case cases[] = {
        {{CSV("a,b\n\n1,2\r\n\r\n,\n\n")}, .records = "[1,2][,]"},
        {{CSV("a\n1\n\n2\n")}, .records = "[1][][2]"},
        {{CSV("")}, .records = "", .header = ""},
        {{CSV("\n\r\n")}, .records = "", .header = ""},
        {{CSV("a,b")}, .records = "", .header = "a,b", .columns = "a,b"},
    };

    assert_format_cases(cases, SM_COUNT(cases));
}

static void titles_are_part_of_the_header(void **)
{
    static const struct format_case cases[] = {
        {{CSV("Sales report\n\nid;note\n1;\"a\nb\"\n2;c\n")},
         .records = "[1;\"a\nb\"][2;c]",
         .header = "Sales report\n\nid;note\n",
         .columns = "id;note"},
        {{CSV(BOM "\n\na,b\nx,y\n")}, .header = BOM "\n\na,b\n", .columns = "a,b"},
        {{CSV("Sales,,\n,,\na,b,c\nx,y,z\n")}, .columns = "a,b,c"},
        {{CSV("Sales,\na,b\nx,y\n")}, .columns = "a,b"},
        {{CSV(",Sales,\n,a,b\n,x,y\n")}, .columns = ",a,b"},
        {{CSV("\"Sales, by month\"\na,b\nx,y\n")}, .columns = "a,b"},
        {{CSV("Sales, 2024\na;b\n1,5;2,5\n3,5;4,5\n")}, .columns = "a;b"},
        {{CSV("Account,123\nFrom,2024-01-01\n\nday,to,sum\nmon,x,5\ntue,y,6\n")},
         .columns = "day,to,sum"},
        {{CSV("Report\nmade, by me\na,b,c\nx,y,1\nx,z,2\n")}, .columns = "a,b,c"},
        {{CSV("Who,Scores,\nname,a,b\nx,1,2\n")}, .columns = "name,a,b"},
        {{CSV("Sales\na,b\n")}, .columns = "a,b"},
        {{CSV("sep=;\na,x;b\n1,5;\"\n\"\n")}, .records = "[1,5;\"\n\"]", .columns = "a,x;b"},
        {{CSV("\"sep=|\"\r\n1|2\r\n"), .header = "0"}, .records = "[1|2]", .columns = ""},
        {{CSV("Sales\n\na,b\n1,2\n"), .header = "2"}, .records = "[1,2]"},
    };

    assert_format_cases(cases, SM_COUNT(cases));
}

static void comments_are_titles_unless_they_name_the_columns(void **)
{
    static const struct format_case cases[] = {
        {{CSV("# made by x, y\n# on a,\"b\n#\na,b\nx,y\n")}, .columns = "a,b"},
        {{CSV("# source: a, b\nid,v\n1,2\n")}, .columns = "id,v"},
        {{CSV("#v1,beta\nid,v\n1,2\n")}, .columns = "id,v"},
        {{CSV("# note\nname\nx\n")}, .columns = "name"},
        {{CSV("# note\n# a,b\n1,2\n3,4\n")}, .columns = "# a,b"},
        {{TSV("##v1\n#chrom\tstart\nchr1\t5\n")}, .columns = "#chrom\tstart"},
        {{CSV("# of items\n5\n6\n")}, .columns = "# of items"},
        {{CSV("#,name\n1,x\n2,y\n")}, .columns = "#,name"},
        {{CSV("#tag,name\nfoo,x\n")}, .columns = "#tag,name"},
    };

    assert_format_cases(cases, SM_COUNT(cases));
}

static void data_is_not_mistaken_for_titles(void **)
{
    static const struct format_case cases[] = {
        {{CSV("genres\nAction|Comedy\nDrama\nA|B|C\nWar|Epic\n")}, .columns = "genres"},
        {{CSV("note\nhello, world\nfoo\nbar\n")}, .columns = "note"},
        {{CSV("url\na\nb\nc\nd;e\n")}, .columns = "url"},
        {{CSV("name,,\nw,,\nx,,\ny,,\nz,,note\n")}, .columns = "name,,"},
        {{CSV("a,b,\nx,y,\n")}, .columns = "a,b,"},
        {{CSV("a,b\nr1,1,2\nr2,3,4\n")}, .columns = "a,b"},
        {{CSV("a,b\n\nx,y,\np,q,\n")}, .columns = "a,b"},
        {{CSV("a,b,c\n1,x|y\n2,x|y,z,w\n")}, .columns = "a,b,c"},
        {{CSV(",value\nx,high\ny,low\n")}, .columns = ",value"},
    };

    assert_format_cases(cases, SM_COUNT(cases));
}

static void separator_is_detected(void **)
{
    static const struct format_case cases[] = {
        {{CSV("a;b\n1,5;2,5\n3,5;4,5\n")}, .columns = "a;b"},
        {{CSV("Name;Price, EUR\nx;1,5\n")}, .columns = "Name;Price, EUR"},
        {{CSV("id;note\n1;\"a,b\nc,d\ne,f\ng,h\"\n")}, .records = "[1;\"a,b\nc,d\ne,f\ng,h\"]"},
        {{CSV("a|b\n1|\"\n\"\n")}, .records = "[1|\"\n\"]"},
        {{CSV("a\tb\n1\t\"\n\"\n")}, .records = "[1\t\"\n\"]"},
        {{TSV("a,b\n1,\"\n\"\n")}, .records = "[1,\"\n\"]"},
    };

    assert_format_cases(cases, SM_COUNT(cases));
}

static void quoting_with_fewest_errors_is_detected(void **)
{
    static const struct format_case cases[] = {
        {{CSV("id,t\n1,\"a \\\"b\\\" c\nd\"\n2,\"e\"\n")},
         .records = "[1,\"a \\\"b\\\" c\nd\"][2,\"e\"]"},
        {{CSV("id,t\n1,\"a \\\"b\\\",\"\n2,c\n")}, .records = "[1,\"a \\\"b\\\",\"][2,c]"},
        {{CSV("id,t\n1,\"a\\\"\nb,c\"\n2,C:\\\n3,d\n")},
         .records = "[1,\"a\\\"\nb,c\"][2,C:\\][3,d]"},
        {{CSV("id,p\n1,\"C:\\\"\n2,\"a\nb\"\n")}, .records = "[1,\"C:\\\"][2,\"a\nb\"]"},
        {{CSV("id,p\n1,C:\\\n2,D:\\\n")}, .records = "[1,C:\\][2,D:\\]"},
        {{TSV("id\tt\n1\ta\\\nb\n2\tc\n")}, .records = "[1\ta\\\nb][2\tc]"},
        {{TSV("id\tt\n1\t\"a\\\nb\n2\t\"c\n")}, .records = "[1\t\"a\\\nb][2\t\"c]"},
        {{TSV("id\tt\n1\t\"Open\n2\tb\n3\t\"Shut\n4\td\n")},
         .records = "[1\t\"Open][2\tb][3\t\"Shut][4\td]"},
        {{TSV("id\tt\n1\t\"Open\n2\tShut\"\n3\ta \"b\" c\n")},
         .records = "[1\t\"Open][2\tShut\"][3\ta \"b\" c]"},
        {{TSV("id\tt\n1\t\"a\n2\tb\"\n")}, .records = "[1\t\"a\n2\tb\"]"},
        {{CSV("'id','t'\n'1','a\nb'\n'2','c'\n")}, .records = "['1','a\nb']['2','c']"},
        {{CSV("id,t\n1,'tis\n2,dogs'\n3,'em\n")}, .records = "[1,'tis][2,dogs'][3,'em]"},
        {{CSV("id, t\n1, \"a\nb\"\n2,  \"c\"\n")}, .records = "[1, \"a\nb\"][2,  \"c\"]"},
        {{CSV("id^t\n1^\"a\nb\"\n2^\"c\"\n")}, .records = "[1^\"a\nb\"][2^\"c\"]"},
        {{CSV("id\1t\n1\1 \"a\nb\"\n2\1\"c\"\n")}, .records = "[1\1 \"a\nb\"][2\1\"c\"]"},
        {{CSV("m^2\n1\n\n2\n")}, .records = "[1][][2]"},
        {{CSV("id,t\n1,\"a\nb \"c\" d\"\n2,e\n")}, .records = "[1,\"a\nb \"c\" d\"][2,e]"},
        {{TSV("id\tt\n1\ta\\\nb\n"), .escape = "none"}, .records = "[1\ta\\][b]"},
        {{TSV("id\tt\n1\ta\\\nb\n"), .rules = 1}, .records = "[1\ta\\][b]"},
        {{CSV("id^t\n1^\"a\nb\"\n"), .rules = 1}, .records = "[1^\"a][b\"]"},
    };

    assert_format_cases(cases, SM_COUNT(cases));
}

/* Reads `late` after more copies of the row `usual` than dialect detection samples. */
static struct parse_result read_late_rows(struct sample_file sample_file, const char *usual,
                                          const char *late)
{
    struct sm_buffer file = {};
    const char *separator = strpbrk(usual, ",\t");

    sm_buffer_printf(&file, "id%ct\n", *separator);
    while (file.size < 65 * SM_KIB)
        sm_buffer_printf(&file, "%0900d%s\n", 1, usual);
    sm_buffer_printf(&file, "%s", late);
    sample_file.name = "a.csv";
    sample_file.content = (struct sm_bytes){file.data, file.size};

    struct parse_result parse_result = read_sample_file(&sample_file);
    sm_buffer_free(&file);
    return parse_result;
}

static void late_anomalous_row_is_parsed_or_rejected(void **)
{
    static const struct {
        const char *usual, *late, *records, *advice;
        struct sample_file advised;
    } cases[] = {
        {",x",
         "1,\"a \\\"b\\\" c\nd\"\n",
         "[1,\"a \\\"b\\\" c\nd\"]",
         "give --escape '\\' if that is so, or --escape none if",
         {.escape = "\\"}},
        {",\"x\"",
         "1,\"a\\\"\nb,c\"\n",
         "[1,\"a\\\"\nb,c\"]",
         "give --escape '\\'",
         {.escape = "\\"}},
        {"\tx", "1\ta\\\nb\n", "[1\ta\\\nb]", "give --escape '\\'", {.escape = "\\"}},
        {"\t\"x\"",
         "1\t\"Open\n3\t\"Shut\n",
         "[1\t\"Open][3\t\"Shut]",
         "give --quote none",
         {.quote = "none"}},
        {"\tx\ty",
         "1\t\"a\tb\n3\tc\td\"\n",
         "[1\t\"a\tb][3\tc\td\"]",
         "give --quote none",
         {.quote = "none"}},
        {",x", "1,'a\nb'\n", "[1,'a\nb']", "give --quote \"'\"", {.quote = "'"}},
        {"\t5\" x", "1\t\"a\nb\"\n", "[1\t\"a\nb\"]", "give --quote '\"'", {.quote = "\""}},
        {",\"\\\"x\"",
         "1,\"C:\\\"\n2,\"b\"\n",
         "[1,\"C:\\\"][2,\"b\"]",
         "give --escape none",
         {.escape = "none"}},
        {",x", "1, \"a\nb\"\n2,c\n", "[1, \"a\nb\"][2,c]", nullptr, {}},
        {",x",
         "1,\"a \\\"b\\\" c\"\n2\n3,5\" x,y\n4,\"z\" z\n",
         "[2][3,5\" x,y][4,\"z\" z]",
         nullptr,
         {}},
        {",x",
         "1,\"C:\\\"\n2,\"\nb\"\n3,D:\\\n4,'tis\n5\n",
         "[1,\"C:\\\"][2,\"\nb\"][3,D:\\][4,'tis][5]",
         nullptr,
         {}},
    };

    for (size_t i = 0; i < SM_COUNT(cases); i++) {
        struct parse_result parse_result =
            read_late_rows((struct sample_file){}, cases[i].usual, cases[i].late);

        if (cases[i].advice) {
            if (parse_result.violated_invariant || !strstr(parse_result.error, cases[i].advice))
                fail_msg("case %zu gives '%s'", i,
                         parse_result.violated_invariant ? parse_result.violated_invariant
                                                         : parse_result.error);
            sm_buffer_free(&parse_result.records);
            parse_result = read_late_rows(cases[i].advised, cases[i].usual, cases[i].late);
        }
        if (parse_result.violated_invariant || parse_result.error[0] ||
            !sm_ends_with(sm_bytes_of(parse_result.records.data), sm_bytes_of(cases[i].records)))
            fail_msg("case %zu is misread: %s", i,
                     parse_result.violated_invariant ? parse_result.violated_invariant
                                                     : parse_result.error);
        sm_buffer_free(&parse_result.records);
    }
}

static void a_first_row_of_data_means_no_header(void **)
{
    static const struct format_case cases[] = {
        {{CSV("1,\"x\n2,y\n3,z\"\n4,w\n")}, NO_HEADER},
        {{CSV("1\n2\n")}, NO_HEADER},
        {{CSV("1,a\n")}, NO_HEADER},
        {{CSV("a,1\nb,2\nc,3\n")}, NO_HEADER},
        {{CSV("a;1,5\nb;-2e3\n")}, NO_HEADER},
        {{CSV("\"a\",\"1\"\n\"b\",\"2\"\n")}, NO_HEADER},
        {{CSV("1,,3\n4,5,6\n")}, NO_HEADER},
        {{CSV("1,2,3\n4,5,6\n")}, NO_HEADER},
        {{CSV("a,NA\nb,1\n")}, NO_HEADER},
        {{CSV("a,None\nb,1\n")}, NO_HEADER},
        {{CSV("0.1e+00 2.9e-01\n-0.5e+00 8.3e-02\n")}, NO_HEADER},
        {{CSV("a,€5\nb,€7\n")}, NO_HEADER},
        {{CSV("1,a\n2,b\nTotal,c\n")}, NO_HEADER},
        {{CSV("2024-01-01,a\n2024-01-02,b\n")}, NO_HEADER},
        {{CSV("5 Jan 2024,a\n7 Feb 2024,b\n")}, NO_HEADER},
        {{CSV("a,1990,1991\nb,1950,2020\n")}, NO_HEADER},
        {{CSV("ann,\nbob,1\ncat,2\n")}, .records = "[ann,][bob,1][cat,2]"},
        {{CSV(",\nbob,1\ncat,2\n")}, .records = "[,][bob,1][cat,2]"},
        {{CSV("ann,a@x.org\nbob,b@y.org\n")}, NO_HEADER},
        {{CSV("ann,https://x.org/a\nbob,http://y.org\n")}, NO_HEADER},
        {{CSV("f81d4fae-7dec-11d0-a765-00a0c91e6bf6,x\n081d4fae-7dec-11d0-a765-00a0c91e6bf7,y\n")},
         NO_HEADER},
        {{CSV("ann,t\nbob,f\n")}, NO_HEADER},
        {{CSV("ann,True\nbob,False\n")}, NO_HEADER},
        {{CSV("ann,red\nbob,blue\ncat,red\n")}, NO_HEADER},
        {{CSV("AB-1234,x\nCD-5678,y\n")}, NO_HEADER},
        {{CSV("user1,x\nuser2,y\n")}, NO_HEADER},
        {{CSV("Sales\n\n1,2\n3,4\n")}, .header = "Sales\n\n", .columns = ""},
        {{CSV("# made by x\n1,2\n3,4\n")}, .header = "# made by x\n", .records = "[1,2][3,4]"},
        {{CSV("1,2\n3,4\n"), .header = "1"}, .records = "[3,4]"},
        {{CSV("1,2\n3,4\n"), .rules = 1}, .error = AMBIGUOUS},
        {{CSV("ann,t\nbob,f\n"), .rules = 1}, .columns = "ann,t"},
    };

    assert_format_cases(cases, SM_COUNT(cases));
}

static void column_names_override_coincidental_matches(void **)
{
    static const struct format_case cases[] = {
        {{CSV("name,type\nid,int\nname,text\n")}, .columns = "name,type"},
        {{CSV("who,mail\nann,a@x.org\n")}, .columns = "who,mail"},
        {{CSV("No,T\n1,20\n2,21\n")}, .columns = "No,T"},
        {{CSV("C,Go\nC,\n,Go\n")}, .columns = "C,Go"},
        {{CSV("k,v\na,1\nk,v\nb,2\n")}, .columns = "k,v"},
        {{CSV("name,\nbob,1\ncat,2\n")}, .columns = "name,"},
        {{CSV("0,1,2\n0.5,0.1,0.2\n")}, .columns = "0,1,2"},
        {{CSV("country,2019\nFR,1.5\n")}, .columns = "country,2019"},
        {{CSV("ann,red\nbob,blue\n")}, .columns = "ann,red"},
    };

    assert_format_cases(cases, SM_COUNT(cases));
}

static void ambiguous_header_is_an_error(void **)
{
    static const struct format_case cases[] = {
        {{CSV("1,5,unknown\n2,6,7\n3,7,8\n")}, .error = AMBIGUOUS},
        {{CSV("a@x.org,absent\nb@x.org,7\n")}, .error = AMBIGUOUS},
        {{CSV(",10,25\n1,7,8\n")}, .error = AMBIGUOUS},
        {{CSV("0,1,2\n7,1,9\n")}, .error = AMBIGUOUS},
        {{CSV("name,5\nann,7\n")}, .error = AMBIGUOUS},
        {{CSV("Preis\n1,5\n2,5\n")}, .error = AMBIGUOUS},
        {{CSV("Sales\n\nname,5\nann,7\n")},
         .error =
             "7: this row could be data or a header; give --header 1 if it is data, or --header 2"},
        {{CSV("x,1\ny,2\nname,qty\na,3\nb,4\n")},
         .error = "give --header 0 if it is data, or --header 3"},
    };

    assert_format_cases(cases, SM_COUNT(cases));
}

static void note_and_unit_rows_are_part_of_the_header(void **)
{
    static const struct format_case cases[] = {
        {{CSV("Vendor,Acme\nday,sku,qty\nx,a,1,\ny,b,2,\n")}, .columns = "day,sku,qty"},
        {{CSV("Census\n\nFilter,None set\n\nfrom,to,\nx,y,3\nz,w,4\n")}, .columns = "from,to,"},
        {{CSV("price\n1,5\n2,5\n")}, .columns = "price"},
        {{CSV("Account,123\n\nname,qty\na,1\nb,2\n")}, .columns = "name,qty"},
        {{CSV("time,temp\ns,degC\n1,20.5\n2,21.5\n3,22.5\n")}, .columns = "time,temp\ns,degC"},
        {{CSV("who,price\n,€\nann,170\nbob,180\n")}, .columns = "who,price\n,€"},
        {{CSV("who,height\n,[cm]\nann,170\nbob,180\n")}, .columns = "who,height\n,[cm]"},
        {{CSV("t,p\ns,hPa\nSmp,Avg\n1,990\n2,991\n")}, .records = "[1,990][2,991]"},
        {{CSV("name,score\nann,absent\nbob,1\ncat,2\n")}, .columns = "name,score"},
        {{CSV("name,a,b\nann,absent,absent\nbob,1,2\ncat,2,3\n")}, .columns = "name,a,b"},
        {{CSV("name,a,b\nann,absent,ill\nbob,1,2\ncat,2,3\n")}, .columns = "name,a,b"},
        {{CSV("time,temp\ns,degC\n1,20.5\n2,21.5\n"), .rules = 1}, .columns = "time,temp"},
    };

    assert_format_cases(cases, SM_COUNT(cases));
}

#define NAMELESS(text) .name = "part-00000", .content = LITERAL(text)

static void content_detection_accepts_tables_and_rejects_logs(void **)
{
    static const struct format_case cases[] = {
        {{NAMELESS("id,t\n1,\"a\nb\"\n2,c\n")}, .chosen = "csv", .records = "[1,\"a\nb\"][2,c]"},
        {{NAMELESS("name\tcity\nann\tOslo\n")}, .chosen = "csv", .columns = "name\tcity"},
        {{NAMELESS("x;y\n1;2\n3;4\n")}, .chosen = "csv"},
        {{NAMELESS("id,name\n")}, .chosen = "csv"},
        {{.name = "m.maf", .content = LITERAL("#version 2.4\nSymbol\tStart\nTP53\t5\n")},
         .columns = "Symbol\tStart"},
        {{NAMELESS("# by x\nid,name,day,\n1,a,mon,\n")}, .columns = "id,name,day,"},
        {{NAMELESS("Sales\n\nid,t\n1,\"a\nb\"\n")}, .columns = "id,t"},
        {{NAMELESS("bird,mass\na,1\nb,2\nc,3\nd,4\ne,5\ng,6\nh,7\ni,8\n")}, .chosen = "csv"},
        {{NAMELESS("INFO,up\na,1\nb,2\nc,3\nd,4\ne,5\ng,6\nh,7\ni,8\n")}, .chosen = "text"},
        {{NAMELESS("1,\"a\nb\"\n2,c\n")}, .chosen = "csv", .records = "[1,\"a\nb\"][2,c]"},
        {{NAMELESS("id,t\n1,a\n"), .rules = 1}, .chosen = "text"},
        {{NAMELESS("apple\t3\npear\t5\n")}, .chosen = "text"},
        {{NAMELESS("run\tok\nhits\t5\nmisses\t7\n")}, .chosen = "text"},
        {{NAMELESS("chr1\t5\t9\tgeneA\nchr1\t7\t12\tgeneB\n")}, .chosen = "text"},
        {{NAMELESS("2024-01-01 10:00:00,123 INFO up\n2024-01-01 10:00:01,5 WARN down\n")},
         .chosen = "text"},
        {{NAMELESS("INFO,started\nINFO,5\nINFO,6\n")}, .chosen = "text"},
        {{NAMELESS("Starting job, please wait\nstep,1\nstep,2\n")}, .chosen = "text"},
        {{NAMELESS("INFO:root:name,id\nINFO:root:ann,1\nINFO:root:bob,2\n")}, .chosen = "text"},
        {{NAMELESS("Jan  4 10:00:00 h sshd[1]: a, b\nJan  4 10:00:01 h cron[2]: c, d\n")},
         .chosen = "text"},
        {{NAMELESS("[0.000] cpu, id\n[0.001] cpu, 1\n[0.002] cpu, 2\n")}, .chosen = "text"},
        {{NAMELESS("Dear Ann, hello\nIt rains, again\n")}, .chosen = "text"},
    };

    assert_format_cases(cases, SM_COUNT(cases));
}

static void names_may_be_numbers(void **)
{
    static const struct format_case cases[] = {
        {{CSV("country,2019,2020\nFR,1.5,2.5\n")}, .records = "[FR,1.5,2.5]"},
        {{CSV("country,2020,2010,1990\nFR,15,2000,25\n")}, .records = "[FR,15,2000,25]"},
        {{CSV("id,2020\n1,5\n")}, .records = "[1,5]"},
        {{CSV("name,2024-01,2024-02\nx,1,2\n")}, .records = "[x,1,2]"},
        {{CSV(",0,1\n0,5,6\n1,7,8\n")}, .columns = ",0,1"},
        {{CSV(",0\n0,5\n1,7\n")}, .columns = ",0"},
    };

    assert_format_cases(cases, SM_COUNT(cases));
}

static void header_may_start_beyond_the_first_probe(void **)
{
    struct sm_buffer file = {};

    for (int line = 0; line < 300; line++)
        sm_buffer_printf(&file, "# comment %d, of a long and wordy preamble\n", line);
    for (int column = 0; column < 2000; column++)
        sm_buffer_printf(&file, "column%d;", column);
    sm_buffer_printf(&file, "last\n");

    size_t header_size = file.size;
    sm_buffer_printf(&file, "1;\"\n\"\n");
    struct parse_result parse_result =
        read_sample_file(&(struct sample_file){.name = "a.csv", .content = {file.data, file.size}});
    assert_null(parse_result.violated_invariant);
    assert_int_equal(parse_result.layout.header_size, header_size);
    assert_string_equal(parse_result.records.data, "[1;\"\n\"]");
    sm_buffer_free(&parse_result.records);
    sm_buffer_free(&file);
}

static void random_rows_satisfy_format_properties(void **)
{
    static const char *const pieces[] = {"\"", "\"", ",", ",",     ";",  "\n", "\n", "\r",   "\r\n",
                                         "1",  "~",  "#", "words", "\\", "'",  ", ", nullptr};

    assert_laws_on_random_files((struct sample_file){CSV("")}, pieces, 100);
    assert_laws_on_random_files((struct sample_file){CSV("a,b\n")}, pieces, 100);
    assert_laws_on_random_files((struct sample_file){CSV("a,b\n"), .quote = "none"}, pieces, 30);
    assert_laws_on_random_files((struct sample_file){CSV("a,b\n"), .escape = "~"}, pieces, 30);
    assert_laws_on_random_files((struct sample_file){CSV("a,b\r"), .format = "csv", .hadoop = true},
                                pieces, 100);
}

/* Returns the expected result of sm_skip_rows, computed with the tokenizer. */
static size_t scan_by_cells(struct sm_bytes text, const struct sm_row_rules *rules,
                            uint64_t max_rows, uint64_t *count)
{
    struct sm_csv_dialect dialect = {.style = rules->cr_ends ? SM_CR_ENDS : 0,
                                     .separator = {&rules->separator, 1},
                                     .quoting = rules->quoting};
    struct sm_window window = {text.data, text.size, false, 0};
    struct sm_csv_cell cell = {};
    size_t passed = 0;

    while (*count < max_rows && sm_csv_read_cell(&dialect, window, cell.next, &cell) == SM_DONE) {
        if (!cell.ends_row)
            continue;
        *count += cell.end > passed || !rules->skip_blanks;
        passed = cell.next;
    }
    return passed;
}

static void simd_scan_matches_portable_scan_and_tokenizer(void **)
{
    static const char alphabet[] = "\"\n,\\ \r\"\xa2' \\xxxxxxxxxxxxxxxxxxxxxxxxxx";
    char bytes[400];

    for (unsigned seed = 0; seed < 20000; seed++) {
        unsigned random = seed;
        size_t letters = 2 + (size_t)rand_r(&random) % (sizeof alphabet - 2);
        struct sm_bytes text = {bytes, (size_t)rand_r(&random) % sizeof bytes};
        struct sm_row_rules rules = {
            {seed % 3 ? '"' : SM_NO_BYTE, seed & 8 ? '\\' : SM_NO_BYTE, seed & 16, seed & 32},
            ',',
            seed & 1,
            seed & 2,
            0};
        uint64_t max_rows = seed & 4 ? UINT64_MAX : (uint64_t)rand_r(&random) % 20;
        uint64_t counts[3] = {};

        for (size_t i = 0; i < text.size; i++)
            bytes[i] = alphabet[(size_t)rand_r(&random) % letters];

        size_t expected = scan_by_cells(text, &rules, max_rows, &counts[0]);
        if (sm_skip_rows(text, &rules, max_rows, &counts[1]) != expected ||
            sm_skip_rows_portable(text, &rules, max_rows, &counts[2]) != expected ||
            counts[1] != counts[0] || counts[2] != counts[0])
            fail_msg("the scans differ with seed %u", seed);

        /* An anomaly mask stops at the same row, wherever the scan starts. */
        size_t at = 0;
        rules.anomaly_mask = SM_ODD_QUOTE | ((unsigned)rand_r(&random) & 0x1f);
        rules.skip_blanks = false;
        for (size_t size = 1; size; at += size)
            size = sm_skip_rows_portable((struct sm_bytes){bytes + at, text.size - at}, &rules, 1,
                                         counts);
        if (sm_skip_rows(text, &rules, UINT64_MAX, counts) != at)
            fail_msg("the watches differ with seed %u", seed);

        uint32_t ends[sizeof bytes + 2];
        size_t listed = sm_list_rows(text, &rules, ends);
        for (size_t i = 0; i < listed; i++)
            assert_int_equal(ends[i], sm_skip_rows(text, &rules, i + 1, counts));
        assert_int_equal(listed ? ends[listed - 1] : 0, at);
    }
}

/* Random bytes rarely fill a block with standard CSV, which has a fast path. */
static void simd_scan_matches_portable_scan_on_regular_rows(void **)
{
    static const char *const fields[] = {"", "x", "12345678", "\"\"", "\"a,\n\"", "\"a\"\"b\""};
    static const char special_bytes[] = "\"\n,\\ \r'\xa7";
    char bytes[1024];

    for (unsigned seed = 0; seed < 5000; seed++) {
        unsigned random = seed;
        struct sm_row_rules rules = {{'"', SM_NO_BYTE, false, seed & 1},
                                     ',',
                                     seed & 2,
                                     seed & 4,
                                     seed & 8 ? SM_ODD_QUOTE | ((unsigned)rand_r(&random) & 0x1f)
                                              : 0};
        uint64_t max_rows = seed & 16 ? UINT64_MAX : (uint64_t)rand_r(&random) % 120;
        uint64_t counts[2] = {};
        char *end = bytes;

        while (end < bytes + sizeof bytes - 16) {
            end = stpcpy(end, fields[(size_t)rand_r(&random) % SM_COUNT(fields)]);
            *end++ = rand_r(&random) % 3 ? ',' : '\n';
        }
        struct sm_bytes text = {bytes, (size_t)(end - bytes - rand_r(&random) % 64)};
        bytes[(size_t)rand_r(&random) % text.size] =
            special_bytes[(size_t)rand_r(&random) % strlen(special_bytes)];
        if (sm_skip_rows(text, &rules, max_rows, &counts[0]) !=
                sm_skip_rows_portable(text, &rules, max_rows, &counts[1]) ||
            counts[0] != counts[1])
            fail_msg("the scans differ with seed %u", seed);
    }
}

int main()
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(quoted_line_terminators_are_literal),
        cmocka_unit_test(a_quote_opens_a_field_only_at_its_start),
        cmocka_unit_test(escaped_bytes_are_literal),
        cmocka_unit_test(an_open_quote_is_an_error),
        cmocka_unit_test(empty_lines_are_records_only_in_one_column),
        cmocka_unit_test(titles_are_part_of_the_header),
        cmocka_unit_test(comments_are_titles_unless_they_name_the_columns),
        cmocka_unit_test(data_is_not_mistaken_for_titles),
        cmocka_unit_test(separator_is_detected),
        cmocka_unit_test(quoting_with_fewest_errors_is_detected),
        cmocka_unit_test(late_anomalous_row_is_parsed_or_rejected),
        cmocka_unit_test(a_first_row_of_data_means_no_header),
        cmocka_unit_test(column_names_override_coincidental_matches),
        cmocka_unit_test(ambiguous_header_is_an_error),
        cmocka_unit_test(note_and_unit_rows_are_part_of_the_header),
        cmocka_unit_test(content_detection_accepts_tables_and_rejects_logs),
        cmocka_unit_test(names_may_be_numbers),
        cmocka_unit_test(header_may_start_beyond_the_first_probe),
        cmocka_unit_test(random_rows_satisfy_format_properties),
        cmocka_unit_test(simd_scan_matches_portable_scan_and_tokenizer),
        cmocka_unit_test(simd_scan_matches_portable_scan_on_regular_rows),
    };

    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
