/* Merges a sequence of outputs of any kind into one file.
 *
 * Each output is classified by its own decoded content (classify.h), and must be of the same kind
 * and codec as those before it.
 *
 * A plain stream is written as it arrives, once its head has been examined; the first is written
 * even before that if its first line rules out a container. Any other output is spooled until it is
 * complete. An output that is ambiguous or unmergeable then waits in a queue, until a later one
 * decides what it is, or until the end shows that it is the only one. */
#pragma once

#include "gather/bgzf_concat.h"
#include "gather/container_merge.h"
#include "gather/spool.h"
#include "gather/stream_merge.h"

enum sm_output_stage {
    SM_STAGE_BUFFERING, /* the head is incomplete */
    SM_STAGE_STREAMING,
    SM_STAGE_SPOOLING,
    SM_STAGE_COPYING, /* without examination */
};

struct sm_output_merge {
    struct sm_writer writer;
    struct sm_input_profile profile;
    bool concatenates; /* --gather none */

    /* What the outputs so far have decided. The kind is SM_OUTPUT_INCOMPLETE until one has. */
    struct sm_output_class class;
    const struct sm_codec *codec;
    char first_name[PATH_MAX];
    struct sm_header_union header_union; /* may have headers of outputs that are yet to come */
    struct sm_stream_merge stream;
    struct sm_container_merge *container;
    struct sm_compressor *compressor; /* of `container` or `bgzf`, or null */
    struct sm_bgzf_concat bgzf;

    struct sm_spool empty_output; /* compressed; it is the result if no output has content */
    struct sm_spool queue;
    size_t queued_document_count; /* of those that are not blank */
    bool has_queued_records;

    /* The current output. */
    char name[PATH_MAX];
    enum sm_output_stage stage;
    struct sm_buffer head;
    size_t required_head_size;
    bool is_writing_through; /* the head is written as well as buffered */
    bool has_first_line;
    const struct sm_output_class *known_class; /* or null, if the head must show it */
    struct sm_spooled_output spooled;
};

/* Initializes the zeroed `merge`, with `how` and `writer` as in sm_gatherer_open. Returns 0, or -1
 * with `err` filled. Call sm_output_merge_free in both cases. */
SM_MUST_USE int sm_output_merge_init(struct sm_output_merge *merge, const char *how,
                                     struct sm_writer writer, struct sm_error *err);
void sm_output_merge_free(struct sm_output_merge *merge);

/* Adds the next `bytes`, which are not empty, of an output to the struct sm_output_merge at
 * `context`. Returns 0, or -1 with `err` filled. */
SM_MUST_USE int sm_output_merge_add(void *context, struct sm_bytes bytes, struct sm_error *err);

/* Each is as the sm_gatherer function of the same name. The columns of `merge->profile` must be
 * sorted before the first output. */
void sm_output_merge_begin(struct sm_output_merge *merge, const char *name);
SM_MUST_USE int sm_output_merge_end(struct sm_output_merge *merge, struct sm_error *err);
SM_MUST_USE int sm_output_merge_finish(struct sm_output_merge *merge, struct sm_error *err);
SM_MUST_USE int sm_output_merge_abort(struct sm_output_merge *merge, struct sm_error *err);
