/* The overview of a dataset, and its two renderings. */
#pragma once

#include "info/file_groups.h"

/* Text describes this many groups, and sums up the rest. */
enum { SM_MAX_SHOWN_GROUPS = 20 };

struct sm_overview {
    const struct sm_dataset *dataset;
    struct sm_info_groups groups;
    size_t examined_count; /* of the first groups */
};

/* Each appends `overview` to `out`. */
void sm_overview_render_text(const struct sm_overview *overview, size_t width, bool has_color,
                             struct sm_buffer *out);
void sm_overview_render_json(const struct sm_overview *overview, struct sm_buffer *out);

static inline const char *sm_info_group_get_format_name(const struct sm_info_group *group)
{
    return group->files[0]->is_empty ? "empty" : group->files[0]->format->name;
}
