/* xml: the children of the root, or the elements at --records-at, which must be siblings.
 *
 * The header ends with the parent's start tag or with its last leading child, and the trailer
 * starts after its last child. A record block is one child with the text and comments before it. */
#include "format/common/binary_detection.h"
#include "format/common/lines.h"
#include "format/common/rules.h"
#include "format/common/string_util.h"
#include "format/xml/header.h"
#include "format/xml/record_detection.h"

#include <xxhash.h>

/* A summary of the header, stored in layout.state because `next` cannot read the header. */
struct [[gnu::may_alias]] envelope {
    uint32_t depth;       /* of the elements that the header leaves open */
    uint32_t open_names;  /* a hash of their names, innermost first */
    uint32_t preamble[6]; /* digests of the first children that were guessed to be header, or 0 */
};

static_assert(sizeof(struct envelope) == sizeof((struct sm_layout){}.state), "it fills the state");

static uint32_t hash_name(struct sm_bytes name, uint32_t seed)
{
    return (uint32_t)XXH3_64bits_withSeed(name.data, name.size, seed) | 1;
}

/* Skips the rest of a non-record element. Fails if it contains a record, which would be repeated
 * or uncounted. */
static enum sm_verdict skip_non_record(const struct sm_parser *parser, struct sm_xml_cursor *cursor,
                                       const struct sm_xml_tag *outer)
{
    struct sm_xml_cursor inside = *cursor;
    enum sm_verdict status = sm_xml_skip_content(cursor, outer);

    if (status == SM_FAILED)
        return SM_FAILED;
    inside.window.size = status == SM_DONE ? cursor->at : cursor->window.size;
    for (struct sm_xml_tag tag = *outer; !sm_xml_is_record_tag(parser, &tag);)
        if (sm_xml_read_tag(&inside, &tag) != SM_DONE)
            return status;
    return sm_xml_fail(cursor, outer->start,
                       "--records-at: more elements of that name are here, outside the parent of "
                       "the first; name the parents instead");
}

/* `tag` is the parent's end tag, which the cursor has passed. */
static enum sm_verdict read_trailer(const struct sm_parser *parser, struct sm_xml_cursor *cursor,
                                    struct sm_xml_tag tag)
{
    const struct envelope *envelope = (const void *)parser->layout->state;
    uint32_t depth = envelope->depth;
    size_t start = tag.start;
    uint32_t names = hash_name(tag.name, 0);
    enum sm_verdict status = SM_DONE;

    while (depth > 1 && (status = sm_xml_read_tag(cursor, &tag)) == SM_DONE) {
        if (tag.kind == SM_XML_END) {
            names = hash_name(tag.name, names);
            depth--;
        } else if ((status = skip_non_record(parser, cursor, &tag)) != SM_DONE) {
            break;
        }
    }
    if (status == SM_DONE && names != envelope->open_names)
        return sm_xml_fail(cursor, start, "an end tag does not match its start tag");
    if (status == SM_DONE && (status = sm_xml_skip_misc(cursor)) == SM_DONE)
        return sm_xml_fail(cursor, cursor->at,
                           "more follows the end of the root element; "
                           "--format whole keeps the file whole");
    if (status == SM_MORE && cursor->window.last)
        return sm_xml_fail(cursor, cursor->window.size, "the XML document is truncated");
    return status == SM_END && !cursor->window.last ? SM_MORE : status;
}

static bool is_preamble_name(const struct sm_layout *layout, struct sm_bytes name)
{
    const struct envelope *envelope = (const void *)layout->state;
    uint32_t expected = envelope->preamble[0] ? hash_name(name, 0) : 0;

    for (size_t i = 0; i < SM_COUNT(envelope->preamble) && envelope->preamble[i]; i++)
        if (envelope->preamble[i] == expected)
            return true;
    return false;
}

/* Reads one record block, and sets `*record` to its record, or to null bytes if it has none. */
static enum sm_verdict read_record_block(const struct sm_parser *parser,
                                         struct sm_xml_cursor *cursor, struct sm_bytes *record)
{
    struct sm_xml_tag tag;
    enum sm_verdict status = sm_xml_read_tag(cursor, &tag);

    *record = (struct sm_bytes){};
    if (status != SM_DONE)
        return status;
    if (tag.kind == SM_XML_END)
        return read_trailer(parser, cursor, tag);
    if (parser->options->records_at.size && !sm_xml_is_record_tag(parser, &tag))
        return skip_non_record(parser, cursor, &tag);
    if (is_preamble_name(parser->layout, tag.name))
        return sm_xml_fail(cursor, tag.start,
                           "an element of this name was taken for part of the header; "
                           "--header 0 makes every child of the root a record");
    status = sm_xml_skip_content(cursor, &tag);
    *record = sm_slice(cursor->window, tag.start, cursor->at);
    return status;
}

static enum sm_verdict read_next(struct sm_parser *parser, struct sm_window window, size_t *used)
{
    struct sm_xml_cursor cursor = {window, 0, parser};
    struct sm_bytes record;

    if (parser->layout->whole)
        return sm_read_whole_file(parser, window, used);

    enum sm_verdict status = read_record_block(parser, &cursor, &record);
    *used = cursor.at;
    if (status != SM_DONE || !record.data)
        return status;
    return parser->emit(parser, (size_t)(record.data - window.data), SM_OFFSET_KEY, record);
}

static size_t skip_records(struct sm_parser *parser, struct sm_window window, uint64_t max_records)
{
    struct sm_xml_cursor cursor = {window, 0, nullptr};
    struct sm_bytes record;
    size_t skipped = 0;

    while (max_records && !parser->layout->whole &&
           read_record_block(parser, &cursor, &record) == SM_DONE) {
        skipped = cursor.at;
        parser->count += record.data != nullptr;
        max_records -= record.data != nullptr;
    }
    return skipped;
}

static void hash_preamble_names(struct sm_bytes header, struct envelope *envelope)
{
    struct sm_xml_cursor cursor = {{header.data, header.size, true, 0}, 0, nullptr};
    struct sm_xml_tag tag;

    (void)sm_xml_read_tag(&cursor, &tag); /* the root's start tag */
    for (size_t i = 0;
         i < SM_COUNT(envelope->preamble) && sm_xml_read_tag(&cursor, &tag) == SM_DONE &&
         sm_xml_skip_content(&cursor, &tag) == SM_DONE;
         i++)
        envelope->preamble[i] = hash_name(tag.name, 0);
}

static enum sm_verdict read_header(struct sm_parser *parser, struct sm_window window)
{
    struct sm_layout *layout = parser->layout;
    struct sm_xml_stack stack = {};
    struct envelope envelope = {};
    size_t start = 0;
    size_t end = 0;

    if (sm_read_bom(window, &start)) {
        layout->whole = true;
        layout->whole_reason = "it is XML in UTF-16";
        return SM_DONE;
    }

    enum sm_verdict status = window.size ? sm_xml_find_body(parser, window, &end) : SM_DONE;
    if (status == SM_DONE && !end) {
        layout->whole = layout->is_hollow = true;
        layout->whole_reason = "it is XML with nothing in its root";
        return SM_DONE;
    }
    if (status == SM_DONE)
        status = sm_xml_find_open_elements(parser, sm_slice(window, 0, end), &stack);
    if (status != SM_DONE)
        return status;
    if (!parser->options->records_at.size)
        hash_preamble_names(sm_slice(window, 0, end), &envelope);
    envelope.depth = (uint32_t)stack.depth;
    while (stack.depth)
        envelope.open_names = hash_name(stack.names[--stack.depth], envelope.open_names);
    memcpy(layout->state, &envelope, sizeof envelope);
    layout->header_size = end;
    layout->title_size = start;
    layout->columns_size = end - start;
    layout->has_trailer = layout->walk = true;
    layout->repeats_trailer = envelope.depth > 1;
    layout->lead = 1;
    return SM_DONE;
}

static enum sm_verdict write_trailer(struct sm_parser *parser, const struct sm_excerpt *excerpts,
                                     size_t)
{
    struct sm_xml_stack stack = {};

    if (excerpts->layout->whole)
        return SM_DONE;

    enum sm_verdict status = sm_xml_find_open_elements(parser, excerpts->header, &stack);
    while (status == SM_DONE && stack.depth) {
        struct sm_bytes parts[] = {sm_bytes_of("\n</"), stack.names[--stack.depth],
                                   sm_bytes_of(">")};
        for (size_t i = 0; i < SM_COUNT(parts) && status == SM_DONE; i++)
            status = parser->write(parser, parts[i]);
    }
    return status == SM_DONE ? parser->write(parser, sm_bytes_of("\n")) : status;
}

static enum sm_verdict detect_format(struct sm_parser *parser, struct sm_window head,
                                     enum sm_clue phase, bool *matches)
{
    struct sm_xml_detection detection = {.has_records = true};
    enum sm_verdict status = SM_DONE;
    size_t start = 0;

    *matches = false;
    if (sm_read_bom(head, &start) || !sm_is_text(head))
        return SM_DONE;

    struct sm_bytes text = sm_trim(sm_slice(head, start, MIN(head.size, SM_KIB)));
    const char *signatures = sm_get_rules(parser->options).refines_signatures
                                 ? "<?xml|" SM_XML_ROOT_SIGNATURES
                                 : "<?xml";
    if ((phase != SM_BY_NAME && phase != SM_BY_SIGNATURE) ||
        !sm_starts_with_any(text, phase == SM_BY_NAME ? "<" : signatures))
        return SM_DONE;
    if (!parser->options->records_at.size)
        status = sm_xml_detect_records(head, &detection);
    *matches = detection.has_records;
    return status;
}

const struct sm_format sm_format_xml = {
    .name = "xml",
    .extensions = ".xml .osm .osc .gpx .kml .rss .atom .rdf",
    .hint = "--records-at NAME takes smaller elements as the records",
    .since_rules = 2,
    .recognise = detect_format,
    .header = read_header,
    .next = read_next,
    .skip = skip_records,
    .close = write_trailer,
};
