/* WARC, the formats of marked lines, and the keys and provenance of those of genomics. */
#include "format/common/window.h"
#include "support/format_cases.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

#define AS(name, text) .format = (name), .content = LITERAL(text)
#define WARC(length, content) "WARC/1.0\r\ncontent-length: " length "\r\n\r\n" content
#define MOLECULE "@<TRIPOS>MOLECULE\n"
#define FEATURE "c\t.\tgene\t1\t9\t.\t+\t.\t"

static void warc_records_go_by_their_lengths(void **)
{
    static const struct format_case cases[] = {
        {{AS("warc", WARC("10", "WARC/1.0\r\n") "\r\n\r\n" WARC("0", ""))},
         .records = "[" WARC("10", "WARC/1.0\r\n") "][" WARC("0", "") "]"},
        {{AS("warc", WARC("1", "ab") "\r\n")}, .error = "0: the WARC record does not end where"},
        {{AS("warc", WARC("1", "a") "\r\nb")}, .error = "34: a WARC record must start with"},
        {{AS("warc", WARC("999999999999999999", "a"))}, .error = "0: the last record is incomp"},
        {{AS("warc", WARC("-1", "a"))}, .error = "10: Content-Length is not a number"},
        {{AS("warc", "WARC/1.1\r\n\r\n")}, .error = "0: the WARC record has no Content-Length"},
    };

    assert_format_cases(cases, SM_COUNT(cases));
}

static void marks_start_and_end_records(void **)
{
    static const struct format_case cases[] = {
        {{AS("sdf", "\n$$$$x\n$$$$ \r\n$$$$\nm\n")}, .records = "[\n$$$$x\n$$$$ ][$$$$][m]"},
        {{AS("sdf", "m\n$$$$\n\n")}, .records = "[m\n$$$$]"},
        {{AS("mol2", "#a\n\n" MOLECULE "#in\nx\n\n#b\n\n#c\n" MOLECULE "y\n")},
         .records = "[#a\n\n" MOLECULE "#in\nx][#b\n\n#c\n" MOLECULE "y]",
         .header = ""},
        {{AS("genbank", "GBBCT1.SEQ\n\nLOCUS a\n//\nLOCUS b\n//")},
         .records = "[LOCUS a\n//][LOCUS b\n//]",
         .header = "GBBCT1.SEQ\n\n",
         .columns = ""},
        {{AS("maf", "track x\n##maf\n \na\ns x\nab\n\na score=1\n##eof\n")},
         .records = "[a\ns x\nab][a score=1\n##eof]",
         .header = "track x\n##maf\n"},
        {{AS("mbox", "From a\nTo: b\n\nFrom 10:00 on\nNote: c\n\nFrom - Mon Jan 4 1:00\nX-A: 1\n")},
         .records = "[From a\nTo: b\n\nFrom 10:00 on\nNote: c][From - Mon Jan 4 1:00\nX-A: 1]"},
        {{AS("bed", "browser hide\ntrack a\n#c\ntracked\t1\t2\n")},
         .records = "[tracked\t1\t2]",
         .header = "browser hide\ntrack a\n#c\n"},
        {{AS("embl", "\nXX\n")}, .error = "1: an EMBL entry must start with ID"},
        {{AS("mbox", "To: a\n")}, .error = "0: a message must start with"},
        {{AS("maf", "#\ngene\n")}, .error = "2: a MAF block must start with"},
    };

    assert_format_cases(cases, SM_COUNT(cases));
}

static void random_blocks_obey_the_laws(void **)
{
    static const struct {
        struct sample_file sample_file;
        const char *pieces[7];
    } files[] = {
        {{AS("sdf", "")}, {"$$$$\n", "$$", "\n", "\r\n", "m"}},
        {{AS("sdf", "")}, {"$$$$\r", "$$", "\r", "m"}},
        {{AS("mol2", MOLECULE)}, {MOLECULE, "#c\n", "\n", "\r\n", "x", " "}},
        {{AS("maf", "a\n")}, {"a", " ", "\n", "s\n"}},
        {{AS("mbox", "From a\nTo: b\n")}, {"From a\n", "To: b\n", "\n", "From"}},
        {{AS("warc", "")}, {WARC("2", "a\n") "\r\n", WARC("31", WARC("0", "")) "\n", "\n"}},
    };

    for (size_t i = 0; i < SM_COUNT(files); i++)
        assert_laws_on_random_files(files[i].sample_file, files[i].pieces, 20);
}

static void keys_are_names_places_and_genes(void **)
{
    static const struct {
        const struct sm_format *format;
        const char *value;
        const char *key; /* null if it is inherited */
    } cases[] = {
        {&sm_format_fastq, "@a_long_name/2 x\nA\n+\nI", "a_long_name"},
        {&sm_format_fasta, ">SRR1.7.1\nA", "SRR1.7"},
        {&sm_format_fasta, ">SRR1.1\nA", "SRR1.1"},
        {&sm_format_sam, "r/1\t0", "r"},
        {&sm_format_vcf, "c\t15\t.\tA", "c\t15"},
        {&sm_format_vcf, "c", "c"},
        {&sm_format_gtf, FEATURE "transcript_id \"t\"; gene_id \"g\";", "g"},
        {&sm_format_gtf, FEATURE "g1.t1", "g1"},
        {&sm_format_gff, FEATURE "gene_id=x;ID=g;Note=Parent=no", "g"},
        {&sm_format_gff, FEATURE ".", FEATURE "."},
        {&sm_format_gff, FEATURE "ID=t; Parent=g", nullptr},
        {&sm_format_gff, "###", nullptr},
        {&sm_format_gff, "ACGT", nullptr},
    };

    for (size_t i = 0; i < SM_COUNT(cases); i++) {
        struct sm_bytes key = {};

        assert_int_equal(cases[i].format->key(sm_bytes_of(cases[i].value), &key),
                         cases[i].key ? SM_KEY_FOUND : SM_KEY_INHERITED);
        assert_true(!cases[i].key || sm_bytes_equal(key, sm_bytes_of(cases[i].key)));
    }
}

static bool is_grouped(const char *format, const char *first, const char *record, int count)
{
    struct sm_buffer file = {};

    sm_buffer_printf(&file, "%s", first);
    while (count-- > 0)
        sm_buffer_printf(&file, "%s", record);

    struct parse_result parse_result = read_sample_file(
        &(struct sample_file){.format = format, .content = {file.data, file.size}});
    sm_buffer_free(&parse_result.records);
    sm_buffer_free(&file);
    return parse_result.layout.grouped;
}

static void a_key_that_is_no_name_makes_no_groups(void **)
{
    assert_true(is_grouped("fastq", "", "@r\nA\n+\nI\n", 4));
    assert_false(is_grouped("fastq", "", "@r\nA\n+\nI\n", 5));
    assert_true(is_grouped("fasta", ">q\nA\n", ">r\nA\n", 9));
    assert_false(is_grouped("fasta", "", ">r\nA\n", 9));
    assert_true(is_grouped("sam", "r\t65\nr\t129\n", "r\t321\n", 50));
    assert_false(is_grouped("sam", "", "*\t4\n", 3));
    assert_true(is_grouped("vcf", "", "c\t1\n", 50));
    assert_false(is_grouped("vcf", "", "c\t1\n", 1001));
}

static void provenance_is_told_from_definitions(void **)
{
    static const struct {
        const struct sm_format *format;
        const char *line;
        bool is_provenance;
    } cases[] = {
        {&sm_format_sam, "@PG\tID:bwa", true},
        {&sm_format_sam, "@RG\tID:a", false},
        {&sm_format_vcf, "##bcftools_viewCommand=view a; Date=Mon", true},
        {&sm_format_vcf, "##GATKCommandLine=<ID=x>", true},
        {&sm_format_vcf, "##fileDate=20270101", true},
        {&sm_format_vcf, "##fileformat=VCFv4.2", false},
        {&sm_format_vcf, "##INFO=<ID=DATE,Version=1>", false},
        {&sm_format_vcf, "#CHROM\tPOS\tsource", false},
        {&sm_format_gff, "##date 2027-01-01", true},
        {&sm_format_gff, "# gffread part-00000.gff", true},
        {&sm_format_gff, "##sequence-region c 1 9", false},
        {&sm_format_bed, "#chrom\tstart", false},
    };

    for (size_t i = 0; i < SM_COUNT(cases); i++)
        assert_int_equal(cases[i].format->is_provenance(sm_bytes_of(cases[i].line)),
                         cases[i].is_provenance);
}

int main()
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(warc_records_go_by_their_lengths),
        cmocka_unit_test(marks_start_and_end_records),
        cmocka_unit_test(random_blocks_obey_the_laws),
        cmocka_unit_test(keys_are_names_places_and_genes),
        cmocka_unit_test(a_key_that_is_no_name_makes_no_groups),
        cmocka_unit_test(provenance_is_told_from_definitions),
    };

    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
