#include "plan/reorder_pipe.h"

#include "boundary/segmenter.h"
#include "partition/round_robin.h"
#include "partition/validate.h"
#include "plan/group_by.h"
#include "plan/reorder.h"

/* Of the first segment, in which keys are sampled. */
constexpr size_t FIRST_SEGMENT_SIZE = SM_MIB;

bool sm_settings_can_distribute(const struct sm_settings *settings, size_t max_split_count)
{
    return settings->by == SM_BALANCE_ROUND_ROBIN && !settings->shuffle && !settings->sample.text &&
           settings->splits <= max_split_count;
}

/* The head may end inside a record, so `head_file` exchanges its bytes for the first segment's. */
static int load_first_segment(struct sm_segmenter *segmenter, struct sm_file *head_file,
                              struct sm_error *err)
{
    struct sm_source *head = &head_file->source;
    struct sm_piece piece;

    segmenter->limits.size = FIRST_SEGMENT_SIZE;
    if (sm_segmenter_next(segmenter, &piece, err) < 0)
        return -1;
    void *head_state = head->state;

    head->state = piece.file->source.state;
    head->identity.size = piece.file->source.identity.size;
    piece.file->source.state = head_state;
    sm_file_free(piece.file);
    return 0;
}

/* Each split's piece has no records, and so yields only the header, or the first one's BOM. */
static int add_distributed_splits(struct sm_plan *plan, struct sm_file *head_file,
                                  struct sm_error *err)
{
    uint64_t end = head_file->preamble.size;

    if (sm_reorder_validate(plan->dataset, &plan->settings, err) < 0)
        return -1;
    for (size_t i = 0; i < plan->settings.splits; i++) {
        uint64_t start = i ? end : 0;

        if (sm_plan_add_split(plan, err) < 0 ||
            sm_plan_add_piece(plan, (struct sm_piece){head_file, start, end - start, start, end},
                              err) < 0)
            return -1;
    }
    plan->round_robin = sm_round_robin_new(plan->dataset, &plan->grouping, &plan->settings, err);
    return plan->round_robin ? 0 : -1;
}

int sm_plan_reorder_pipe(struct sm_plan *plan, bool is_distributed, struct sm_error *err)
{
    struct sm_file *head_file = plan->dataset->files.items[0];

    if (sm_file_has_trailer(head_file) || head_file->layout.between.size ||
        (is_distributed && head_file->traits.has_envelope))
        return 0;
    plan->dataset->remainder = plan->segmenter;
    plan->splits.count = plan->pieces.count = plan->split_count = 0;
    if (is_distributed)
        return add_distributed_splits(plan, head_file, err) < 0 ? -1 : 1;
    return load_first_segment(plan->segmenter, head_file, err) < 0 ||
                   sm_plan_divide_copy(plan, err) < 0 ||
                   sm_check_key_in_pipe_copy(plan->divided, plan->settings.key, err) < 0
               ? -1
               : 1;
}
