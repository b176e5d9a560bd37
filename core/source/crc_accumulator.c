/* A CRC is linear: that of the whole is the XOR of its parts' CRCs, each times x to the power of
 * the number of bits after the part. So parts can come in any order, provided that each comes once.
 */
#include "source/crc_accumulator.h"

#include "base/binary_search.h"
#include "base/crc.h"
#include "base/lock_guard.h"

enum { MAX_INTERVALS = 16384 };

/* The number of intervals that start at or before `offset`. Requires the lock. */
static size_t count_intervals_before(const struct sm_crc_accumulator *accumulator, uint64_t offset)
{
    SM_PARTITION_POINT(count, accumulator->counted.count,
                       accumulator->counted.items[i].start <= offset)
    return count;
}

/* Requires the lock. */
static struct sm_interval find_gap(const struct sm_crc_accumulator *accumulator,
                                   struct sm_interval within)
{
    size_t next = count_intervals_before(accumulator, within.start);

    if (next)
        within.start = MIN(MAX(within.start, accumulator->counted.items[next - 1].end), within.end);
    if (next < accumulator->counted.count)
        within.end = MIN(within.end, accumulator->counted.items[next].start);
    return within;
}

/* `part` must be a gap. Requires the lock. */
static int insert_interval(struct sm_crc_accumulator *accumulator, struct sm_interval part,
                           uint32_t partial_crc, struct sm_error *err)
{
    auto list = &accumulator->counted;
    /* `part` absorbs the intervals that adjoin it, which are those in [first, end). */
    size_t first = count_intervals_before(accumulator, part.start);
    size_t end = first;

    if (first && list->items[first - 1].end == part.start)
        part.start = list->items[--first].start;
    if (end < list->count && list->items[end].start == part.end)
        part.end = list->items[end++].end;
    size_t later_count = list->count - end;

    if (first == end && part.start && list->count >= MAX_INTERVALS)
        return 0;
    if (first == end && SM_PUSH(*list, err, part) < 0)
        return -1;
    memmove(list->items + first + 1, list->items + end, later_count * sizeof part);
    list->items[first] = part;
    list->count = first + 1 + later_count;
    accumulator->crc ^= partial_crc;
    return 0;
}

struct sm_interval sm_crc_accumulator_find_gap(struct sm_crc_accumulator *accumulator,
                                               struct sm_interval within)
{
    SM_LOCK_GUARD(&accumulator->lock);
    return find_gap(accumulator, within);
}

int sm_crc_accumulator_add(struct sm_crc_accumulator *accumulator, struct sm_bytes bytes,
                           uint64_t offset, struct sm_error *err)
{
    struct sm_interval rest = {offset, offset + bytes.size};

    for (;;) {
        struct sm_interval part = sm_crc_accumulator_find_gap(accumulator, rest);
        if (part.start == part.end)
            return 0;
        const uint8_t *data = (const uint8_t *)bytes.data + (part.start - offset);
        uint32_t partial_crc = sm_shift_crc32(crc32_gzip_refl(0, data, part.end - part.start),
                                              accumulator->size - part.end);

        SM_LOCK_GUARD(&accumulator->lock);
        /* Another thread may have counted some of it meanwhile. */
        struct sm_interval gap = find_gap(accumulator, part);
        if (gap.start != part.start || gap.end != part.end)
            continue;
        if (insert_interval(accumulator, part, partial_crc, err) < 0)
            return -1;
        rest.start = part.end;
    }
}

bool sm_crc_accumulator_get_crc(struct sm_crc_accumulator *accumulator, uint32_t *crc)
{
    SM_LOCK_GUARD(&accumulator->lock);
    struct sm_interval gap = find_gap(accumulator, (struct sm_interval){0, accumulator->size});
    *crc = accumulator->crc;
    return gap.start == gap.end;
}

void sm_crc_accumulator_free(struct sm_crc_accumulator *accumulator)
{
    free(accumulator->counted.items);
}
