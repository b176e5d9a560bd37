/* Any bytes, under any format, obey the laws. The first two bytes choose the options. */
#include "support/format_laws.h"

#include <stdio.h>

static const struct sample_file sample_files[] = {
    {.name = "a"},
    {.name = "a.json"},
    {.name = "a.vcf"},
    {.name = "a.fasta"},
    {.name = "a.fastq"},
    {.name = "a.fastq", .paired = true},
    {.name = "a.tsv"},
    {.format = "csv"},
    {.format = "csv", .quote = "none"},
    {.format = "csv", .escape = "\\"},
    {.format = "csv", .separator = "::"},
    {.format = "kv"},
    {.format = "seq"},
    {.delimiter = "aab"},
    {.delimiter = "\n\n"},
    {.record_start = "^\\d|x$"},
    {.record_length = 5},
    {.name = "a.jsonl"},
    {.format = "jsonl"},
    {.format = "warc"},
    {.name = "a.fasta", .paired = true},
    {.format = "sam"},
    {.format = "gff"},
    {.format = "gtf"},
    {.name = "a.bed"},
    {.format = "maf"},
    {.format = "genbank"},
    {.format = "embl"},
    {.format = "sdf"},
    {.format = "mol2"},
    {.format = "mbox"},
    {.format = "vcard"},
    {.format = "w3c"},
    {.format = "zeek"},
    {.format = "json"},
    {.name = "a.json", .records_at = "a.1"},
    {.name = "a.xml"},
    {.format = "xml"},
    {.format = "xml", .records_at = "b"},
    {.format = "tar"},
    {.format = "tfrecord"},
    {.format = "avro"},
    {.format = "bam"},
    {.format = "bcf"},
    {.format = "cram"},
};

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const char *const headers[] = {nullptr, nullptr, "0", "2"};

    if (size < 2)
        return 0;

    struct sample_file sample_file = sample_files[data[0] % SM_COUNT(sample_files)];
    sample_file.header = headers[data[1] & 3];
    sample_file.hadoop = data[1] & 4;
    sample_file.no_tail = data[1] & 8;
    sample_file.content = (struct sm_bytes){(const char *)data + 2, size - 2};

    struct parse_result parse_result = read_sample_file(&sample_file);
    if (parse_result.violated_invariant) {
        (void)fprintf(stderr, "broken law: %s\n", parse_result.violated_invariant);
        abort();
    }
    sm_buffer_free(&parse_result.records);
    return 0;
}
