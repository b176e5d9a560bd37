/* Previews the headers of SAM and VCF and their binary forms, and the records of SAM, BAM and BCF
 * as the mandatory columns of the text formats. */
#include "format/common/string_util.h"
#include "format/prefixed/genomics_fields.h"
#include "format/prefixed/sam_header.h"
#include "format/schema/value_text.h"
#include "info/previewers.h"

#include <stdio.h>

/* FORMAT follows INFO, and each further column is a sample. */
enum { VCF_FIXED_COLUMN_COUNT = SM_VCF_INFO + 1 };

enum { TAG_NAME_SIZE = 2, MAX_LISTED_TAGS = 32 };

enum sm_verdict sm_preview_sam_header(struct sm_preview *preview, struct sm_file *file,
                                      struct sm_parser *)
{
    SM_CLEANUP(sm_sam_header_free)
    struct sm_sam_header header = sm_sam_header_parse(file->preamble);
    uint64_t reference_count = 0;

    for (struct sm_bytes text = header.text; text.size;) {
        struct sm_bytes line = sm_trim(sm_take_until(&text, '\n'));

        reference_count += sm_has_prefix(line, "@SQ\t");
        for (bool is_hd = sm_has_prefix(line, "@HD\t"); is_hd && line.size;) {
            struct sm_bytes field = sm_take_until(&line, '\t');

            if (sm_take_prefix(&field, "SO:"))
                sm_preview_add_property(preview, "sort_order", field);
        }
    }
    sm_preview_add_number(preview, "references", reference_count);
    preview->failed |= header.decoded.failed;
    return SM_DONE;
}

enum sm_verdict sm_preview_vcf_header(struct sm_preview *preview, struct sm_file *file,
                                      struct sm_parser *)
{
    size_t column_count = preview->columns.count;
    struct sm_bytes header = file->preamble;
    uint64_t contig_count = 0;

    for (struct sm_vcf_definition definition; sm_vcf_next_definition(&header, &definition);)
        contig_count += sm_equals(definition.kind, "contig");
    sm_preview_add_number(preview, "contigs", contig_count);
    sm_preview_add_number(preview, "samples",
                          column_count - MIN(column_count, VCF_FIXED_COLUMN_COUNT));
    return SM_DONE;
}

/* Appends to `out` the value that --key `name` takes in `record`. Returns false if it has none. */
static bool append_field(const struct sm_head_reader *reader, const struct sm_record *record,
                         const char *name, struct sm_buffer *out)
{
    struct sm_error ignored;
    struct sm_key *key = sm_key_compile("info", name, &ignored);
    struct sm_key_extractor *extractor =
        key ? sm_key_extractor_new(key, &reader->file->keyed, &ignored) : nullptr;
    struct sm_bytes value;
    bool is_found =
        extractor && sm_key_extractor_get(extractor, record, &value, &ignored) == SM_KEY_FOUND;

    if (is_found)
        sm_buffer_add(out, value.data, value.size);
    sm_key_extractor_free(extractor);
    sm_key_free(key);
    return is_found;
}

static void add_named_fields(struct sm_preview *preview, const struct sm_head_reader *reader,
                             const struct sm_record *record)
{
    SM_AUTO_FREE struct sm_buffer value = {};

    for (size_t i = 0; i < sm_preview_get_cell_count(preview); i++, value.size = 0)
        sm_preview_set_cell(
            preview, i,
            append_field(reader, record, preview->columns.items[i].name.data, &value)
                ? sm_buffer_get_bytes(&value)
                : sm_bytes_of(SM_UNDECODED_VALUE));
    preview->failed |= value.failed;
}

/* Lists the names of the tags of `record`, which are the keys that it offers besides columns. */
static void add_tag_names(struct sm_preview *preview, const struct sm_head_reader *reader,
                          const struct sm_record *record)
{
    SM_AUTO_FREE struct sm_buffer names = {};

    for (int index = 0; index < MAX_LISTED_TAGS; index++) {
        size_t end = names.size;
        char number[16];

        (void)snprintf(number, sizeof number, "%d", SM_SAM_QUAL + 1 + index);
        sm_buffer_add(&names, " ", index > 0);
        size_t name_end = names.size + TAG_NAME_SIZE;
        bool is_found = append_field(reader, record, number, &names);

        names.size = is_found ? MIN(names.size, name_end) : end;
        if (!is_found)
            break;
    }
    if (names.size)
        sm_preview_add_property(preview, "tags", sm_buffer_get_bytes(&names));
    preview->failed |= names.failed;
}

void sm_preview_alignment(struct sm_preview *preview, const struct sm_head_reader *reader,
                          const struct sm_record *record)
{
    if (!preview->record_count)
        add_tag_names(preview, reader, record);
    add_named_fields(preview, reader, record);
}

/* Genotypes are not decoded. */
static enum sm_verdict add_bcf_header(struct sm_preview *preview, struct sm_file *file,
                                      struct sm_parser *parser)
{
    preview->max_cell_count = SM_VCF_INFO;
    return sm_preview_vcf_header(preview, file, parser);
}

const struct sm_previewer sm_bcf_previewer = {
    .format_name = "bcf",
    .column_line_prefix = "\n#CHROM",
    .skipped_size = 2,
    .add_header = add_bcf_header,
    .add_record = add_named_fields,
};
