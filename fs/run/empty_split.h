/* Detects a split with no records by reading its first bytes. */
#pragma once

#include "common/split_iterator.h"

/* Returns true if `mate` of `split` has no records. On a read error it returns false; reading the
 * split reports that. The plan must not be round-robin, as its records can be read only once. */
bool is_empty_split(const struct split *split, enum sm_mate mate);
