/* Detects directories that a file system which ignores case would merge. */
#pragma once

#include "output/storage.h"
#include "splitmount.h"

/* Fails with EEXIST if `storage`, whose state directory exists, ignores case and two directories of
 * `plan` differ only in case: the parts of one would replace those of the other. Otherwise returns
 * 0. */
int check_directory_case(struct storage *storage, struct sm_plan *plan, struct sm_error *err);
