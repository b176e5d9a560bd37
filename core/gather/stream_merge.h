/* Merging outputs that are streams of records. It decides, from each output's decoded head, which
 * bytes to drop from its start and which to insert before it; the caller does the writing. */
#pragma once

#include "format/csv/quoting_compatibility.h"
#include "gather/classify.h"
#include "gather/header_compare.h"
#include "gather/header_union.h"
#include "gather/leading_line.h"
#include "gather/order_check.h"

/* How the outputs so far end. */
struct sm_stream_tail {
    char bytes[16];
    size_t size;
    uint64_t output_size; /* of the last output */
    uint64_t max_output_size;
    bool has_lines; /* some output has a line terminator */
    bool has_fused; /* two outputs were concatenated in the middle of a line */
};

/* Starts zeroed, except for `header_union` and `context`, whose strings the caller keeps current.
 */
struct sm_stream_merge {
    struct sm_leading_context context;
    struct sm_header_union *header_union;
    size_t output_count; /* of those that are not blank */
    struct sm_output_class first_class;
    struct sm_header first_header; /* signed, or the input's; its text is empty if there is none */
    struct sm_buffer first_header_text;
    /* The comment below the first header, if it may be an edited line of the input's header. */
    struct sm_buffer doubtful_comment;
    size_t doubtful_comment_count; /* of outputs that have it there */
    struct sm_leading_line leading_line;
    struct sm_csv_quoting_constraints quoting_constraints;
    struct sm_order_check order;
    struct sm_stream_tail tail;
    struct sm_bytes terminator;
    bool allows_fasta_section; /* GFF3 */
    bool has_fasta_section;

    /* The edit for the current output. */
    struct sm_buffer insertion;
    size_t drop_size;
    size_t unobserved_header_size;
};

void sm_stream_merge_free(struct sm_stream_merge *merge);

/* Returns whether the first output may need an edit, and so cannot be written as it arrives. */
bool sm_stream_merge_edits_first(const struct sm_stream_merge *merge);

/* Takes the decoded `head` of the next output, which is of `class`. Returns SM_DONE with
 * `merge->insertion` and `merge->drop_size` set; SM_MORE, with nothing changed, if a longer head is
 * needed; or SM_FAILED with `err` filled (EBADMSG if it cannot follow the earlier outputs). */
enum sm_verdict sm_stream_merge_begin(struct sm_stream_merge *merge,
                                      const struct sm_output_class *class, struct sm_window head,
                                      struct sm_error *err);

/* Returns whether sm_stream_merge_observe needs the current output, which may cost decoding it. */
bool sm_stream_merge_needs_content(const struct sm_stream_merge *merge);

/* Takes the next decoded `bytes` of the current output, from its first byte on. */
void sm_stream_merge_observe(struct sm_stream_merge *merge, struct sm_bytes bytes);

/* Follows the last output. Returns 0, or -1 with EBADMSG in `err` if doubt remains. */
SM_MUST_USE int sm_stream_merge_finish(const struct sm_stream_merge *merge, struct sm_error *err);
