/* The format registry: the built-in formats, the plug-in, and format detection. */
#pragma once

#include "format/builtin_list.h"
#include "format/common/parser_context.h"

/* The formats that one plan can use: the built-in ones and its plug-in. Constant once open. */
struct sm_formats;

/* `name` is --format, `plugin_path` --plugin and `record_start` --record-start; each may be
 * null. `options` is copied, but the bytes that it points to must outlive the result. Returns null
 * with `err` filled on failure: EINVAL for conflicting options. */
SM_MUST_USE struct sm_formats *sm_formats_open(const char *name, const char *plugin_path,
                                               const char *record_start,
                                               const struct sm_format_options *options,
                                               struct sm_error *err);
void sm_formats_close(struct sm_formats *formats);

/* Returns the resolved options, for sm_parser_context_init. */
const struct sm_format_options *sm_formats_get_options(const struct sm_formats *formats);

/* Returns false if `format` has only `parse`, and relies on the text reader to find records. */
static inline bool sm_can_find_records(const struct sm_format *format)
{
    return format->next || format->has_contents;
}

/* Returns the format that the options force on every file, or null if each file's is
 * detected. */
const struct sm_format *sm_formats_get_forced(const struct sm_formats *formats);

bool sm_formats_is_plugin(const struct sm_formats *formats, const struct sm_format *format);

/* Returns the format called `name`, or null if the options exclude it. */
const struct sm_format *sm_formats_find_by_name(const struct sm_formats *formats, const char *name);

struct sm_probe {
    struct sm_bytes name;  /* the file's base name, without its codec's extension */
    struct sm_window head; /* decoded; may be empty */
    struct sm_bytes tail;  /* the last 4 KiB of a plain file; empty for a compressed one */

    const struct sm_format *pinned_format; /* what a saved plan says; each may be null */
    const struct sm_layout *pinned_layout;
    struct sm_bytes input_header; /* as in struct sm_parser */
    const struct sm_stored *file; /* if it is plain, and can be read at random */
    sm_row_groups *row_groups;    /* receives the row groups, if `file` is set */

    const struct sm_format *format; /* the results; `format` is set whatever the status */
    struct sm_layout layout;
    struct sm_parse_error error; /* after SM_FAILED */
};

/* Detects the format of `probe`, reads its header, and applies --header. Returns SM_DONE,
 * SM_FAILED, or SM_MORE to be called again with a head twice as long. Thread-safe. */
enum sm_verdict sm_formats_probe(const struct sm_formats *formats, struct sm_probe *probe);
