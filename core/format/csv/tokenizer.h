/* The CSV tokenizer: finds the cells of a row and unquotes them. */
#pragma once

#include "format/csv/dialect.h"

struct sm_csv_cell {
    size_t start;
    size_t end;  /* offset past its text, including quotes */
    size_t next; /* offset past its separator or line terminator */
    bool ends_row;
    bool has_stray_quote;
    bool is_malformed;   /* more than spaces follow its closing quote */
    bool ends_in_escape; /* or in an escaped line end */
};

/* Reads the cell at offset `start` of `window` into `*cell`. Returns SM_DONE, or SM_MORE if
 * `window` ends first. Returns SM_FAILED if the file ends inside the cell: its quote is never
 * closed, or it ends in an escape that would apply to a file concatenated after it. */
enum sm_verdict sm_csv_read_cell(const struct sm_csv_dialect *dialect, struct sm_window window,
                                 size_t start, struct sm_csv_cell *cell);

/* Reads the cell at `cell->next` into `*cell`, and returns its text with any quotes. For a `window`
 * that is known to hold the whole row. */
static inline struct sm_bytes sm_csv_next_cell(const struct sm_csv_dialect *dialect,
                                               struct sm_window window, struct sm_csv_cell *cell)
{
    (void)sm_csv_read_cell(dialect, window, cell->next, cell);
    return sm_slice(window, cell->start, cell->end);
}

/* Reads the cells from `cell->next` to the end of the row, and leaves the last in `*cell`. Returns
 * as sm_csv_read_cell does. */
static inline enum sm_verdict sm_csv_read_row(const struct sm_csv_dialect *dialect,
                                              struct sm_window window, struct sm_csv_cell *cell)
{
    enum sm_verdict verdict = SM_DONE;

    while (!cell->ends_row)
        verdict = sm_csv_read_cell(dialect, window, cell->next, cell);
    return verdict;
}

/* Returns the value of `cell` without quotes and escapes. `cell` must not be UTF-16. The result
 * points into `cell` or into `buffer`, which must be empty. */
struct sm_bytes sm_csv_unquote_cell(const struct sm_csv_dialect *dialect, struct sm_bytes cell,
                                    struct sm_buffer *buffer);

/* Returns whether the SIMD row scanner supports `dialect`. */
static inline bool sm_csv_can_scan(const struct sm_csv_dialect *dialect)
{
    return !(dialect->style & SM_UTF16) && dialect->separator.size == 1;
}

/* Calls sm_skip_rows with the rules of `dialect`, and returns the number of bytes skipped. Returns
 * 0 unless sm_csv_can_scan. */
static inline size_t sm_csv_skip_rows(const struct sm_csv_dialect *dialect, struct sm_window window,
                                      unsigned anomaly_mask, bool skip_blanks, uint64_t max_rows,
                                      uint64_t *count)
{
    struct sm_row_rules rules = sm_csv_get_row_rules(dialect, anomaly_mask, skip_blanks);

    if (!sm_csv_can_scan(dialect))
        return 0;
    return sm_skip_rows(sm_window_bytes(window), &rules, max_rows, count);
}
