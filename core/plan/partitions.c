#include "plan/partitions.h"

#include "base/decimal.h"
#include "base/key_name.h"
#include "partition/partition.h"
#include "plan/by_records.h"

/* ---- Names ------------------------------------------------------------------------------- */

/* Appends the directory of partition `index`, which is not a Hive partition, to `out`. The Hive
 * partition that all the input shares goes below it, so that each set or key is a table. */
static void append_directory(const struct sm_plan *plan, size_t index, struct sm_buffer *out)
{
    const char *input_partition = plan->divided->files.items[0]->partition;
    char name[SM_KEY_NAME_SIZE];

    if (plan->keys.count)
        sm_buffer_printf(out, "%s", sm_encode_key_name(name, plan->keys.items[index], index));
    else
        sm_buffer_printf(out, "%0*zu",
                         sm_get_index_width(sm_reordering_count_partitions(plan->reordering)),
                         index);
    if (input_partition)
        sm_buffer_printf(out, "/%s", input_partition);
}

int sm_plan_name_partitions(struct sm_plan *plan, struct sm_error *err)
{
    const struct sm_settings *settings = &plan->settings;
    const sm_string_list *set_names = &settings->weights.names;
    [[gnu::cleanup(sm_buffer_free)]] struct sm_buffer directory = {};

    for (size_t i = 0; i < sm_reordering_count_partitions(plan->reordering); i++) {
        struct sm_bytes key = set_names->count ? sm_bytes_of(set_names->items[i])
                                               : sm_reordering_get_key(plan->reordering, i);

        if (sm_names_partitions_by_key(settings) && SM_PUSH(plan->keys, err, key) < 0)
            return -1;
        if (!sm_assigns_directories(settings))
            continue;
        directory.size = 0;
        if (settings->partition_by)
            sm_buffer_printf(&directory, "%.*s", (int)key.size, key.data);
        else
            append_directory(plan, i, &directory);
        if (sm_buffer_check(&directory, err) < 0 ||
            sm_string_list_add(&plan->directories, directory.data, err) < 0)
            return -1;
    }
    return 0;
}

/* ---- Splits ------------------------------------------------------------------------------ */

/* As in any file, the first piece that has records starts at 0, and the last includes the
 * trailer. */
static struct sm_piece get_piece(const struct sm_plan *plan, size_t mate, size_t partition)
{
    struct sm_file *file = plan->divided->files.items[mate];
    struct sm_boundary first = sm_reordering_get_start(plan->reordering, mate, partition);
    struct sm_boundary last = sm_reordering_get_start(plan->reordering, mate, partition + 1);
    uint64_t start = first.records ? first.offset : 0;
    uint64_t end = last.records ? last.offset : 0;
    size_t partition_count = sm_reordering_count_partitions(plan->reordering);
    uint64_t record_count =
        sm_reordering_get_start(plan->reordering, mate, partition_count).records;
    bool has_trailer = sm_file_has_trailer(file) && plan->settings.rules.reorders_losslessly &&
                       end > start && last.records == record_count;

    return (struct sm_piece){file, start, (has_trailer ? file->source.identity.size : end) - start,
                             start, end};
}

/* Whether the offsets alone prove that `partition` is one split, so that it needs no scan. */
static bool is_one_split(const struct sm_plan *plan, size_t partition)
{
    const struct sm_settings *settings = &plan->settings;
    struct sm_boundary start = sm_reordering_get_start(plan->reordering, 0, partition);
    struct sm_boundary end = sm_reordering_get_start(plan->reordering, 0, partition + 1);

    if (!sm_has_two_levels(settings) || start.records == end.records)
        return true;
    if (settings->records)
        return end.records - start.records <= settings->records;
    if (settings->part_size)
        return end.offset - start.offset <= settings->part_size;
    for (size_t mate = 0; mate < sm_plan_get_mate_count(plan); mate++) {
        const struct sm_file *file = plan->divided->files.items[mate];
        uint64_t size = sm_reordering_get_start(plan->reordering, mate, partition + 1).offset -
                        sm_reordering_get_start(plan->reordering, mate, partition).offset;

        if (sm_file_has_trailer(file) || file->layout.packed ||
            file->preamble.size + size > settings->max_bytes)
            return false;
    }
    return true;
}

static int add_partition(struct sm_plan *plan, size_t partition, struct sm_error *err)
{
    size_t mate_count = sm_plan_get_mate_count(plan);
    uint64_t end_record = sm_reordering_get_start(plan->reordering, 0, partition + 1).records;
    struct sm_boundary starts[SM_MAX_MATES];

    if (is_one_split(plan, partition)) {
        int result = sm_plan_add_split(plan, err);

        for (size_t mate = 0; result == 0 && mate < mate_count; mate++)
            result = sm_plan_add_piece(plan, get_piece(plan, mate, partition), err);
        return result;
    }
    for (size_t mate = 0; mate < mate_count; mate++)
        starts[mate] = sm_reordering_get_start(plan->reordering, mate, partition);
    return sm_divide_range(plan, starts, end_record, err);
}

int sm_plan_add_partitions(struct sm_plan *plan, struct sm_error *err)
{
    for (size_t i = 0; i < sm_reordering_count_partitions(plan->reordering); i++) {
        size_t first = plan->splits.count;

        if (add_partition(plan, i, err) < 0)
            return -1;
        for (size_t position = first; position < plan->splits.count; position++) {
            plan->splits.items[position].partition = (uint32_t)i;
            plan->splits.items[position].part_number = (uint32_t)(position - first);
        }
    }
    return 0;
}
