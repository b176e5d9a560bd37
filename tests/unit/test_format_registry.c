/* Which format a file gets, by its name and content, under each version of the rules. */
#include "format/common/file_name.h"
#include "support/format_cases.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

#define FASTQ "@r\nACGT\n+\nIIII\n@s\nA\n+\n@\n"
#define FASTA ">a gene\nMKV*\n\n>b\nacgt-\n"
#define ALIGNMENT "r\t0\tc\t1\t9\t1M\t*\t0\t-5\tA\tI\n"
#define FEATURE "c\t.\tgene\t1\t9\t.\t+\t.\t"
#define MESSAGE "From a@b Mon Jan  4 10:00:00 2027\nTo: c\n\nhi\n"
#define WARC "WARC/1.0\r\nContent-Length: 1\r\n\r\n\0\r\n\r\n"

struct detection_case {
    const char *name;
    struct sm_bytes content;
    const char *now;
    const char *released;
};

static const struct detection_case detection_cases[] = {
    {"s_1_sequence.txt", LITERAL(FASTQ), "fastq", "text"},
    {"a", LITERAL("\xef\xbb\xbf@r\r\nAC\r\nGT\r\n+\r\nII\r\nII\r\n"), "fastq", "text"},
    {"nr", LITERAL(">a gene\rMKV\r"), "fasta", "text"},
    {"genes.cds", LITERAL(FASTA), "fasta", "text"},
    {"a", LITERAL("##fileformat=VCFv4.2\n#CHROM\n"), "vcf", "text"},
    {"a", LITERAL("@HD\tVN:1.6\n" ALIGNMENT), "sam", "text"},
    {"a", LITERAL(ALIGNMENT), "sam", "text"},
    {"a", LITERAL("##gff-version 3\n"), "gff", "text"},
    {"a", LITERAL(FEATURE "ID=a\n"), "gff", "text"},
    {"a", LITERAL("#!build\n" FEATURE "gene_id \"a\";\n"), "gtf", "text"},
    {"a", LITERAL("track name=a\nc 1 9\n"), "bed", "text"},
    {"a", LITERAL("# LAST\na score=1\ns x\n"), "maf", "text"},
    {"a.seq", LITERAL("LOCUS       A\nDEFINITION  b\n//\n"), "genbank", "text"},
    {"sprot.dat", LITERAL("ID   A\nAC   B;\n//\n"), "embl", "text"},
    {"a", LITERAL("\n x\n\n  1  0  0  0  0  0999 V2000\n"), "sdf", "text"},
    {"a", LITERAL("# score\n@<TRIPOS>MOLECULE\n"), "mol2", "text"},
    {"Inbox", LITERAL(MESSAGE), "mbox", "text"},
    {"a.wat", LITERAL(WARC), "warc", "whole"},
    {"part-00000", LITERAL("{\"a\":1}\n{\"a\":2}\n"), "jsonl", "text"},
    {"part-00001", LITERAL("{\"a\":1}\n"), "jsonl", "text"},
    {"a", LITERAL("{\n \"a\": 1\n}{\n \"a\": 2\n}"), "jsonl", "text"},
    {"a.json", LITERAL("{\"a\":1}{\"a\":2}"), "jsonl", "whole"},

    /* Rotation and export. */
    {"a.fq.1", LITERAL(""), "fastq", "text"},
    {"A.VCF-20270101", LITERAL(""), "vcf", "text"},
    {"a.ndjson000", LITERAL("1\n"), "jsonl", "text"},
    {"a.csv.gz.1", LITERAL("id\n1\n"), "csv", "text"},
    {"a.yaml.2", LITERAL("a: 1\n"), "whole", "text"},

    /* Extensions with two meanings. */
    {"a.maf", LITERAL("gene\n"), "csv", "text"},
    {"a.vcf", LITERAL("BEGIN:VCARD\r\nEND:VCARD\r\n"), "vcard", "vcf"},
    {"a.bed", LITERAL("l\033\001\xff\xef"), "whole", "text"},
    {"a.sdf", LITERAL("<?xml version='1.0'?>\n<sdf/>\n"), "whole", "whole"},
    {"a.gb", LITERAL("\0\1\2"), "whole", "whole"},
    {"a.wat", LITERAL("(module)\n"), "text", "text"},
    {"a.jsonl", LITERAL("{\"a\":1},\n{\"a\":2},\n"), "text", "text"},
    {"a.jsonl", LITERAL("\xff\xfe{\0}\0\n\0"), "text", "text"},

    {"a.fa", LITERAL(FASTQ), "fastq", "fasta"},
    {"a.fq", LITERAL(FASTA), "fasta", "fastq"},
    {"a.csv", LITERAL("a\0,b\n1,2\n"), "csv", "whole"},
    {"a.csv", LITERAL("a\0\n\0b\0\n\0"), "whole", "whole"},

    /* Documents. */
    {"a.pdb", LITERAL("MODEL 1\nATOM 1\nENDMDL\n"), "whole", "text"},
    {"a", LITERAL("%%MatrixMarket matrix\n1 1 1\n"), "whole", "text"},
    {"a.sql", LITERAL("INSERT INTO t VALUES\n(1),\n(2);\n"), "whole", "text"},
    {"dump", LITERAL("--\n-- PostgreSQL database dump\n--\n"), "whole", "text"},
    {"a.txt", LITERAL("[\n {\"a\": 1},\n {\"a\": 2}\n]\n"), "json", "text"},
    {"a.jsonl", LITERAL("[\n {\"a\": 1},\n {\"a\": 2}\n]\n"), "json", "text"},
    {"index", LITERAL("<!DOCTYPE html>\n<p>\n"), "whole", "text"},

    /* Text that only starts like a format. */
    {"a", LITERAL("> quoted mail\nand the answer to it\n"), "text", "text"},
    {"a", LITERAL(">one\n>two\n"), "text", "text"},
    {"a", LITERAL("@ann\nhello\n@bob\nbye\n"), "text", "text"},
    {"a", LITERAL("@echo off\nset a=1\n"), "text", "text"},
    {"a", LITERAL("@@ -1 +1 @@\n-a\n+b\n c\n"), "text", "text"},
    {"a", LITERAL("From here on\nNote: none\n"), "text", "text"},
    {"a", LITERAL("ID   NAME\n1    ann\n"), "text", "text"},
    {"a", LITERAL("a b\ns t\n"), "text", "text"},
    {"a", LITERAL("WARC/1.0 is a format\n"), "text", "text"},
    {"a.log", LITERAL("[2027-01-01] up\n[2027-01-02] down\n"), "text", "text"},
    {"a.log", LITERAL("[INFO]\n[WARN]\n"), "text", "text"},
    {"a.log", LITERAL("{\n \"port\": 80\n}\nlistening\n"), "text", "text"},
    {"a.log", LITERAL("{\"torn\":\"li\n{\"a\":1}\n"), "text", "text"},
};

/* The probe's format lasts, as no format of these tests is a plug-in. */
static struct sm_probe probe_file(const char *name, struct sm_bytes content,
                                  struct sm_format_options options)
{
    struct sm_probe probe = {.name = sm_bytes_of(name),
                             .head = {content.data, content.size, true, 0}};
    struct sm_error err;

    options.header_records = SM_AUTO;
    options.quote = '"';
    options.escape = SM_NO_BYTE;
    options.max_record_size = SM_MIB;

    struct sm_formats *formats = sm_formats_open(nullptr, nullptr, nullptr, &options, &err);
    assert_non_null(formats);
    assert_int_not_equal(sm_formats_probe(formats, &probe), SM_MORE);
    sm_formats_close(formats);
    return probe;
}

static void expect_format(const struct detection_case *detection_case,
                          struct sm_format_options options, const char *expected)
{
    struct sm_probe probe = probe_file(detection_case->name, detection_case->content, options);

    if (strcmp(probe.format->name, expected) != 0)
        fail_msg("%s holding '%s' is %s, not %s", detection_case->name,
                 SM_ESCAPED(detection_case->content.data), probe.format->name, expected);
    assert_int_equal(probe.layout.whole, probe.layout.whole_reason != nullptr);
}

static void format_is_detected_by_name_and_content(void **)
{
    for (const struct detection_case *detection_case = detection_cases;
         detection_case < detection_cases + SM_COUNT(detection_cases); detection_case++) {
        expect_format(detection_case, (struct sm_format_options){.rules = SM_RULES},
                      detection_case->now);
        expect_format(detection_case, (struct sm_format_options){.rules = 1},
                      detection_case->released);
        expect_format(detection_case, (struct sm_format_options){.rules = SM_RULES, .hadoop = true},
                      "text");
    }
}

static void mate_formats_are_detected_per_file(void **)
{
    static const struct detection_case mates[] = {
        {"a_1.fa", LITERAL(FASTA), "fasta", "fastq"},
        {"a_1.txt", LITERAL(FASTA), "fasta", "fastq"},
        {"a_1.csv", LITERAL(FASTQ), "fastq", "fastq"},
        {"a_1", LITERAL(""), "fastq", "fastq"},
        {"a_1.html", LITERAL("<html>\n"), "text", "fastq"},
    };

    for (const struct detection_case *mate = mates; mate < mates + SM_COUNT(mates); mate++) {
        struct sm_format_options options = {.rules = SM_RULES, .paired = true};
        struct sm_layout layout = probe_file(mate->name, mate->content, options).layout;

        assert_true(layout.walk && !layout.grouped);
        expect_format(mate, options, mate->now);
        options.rules = 1;
        expect_format(mate, options, mate->released);
    }
}

static void extension_is_found_before_suffixes(void **)
{
    static const char *const names[][3] = {
        {"app.log.2.gz", "app", ".log"},
        {"app.log-20270101", "app", ".log"},
        {"app.log.2027-01-01T10:00:00Z", "app", ".log"},
        {"x.CSV.gz.1", "x", ".CSV"},
        {"x.tsv000", "x", ".tsv"},
        {"x.csv0000_part_00.gz", "x", ".csv"},
        {"x.csv_0_1_0", "x", ".csv"},
        {"sales.2026.v1.gff3", "sales.2026.v1", ".gff3"},
        {"a.7z.001", "a", ".7z"},
        {"syslog.1", "syslog.1", ""},
        {"export-000.gz", "export-000", ""},
        {".hidden", ".hidden", ""},
        {"a.", "a.", ""},
        {"", "", ""},
    };

    for (size_t i = 0; i < SM_COUNT(names); i++) {
        struct sm_name name = sm_split_name(sm_bytes_of(names[i][0]));

        if (!sm_bytes_equal(name.stem, sm_bytes_of(names[i][1])) ||
            !sm_bytes_equal(name.extension, sm_bytes_of(names[i][2])))
            fail_msg("%s has the stem '%.*s' and the extension '%.*s'", names[i][0],
                     (int)name.stem.size, name.stem.data, (int)name.extension.size,
                     name.extension.data);
    }
}

int main()
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(format_is_detected_by_name_and_content),
        cmocka_unit_test(mate_formats_are_detected_per_file),
        cmocka_unit_test(extension_is_found_before_suffixes),
    };

    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
