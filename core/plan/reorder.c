#include "plan/reorder.h"

#include "partition/partition.h"
#include "partition/validate.h"
#include "plan/group_by.h"
#include "plan/partition_columns.h"
#include "plan/partitions.h"
#include "plan/planner.h"
#include "plan/sample.h"

/* Creates or finds the reordered copy, and sets `plan->divided` to it. Returns 0 or -1. */
static int open_copy(struct sm_plan *plan, bool is_saved_plan, struct sm_error *err)
{
    const struct sm_settings *settings = &plan->settings;
    const char *option = settings->partition_by ? "--partition-by" : "--key";
    const char *text = settings->partition_by ? settings->partition_by : settings->key;
    struct sm_key *key = text ? sm_key_compile(option, text, err) : nullptr;

    if ((key || !text) && sm_reorder_validate(plan->dataset, settings, err) == 0 &&
        sm_dataset_check_key(plan->dataset, key, option, text, err) == 0 &&
        sm_dataset_check_key(plan->dataset, plan->grouping.key, "--group-by", settings->group_by,
                             err) == 0)
        plan->reordering = sm_reordering_open(plan->dataset, settings, &plan->grouping, key,
                                              is_saved_plan || settings->keep_scratch, err);
    sm_key_free(key);
    if (!plan->reordering)
        return -1;
    plan->divided = &plan->reordering->copy;
    return sm_plan_name_partitions(plan, err);
}

int sm_plan_divide_copy(struct sm_plan *plan, struct sm_error *err)
{
    const struct sm_file *const *boundary = plan->dataset->totals.partition_boundary;
    bool is_reordering = sm_is_reordering(&plan->settings);

    /* The keys of --partition-by start with the input's partition. */
    if (is_reordering && boundary[0] && (!plan->settings.partition_by || plan->settings.shuffle) &&
        sm_check_partition_columns(plan->dataset, boundary[0], boundary[1], "reordering",
                                   "take one partition at a time", err) < 0)
        return -1;
    if (sm_plan_sample(plan, err) < 0 || (is_reordering && open_copy(plan, false, err) < 0))
        return -1;
    if (is_reordering && plan->reordering->has_partitions)
        return sm_plan_add_partitions(plan, err);
    if (sm_plan_divide(plan, err) < 0)
        return -1;
    /* The plan's digest covers each piece only if the splits are explicit. */
    return sm_plan_select(plan, &(struct sm_index_set){}, err);
}

int sm_plan_restore_reordering(struct sm_plan *plan, const char *name, struct sm_error *err)
{
    if (open_copy(plan, true, err) < 0)
        return -1;

    const struct sm_reordering *reordering = plan->reordering;
    size_t partition_count = sm_reordering_count_partitions(reordering);
    bool fits = !reordering->has_partitions || sm_has_two_levels(&plan->settings) ||
                partition_count == plan->split_total;

    for (size_t i = 0; reordering->has_partitions && i < plan->splits.count; i++)
        fits &= plan->splits.items[i].partition < partition_count;
    for (size_t i = 0; i < plan->pieces.count; i++) {
        struct sm_piece *piece = &plan->pieces.items[i];

        piece->file = plan->divided->files.items[sm_get_column(plan->divided, i)];
        fits &= piece->start + piece->length <= piece->file->source.identity.size;
    }
    return fits ? 0 : sm_fail_in(err, EBADMSG, name, "its splits are not those of its input");
}
