#include "format/builtin_hooks.h"

#include "format/binary/avro.h"
#include "format/binary/bcf.h"
#include "format/binary/cram.h"
#include "format/common/lines.h"
#include "format/csv/dialect.h"
#include "format/json/jsonl.h"
#include "format/parquet/parquet.h"
#include "format/xml/preamble.h"
#include "format/xml/scanner.h"

static const struct sm_builtin_hooks hooks[] = {
    {"text", .is_plain_text = true},
    {"csv", .has_columns = true, .is_delimited = true,
     .inferred_bits = ~(uint32_t)(SM_CR_ENDS | SM_UTF16), .guess_boundary = sm_lines_sync,
     .has_other_separator = sm_csv_has_other_separator},
    {"json", .has_columns = true, .has_json_records = true, .has_open_schema = true,
     .has_record_path = true, .guess_boundary = sm_json_guess_boundary},
    {"jsonl", .has_columns = true, .has_json_records = true, .has_open_schema = true,
     .guess_boundary = sm_jsonl_sync},
    {"xml", .has_xml_records = true, .has_record_path = true,
     .guess_boundary = sm_xml_guess_boundary, .list_metadata = sm_xml_list_preamble},
    {"gff", .has_comment_header = true, .has_fasta_section = true},
    {"gtf", .has_comment_header = true},
    {"bed", .has_comment_header = true},
    {"tar", .has_named_members = true},
    {"sam", .has_alignments = true, .header_prefix = "@"},
    {"tfrecord", .is_binary_stream = true},
    {"bam", .has_alignments = true, .is_binary_stream = true},
    {"bcf", .is_binary_stream = true, .describe_schema = sm_bcf_describe_schema},
    {"cram", .has_alignments = true, .describe_schema = sm_cram_describe_schema,
     .grouped_records = "containers that may have mates or overlapping reads"},
    /* One capture has at most a request, a response, a revisit and a metadata record. */
    {"warc", .has_binary_payloads = true, .max_group_size = 4,
     .grouped_records = "consecutive captures of one URI"},
    {"parquet", .has_columns = true, .describe_schema = sm_parquet_describe_schema},
    {"avro", .has_columns = true, .has_json_schema = true,
     .describe_schema = sm_avro_describe_schema},
    {"seq", .has_columns = true},
    {"whole", .has_file_records = true},
    {},
};

const struct sm_builtin_hooks *sm_get_builtin_hooks(const char *format_name)
{
    const struct sm_builtin_hooks *entry = hooks;

    while (entry->format_name && strcmp(entry->format_name, format_name) != 0)
        entry++;
    return entry;
}
