/* Helpers shared by random-access reads and streaming of views. */
#pragma once

#include "view/extents.h"

static inline bool sm_view_is_text(const struct sm_view *view)
{
    return view->kind == SM_VIEW_INFO || view->kind == SM_VIEW_MANIFEST;
}

/* Returns 0 if the plan has the split, mate and kind of `view`, or -1 with EINVAL. */
SM_MUST_USE int sm_view_check_kind(const struct sm_view *view, struct sm_error *err);

/* Appends the contents of `view`, for which sm_view_is_text holds, to `out`. Returns 0, or -1
 * with `err` filled. */
SM_MUST_USE int sm_view_describe(const struct sm_view *view, struct sm_buffer *out,
                                 struct sm_error *err);

/* Whether its bytes are wrapped in BGZF blocks. */
bool sm_view_is_bgzf(const struct sm_view *view);
