/* A scanner for the ends of XML tags and elements. It reads only markup: it expands no entity,
 * applies no DTD, and accepts any ASCII-compatible encoding. */
#pragma once

#include "format/common/window.h"

/* Four times what libxml2 takes by default. */
constexpr int SM_XML_MAX_DEPTH = 1024;

enum sm_xml_kind { SM_XML_START, SM_XML_END, SM_XML_EMPTY };

struct sm_xml_tag {
    enum sm_xml_kind kind;
    size_t start;
    struct sm_bytes name;
};

/* A position in a window. After SM_FAILED, `at` is the offset of the error. */
struct sm_xml_cursor {
    struct sm_window window;
    size_t at;
    struct sm_parser *parser; /* receives errors; may be null */
};

/* These return SM_DONE, SM_FAILED for malformed markup, or SM_MORE at the end of the window,
 * even if it is `last`. */

/* Moves past the next tag, and the text, comments and declarations before it. */
enum sm_verdict sm_xml_read_tag(struct sm_xml_cursor *cursor, struct sm_xml_tag *tag);

/* Moves past whitespace, comments and declarations. SM_DONE: text or a tag is next. SM_END: the
 * window holds nothing more. */
enum sm_verdict sm_xml_skip_misc(struct sm_xml_cursor *cursor);

/* Moves from just past a tag to just past the end of its element. */
enum sm_verdict sm_xml_skip_content(struct sm_xml_cursor *cursor, const struct sm_xml_tag *tag);

static inline enum sm_verdict sm_xml_fail(struct sm_xml_cursor *cursor, size_t at,
                                          const char *message)
{
    cursor->at = at;
    return cursor->parser ? sm_reject(cursor->parser, at, "%s", message) : SM_FAILED;
}

/* The names of the elements that are open, outermost first. */
struct sm_xml_stack {
    size_t depth;
    struct sm_bytes names[SM_XML_MAX_DEPTH];
};

/* Pushes or pops the element of `tag` on `stack`. */
[[gnu::always_inline]] static inline enum sm_verdict
sm_xml_update_stack(struct sm_xml_cursor *cursor, struct sm_xml_stack *stack,
                    const struct sm_xml_tag *tag)
{
    if (tag->kind == SM_XML_START) {
        if (stack->depth == SM_XML_MAX_DEPTH)
            return sm_xml_fail(cursor, tag->start, "elements are nested over 1024 deep");
        stack->names[stack->depth++] = tag->name;
    } else if (tag->kind == SM_XML_END) {
        if (!stack->depth || !sm_bytes_equal(stack->names[--stack->depth], tag->name))
            return sm_xml_fail(cursor, tag->start, "an end tag does not match its start tag");
    }
    return SM_DONE;
}

/* The `guess_boundary` hook of xml: the end of the next tag. */
enum sm_verdict sm_xml_guess_boundary(struct sm_parser *parser, struct sm_window window,
                                      size_t *offset);

/* Returns whether `name` equals `expected`, ignoring any namespace prefix. */
bool sm_xml_is_named(struct sm_bytes name, struct sm_bytes expected);

/* Returns whether sm_xml_is_named holds for `name` and one of the space-separated `names`. */
bool sm_xml_is_listed(struct sm_bytes name, const char *names);
