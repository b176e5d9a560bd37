/* The `data` and `body` views: the files' own bytes, with or without an envelope. Each function
 * returns 0, or -1 with `err` filled. */
#pragma once

#include "view/extents.h"
#include "view/sink_writer.h"

/* Builds one file from one or more splits. The caller sets the first three members, zeroes the
 * rest, and frees `envelope` and the buffers of `view`. */
struct sm_view_builder {
    struct sm_view *view;          /* of the current split */
    struct sm_sink_writer *output; /* if null, extents are added to `view` instead */
    bool spans_splits;             /* several splits follow one header */
    bool has_header;
    bool has_bytes;
    struct sm_file *header_source; /* supplies the envelope; or null */
    bool ends_header_source;       /* the last piece was its last */
    struct sm_envelope envelope;
    struct sm_split_cursor cursor;
};

/* Adds the split of `builder->view`. */
SM_MUST_USE int sm_byte_view_add_split(struct sm_view_builder *builder, struct sm_error *err);

/* Adds the trailer, after the last split. */
SM_MUST_USE int sm_byte_view_finish(struct sm_view_builder *builder, struct sm_error *err);
