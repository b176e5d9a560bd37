/* Decides which of the first rows of a CSV file are its header. */
#pragma once

#include "format/common/rules.h"
#include "format/csv/table_start.h"

enum sm_csv_header_class {
    SM_CSV_HEADER,
    SM_CSV_ASSUMED, /* a header by default, with no evidence either way */
    SM_CSV_NO_HEADER,
    SM_CSV_CONFLICT,
};

struct sm_csv_header {
    enum sm_csv_header_class header_class;
    size_t start; /* offset of the rows that name, or may name, the columns */
    size_t next;
    size_t data_start; /* if there is no header: past any titles, or 0 */
};

/* Returns the header of the table in `detection`, which must have rows, under the split algorithm
 * version `rules`. */
struct sm_csv_header sm_csv_find_header(const struct sm_csv_detection *detection,
                                        struct sm_rules rules);
