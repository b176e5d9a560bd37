/* A SIMD scanner for the ends of lines and CSV rows, 64 bytes at a time. */
#pragma once

#include "splitmount_format.h"

/* The quoting and escaping that make a separator or line terminator literal. */
struct sm_quoting {
    int quote; /* each a byte, or SM_NO_BYTE */
    int escape;
    bool escape_needs_quotes; /* outside them it is text */
    bool skips_spaces;        /* a quote opens a field after spaces too */
};

/* Anomalies, which suggest that a row was written with a different quoting. */
enum sm_row_anomalies {
    /* Text after a closing quote; a stray quote after spaces that start a field; and a field that
     * starts with ", if that is not the quote. The anomalies below count only along with this. */
    SM_ODD_QUOTE = 1,
    SM_BACKSLASH_QUOTE = 2, /* a backslash before a quote */
    SM_BACKSLASH_END = 4,   /* a backslash before the row's end */
    SM_APOSTROPHE = 8,      /* a field that starts with one */
    SM_QUOTED_END = 16,     /* a line terminator in quotes */
};

struct sm_row_rules {
    struct sm_quoting quoting;
    char separator;
    bool cr_ends;          /* a CR that no LF follows ends a row too */
    bool skip_blanks;      /* empty lines are skipped, and not counted */
    unsigned anomaly_mask; /* sm_row_anomalies; the scan stops before a row that has one */
};

/* Skips rows from the start of `text` until `max_rows` are counted or no complete row remains.
 * Adds their number to `*count` and returns their size. */
size_t sm_skip_rows(struct sm_bytes text, const struct sm_row_rules *rules, uint64_t max_rows,
                    uint64_t *count);

/* The same, without vector instructions. */
size_t sm_skip_rows_portable(struct sm_bytes text, const struct sm_row_rules *rules,
                             uint64_t max_rows, uint64_t *count);

/* As sm_skip_rows with no limit, but stores each counted row's end offset in `ends`, whose
 * capacity is text.size + 2. Returns the row count. */
size_t sm_list_rows(struct sm_bytes text, const struct sm_row_rules *rules, uint32_t *ends);

#define SM_NO_QUOTING ((struct sm_quoting){.quote = SM_NO_BYTE, .escape = SM_NO_BYTE})
