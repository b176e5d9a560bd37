/* Rows of a command's output, read with the CSV tokenizer. Each row's separator is inferred from
 * that row alone, since a preamble and a table may share one output. */
#pragma once

#include "format/csv/dialect.h"

struct sm_table_row {
    struct sm_csv_dialect dialect;
    struct sm_bytes text; /* without BOM and terminator */
    size_t next_offset;   /* of the following row */
    size_t cell_count;
    bool is_delimited; /* by a separator that prose does not use, such as a comma or a tab */
};

/* Returns the row at `offset` of `text`; at the end of `text`, an empty row. */
struct sm_table_row sm_read_table_row(struct sm_bytes text, size_t offset);

/* Removes the first cell from `row->text` and sets `*cell` to it, without padding and enclosing
 * quotes. Returns false if no cell is left. */
bool sm_take_table_cell(struct sm_table_row *row, struct sm_bytes *cell);

/* Returns whether `first` and `other` have the same separator and cells, whatever their quoting. */
bool sm_are_table_rows_equal(struct sm_table_row first, struct sm_table_row other);

/* Returns whether `cell` is a number or a date. */
bool sm_is_numeric_cell(struct sm_bytes cell);

/* Appends to `out` one byte for each code unit of `text`, which is in the UTF-16 `encoding`, so
 * that it can be read as rows and offsets convert exactly. ASCII is kept, other units are hashed,
 * and a BOM is omitted. */
void sm_narrow_utf16(struct sm_bytes text, unsigned encoding, struct sm_buffer *out);
