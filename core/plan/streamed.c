#include "plan/streamed.h"

#include "boundary/segmenter.h"
#include "partition/round_robin.h"
#include "plan/file_group.h"

bool sm_settings_can_stream(const struct sm_settings *settings)
{
    return (!settings->splits || sm_is_copying(settings)) && !settings->maps &&
           !settings->whole_files && !sm_index_set_is_given(&settings->only) &&
           !settings->parsing.paired && !settings->keep_scratch && settings->rules.streams_pipes;
}

static struct sm_segment_limits get_limits(const struct sm_settings *settings, bool is_distributed)
{
    /* The batch reader then sets the size of each segment. This one limits the wait for the head.
     */
    if (sm_is_copying(settings))
        return (struct sm_segment_limits){.size = is_distributed ? 1 : SM_GIB};
    return (struct sm_segment_limits){settings->records, settings->max_bytes,
                                      settings->bounded_split_size};
}

int sm_plan_start_streaming(struct sm_plan *plan, struct sm_pipe *pipe, bool is_distributed,
                            struct sm_error *err)
{
    struct sm_dataset *dataset = plan->own_dataset;

    if (sm_plan_attach(plan, dataset, err) < 0 ||
        !(plan->segmenter = sm_new(1, sizeof *plan->segmenter, err)))
        return -1;
    *plan->segmenter = (struct sm_segmenter){.limits = get_limits(&plan->settings, is_distributed),
                                             .grouping = &plan->grouping,
                                             .group_by = plan->settings.group_by};
    struct sm_file *head_file = sm_new(1, sizeof *head_file, err);

    if (sm_dataset_push_file(dataset, head_file, err) < 0)
        return -1;
    int result = sm_segmenter_open(plan->segmenter, pipe, &dataset->opener, head_file, err);

    if (result <= 0)
        return result;
    return sm_dataset_check_records_at(dataset, err) < 0 ||
                   sm_dataset_compute_totals(dataset, err) < 0 ||
                   sm_plan_add_split(plan, err) < 0 ||
                   sm_plan_add_piece(plan, (struct sm_piece){.file = head_file}, err) < 0
               ? -1
               : 1;
}

void sm_plan_stop_streaming(struct sm_plan *plan)
{
    if (!plan->segmenter)
        return;
    sm_round_robin_free(plan->round_robin);
    sm_dataset_free_files(plan->dataset);
    sm_segmenter_free(plan->segmenter);
    free(plan->segmenter);
}

bool sm_plan_is_streamed(const struct sm_plan *plan)
{
    return (plan->segmenter && !sm_is_copying(&plan->settings)) || plan->parent ||
           plan->defers_sample;
}

bool sm_plan_is_round_robin(const struct sm_plan *plan)
{
    return plan->round_robin;
}

bool sm_plan_has_pipe(const struct sm_plan *plan)
{
    for (size_t i = 0; i < plan->dataset->files.count; i++)
        if (plan->dataset->files.items[i]->source.is_transient)
            return true;
    return plan->segmenter;
}

/* A plan of one segment, with the storage for its arrays. It borrows all else from its parent. */
struct split_plan {
    struct sm_plan plan;
    struct sm_explicit_split split;
    struct sm_piece piece;
};

int sm_plan_next_split(struct sm_plan *plan, struct sm_plan **split_plan, struct sm_error *err)
{
    if (!sm_plan_is_streamed(plan) || plan->parent || plan->defers_sample)
        return sm_fail(err, EINVAL, "sm_plan_next_split needs a streamed plan");
    struct split_plan *created = sm_new(1, sizeof *created, err);
    int result = created ? sm_segmenter_next(plan->segmenter, &created->piece, err) : -1;

    if (result <= 0) {
        free(created);
        return result;
    }
    created->split = (struct sm_explicit_split){
        .index = plan->segmenter->segment_count - 1, .piece_count = 1, .hosts = SM_DEFAULT_HOSTS};
    created->plan = (struct sm_plan){.options = plan->options,
                                     .settings = plan->settings,
                                     .dataset = plan->dataset,
                                     .divided = plan->divided,
                                     .runtime = plan->runtime,
                                     .grouping = plan->grouping,
                                     .parent = plan,
                                     .splits = {&created->split, 1, 1},
                                     .pieces = {&created->piece, 1, 1},
                                     .split_count = 1,
                                     .stored_size = created->piece.length,
                                     .summary = plan->summary};
    *split_plan = &created->plan;
    return 1;
}

void sm_split_plan_free(struct sm_plan *split_plan)
{
    if (!split_plan)
        return;
    split_plan->parent->skipped_records += split_plan->skipped_records;
    sm_file_free(split_plan->pieces.items->file);
    free(split_plan);
}
