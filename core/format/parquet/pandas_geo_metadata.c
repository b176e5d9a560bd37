#include "format/parquet/pandas_geo_metadata.h"

#include "format/json/navigator.h"

#include <stdckdint.h>
#include <xxhash.h>

#define GEO_COLUMNS "\"columns\""
#define GEO_BOX "\"bbox\""
#define GEO_TYPES "\"geometry_types\""

/* Appends the text from `*cursor` up to `stop`. */
static void copy_until(const char **cursor, const char *stop, struct sm_buffer *out)
{
    sm_buffer_add(out, *cursor, (size_t)(stop - *cursor));
    *cursor = stop;
}

static struct sm_bytes find_range(struct sm_bytes text)
{
    struct sm_bytes indexes = sm_json_find_member(text, "\"index_columns\"");

    for (struct sm_json_member index = {}; sm_json_next_member(indexes, &index);)
        if (sm_equals(sm_json_find_member(index.value, "\"kind\""), "\"range\""))
            return index.value;
    return sm_bytes_of("");
}

/* The object's closing brace stops strtoll. */
static bool read_integer(struct sm_bytes object, const char *name, int64_t *number)
{
    struct sm_bytes value = sm_json_find_member(object, name);
    char *end = nullptr;

    errno = 0;
    *number = strtoll(value.data, &end, 10);
    return value.size && !errno && end == value.data + value.size;
}

/* Sets `*stop` to the label after the last of `range`. Returns false on overflow. */
static bool find_stop(const struct sm_row_range *range, int64_t *stop)
{
    return !ckd_mul(stop, range->step, range->rows) && !ckd_add(stop, range->start, *stop);
}

struct sm_row_range sm_pandas_read_range(struct sm_bytes text, uint64_t rows)
{
    struct sm_bytes object = find_range(text);
    struct sm_bytes name = sm_json_find_member(object, "\"name\"");
    struct sm_row_range range = {.rows = rows, .is_named = name.size && !sm_equals(name, "null")};
    int64_t given = 0;
    int64_t stop = 0;
    int64_t excess = 0;

    /* The stored stop may be less than a whole step past the last label. */
    if (!read_integer(object, "\"start\"", &range.start) ||
        !read_integer(object, "\"step\"", &range.step) ||
        !read_integer(object, "\"stop\"", &given) || !find_stop(&range, &stop) ||
        ckd_sub(&excess, stop, given) ||
        !(range.step > 0 ? excess >= 0 && excess < range.step : excess <= 0 && excess > range.step))
        return (struct sm_row_range){.step = 1, .rows = rows};
    if (range.is_named)
        range.name_digest = XXH3_64bits(name.data, name.size);
    return range;
}

bool sm_range_join(struct sm_row_range *range, const struct sm_row_range *next)
{
    int64_t stop = 0;

    if (!range->rows) {
        *range = *next;
        return true;
    }

    bool is_contiguous =
        find_stop(range, &stop) && stop == next->start && range->step == next->step;
    range->rows += next->rows;
    if (is_contiguous && find_stop(range, &stop))
        return true;
    range->start = 0;
    range->step = 1;
    return !range->is_named;
}

void sm_pandas_update_range(struct sm_bytes text, const struct sm_row_range *range,
                            struct sm_buffer *out)
{
    struct sm_bytes object = find_range(text);
    const char *cursor = text.data;
    int64_t stop = 0;

    (void)find_stop(range, &stop);
    for (struct sm_json_member member = {}; sm_json_next_member(object, &member);) {
        const int64_t *number = sm_equals(member.name, "\"start\"")  ? &range->start
                                : sm_equals(member.name, "\"stop\"") ? &stop
                                : sm_equals(member.name, "\"step\"") ? &range->step
                                                                     : nullptr;

        if (!number && (range->is_named || !sm_equals(member.name, "\"name\"")))
            continue;
        copy_until(&cursor, member.value.data, out);
        cursor += member.value.size;
        if (number)
            sm_buffer_printf(out, "%" PRId64, *number);
        else
            sm_buffer_printf(out, "null");
    }
    copy_until(&cursor, text.data + text.size, out);
}

/* Members may be in any order, so their hashes are summed. */
uint64_t sm_geo_hash_columns(struct sm_bytes text, uint64_t *types)
{
    struct sm_bytes columns = sm_json_find_member(text, GEO_COLUMNS);
    uint64_t semantic_hash = 0;

    *types = 0;
    for (struct sm_json_member column = {}; sm_json_next_member(columns, &column);) {
        uint64_t seed = XXH3_64bits(column.name.data, column.name.size);

        for (struct sm_json_member member = {}; sm_json_next_member(column.value, &member);) {
            size_t size = (size_t)(member.value.data - member.name.data) + member.value.size;
            uint64_t digest = XXH3_64bits_withSeed(member.name.data, size, seed);

            if (sm_equals(member.name, GEO_TYPES))
                *types += digest;
            else if (!sm_equals(member.name, GEO_BOX))
                semantic_hash += digest;
        }
    }
    return semantic_hash;
}

void sm_geo_update_columns(struct sm_bytes text, bool mixes_types, struct sm_buffer *out)
{
    struct sm_bytes columns = sm_json_find_member(text, GEO_COLUMNS);
    const char *cursor = text.data;

    for (struct sm_json_member column = {}; sm_json_next_member(columns, &column);) {
        for (struct sm_json_member member = {}; sm_json_next_member(column.value, &member);) {
            const char *end = member.value.data + member.value.size;

            if (sm_equals(member.name, GEO_BOX)) {
                /* Remove one adjacent comma too. */
                bool is_first = member.name.data[-1] == '{' || member.name.data == cursor;

                copy_until(&cursor, member.name.data - !is_first, out);
                cursor = end + (is_first && *end == ',');
            } else if (mixes_types && sm_equals(member.name, GEO_TYPES)) {
                copy_until(&cursor, member.value.data, out);
                sm_buffer_printf(out, "[]");
                cursor = end;
            }
        }
    }
    copy_until(&cursor, text.data + text.size, out);
}
