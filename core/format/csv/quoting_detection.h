/* Detects the quote and escape characters of a CSV file, and checks later rows against them. */
#pragma once

#include "format/csv/dialect.h"

/* Sets dialect->quoting to the candidate with the fewest errors in the rows of `head` from offset
 * `start`, and sets dialect->anomaly_mask for later rows. Returns whether the quoting changed. */
bool sm_csv_detect_quoting(const struct sm_format_options *options, struct sm_window head,
                           size_t start, struct sm_csv_dialect *dialect);

/* Compares the first row of `window`, which ends at `*used` or is unterminated there, with its
 * parse under each candidate quoting. If a candidate has fewer errors and ends the row elsewhere,
 * returns SM_FAILED with EBADMSG; but if no option distinguishes the two quotings, moves `*used` to
 * the candidate's end and clears `*is_open`. Returns SM_MORE if more input is needed, and otherwise
 * SM_DONE. */
enum sm_verdict sm_csv_check_row_quoting(struct sm_parser *parser,
                                         const struct sm_csv_dialect *dialect,
                                         struct sm_window window, size_t *used, bool *is_open);
