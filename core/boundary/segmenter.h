/* Cuts a pipe into segments of whole records and groups, reading it once and never looking back
 * beyond the current segment. Under -l and -C the cuts are those of plan/by_records.c.
 *
 * Each segment is a piece of a file of its own, which has the offsets of the whole stream. Only the
 * preamble and the piece's range can be read from that file. */
#pragma once

#include "boundary/pipe_input.h"
#include "boundary/range_iterator.h"

/* Zero all but the first three members. It must not move once open. */
struct sm_segmenter {
    struct sm_segment_limits limits;
    const struct sm_grouping *grouping;
    const char *group_by; /* the text of grouping->key, for messages */
    struct sm_pipe_input input;
    struct sm_grouper grouper; /* its scanner also serves input that is not grouped */
    struct sm_boundary start;  /* of the next segment */
    size_t segment_count;
    bool is_finished;
    bool has_found_key;
};

/* As sm_pipe_input_open. Call sm_segmenter_free whatever the result. */
SM_MUST_USE int sm_segmenter_open(struct sm_segmenter *segmenter, struct sm_pipe *pipe,
                                  const struct sm_open_context *context, struct sm_file *head_file,
                                  struct sm_error *err);
void sm_segmenter_free(struct sm_segmenter *segmenter);

/* Reads until the next segment is complete. Returns 1 with `*piece`, whose file the caller frees
 * with sm_file_free before `segmenter`; 0 at the end; or -1 with `err` filled. As with a file, an
 * empty input has one segment by size, and otherwise none. */
SM_MUST_USE int sm_segmenter_next(struct sm_segmenter *segmenter, struct sm_piece *piece,
                                  struct sm_error *err);
