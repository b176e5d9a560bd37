/* Binary search over a sorted sequence. */
#pragma once

#include <stddef.h>

/* Declares `result` as the number of leading indexes, below `count`, for which `condition` holds.
 * The condition names the index `i`, and once false stays false. */
#define SM_PARTITION_POINT(result, count, condition)                                               \
    size_t result = 0; /* NOLINT(bugprone-macro-parentheses): it is being declared */              \
    for (size_t high_ = (count); (result) < high_;) {                                              \
        size_t i = (result) + (high_ - (result)) / 2;                                              \
        if (condition)                                                                             \
            (result) = i + 1;                                                                      \
        else                                                                                       \
            high_ = i;                                                                             \
    }
