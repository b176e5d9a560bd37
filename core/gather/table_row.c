#include "gather/table_row.h"

#include "format/common/string_util.h"
#include "format/csv/tokenizer.h"
#include "format/csv/type_inference.h"

#define DELIMITERS ",\t;|^\001"
#define PROSE_SEPARATORS " :"

static struct sm_window make_window(struct sm_bytes text)
{
    return (struct sm_window){text.data, text.size, true, 0};
}

static struct sm_table_row tokenize_row(struct sm_bytes text, size_t offset, const char *separator,
                                        int quote)
{
    struct sm_table_row row = {.dialect = {.style = SM_CR_ENDS,
                                           .separator = {separator, 1},
                                           .quoting = {.quote = quote, .escape = SM_NO_BYTE}}};
    struct sm_csv_cell cell = {.next = offset};

    for (; !cell.ends_row; row.cell_count++)
        if (sm_csv_read_cell(&row.dialect, make_window(text), cell.next, &cell) != SM_DONE)
            return (struct sm_table_row){};
    row.text = (struct sm_bytes){text.data + offset, cell.end - offset};
    row.next_offset = cell.next;
    return row;
}

/* Replaces `*best` by the reading with the most cells. */
static void try_separators(struct sm_bytes text, size_t offset, const char *separators,
                           struct sm_table_row *best)
{
    for (const char *separator = separators; *separator; separator++) {
        if (best->cell_count && !memchr(best->text.data, *separator, best->text.size))
            continue;
        struct sm_table_row row = tokenize_row(text, offset, separator, '"');

        if (!row.cell_count)
            row = tokenize_row(text, offset, separator, SM_NO_BYTE);
        if (row.cell_count > best->cell_count)
            *best = row;
    }
}

struct sm_table_row sm_read_table_row(struct sm_bytes text, size_t offset)
{
    struct sm_table_row row = {};

    if (!offset && sm_has_prefix(text, "\xef\xbb\xbf"))
        offset = strlen("\xef\xbb\xbf");
    try_separators(text, offset, DELIMITERS, &row);
    row.is_delimited = row.cell_count > 1;
    if (!row.is_delimited)
        try_separators(text, offset, PROSE_SEPARATORS, &row);
    return row;
}

bool sm_take_table_cell(struct sm_table_row *row, struct sm_bytes *cell)
{
    struct sm_csv_cell token;

    while (sm_take_prefix(&row->text, " ")) {
    }
    if (!row->text.size)
        return false;
    (void)sm_csv_read_cell(&row->dialect, make_window(row->text), 0, &token);
    *cell = sm_trim((struct sm_bytes){row->text.data, token.end});
    row->text = sm_bytes_from(row->text, token.next);
    if (cell->size > 1 && (cell->data[0] == '"' || cell->data[0] == '\'') &&
        cell->data[cell->size - 1] == cell->data[0])
        *cell = (struct sm_bytes){cell->data + 1, cell->size - 2};
    return true;
}

bool sm_are_table_rows_equal(struct sm_table_row first, struct sm_table_row other)
{
    struct sm_bytes first_cell;
    struct sm_bytes other_cell;

    if (!sm_bytes_equal(first.dialect.separator, other.dialect.separator))
        return false;
    while (sm_take_table_cell(&first, &first_cell))
        if (!sm_take_table_cell(&other, &other_cell) || !sm_bytes_equal(first_cell, other_cell))
            return false;
    return !sm_take_table_cell(&other, &other_cell);
}

bool sm_is_numeric_cell(struct sm_bytes cell)
{
    char text[SM_CSV_TEXT_SIZE] = "";

    memcpy(text, cell.data, MIN(cell.size, sizeof text - 1));
    enum sm_csv_cell_type kind = sm_csv_infer_basic_type(text);
    return kind == SM_CSV_NUMBER || kind == SM_CSV_DATE;
}

void sm_narrow_utf16(struct sm_bytes text, unsigned encoding, struct sm_buffer *out)
{
    size_t unit_size = sm_get_char_size(encoding);

    for (size_t offset = 0; offset + unit_size <= text.size; offset += unit_size) {
        int unit = sm_get_char_at(encoding, text.data + offset);
        uint8_t byte = (uint8_t)(unit < 0x80 ? unit : (unit ^ unit >> 8) | 0x80);

        if (unit != 0xfeff || offset)
            sm_buffer_add(out, &byte, 1);
    }
}
