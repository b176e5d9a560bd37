/* Deciding whether the line that leads every text output is a header or data.
 *
 * Nothing marks a row of column names, so evidence accumulates over the outputs. The first output
 * is kept whole. From a later one the line is dropped if the evidence so far proves it a header,
 * and kept otherwise; evidence that contradicts a drop is an error, and so is doubt that remains
 * after the last output. Recurrence among the rows is sought only in each output's head. */
#pragma once

#include "gather/input_profile.h"

/* The start of one output, up to and including its possible row of column names. */
struct sm_leading_block {
    size_t names_offset; /* of that row; what precedes it is titles or a preamble */
    size_t size;
    size_t cell_count;
    size_t name_count;       /* of cells that are column names of the input */
    size_t row_count;        /* in the rest of the head */
    size_t recurrence_count; /* of that row among them */
    uint64_t body_hash;
    bool is_input_header;
    bool has_foreign_preamble; /* which does not come from the input's header */
    bool is_delimited;
    bool is_markup; /* it starts as JSON, XML or FASTA does */
    bool has_number;
    bool has_value_name;     /* one of its names is also a value in the input */
    bool has_own_value_name; /* and in that same column */
    bool has_many_rows;
    bool is_typed;     /* it has no number, and the row below has */
    bool is_listing;   /* a name has another name below it, as in "price,7" over "qty,3" */
    bool is_whole_row; /* it follows itself or ends the output, so it starts no longer record */
};

/* Starts zeroed. */
struct sm_leading_line {
    struct sm_buffer text; /* the first output's block */
    struct sm_leading_block evidence;
    size_t output_count;
    size_t dropped_count;
    size_t kept_count;
    size_t deferred_count; /* outputs that were only this line; they can still be restored */
    bool is_data;          /* some output does not start with it */
    bool has_varying_rows;
};

struct sm_leading_context {
    const struct sm_input_profile *profile;
    const char *first_name; /* of the first output */
    const char *name;       /* of the current output */
    bool needs_text_mode;   /* --gather none would fuse lines or leave several EOF blocks */
};

/* Takes the `head` of the next output that is not blank. Sets `*drop_size` to the number of bytes
 * to drop from its start, and appends to `insertion` any deferred lines that must precede it.
 * Returns 0, or -1 with `err` filled (EBADMSG if the outputs contradict each other). */
SM_MUST_USE int sm_leading_line_add(struct sm_leading_line *line,
                                    const struct sm_leading_context *context, struct sm_window head,
                                    size_t *drop_size, struct sm_buffer *insertion,
                                    struct sm_error *err);

/* Follows the last output. Returns 0, or -1 with EBADMSG in `err` if the line is still in doubt. */
SM_MUST_USE int sm_leading_line_finish(const struct sm_leading_line *line,
                                       const struct sm_leading_context *context,
                                       struct sm_error *err);
