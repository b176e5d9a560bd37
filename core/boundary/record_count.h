/* Counts the records of whole files in parallel. */
#pragma once

#include "boundary/input_file.h"

/* Whether counting the file's records is sure to use all threads, as it needs no guesses. */
bool sm_file_counts_in_parts(struct sm_file *file);

/* Completes the record index of each of `files`, so that sm_record_index_get_end gives its
 * record count. With `must_verify`, every stored byte is read even if an index was saved.
 * Returns 0 or -1. */
SM_MUST_USE int sm_count_records(struct sm_file *const *files, size_t file_count, bool must_verify,
                                 struct sm_error *err);
