/* Sorting and binary search of a string list, in strcmp order. */
#pragma once

#include "base/buffer.h"

static inline int sm_compare_string_pointers(const void *a, const void *b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

static inline void sm_string_list_sort(sm_string_list *list)
{
    SM_SORT(*list, sm_compare_string_pointers);
}

/* `list` must be sorted. */
static inline bool sm_string_list_contains(const sm_string_list *list, const char *text)
{
    return list->count && bsearch((void *)&text, (void *)list->items, list->count, sizeof text,
                                  sm_compare_string_pointers);
}
