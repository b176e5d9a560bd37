#include "partition/reservoir.h"

#include "base/compare.h"

void sm_reservoir_free(struct sm_reservoir *reservoir)
{
    free(reservoir->entries.items);
    sm_buffer_free(&reservoir->bytes);
}

int sm_reservoir_add(struct sm_reservoir *reservoir, struct sm_reservoir_entry entry,
                     const char *data, struct sm_error *err)
{
    sm_buffer_add(&reservoir->bytes, data, entry.size);
    if (sm_buffer_check(&reservoir->bytes, err) < 0 || SM_PUSH(reservoir->entries, err, entry) < 0)
        return -1;
    return reservoir->entries.count / 2 >= MAX(reservoir->capacity, reservoir->pruned_count)
               ? sm_reservoir_prune(reservoir, err)
               : 0;
}

/* Sets `max_draw` to the distinct draw of rank `capacity`, if there are that many. */
static int update_max_draw(struct sm_reservoir *reservoir, struct sm_error *err)
{
    size_t count = reservoir->entries.count;
    SM_AUTO_FREE uint64_t *draws = sm_new(count, sizeof *draws, err);

    if (!draws)
        return -1;
    for (size_t i = 0; i < count; i++)
        draws[i] = reservoir->entries.items[i].draw;
    qsort(draws, count, sizeof *draws, sm_compare_leading_uint64);
    for (size_t i = 0, rank = 0; i < count && rank < reservoir->capacity; i++) {
        rank += i == 0 || draws[i] != draws[i - 1];
        if (rank == reservoir->capacity)
            reservoir->max_draw = draws[i];
    }
    return 0;
}

int sm_reservoir_prune(struct sm_reservoir *reservoir, struct sm_error *err)
{
    size_t count = reservoir->entries.count;

    if (count <= reservoir->capacity)
        return 0;
    if (update_max_draw(reservoir, err) < 0)
        return -1;
    reservoir->entries.count = reservoir->bytes.size = 0;
    for (size_t i = 0, offset = 0; i < count; i++) {
        struct sm_reservoir_entry entry = reservoir->entries.items[i];

        if (entry.draw <= reservoir->max_draw) {
            memmove(reservoir->bytes.data + reservoir->bytes.size, reservoir->bytes.data + offset,
                    entry.size);
            reservoir->bytes.size += entry.size;
            reservoir->entries.items[reservoir->entries.count++] = entry;
        }
        offset += entry.size;
    }
    reservoir->pruned_count = reservoir->entries.count;
    return 0;
}
