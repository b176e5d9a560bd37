/* Three-way comparisons, which return a negative number, 0 or a positive number. */
#pragma once

#include "base/buffer.h"

/* A qsort(3) comparator for uint64_t, or for structs whose first member is a uint64_t key. */
static inline int sm_compare_leading_uint64(const void *a, const void *b)
{
    uint64_t x = *(const uint64_t *)a;
    uint64_t y = *(const uint64_t *)b;

    return (x > y) - (x < y);
}

/* Compares in bytewise order, in which a prefix comes first. */
static inline int sm_bytes_compare(struct sm_bytes a, struct sm_bytes b)
{
    int order = a.size && b.size ? memcmp(a.data, b.data, MIN(a.size, b.size)) : 0;

    return order ? order : (a.size > b.size) - (a.size < b.size);
}
