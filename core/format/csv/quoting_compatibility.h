/* Checks whether CSV files whose quoting was detected separately could all be parsed with one
 * quoting. A file with no evidence gets the default quoting, so files with different detected
 * quotings may still come from one writer. */
#pragma once

#include "format/csv/dialect.h"

/* Bit sets of non-default quoting features. */
struct sm_csv_quoting_constraints {
    unsigned required;
    unsigned excluded;
};

/* Returns the quoting features that `layout` adds to `options`, or 0 if there are none. */
unsigned sm_csv_get_quoting_features(const struct sm_format_options *options,
                                     const struct sm_layout *layout);

/* Adds to `constraints` those of the file with `layout` that starts with `head`. Returns false if
 * no single quoting satisfies all files added so far. */
bool sm_csv_add_quoting_constraints(struct sm_csv_quoting_constraints *constraints,
                                    const struct sm_format_options *options,
                                    const struct sm_layout *layout, struct sm_window head);
