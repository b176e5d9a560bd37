/* The directory, part number and key of each split. */
#include "base/binary_search.h"
#include "base/compare.h"
#include "dataset/hive_partitions.h"
#include "plan/partition_columns.h"
#include "plan/plan.h"
#include "splitmount_output.h"

bool sm_plan_has_partitioned_input(const struct sm_plan *plan)
{
    return plan->dataset->is_partitioned;
}

bool sm_plan_has_directories(const struct sm_plan *plan)
{
    return plan->divided->is_partitioned || sm_assigns_directories(&plan->settings);
}

bool sm_plan_has_two_levels(const struct sm_plan *plan)
{
    return sm_has_two_levels(&plan->settings);
}

const char *sm_split_get_directory(const struct sm_plan *plan, size_t split)
{
    if (plan->directories.count)
        return plan->directories.items[plan->splits.items[split].partition];
    return plan->dataset->is_partitioned
               ? sm_file_get_partition(sm_split_get_header_source(plan, split))
               : "";
}

size_t sm_split_get_part_number(const struct sm_plan *plan, size_t split)
{
    return plan->directories.count ? plan->splits.items[split].part_number
                                   : sm_plan_get_split(plan, split).index;
}

/* The values of --key are sorted, and sets are in the order of --weights. */
size_t sm_plan_find_key(const struct sm_plan *plan, struct sm_bytes key)
{
    bool is_sorted = !plan->settings.weights.count;

    if (!plan->keys.count)
        return plan->split_count;
    SM_PARTITION_POINT(split, plan->split_count,
                       is_sorted && sm_bytes_compare(sm_split_get_key(plan, i), key) < 0)
    while (split < plan->split_count && !sm_bytes_equal(sm_split_get_key(plan, split), key))
        split = is_sorted ? plan->split_count : split + 1;
    return split;
}

int sm_plan_check_one_partition(const struct sm_plan *plan, const char *action, const char *remedy,
                                struct sm_error *err)
{
    const struct sm_file *const *boundary = plan->dataset->totals.partition_boundary;
    const struct sm_file *first = nullptr;

    /* Records keep the columns of --partition-by, so only the input's partitions can be lost. */
    if (!plan->dataset->is_partitioned)
        return 0;
    if (plan->settings.partition_by && boundary[0])
        return sm_check_partition_columns(plan->dataset, boundary[0], boundary[1], action, remedy,
                                          err);
    for (size_t split = 0; split < plan->split_count; split++) {
        const struct sm_file *file = sm_split_get_header_source(plan, split);

        if (file->is_empty)
            continue;
        first = first ? first : file;
        if (!sm_files_share_partition(first, file))
            return sm_check_partition_columns(plan->dataset, first, file, action, remedy, err);
    }
    return 0;
}
