#include "options/index_set.h"

#include "base/binary_search.h"
#include "base/compare.h"

#include <ctype.h>

bool sm_read_number(const char **text, uint64_t *number)
{
    char *end = nullptr;

    if (!isdigit((unsigned char)**text))
        return false;
    *number = MIN(strtoull(*text, &end, 10), UINT64_MAX - 1);
    *text = end;
    return true;
}

static bool read_series(const char **text, struct sm_series *series)
{
    *series = (struct sm_series){.last = UINT64_MAX, .step = 1};
    if (!sm_read_number(text, &series->first))
        return false;
    if (strncmp(*text, "::", 2) == 0) {
        *text += 2;
        return sm_read_number(text, &series->step) && series->step > 0;
    }
    if (**text != '-') {
        series->last = series->first;
        return true;
    }
    ++*text;
    return !sm_read_number(text, &series->last) || series->last >= series->first;
}

int sm_index_set_parse(struct sm_index_set *selection, const char *text, struct sm_error *err)
{
    do {
        const char *start = text;
        struct sm_series series;

        if (!read_series(&text, &series) || (*text && *text != ','))
            return 0;
        if (memchr(start, ':', (size_t)(text - start)) ? SM_PUSH(selection->strided, err, series)
                                                       : SM_PUSH(selection->ranges, err, series))
            return -1;
    } while (*text++);

    struct sm_series *ranges = selection->ranges.items;
    SM_SORT(selection->ranges, sm_compare_leading_uint64);
    /* Make `last` non-decreasing, so that a lookup needs only the last series that starts at or
     * before the index. */
    for (size_t i = 1; ranges && i < selection->ranges.count; i++)
        ranges[i].last = MAX(ranges[i].last, ranges[i - 1].last);
    return 1;
}

void sm_index_set_free(struct sm_index_set *selection)
{
    free(selection->ranges.items);
    free(selection->strided.items);
}

bool sm_index_set_contains(const struct sm_index_set *selection, uint64_t index)
{
    const struct sm_series *ranges = selection->ranges.items;

    for (size_t i = 0; i < selection->strided.count; i++) {
        const struct sm_series *series = &selection->strided.items[i];
        if (index >= series->first && (index - series->first) % series->step == 0)
            return true;
    }
    SM_PARTITION_POINT(started, selection->ranges.count, ranges[i].first <= index)
    return !sm_index_set_is_given(selection) || (started && index <= ranges[started - 1].last);
}

int sm_index_set_check(const struct sm_index_set *selection, size_t total, struct sm_error *err)
{
    for (size_t i = 0; i < selection->ranges.count; i++) {
        const struct sm_series *series = &selection->ranges.items[i];
        uint64_t highest = series->last == UINT64_MAX ? series->first : series->last;

        if (highest >= total)
            return sm_fail(err, EINVAL,
                           "--only names split %" PRIu64 ", but there %s %zu, numbered from 0",
                           highest, total == 1 ? "is" : "are", total);
    }
    return 0;
}
