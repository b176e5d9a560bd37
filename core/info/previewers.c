#include "info/previewers.h"

#include "format/binary/avro.h"
#include "format/common/lines.h"
#include "format/common/string_util.h"
#include "format/parquet/parquet.h"
#include "format/prefixed/genomics_fields.h"

/* Column types and JSON members are collected from this many records. */
enum { MAX_INSPECTED_RECORDS = 100, BINARY_PREFIX_SIZE = 32 };

static void split_record(struct sm_preview *preview, struct sm_bytes rest, char separator)
{
    for (size_t column = 0; rest.size && preview->record_count < SM_PREVIEW_ROWS; column++)
        sm_preview_set_cell(preview, column, sm_take_until(&rest, separator));
}

static void add_tab_separated(struct sm_preview *preview, const struct sm_head_reader *,
                              const struct sm_record *record)
{
    split_record(preview, record->value, '\t');
}

static void add_blank_separated(struct sm_preview *preview, const struct sm_head_reader *,
                                const struct sm_record *record)
{
    split_record(preview, record->value, sm_contains(record->value, "\t") ? '\t' : ' ');
}

static void add_key_and_value(struct sm_preview *preview, const struct sm_head_reader *,
                              const struct sm_record *record)
{
    sm_preview_set_cell(preview, 0, record->key);
    sm_preview_set_cell(preview, 1, record->value);
}

/* The size of a member that was not read to its end includes up to 511 bytes of padding. */
static void add_member(struct sm_preview *preview, const struct sm_head_reader *reader,
                       const struct sm_record *record)
{
    struct sm_bytes content = record->value;
    uint64_t size = content.size + reader->context.parser.unread;
    bool is_binary = memchr(content.data, '\0', MIN(content.size, SM_PREVIEW_CELL_SIZE));

    sm_preview_set_cell(preview, 0, record->key);
    sm_preview_set_cell(preview, 1, sm_bytes_of(SM_READABLE_SIZE(size)));
    sm_preview_set_cell(preview, 2, is_binary ? sm_bytes_of("(binary)") : content);
}

static enum sm_verdict add_parquet_header(struct sm_preview *preview, struct sm_file *file,
                                          struct sm_parser *parser)
{
    return sm_parquet_preview(parser, sm_file_get_excerpt(file), sm_get_sampling_thread_count(file),
                              preview);
}

static int add_avro_body(struct sm_preview *preview, struct sm_head_reader *reader,
                         struct sm_error *err)
{
    if (sm_head_reader_fill(reader, reader->max_size, err) < 0)
        return -1;
    sm_avro_preview(reader->file->preamble, sm_window_bytes(sm_head_reader_get_window(reader)),
                    preview);
    return 0;
}

#define PREVIEWER(name, ...) &(const struct sm_previewer){.format_name = name, __VA_ARGS__}
#define GFF_COLUMNS "seqid source type start end score strand phase attributes"

static const struct sm_previewer *const previewers[] = {
    &sm_csv_previewer,
    &sm_json_previewer,
    &sm_bcf_previewer,
    PREVIEWER("parquet", .add_header = add_parquet_header, .has_no_rows = true),
    PREVIEWER("avro", .add_body = add_avro_body),
    PREVIEWER("sam", .column_names = SM_SAM_COLUMN_NAMES, .add_header = sm_preview_sam_header,
              .add_record = sm_preview_alignment),
    PREVIEWER("bam", .column_names = SM_SAM_COLUMN_NAMES, .add_header = sm_preview_sam_header,
              .add_record = sm_preview_alignment),
    PREVIEWER("cram", .column_names = SM_SAM_COLUMN_NAMES, .add_header = sm_preview_sam_header,
              .has_no_rows = true),
    PREVIEWER("vcf", .column_line_prefix = "\n#CHROM", .skipped_size = 2,
              .add_header = sm_preview_vcf_header, .add_record = add_tab_separated),
    PREVIEWER("gff", .column_names = GFF_COLUMNS, .add_record = add_tab_separated),
    PREVIEWER("gtf", .column_names = GFF_COLUMNS, .add_record = add_tab_separated),
    PREVIEWER("bed", .column_names = "chrom start end", .add_record = add_blank_separated),
    PREVIEWER("zeek", .column_line_prefix = "#fields", .skipped_size = 7,
              .add_record = add_tab_separated),
    PREVIEWER("w3c", .column_line_prefix = "#Fields:", .skipped_size = 8,
              .add_record = add_blank_separated),
    PREVIEWER("tar", .column_names = "name size content", .add_record = add_member),
    PREVIEWER("kv", .column_names = "key value", .add_record = add_key_and_value),
    PREVIEWER("seq", .column_names = "key value", .add_record = add_key_and_value),
};

static const struct sm_previewer *find_previewer(const struct sm_file *file)
{
    static const struct sm_previewer text_previewer = {};
    const char *name = strcmp(file->format->name, "jsonl") == 0 ? "json" : file->format->name;

    for (size_t i = 0; !sm_file_is_one_record(file) && i < SM_COUNT(previewers); i++)
        if (strcmp(previewers[i]->format_name, name) == 0)
            return previewers[i];
    return &text_previewer;
}

struct sm_bytes sm_find_column_line(const struct sm_file *file)
{
    struct sm_bytes header = file->preamble;
    const struct sm_previewer *previewer = header.size ? find_previewer(file) : nullptr;
    const char *prefix = previewer ? previewer->column_line_prefix : nullptr;
    const char *line = prefix ? memmem(header.data, header.size, prefix, strlen(prefix)) : nullptr;

    if (!line)
        return sm_bytes_of("");
    header = sm_bytes_from(header, (size_t)(line - header.data) + previewer->skipped_size);
    return sm_trim(sm_take_line(&header));
}

static int add_header(struct sm_preview *preview, const struct sm_previewer *previewer,
                      struct sm_file *file, struct sm_error *err)
{
    SM_CLEANUP(sm_parser_context_free) struct sm_parser_context context;
    struct sm_bytes names =
        previewer->column_names ? sm_bytes_of(previewer->column_names) : sm_find_column_line(file);
    char separator = sm_contains(names, "\t") ? '\t' : ' ';
    struct sm_layout layout = file->layout;

    while (names.size)
        sm_preview_add_column(preview, sm_take_until(&names, separator), sm_bytes_of(""));
    sm_parser_context_init(&context, file->format, sm_formats_get_options(file->formats), &layout);
    if (previewer->add_header && previewer->add_header(preview, file, &context.parser) != SM_DONE)
        return sm_file_fail(file, context.error.code, context.error.at, context.error.text, err);
    return 0;
}

/* Shows the start of a record that is too long to parse, or of a file that is one record. */
static int add_partial_record(struct sm_preview *preview, struct sm_head_reader *reader,
                              struct sm_error *err)
{
    if (sm_head_reader_fill(reader, SM_PREVIEW_CELL_SIZE + 1, err) < 0)
        return -1;
    struct sm_bytes text = sm_window_bytes(sm_head_reader_get_window(reader));

    if (reader->file->layout.binary)
        text.size = MIN(text.size, BINARY_PREFIX_SIZE);
    sm_preview_set_record(preview, text);
    preview->record_count += text.size > 0;
    return 0;
}

/* The directives of a log, and comments among features, are records but not rows. */
static bool is_comment(const struct sm_previewer *previewer, const struct sm_record *record)
{
    return (previewer->add_record == add_tab_separated ||
            previewer->add_record == add_blank_separated) &&
           sm_has_prefix(record->value, "#");
}

static int add_records(struct sm_preview *preview, const struct sm_previewer *previewer,
                       struct sm_head_reader *reader, struct sm_error *err)
{
    size_t max_count = previewer->type_names ? MAX_INSPECTED_RECORDS : SM_PREVIEW_ROWS;
    int result = !sm_file_is_one_record(reader->file);

    while (result > 0 && preview->record_count < max_count &&
           (result = sm_head_reader_next(reader, false, err)) > 0) {
        for (size_t i = 0; i < reader->context.records.count && preview->record_count < max_count;
             i++) {
            const struct sm_record *record = &reader->context.records.items[i];

            if (is_comment(previewer, record))
                continue;
            if (previewer->add_record)
                previewer->add_record(preview, reader, record);
            else
                sm_preview_set_record(preview, record->value);
            preview->record_count++;
        }
    }
    if (result == 0 && !preview->record_count && !preview->columns.count && !reader->is_complete)
        return add_partial_record(preview, reader, err);
    return MIN(result, 0);
}

static void name_types(struct sm_preview *preview, const char *const *type_names)
{
    SM_AUTO_FREE struct sm_buffer type = {};

    for (size_t i = 0; i < preview->columns.count; i++) {
        struct sm_preview_column *column = &preview->columns.items[i];

        type.size = 0;
        for (unsigned bit = 0; type_names[bit]; bit++)
            if (column->type_mask >> bit & 1)
                sm_buffer_printf(&type, "%s%s", type.size ? "|" : "", type_names[bit]);
        column->type = sm_preview_copy_text(preview, sm_buffer_get_bytes(&type));
    }
    preview->failed |= type.failed;
}

int sm_preview_file(struct sm_preview *preview, struct sm_file *file, uint64_t stored_end,
                    size_t max_size, struct sm_error *err)
{
    const struct sm_previewer *previewer = find_previewer(file);
    SM_CLEANUP(sm_head_reader_free)
    struct sm_head_reader reader = {file, stored_end, .max_size = max_size};

    if (file->is_empty)
        return 0;
    int result = add_header(preview, previewer, file, err);
    if (result == 0 && previewer->add_body)
        result = previewer->add_body(preview, &reader, err);
    else if (result == 0 && file->has_body && !previewer->has_no_rows &&
             !file->format->has_contents)
        result = add_records(preview, previewer, &reader, err);
    if (previewer->type_names)
        name_types(preview, previewer->type_names);
    return preview->failed ? sm_fail_memory(err) : result;
}
