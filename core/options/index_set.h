/* The set of split indexes that --only selects. */
#pragma once

#include "base/buffer.h"

struct sm_series {
    uint64_t first; /* the sort key, so it must be the first member */
    uint64_t last;  /* UINT64_MAX if it has no end */
    uint64_t step;
};

/* A zero-initialized set contains every index. */
struct sm_index_set {
    SM_ARRAY(struct sm_series) ranges; /* with a step of 1; sorted */
    SM_ARRAY(struct sm_series) strided;
};

/* Adds the indexes in `text`, such as "3", "0-7,12", "5-" or "3::8", to `selection`. Returns 1, 0
 * if `text` is invalid, or -1 with `err` filled. */
SM_MUST_USE int sm_index_set_parse(struct sm_index_set *selection, const char *text,
                                   struct sm_error *err);
void sm_index_set_free(struct sm_index_set *selection);

static inline bool sm_index_set_is_given(const struct sm_index_set *selection)
{
    return selection->ranges.count || selection->strided.count;
}

bool sm_index_set_contains(const struct sm_index_set *selection, uint64_t index);

/* Returns 0, or -1 with EINVAL if `selection` names an index of `total` or more. Strided series may
 * match nothing, so that a fixed number of tasks can share any plan. */
SM_MUST_USE int sm_index_set_check(const struct sm_index_set *selection, size_t total,
                                   struct sm_error *err);

/* Parses decimal digits into `*number` and advances `*text`. Returns false if there are none.
 * Overflow saturates at a value above every option's limit. */
bool sm_read_number(const char **text, uint64_t *number);
