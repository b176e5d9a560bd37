/* libsplitmount: splitting a pipe as it arrives.
 *
 * The number of splits is unknown until the pipe ends, so each is returned as a plan of its own,
 * which holds it at position 0. Views and readers work on that plan as on any other. */
#ifndef SPLITMOUNT_STREAM_H
#define SPLITMOUNT_STREAM_H

#include "splitmount.h"

#ifdef __cplusplus
extern "C" {
#endif

/* As sm_plan_open, but if the only input is a pipe, and both the options and its format allow it,
 * reads only until the format is known and returns a streamed plan. A URL whose server cannot
 * serve ranges counts as a pipe.
 *
 * That plan describes the input: its summary, format and header. Its one split has no records.
 * Read the input once, with either sm_plan_next_split or sm_plan_send. The latter calls
 * sink->advance with 0 after each split.
 *
 * Options that reorder read the whole pipe into their scratch copy, and give an ordinary plan. Its
 * dataset has only the pipe's first bytes, so do not pass that to sm_dataset_plan. */
SM_API SM_MUST_USE struct sm_plan *sm_plan_open_stream(const struct sm_options *options,
                                                       struct sm_error *err);

/* As sm_plan_open_stream. But under `by` turns with at most `max_split_count` splits, it may return
 * a round-robin plan, which has read no records. They are available only once, by sm_view_send of
 * each split's SM_VIEW_DATA. Those calls must all run at the same time, each on its own thread. */
SM_API SM_MUST_USE struct sm_plan *sm_plan_open_round_robin(const struct sm_options *options,
                                                            size_t max_split_count,
                                                            struct sm_error *err);
SM_API bool sm_plan_is_round_robin(const struct sm_plan *plan);

/* As sm_plan_open_stream, for a plan whose only use is one sm_plan_send of SM_VIEW_DATA without
 * sink->gather. Under the option `sample` with a percentage, it may return a streamed plan that has
 * read no records: sm_plan_send then draws the sample, and does not hold it in memory. */
SM_API SM_MUST_USE struct sm_plan *sm_plan_open_for_send(const struct sm_options *options,
                                                         struct sm_error *err);

/* Whether an input of `plan` is a pipe, streamed or not, and so cannot be read again. */
SM_API bool sm_plan_has_pipe(const struct sm_plan *plan);

/* True for a streamed plan and for the plans of its splits. Their split_total is 0. */
SM_API bool sm_plan_is_streamed(const struct sm_plan *plan);

/* Reads from the streamed `plan` until its next split is complete. Returns 1 with `*split_plan`, 0
 * at the end of the input, or -1, after which it must not be called again. One thread at a time
 * may call it, and sm_plan_cancel interrupts it.
 *
 * Any thread may use and close `*split_plan`, which must be closed before `plan`. The bytes of open
 * splits that exceed the option `memory` are in a scratch file. */
SM_API SM_MUST_USE int sm_plan_next_split(struct sm_plan *plan, struct sm_plan **split_plan,
                                          struct sm_error *err);

#ifdef __cplusplus
}
#endif

#endif
