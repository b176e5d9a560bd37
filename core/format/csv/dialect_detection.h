/* Detects the dialect of a CSV file from its first bytes. */
#pragma once

#include "format/csv/table_start.h"

/* If the first line of `window` is a directive such as "sep=;", adds it to the layout's header and
 * sets `*separator`, unless that is already set. Returns SM_DONE or SM_MORE. */
enum sm_verdict sm_csv_read_separator_line(struct sm_parser *parser, struct sm_window window,
                                           struct sm_bytes *separator);

/* Fills `detection` for the file that starts with `window`. parser->layout must already hold the
 * encoding. Returns SM_DONE or SM_MORE. */
enum sm_verdict sm_csv_detect_dialect(struct sm_parser *parser, struct sm_window window,
                                      struct sm_csv_detection *detection);
