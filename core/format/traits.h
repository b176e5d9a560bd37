/* Format traits: properties of a file that shared code branches on, derived once from its layout.
 */
#pragma once

#include "format/builtin_hooks.h"
#include "format/common/rules.h"
#include "format/envelope.h"

struct sm_format_traits {
    bool is_lines;     /* each record ends with a one-byte LF */
    bool can_reorder;  /* records are self-contained, so --key and --shuffle can move them */
    bool has_envelope; /* a split needs a trailer, sync markers or BGZF blocks to be a valid file */
    bool is_json_lines;
    /* As in struct sm_builtin_hooks. */
    bool is_delimited;
    size_t max_group_size;
};

/* Returns whether the files of `format`, which may be null, are containers that cannot be
 * concatenated. */
static inline bool sm_format_is_container(const struct sm_format *format)
{
    return format && (format->close || format->opaque);
}

/* Returns the traits of a file. `layout` is the result of `format`'s `header` under `options`. */
static inline struct sm_format_traits sm_compute_traits(const struct sm_format *format,
                                                        const struct sm_layout *layout,
                                                        const struct sm_format_options *options)
{
    const struct sm_builtin_hooks *hooks = sm_get_builtin_hooks(format->name);
    bool has_blocks =
        format->has_contents || layout->marker_size || (format->opaque && layout->has_trailer);
    /* BGZF blocks are written anew, but the header must not keep a false sort order. */
    bool can_repack = layout->packed && sm_get_rules(options).rewrites_sam_header;

    return (struct sm_format_traits){
        .is_lines = layout->lead == 1 && sm_equals(layout->ending, "\n"),
        /* Binary records below a header may be stored in blocks, or depend on earlier records. */
        .can_reorder =
            !has_blocks && (can_repack || layout->terminator.size || layout->has_trailer ||
                            !layout->header_size || options->record_length),
        .has_envelope = sm_layout_has_envelope(layout),
        .is_json_lines = hooks->has_json_records && !hooks->has_record_path,
        .is_delimited = hooks->is_delimited,
        .max_group_size = hooks->max_group_size,
    };
}
