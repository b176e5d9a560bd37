/* Cross-file checks, with which a built-in format corrects or rejects what was detected in each
 * file alone. Each skips the files of other formats, and returns 0, or -1 with `err` filled. */
#pragma once

#include "dataset/dataset.h"

/* Probes a CSV file again as headerless if its sibling files show that its first row is data. For
 * files that were just opened without a saved layout, in listing order. Fails with EBADMSG if the
 * first rows of part files differ. */
SM_MUST_USE int sm_dataset_check_csv_headers(struct sm_dataset *dataset, struct sm_error *err);

/* If no single quoting parses all CSV files of `dataset`, sets layout.schema of each to its quoting
 * features, which prevents merging them. */
SM_MUST_USE int sm_dataset_compare_quoting(struct sm_dataset *dataset, struct sm_error *err);

/* A document with fewer than two records has no repeating element, and is detected as `whole`.
 * Probes such files of `dataset` again as `xml` if they start with the header of a neighbouring XML
 * file, so that the two can share a split. Where files may share splits, drops those whose root is
 * self-closing. The files must be newly opened, not from a saved plan, and in listing order. */
SM_MUST_USE int sm_dataset_match_xml_siblings(struct sm_dataset *dataset, struct sm_error *err);

enum sm_layout_origin {
    SM_FILES_DETECTED, /* the files were just probed, and are in the order of their listing */
    SM_FILES_RESTORED, /* their formats and headers come from a saved plan */
};

/* Runs the hooks for `origin`, which may probe files again. Returns 0, or -1 with `err` filled. */
SM_MUST_USE int sm_dataset_reconcile(struct sm_dataset *dataset, enum sm_layout_origin origin,
                                     struct sm_error *err);
