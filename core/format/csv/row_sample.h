/* Per-row statistics of the first rows of a CSV file. */
#pragma once

#include "format/csv/dialect.h"

enum sm_csv_comment {
    SM_CSV_NO_COMMENT,
    SM_CSV_MAYBE_COMMENT, /* starts with #, as "#chrom,start" or "#,name" does */
    SM_CSV_COMMENT,       /* starts with "# " or "##" */
};

struct sm_csv_row {
    size_t start;
    size_t next;
    size_t width;
    size_t filled;
    /* One bit for each column, by the basic type of its cell. Bit 63 stands for the last of columns
     * 63 and above. */
    uint64_t numbers;
    uint64_t years; /* also among the numbers */
    uint64_t dates;
    uint64_t words;
    uint64_t missing;
    enum sm_csv_comment comment;
    bool is_year_series; /* its numbers are monotonic years, as above a time series */
    bool has_stray_quote;
    bool ends_empty;
    bool has_clear_separator; /* one that is neither a decimal comma nor punctuation */
};

enum { SM_CSV_SAMPLE_ROWS = 100 };

struct sm_csv_sample {
    struct sm_csv_row rows[SM_CSV_SAMPLE_ROWS];
    size_t count;
};

/* Returns whether `line`, in the encoding `style`, starts as a comment. */
enum sm_csv_comment sm_csv_classify_comment(unsigned style, struct sm_bytes line);

/* Fills `sample` from the complete rows of `head` that start at offset `start`. */
void sm_csv_sample_rows(const struct sm_csv_dialect *dialect, struct sm_window head, size_t start,
                        struct sm_csv_sample *sample);
