#include "format/xml/header.h"

#include "format/common/rules.h"
#include "format/xml/record_detection.h"

bool sm_xml_is_record_tag(const struct sm_parser *parser, const struct sm_xml_tag *tag)
{
    return tag->kind != SM_XML_END && parser->options->records_at.size &&
           sm_xml_is_named(tag->name, parser->options->records_at);
}

enum sm_verdict sm_xml_find_open_elements(struct sm_parser *parser, struct sm_bytes header,
                                          struct sm_xml_stack *stack)
{
    struct sm_xml_cursor cursor = {{header.data, header.size, true, 0}, 0, parser};
    enum sm_verdict status = SM_DONE;

    for (struct sm_xml_tag tag; status == SM_DONE && cursor.at < header.size;) {
        status = sm_xml_read_tag(&cursor, &tag);
        if (status == SM_DONE)
            status = sm_xml_update_stack(&cursor, stack, &tag);
    }
    if (status == SM_MORE || (status == SM_DONE && !stack->depth))
        return sm_reject(parser, cursor.at, "the header does not end within an element");
    return status;
}

/* Sets `*end` past the last tag before the first element at --records-at. */
static enum sm_verdict find_records_at(struct sm_parser *parser, struct sm_window window,
                                       size_t *end)
{
    struct sm_bytes name = parser->options->records_at;
    struct sm_xml_cursor cursor = {window, 0, parser};
    struct sm_xml_stack stack = {};
    struct sm_xml_tag tag;
    size_t tag_count = 0;

    do {
        enum sm_verdict status = sm_xml_read_tag(&cursor, &tag);

        if (status == SM_DONE && stack.depth && sm_xml_is_record_tag(parser, &tag))
            return SM_DONE;
        if (status == SM_DONE)
            status = sm_xml_update_stack(&cursor, &stack, &tag);
        if (status != SM_DONE)
            return status;
        /* A root with no children, as in an empty split, cannot show that the name is wrong. */
        if (++tag_count == 2 && !stack.depth && sm_get_rules(parser->options).refines_xml_header)
            return SM_DONE;
        *end = cursor.at;
    } while (stack.depth);
    return sm_reject(parser, tag.start, "--records-at: no element within the root is named '%.*s'",
                     (int)name.size, name.data);
}

/* Moves `*end` from the root's start tag past the children detected as preamble. */
static enum sm_verdict skip_preamble(struct sm_parser *parser, struct sm_window window, size_t *end)
{
    struct sm_xml_cursor cursor = {window, *end, parser};
    struct sm_xml_detection detection = {};
    enum sm_verdict status = parser->options->header_records == SM_AUTO
                                 ? sm_xml_detect_records(window, &detection)
                                 : SM_DONE;
    size_t child_count = sm_get_rules(parser->options).refines_xml_header ? detection.preamble_count
                                                                          : detection.leading_count;

    for (struct sm_xml_tag tag; status == SM_DONE && child_count; child_count--) {
        status = sm_xml_read_tag(&cursor, &tag);
        if (status == SM_DONE)
            status = sm_xml_skip_content(&cursor, &tag);
    }
    *end = cursor.at;
    return status;
}

/* Returns whether `header` has an element `name` at nesting level `depth`. */
static bool has_element(struct sm_bytes header, struct sm_bytes name, size_t depth)
{
    struct sm_xml_cursor cursor = {{header.data, header.size, true, 0}, 0, nullptr};
    size_t open_count = 0;

    for (struct sm_xml_tag tag; sm_xml_read_tag(&cursor, &tag) == SM_DONE;) {
        if (tag.kind != SM_XML_END && open_count == depth && sm_bytes_equal(tag.name, name))
            return true;
        open_count += tag.kind == SM_XML_START;
        open_count -= tag.kind == SM_XML_END;
    }
    return false;
}

/* Moves `*end` from the root's start tag past the elements that the input's header also has. An
 * output may have too few records to detect its preamble. */
static enum sm_verdict skip_input_header_elements(struct sm_parser *parser, struct sm_window window,
                                                  size_t *end)
{
    struct sm_xml_cursor cursor = {window, *end, parser};
    struct sm_xml_stack open = {};
    enum sm_verdict status = sm_xml_find_open_elements(parser, parser->input_header, &open);
    struct sm_xml_tag tag;

    for (size_t depth = 1; status == SM_DONE;) {
        *end = cursor.at;
        status = sm_xml_read_tag(&cursor, &tag);
        if (status != SM_DONE || tag.kind == SM_XML_END ||
            !has_element(parser->input_header, tag.name, depth))
            break;
        if (tag.kind == SM_XML_START && depth < open.depth &&
            sm_bytes_equal(tag.name, open.names[depth]))
            depth++;
        else
            status = sm_xml_skip_content(&cursor, &tag);
    }
    return status;
}

/* Returns whether an output is a document like the input, as opposed to one record or a web
 * page. */
static bool is_like_input(const struct sm_parser *parser, struct sm_window window,
                          const struct sm_xml_tag *root)
{
    return has_element(parser->input_header, root->name, 0) ||
           (sm_has_prefix(sm_slice(window, 0, root->start), "<?xml") &&
            !sm_xml_is_document_root(root->name));
}

static enum sm_verdict skip_empty_root_trailer(struct sm_xml_cursor *cursor)
{
    enum sm_verdict status = sm_xml_skip_misc(cursor);

    if (status == SM_DONE)
        return sm_xml_fail(cursor, cursor->at, "more follows the root element");
    return status == SM_END && cursor->window.last ? SM_DONE : SM_MORE;
}

enum sm_verdict sm_xml_find_body(struct sm_parser *parser, struct sm_window window, size_t *end)
{
    struct sm_xml_cursor cursor = {window, 0, parser};
    bool is_output = parser->input_header.size > 0;
    struct sm_xml_tag root;

    *end = parser->pinned ? parser->pinned->header_size : 0;
    if (*end)
        return *end <= window.size ? SM_DONE : SM_MORE;

    enum sm_verdict status = sm_xml_read_tag(&cursor, &root);
    if (status != SM_DONE)
        return status;
    if (is_output && !is_like_input(parser, window, &root))
        return sm_reject(parser, root.start, "it is no document like the input");
    if (root.kind == SM_XML_EMPTY)
        return skip_empty_root_trailer(&cursor);
    *end = cursor.at;
    status =
        (parser->options->records_at.size ? find_records_at : skip_preamble)(parser, window, end);
    if (!is_output || status == SM_MORE)
        return status;

    size_t found = status == SM_DONE ? *end : 0;
    *end = cursor.at;
    status = skip_input_header_elements(parser, window, end);
    *end = MAX(*end, found);
    return status;
}
