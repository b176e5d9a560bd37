#include "info/screen.h"

#include "format/common/string_util.h"
#include "info/display_text.h"

#include <stdarg.h>
#include <stdio.h>

enum {
    GRID_GAP = 3,
    MAX_GRID_COLUMNS = 32,
    TABLE_GAP = 2,
    MAX_TABLE_COLUMNS = 128,
    /* Columns are dropped rather than truncated to less than this. */
    MIN_CELL_WIDTH = 16,
    MAX_RECORD_LINES = 12,
    LINES_PER_RECORD = 4,
};

static const char *const style_codes[] = {
    [SM_BOLD] = "1", [SM_DIM] = "2", [SM_HEADING] = "36", [SM_ERROR] = "31"};

static size_t get_free_width(const struct sm_screen *screen)
{
    return screen->width - MIN(screen->column, screen->width);
}

void sm_screen_write_bytes(struct sm_screen *screen, enum sm_style style, struct sm_bytes text,
                           size_t max_width)
{
    bool is_styled = screen->has_color && style != SM_PLAIN;

    if (!text.size || !get_free_width(screen))
        return;
    sm_buffer_printf(screen->out, "%*s", (int)(screen->column - screen->padded_column), "");
    if (is_styled)
        sm_buffer_printf(screen->out, "\033[%sm", style_codes[style]);
    screen->padded_column = screen->column +=
        sm_append_display_text(screen->out, text, MIN(max_width, get_free_width(screen)));
    if (is_styled)
        sm_buffer_printf(screen->out, "\033[0m");
}

void sm_screen_printf(struct sm_screen *screen, enum sm_style style, const char *format, ...)
{
    char text[256];
    va_list arguments;

    va_start(arguments, format);
    (void)vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    sm_screen_write_bytes(screen, style, sm_bytes_of(text), SIZE_MAX);
}

void sm_screen_write_path(struct sm_screen *screen, enum sm_style style, struct sm_bytes path,
                          size_t reserved_width)
{
    size_t width = MAX(get_free_width(screen), reserved_width + 1) - reserved_width;

    if (sm_get_display_width(path, width) > width) {
        sm_screen_printf(screen, style, SM_ELLIPSIS);
        path = sm_get_display_suffix(path, width - 1);
    }
    sm_screen_write_bytes(screen, style, path, SIZE_MAX);
}

void sm_screen_end_line(struct sm_screen *screen)
{
    sm_buffer_add(screen->out, "\n", 1);
    screen->column = screen->padded_column = 0;
}

void sm_screen_write_paragraph(struct sm_screen *screen, enum sm_style style, const char *text)
{
    size_t indent = screen->column;

    for (struct sm_bytes rest = sm_bytes_of(text); rest.size; screen->column++) {
        struct sm_bytes word = sm_take_until(&rest, ' ');

        if (screen->column > indent &&
            sm_get_display_width(word, screen->width) > get_free_width(screen)) {
            sm_screen_end_line(screen);
            screen->column = indent;
        }
        sm_screen_write_bytes(screen, style, word, SIZE_MAX);
    }
    sm_screen_end_line(screen);
}

/* ---- Grids ------------------------------------------------------------------------------ */

struct grid {
    size_t column_count;
    size_t name_widths[MAX_GRID_COLUMNS];
    size_t value_widths[MAX_GRID_COLUMNS]; /* each includes the ": " before the value */
};

/* Fills the widths of `grid`, and returns their total with the gaps. */
static size_t measure_grid(struct grid *grid, const struct sm_grid_item *items, size_t count,
                           size_t max_width)
{
    size_t total = GRID_GAP * (grid->column_count - 1);

    for (size_t column = 0; column < grid->column_count; column++) {
        size_t name_width = 0;
        size_t value_width = 0;

        for (size_t i = column; i < count; i += grid->column_count) {
            size_t width = sm_get_display_width(items[i].name, max_width);

            name_width = MAX(name_width, width);
            width = items[i].value.size ? 2 + sm_get_display_width(items[i].value, max_width) : 0;
            value_width = MAX(value_width, width);
        }
        grid->name_widths[column] = name_width;
        grid->value_widths[column] = value_width;
        total += name_width + value_width;
    }
    return total;
}

void sm_screen_write_grid(struct sm_screen *screen, const struct sm_grid_item *items, size_t count,
                          enum sm_style name_style, enum sm_style value_style)
{
    size_t indent = screen->column;
    size_t width = get_free_width(screen);
    struct grid grid = {.column_count = MAX(MIN(count, MAX_GRID_COLUMNS), 1)};

    while (measure_grid(&grid, items, count, width) > width && grid.column_count > 1)
        grid.column_count--;
    if (grid.name_widths[0] + grid.value_widths[0] > width)
        grid.name_widths[0] =
            MIN(grid.name_widths[0], width - MIN(grid.value_widths[0], width / 2));
    for (size_t i = 0, start = indent; i < count; i++) {
        size_t column = i % grid.column_count;

        screen->column = start;
        sm_screen_write_bytes(screen, name_style, items[i].name, grid.name_widths[column]);
        if (items[i].value.size)
            sm_screen_printf(screen, SM_DIM, ":");
        screen->column = start + grid.name_widths[column] + 2;
        sm_screen_write_bytes(screen, value_style, items[i].value, SIZE_MAX);
        start += grid.name_widths[column] + grid.value_widths[column] + GRID_GAP;
        if (column + 1 == grid.column_count || i + 1 == count) {
            sm_screen_end_line(screen);
            start = indent;
        }
    }
}

/* ---- Records ---------------------------------------------------------------------------- */

struct table {
    const struct sm_preview *preview;
    size_t column_count; /* that are shown */
    size_t widths[MAX_TABLE_COLUMNS];
    size_t max_cell_width;
};

static size_t get_table_width(const struct table *table)
{
    size_t total = 0;

    for (size_t i = 0; i < table->column_count; i++)
        total += MIN(table->widths[i], table->max_cell_width) + (i ? TABLE_GAP : 0);
    return total;
}

/* Shows as many columns as fit when truncated, then gives the widest an equal share of the rest. */
static void fit_table(struct table *table, size_t width)
{
    const struct sm_preview *preview = table->preview;

    table->column_count = MIN(sm_preview_get_cell_count(preview), MAX_TABLE_COLUMNS);
    for (size_t i = 0; i < table->column_count; i++) {
        const struct sm_preview_column *column = &preview->columns.items[i];

        table->widths[i] = sm_get_display_width(column->name, width);
        for (size_t row = 0; row < sm_preview_get_row_count(preview); row++) {
            size_t cell_width = sm_get_display_width(column->cells[row], width);

            table->widths[i] = MAX(table->widths[i], cell_width);
        }
    }
    table->max_cell_width = MIN_CELL_WIDTH;
    while (table->column_count > 1 && get_table_width(table) > width)
        table->column_count--;
    for (table->max_cell_width = width; get_table_width(table) > width;)
        table->max_cell_width--;
}

/* Whether the column has only numbers and placeholders, so that it is aligned to the right. */
static bool is_numeric(const struct sm_preview_column *column)
{
    bool has_digit = false;

    if (sm_starts_with_any(column->type, "text|string|date"))
        return false;
    for (size_t row = 0; row < SM_PREVIEW_ROWS; row++) {
        struct sm_bytes cell = column->cells[row];

        /* Cells are NUL-terminated. */
        if (cell.size && strspn(cell.data, "0123456789.-+e") != cell.size &&
            !sm_equals(cell, "null") && !sm_equals(cell, "NA"))
            return false;
        has_digit |= cell.size && strpbrk(cell.data, "0123456789");
    }
    return has_digit;
}

/* Row 0 has the names of the columns. */
static void write_row(struct sm_screen *screen, const struct table *table, size_t row)
{
    for (size_t i = 0; i < table->column_count; i++) {
        const struct sm_preview_column *column = &table->preview->columns.items[i];
        struct sm_bytes text = row ? column->cells[row - 1] : column->name;
        size_t width = MIN(table->widths[i], table->max_cell_width);
        size_t text_width = sm_get_display_width(text, width);
        size_t end = screen->column + width;

        if (is_numeric(column))
            screen->column += width - MIN(text_width, width);
        sm_screen_write_bytes(screen, row ? SM_PLAIN : SM_HEADING, text, width);
        screen->column = end + TABLE_GAP;
    }
    sm_screen_end_line(screen);
}

bool sm_screen_fits_table(const struct sm_screen *screen, const struct sm_preview *preview)
{
    struct table table = {.preview = preview};

    fit_table(&table, get_free_width(screen));
    for (size_t i = 0; i < table.column_count; i++)
        if (sm_get_display_width(preview->columns.items[i].name, screen->width) >
            table.max_cell_width)
            return false;
    return table.column_count == preview->columns.count;
}

static void write_table(struct sm_screen *screen, const struct sm_preview *preview)
{
    struct table table = {.preview = preview};
    size_t indent = screen->column;

    fit_table(&table, get_free_width(screen));
    for (size_t row = 0; row <= sm_preview_get_row_count(preview); row++) {
        screen->column = indent;
        write_row(screen, &table, row);
    }
    size_t hidden_count = preview->columns.count - table.column_count;
    if (!hidden_count)
        return;
    screen->column = indent;
    sm_screen_printf(screen, SM_DIM, "(%zu more column%s)", hidden_count,
                     hidden_count == 1 ? "" : "s");
    sm_screen_end_line(screen);
}

/* Writes at most `max_count` lines of `text`, and an ellipsis if it has more. Returns the number of
 * lines written. */
static size_t write_lines(struct sm_screen *screen, struct sm_bytes text, size_t max_count)
{
    size_t indent = screen->column;
    size_t count = 0;

    do {
        struct sm_bytes line = sm_take_until(&text, '\n');

        line.size -= sm_ends_with(line, sm_bytes_of("\r"));
        screen->column = indent;
        if (count++ < max_count)
            sm_screen_write_bytes(screen, SM_PLAIN, line, SIZE_MAX);
        else
            sm_screen_printf(screen, SM_DIM, SM_ELLIPSIS);
        sm_screen_end_line(screen);
    } while (text.size && count <= max_count);
    return count;
}

void sm_screen_write_records(struct sm_screen *screen, const struct sm_preview *preview)
{
    size_t indent = screen->column;

    if (preview->columns.count) {
        write_table(screen, preview);
        return;
    }
    for (size_t row = 0, line_count = 0; row < sm_preview_get_row_count(preview) &&
                                         line_count + LINES_PER_RECORD <= MAX_RECORD_LINES;
         row++) {
        struct sm_bytes record = preview->records[row];

        screen->column = indent;
        if (!record.size || memchr(record.data, '\0', record.size)) {
            sm_screen_write_bytes(screen, SM_PLAIN, record, SIZE_MAX);
            sm_screen_end_line(screen);
        } else {
            line_count += write_lines(screen, record, LINES_PER_RECORD);
        }
    }
}
