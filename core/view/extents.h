/* The view type, and the extents that map its offsets to data. */
#pragma once

#include "view/split_cursor.h"

/* A span of the view, which ends where the next begins. */
struct sm_view_extent {
    uint64_t view_offset;
    const char *literal; /* if null, `file` and `from` apply */
    struct sm_file *file;
    struct sm_position from;
    /* In rendered views, the records that it is made from. */
    struct sm_position to;
    uint64_t key_offset;
    bool opens_file;
};

struct sm_view {
    struct sm_split_ref split_ref;
    enum sm_view_kind kind;
    /* Optional, with SM_VIEW_MANIFEST: appends another report on the whole plan in its place. */
    int (*render)(struct sm_plan *plan, struct sm_buffer *out, struct sm_error *err);
    /* Optional, when streaming: the header of several files, in place of the first one's. */
    struct sm_bytes merged_header;
    /* Generated while the view is measured or streamed. */
    struct sm_buffer text;   /* of info.json, the manifest, or a trailer */
    struct sm_buffer header; /* if it differs from the file's own */

    struct sm_once sized; /* fills the fields below */
    uint64_t size;        /* of the extents */
    SM_ARRAY(struct sm_view_extent) extents;
    uint64_t page_owner; /* in rendered views; a page is an extent */
    bool is_direct;
    bool is_bgzf;
};

static inline bool sm_view_is_data(const struct sm_view *view)
{
    return view->kind == SM_VIEW_DATA || view->kind == SM_VIEW_BODY;
}

SM_MUST_USE static inline int sm_view_add_extent(struct sm_view *view, struct sm_view_extent extent,
                                                 uint64_t size, struct sm_error *err)
{
    extent.view_offset = view->size;
    view->size += size;
    view->is_direct &= !extent.file || (sm_view_is_data(view) && !extent.file->stream.codec);
    return SM_PUSH(view->extents, err, extent);
}
