/* Detects CSV by content, in a file whose name has no CSV extension. */
#pragma once

#include "splitmount_format.h"

/* The format's `recognise` hook. Sets `*matches` if the rows in `window` clearly form a table with
 * a header rather than a log. Returns SM_DONE or SM_MORE. */
enum sm_verdict sm_csv_recognise(struct sm_parser *parser, struct sm_window window,
                                 enum sm_clue phase, bool *matches);
