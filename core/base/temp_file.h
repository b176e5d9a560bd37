/* Unlinked temporary files, whose space is freed when they are closed. */
#pragma once

#include "base/error.h"

/* $TMPDIR, or /tmp. */
const char *sm_get_temporary_directory();

/* Returns the descriptor of a new, private file in `directory`, or -1 with errno set. */
SM_MUST_USE int sm_temp_file_open(const char *directory);
