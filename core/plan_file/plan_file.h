/* Plan serialization: JSON descriptions of splits, the saved plan, and the TSV manifest. */
#pragma once

#include "plan/plan.h"

/* Version 1 stores no dialects or file metadata, and implies rules 1. */
constexpr int SM_PLAN_VERSION = 2;

/* Appends to `out` one JSON line that describes the split at position `split`. A reordered or
 * sampled split depends on all input files, which are listed only if `lists_inputs`. */
void sm_describe_split(const struct sm_plan *plan, size_t split, bool lists_inputs,
                       struct sm_buffer *out);
/* Appends to `out` the key of that split, if it has one, escaped as by sm_escape. */
void sm_append_split_key(const struct sm_plan *plan, size_t split, struct sm_buffer *out);
/* Appends to `out` a TSV table with one row for each piece of `plan`. */
void sm_describe_manifest(const struct sm_plan *plan, struct sm_buffer *out);

/* Fills `plan`, which has only options, from the saved plan or split descriptions in `text`, and
 * opens its dataset. `name` is for error messages. Returns 0, or -1 with `err` filled. */
SM_MUST_USE int sm_plan_load(struct sm_plan *plan, const char *name, struct sm_bytes text,
                             struct sm_error *err);
