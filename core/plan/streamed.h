/* Plans of a pipe that is split as it arrives; see splitmount_stream.h. */
#pragma once

#include "plan/plan.h"
#include "source/pipe.h"
#include "splitmount_stream.h"

/* Whether each split under `settings` depends only on the input before its end, or the records are
 * reordered in one pass. */
bool sm_settings_can_stream(const struct sm_settings *settings);

/* Makes `plan`, whose own_dataset has no files, the streamed plan of `pipe`. `is_distributed` is as
 * in sm_plan_reorder_pipe. Returns 1; 0 if the format needs the whole input, with the bytes that
 * were read in pipe->consumed; or -1 with `err` filled. */
SM_MUST_USE int sm_plan_start_streaming(struct sm_plan *plan, struct sm_pipe *pipe,
                                        bool is_distributed, struct sm_error *err);

/* Frees plan->segmenter, if any, and the file of the dataset that refers to it. */
void sm_plan_stop_streaming(struct sm_plan *plan);

/* Frees a plan from sm_plan_next_split. Accepts null. */
void sm_split_plan_free(struct sm_plan *split_plan);
