/* Reads the splits of a streamed plan on a thread of its own, one ahead of the workers. So the
 * producer keeps running while every worker is busy, and is blocked once that split is complete. */
#pragma once

#include "splitmount_stream.h"

/* Any number of threads may share one. */
struct split_stream;

/* Starts reading `plan`. Returns the stream, or null with `err` filled. */
struct split_stream *split_stream_start(struct sm_plan *plan, struct sm_error *err);

/* Waits for the next split, and returns its plan, which the caller closes. Returns null at the end
 * of the input, after a read error, or after split_stream_stop. */
struct sm_plan *split_stream_take(struct split_stream *stream);

/* Makes current and future split_stream_take calls return null. */
void split_stream_stop(struct split_stream *stream);

/* Sets `*split_count` to the number of splits taken. Returns 1 if those are the whole input, 0 if
 * not, or -1 with `err` filled if reading failed before split_stream_stop. */
int split_stream_get_result(struct split_stream *stream, size_t *split_count, struct sm_error *err);

/* Cancels the plan, joins the thread and frees `stream`, which may be null. */
void split_stream_free(struct split_stream *stream);
