/* Finds the first row of the table in a row sample, below any title and comment rows. */
#pragma once

#include "format/csv/row_sample.h"

struct sm_csv_table {
    bool has_rows;
    size_t top; /* index of the first row below the titles */
    size_t width;
    bool is_top_data;      /* by its basic cell types */
    bool has_columns;      /* more than one */
    bool has_unsplit_rows; /* some rows have no separator */
    bool has_row_names;
    bool has_stray_quote;
    bool is_regular;      /* no titles, no stray quotes, and one width but for row names */
    bool has_enough_rows; /* more rows are unlikely to change the result */
    size_t penalty;       /* for rows that do not fit the separator; 0 is a perfect fit */
};

/* Returns the table in `sample`. `separator_expected` is true if an option, a directive or the
 * file name implies the separator, which relaxes the test for title rows. */
struct sm_csv_table sm_csv_find_table(const struct sm_csv_sample *sample, bool separator_expected);

/* A dialect, with the sample and the table that it yields. */
struct sm_csv_detection {
    struct sm_csv_dialect dialect;
    struct sm_window head; /* the bytes that were sampled */
    struct sm_csv_sample sample;
    struct sm_csv_table table;
};
