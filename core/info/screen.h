/* Lays text out for a terminal: styled spans, wrapped paragraphs, grids and tables. No line is
 * wider than `width`. */
#pragma once

#include "format/schema/preview.h"

enum sm_style { SM_PLAIN, SM_BOLD, SM_DIM, SM_HEADING, SM_ERROR };

struct sm_screen {
    struct sm_buffer *out;
    size_t width;
    bool has_color;
    size_t column;        /* where the next text goes */
    size_t padded_column; /* how far the line has been written; spaces are added only before text */
};

/* Writes `text`, escaped, and truncated to `max_width` or at the end of the line. */
void sm_screen_write_bytes(struct sm_screen *screen, enum sm_style style, struct sm_bytes text,
                           size_t max_width);
void sm_screen_printf(struct sm_screen *screen, enum sm_style style, const char *format, ...)
    SM_PRINTF(3);
/* Writes `path`, truncated at its start so that `reserved_width` is left on the line. */
void sm_screen_write_path(struct sm_screen *screen, enum sm_style style, struct sm_bytes path,
                          size_t reserved_width);
void sm_screen_end_line(struct sm_screen *screen);

/* The next three start at the current column, continue below it, and end their last line. */

/* Writes `text`, wrapped at spaces. */
void sm_screen_write_paragraph(struct sm_screen *screen, enum sm_style style, const char *text);

struct sm_grid_item {
    struct sm_bytes name;
    struct sm_bytes value; /* may be empty */
};

/* Writes `items` in rows, in as many aligned columns as fit. */
void sm_screen_write_grid(struct sm_screen *screen, const struct sm_grid_item *items, size_t count,
                          enum sm_style name_style, enum sm_style value_style);

/* Writes the first records of `preview`: a table if it has columns, and otherwise their lines. */
void sm_screen_write_records(struct sm_screen *screen, const struct sm_preview *preview);

/* Returns whether that table would show the whole name of every column. */
bool sm_screen_fits_table(const struct sm_screen *screen, const struct sm_preview *preview);
