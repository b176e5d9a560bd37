/* FASTQ, FASTA, VCF and SAM. */
#include "support/format_cases.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

#define FASTQ(text) .name = "a.fq", .content = LITERAL(text)
#define FASTA(text) .name = "a.fa", .content = LITERAL(text)
#define READ(name) "@" name "\nAC\n+\n@+\n"

static void fastq_reads_are_whole(void **)
{
    static const struct format_case cases[] = {
        {{FASTQ("@a\nAC\n+\n@I\n@b\nG\n+b\n+")}, .records = "[@a\nAC\n+\n@I][@b\nG\n+b\n+]"},
        {{FASTQ("\r\n@a\r\nAC\r\n+\r\nII\r\n\r\n\r\n")}, .records = "[@a\r\nAC\r\n+\r\nII]"},
        {{FASTQ("@a\n\n+\n\n@b\nA\n+\nI\n")}, .records = "[@a\n\n+\n][@b\nA\n+\nI]"},
        {{FASTQ("@a\nAC\nGT\nAA\nC\n+\n@I\nII\n+I\nI\n@b\nA\n+\nI\n")},
         .records = "[@a\nAC\nGT\nAA\nC\n+\n@I\nII\n+I\nI][@b\nA\n+\nI]"},
        {{FASTQ("")}, .records = ""},
    };

    assert_format_cases(cases, SM_COUNT(cases));
}

static void malformed_fastq_names_the_read(void **)
{
    static const struct format_case cases[] = {
        {{FASTQ(READ("a") "b\nAC\n+\nII\n")}, .error = "11: a FASTQ read must start with '@'"},
        {{FASTQ(READ("a") "@b\nAC\n+\nI\n" READ("c"))},
         .error = "11: the read's quality and sequence differ"},
        {{FASTQ(READ("a") "@a\nAC\n+\nIII\n")},
         .error = "11: the read's quality and sequence differ"},
        {{FASTQ(READ("a") "@b\nAC\n" READ("c"))}, .error = "11: the read has no '+' line"},
        {{FASTQ(READ("a") "@b\nAC\n")}, .error = "11: the read is truncated"},
        {{FASTQ("@a\nAC\nGT\n+\nII\n")}, .error = "0: the read is truncated"},
        {{FASTQ("@a\n\n+\n")}, .error = "0: the read is truncated"},
    };

    assert_format_cases(cases, SM_COUNT(cases));
}

/* The head shows four-line reads with distinct names, so `sync` is what meets the odd ones. */
static void random_reads_obey_the_laws(void **)
{
    static const char *const reads[] = {
        READ("a/1"),   READ("a/2"),           READ("b"), "@c\r\nA\r\n+\r\n@\r\n",
        "@d\n\n+\n\n", "@e\nA\nC\n+\nI\nI\n", "\n",      nullptr};
    struct sm_buffer head = {};

    sm_buffer_printf(&head, "@long\n%3000s\n+\n%3000s\n", "A", "I");
    assert_laws_on_random_files((struct sample_file){FASTQ("")}, reads, 20);
    assert_laws_on_random_files((struct sample_file){FASTQ(""), .paired = true}, reads, 20);
    assert_laws_on_random_files(
        (struct sample_file){.name = "a.fq", .content = {head.data, head.size}}, reads, 40);
    sm_buffer_free(&head);
}

static void fasta_sequences_are_whole(void **)
{
    static const struct format_case cases[] = {
        {{FASTA(">a >x\nAC\nGT\n\n>b\r\nA\r\n>c")}, .records = "[>a >x\nAC\nGT][>b\r\nA][>c]"},
        {{FASTA("\n\n>a\nA\n")}, .records = "[>a\nA]", .header = ""},
        {{FASTA(">a\rA\r>b\rC\r")}, .records = "[>a\rA][>b\rC]"},
        {{FASTA(";old\n>a\nA\n")}, .records = "[>a\nA]", .header = ";old\n", .columns = ""},
        {{FASTA("\nACGT\n")}, .error = "1: a FASTA sequence must start with '>'"},
    };

    assert_format_cases(cases, SM_COUNT(cases));
}

static void marked_lines_are_the_header(void **)
{
    static const struct format_case cases[] = {
        {{"a.vcf", .content = LITERAL("##x\n#CHROM\n1\n#2\n")},
         .records = "[1][#2]",
         .header = "##x\n#CHROM\n",
         .columns = "##x\n#CHROM"},
        {{"a.vcf", .content = LITERAL("\n##x\r\n\r\n#CHROM\r\n1\r\n")},
         .records = "[1]",
         .columns = "##x\r\n\r\n#CHROM"},
        {{"a.vcf", .content = LITERAL("#CHROM")}, .records = "", .header = "#CHROM"},
        {{"a.vcf", .content = LITERAL("#CHROM\n1\n"), .header = "0"}, .records = "[#CHROM][1]"},
        {{"a.sam", .content = LITERAL("@HD\n@SQ\nr\t@\n")},
         .records = "[r\t@]",
         .header = "@HD\n@SQ\n"},
        {{"a.sam", .content = LITERAL("r\n")}, .records = "[r]", .header = ""},
    };

    assert_format_cases(cases, SM_COUNT(cases));
}

int main()
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(fastq_reads_are_whole),
        cmocka_unit_test(malformed_fastq_names_the_read),
        cmocka_unit_test(random_reads_obey_the_laws),
        cmocka_unit_test(fasta_sequences_are_whole),
        cmocka_unit_test(marked_lines_are_the_header),
    };

    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
