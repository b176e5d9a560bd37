/* The CRC of a stored zip member covers all of it, so a reader of one part cannot check it. */
#pragma once

#include "splitmount.h"

/* Returns true if any file of `plan` is an uncompressed zip member. */
bool has_stored_members(const struct sm_plan *plan);

/* Reads the unread bytes of each stored member whose last split is in `plan`, and fails if its CRC
 * is wrong. Call it before a mount of the plan stops, which cancels the plan. */
SM_MUST_USE int verify_stored_members(struct sm_plan *plan, struct sm_error *err);
