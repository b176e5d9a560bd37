/* What follows the body, in a file with layout.has_trailer. */
#pragma once

#include "boundary/input_file.h"

/* Scans `file` to the end of its body and sets `*trailer` to the rest. Returns its size, or -1. */
SM_MUST_USE int64_t sm_file_find_trailer(struct sm_file *file, struct sm_range *trailer,
                                         struct sm_error *err);

/* Returns an upper bound on the trailer size of a split that holds only the records of `file`
 * between the decoded offsets `from` and `to`, or -1. */
SM_MUST_USE int64_t sm_file_get_max_trailer_size(struct sm_file *file, uint64_t from, uint64_t to,
                                                 struct sm_error *err);
