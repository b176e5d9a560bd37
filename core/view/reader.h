/* The internal interface of struct sm_reader. */
#pragma once

#include "view/split_cursor.h"

SM_MUST_USE struct sm_reader *sm_reader_new(struct sm_split_ref split_ref, struct sm_error *err);

/* Returns the file of the last record that `reader` returned. */
const struct sm_file *sm_reader_get_file(const struct sm_reader *reader);
