/* Previews CSV: its dialect, the names in its header, and the types of its cells. */
#include "format/common/string_util.h"
#include "format/csv/tokenizer.h"
#include "format/csv/type_inference.h"
#include "info/previewers.h"

#include <fnmatch.h>

enum { NUMBER = 1, DATE = 2, BOOLEAN = 4, TEXT = 8, MISSING = 16 };

static const char *const type_names[] = {"number", "date", "boolean", "text", "null", nullptr};

/* Records are UTF-8 whatever the file's encoding. */
static struct sm_csv_dialect get_record_dialect(const struct sm_file *file)
{
    struct sm_csv_dialect dialect = sm_csv_get_dialect(file->keyed.options, &file->layout);

    dialect.style &= ~(unsigned)SM_UTF16;
    return dialect;
}

static void add_byte_property(struct sm_preview *preview, const char *name, int byte)
{
    sm_preview_add_property(preview, name,
                            byte == SM_NO_BYTE ? sm_bytes_of("none")
                                               : (struct sm_bytes){&(char){(char)byte}, 1});
}

static void add_dialect(struct sm_preview *preview, const struct sm_file *file)
{
    struct sm_csv_dialect dialect = sm_csv_get_dialect(file->keyed.options, &file->layout);
    struct sm_bytes terminator = file->layout.terminator;

    if (dialect.has_columns)
        sm_preview_add_property(preview, "separator", dialect.separator);
    add_byte_property(preview, "quote", dialect.quoting.quote);
    if (dialect.quoting.escape != SM_NO_BYTE)
        add_byte_property(preview, "escape", dialect.quoting.escape);
    sm_preview_add_property(preview, "header",
                            sm_bytes_of(file->layout.columns_size ? "yes" : "no"));
    if (memchr(terminator.data, '\r', terminator.size))
        sm_preview_add_property(
            preview, "line_end",
            sm_bytes_of(memchr(terminator.data, '\n', terminator.size) ? "CRLF" : "CR"));
    if (file->layout.bom_size || dialect.style & SM_UTF16)
        sm_preview_add_property(preview, "encoding",
                                sm_bytes_of(dialect.style & SM_UTF16_LE   ? "UTF-16LE"
                                            : dialect.style & SM_UTF16_BE ? "UTF-16BE"
                                                                          : "UTF-8 with BOM"));
}

static enum sm_verdict add_header(struct sm_preview *preview, struct sm_file *file,
                                  struct sm_parser *parser)
{
    struct sm_csv_dialect dialect = get_record_dialect(file);
    struct sm_bytes names = sm_file_get_columns(file);
    SM_AUTO_FREE struct sm_buffer buffer = {};

    add_dialect(preview, file);
    if (names.size && sm_convert_to_utf8(parser, 0, &names) != SM_DONE)
        return SM_FAILED;

    struct sm_window row = {names.data, names.size, true, 0};
    size_t name_count = 0;
    for (struct sm_csv_cell cell = {}; names.size && !cell.ends_row; name_count++)
        (void)sm_csv_next_cell(&dialect, row, &cell);
    if (dialect.has_row_names && (name_count + 1) % SM_CSV_WIDTHS == dialect.width)
        sm_preview_widen(preview, 1);
    for (struct sm_csv_cell cell = {}; names.size && !cell.ends_row; buffer.size = 0)
        sm_preview_add_column(
            preview, sm_csv_unquote_cell(&dialect, sm_csv_next_cell(&dialect, row, &cell), &buffer),
            sm_bytes_of(""));
    preview->failed |= buffer.failed;
    return SM_DONE;
}

/* Header detection counts any digits and dots as a number. With several dots, only groups of
 * thousands are one: 31.01.2024 is a date, and 10.0.0.1 is text. */
static unsigned infer_dotted_type(const char *text)
{
    const char *first_dot = strchr(text, '.');
    bool has_thousands = true;

    if (first_dot == strrchr(text, '.') || strchr(text, ' '))
        return NUMBER;
    for (const char *dot = first_dot; dot; dot = strchr(dot + 1, '.'))
        has_thousands &= strspn(dot + 1, "0123456789") == 3;
    if (has_thousands)
        return NUMBER;
    return fnmatch("[0-3][0-9].[01][0-9].[12][0-9][0-9][0-9]", text, 0) == 0 ? DATE : TEXT;
}

static unsigned infer_type(const struct sm_csv_dialect *dialect, struct sm_bytes cell)
{
    static const unsigned masks[SM_CSV_TYPE_COUNT] = {
        [SM_CSV_NUMBER] = NUMBER,   [SM_CSV_DATE] = DATE,  [SM_CSV_BOOLEAN] = BOOLEAN,
        [SM_CSV_ADDRESS] = TEXT,    [SM_CSV_WORDS] = TEXT, [SM_CSV_EMPTY] = MISSING,
        [SM_CSV_MISSING] = MISSING,
    };
    char text[SM_CSV_TEXT_SIZE];

    sm_csv_copy_text(dialect, cell, text);
    unsigned mask = masks[sm_csv_infer_type(text)];

    return mask == NUMBER ? infer_dotted_type(text) : mask;
}

/* A column whose cells have several types is text, and one with only missing values is null. */
static void add_record(struct sm_preview *preview, const struct sm_head_reader *reader,
                       const struct sm_record *record)
{
    struct sm_csv_dialect dialect = get_record_dialect(reader->file);
    struct sm_window row = {record->value.data, record->value.size, true, 0};
    SM_AUTO_FREE struct sm_buffer buffer = {};
    struct sm_csv_cell cell = {};

    for (size_t column = 0; !cell.ends_row; column++) {
        struct sm_bytes text = sm_csv_next_cell(&dialect, row, &cell);

        buffer.size = 0;
        sm_preview_set_cell(preview, column, sm_csv_unquote_cell(&dialect, text, &buffer));
        if (preview->failed)
            return;
        unsigned *mask = &preview->columns.items[column].type_mask;
        *mask |= infer_type(&dialect, text);
        *mask &= *mask == MISSING ? MISSING : ~(unsigned)MISSING;
        *mask = *mask & (*mask - 1) ? TEXT : *mask;
    }
    preview->failed |= buffer.failed;
}

const struct sm_previewer sm_csv_previewer = {
    .format_name = "csv",
    .add_header = add_header,
    .add_record = add_record,
    .type_names = type_names,
};
