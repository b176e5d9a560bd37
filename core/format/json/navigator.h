/* Navigation within one JSON value: iteration over children, and lookup by name or dotted path. The
 * text is read only as far as needed and is not validated, so malformed JSON may lack a child. */
#pragma once

#include "format/common/window.h"

/* Copies `text` to `out`, which may be text.data, without the whitespace outside strings. Returns
 * the size of the copy. */
size_t sm_json_minify(struct sm_bytes text, char *out);

/* Both are raw JSON, quotes included. An array's elements have empty names. */
struct sm_json_member {
    struct sm_bytes name;
    struct sm_bytes value;
};

/* Advances `*member`, which starts zeroed, to the next child of the object or array
 * `parent`. Returns false after the last. */
bool sm_json_next_member(struct sm_bytes parent, struct sm_json_member *member);

/* Returns the value of the member `name`, given with its quotes, in the minified object `parent`;
 * or an empty value. */
struct sm_bytes sm_json_find_member(struct sm_bytes parent, const char *name);

/* Moves `*at` from the start of a value to the descendant that `path` names, as in user.id or
 * tags.0. A member's name may contain dots, and is decoded in `scratch` if it has escapes. With
 * `backtracks`, a failed descent resumes at the next member; without it, the first matching member
 * is final and a trailing dot is ignored. Returns false if there is no such descendant, with `*at`
 * where the search stopped: at `end` if the text ended first. */
bool sm_json_find_path(const char **at, const char *end, struct sm_bytes path, bool backtracks,
                       struct sm_buffer *scratch);

/* The `name_columns` callback for records that are JSON objects. */
enum sm_verdict sm_json_name_columns(struct sm_parser *parser, struct sm_window head);
