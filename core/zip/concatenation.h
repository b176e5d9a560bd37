/* Detects zips that were joined with cat. libzip would list the members of only one of them. */
#pragma once

#include "source/source.h"

/* Fails with EBADMSG if a complete zip in `file` is followed by another. Reads at most 128 KiB. */
SM_MUST_USE int sm_zip_check_concatenation(struct sm_source *file, struct sm_error *err);
