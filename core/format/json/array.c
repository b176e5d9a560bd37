/* json: the elements of an array, at the top or at --records-at. A stream of values is read as
 * jsonl reads it.
 *
 * The header ends with the array's opening bracket and the trailer starts with its closing one. A
 * record block is a comma, unless it is the first, and an element, with any whitespace up to the
 * next comma. The space after the last element is the trailer's, so that arrays join as if written
 * as one. */
#include "format/common/binary_detection.h"
#include "format/common/field_accessor.h"
#include "format/common/string_util.h"
#include "format/json/jsonl.h"
#include "format/json/navigator.h"
#include "format/json/scanner.h"

/* layout.state[OPEN] is a stack of the brackets that the header leaves open: below a leading 1 bit,
 * a 1 for each array and a 0 for each object, the innermost lowest. */
enum { OPEN = 1, NONE_OPEN = 1, ONE_ARRAY_OPEN = 3 };

static char get_closing_bracket(uint64_t open)
{
    return open & 1 ? ']' : '}';
}

/* Moves `*at` past the value there. */
static bool skip_value(struct sm_window window, size_t *at)
{
    size_t size = sm_json_measure_value(sm_slice(window, *at, window.size));

    *at += size;
    return size > 0;
}

/* The scanner matches brackets and strings; for other values only the first byte is checked. */
static bool can_be_value(struct sm_bytes text)
{
    char first = text.data[0];

    if (first == '{' || first == '[')
        return text.data[text.size - 1] == get_closing_bracket(first == '[');
    return first && strchr("\"0123456789-tfnNI", first);
}

struct element {
    size_t start;
    size_t end;
    size_t next; /* where its record block ends */
};

/* Finds the element at `at`. On SM_FAILED, element->next is the error's offset, and the caller
 * reports it. */
static inline enum sm_verdict find_element(struct sm_window window, size_t at,
                                           struct element *element)
{
    size_t start = sm_skip_spaces(window, at + (window.data[at] == ','));
    size_t end = start;

    *element = (struct element){start, start, start};
    if (start == window.size)
        return SM_MORE;
    if (!skip_value(window, &end)) {
        if (!window.last || strchr("{[\"", window.data[start]))
            return SM_MORE;
        end = window.size;
    }
    if (!can_be_value(sm_slice(window, start, end)))
        return SM_FAILED;
    *element = (struct element){start, end, sm_skip_spaces(window, end)};
    if (element->next == window.size)
        return window.last ? SM_DONE : SM_MORE;
    if (window.data[element->next] == ']')
        element->next = end;
    else if (window.data[element->next] != ',')
        return SM_FAILED;
    return SM_DONE;
}

/* Returns whether the comma at `at` can start an element. It does not scan arrays and objects, so
 * a search is linear. */
static bool can_start_element(struct sm_window window, size_t at)
{
    size_t start = sm_skip_spaces(window, at + 1);
    struct element element;

    return start == window.size || window.data[start] == '{' || window.data[start] == '[' ||
           find_element(window, at, &element) != SM_FAILED;
}

enum sm_verdict sm_json_guess_boundary(struct sm_parser *parser, struct sm_window window,
                                       size_t *offset)
{
    const char *end = window.data + window.size;

    if (!parser->layout->has_trailer)
        return sm_jsonl_sync(parser, window, offset);
    for (const char *comma = window.data;
         (comma = memchr(comma + 1, ',', (size_t)(end - comma - 1)));) {
        *offset = (size_t)(comma - window.data);
        if (can_start_element(window, *offset))
            return SM_DONE;
    }
    return sm_sync_missed(window, 1, offset);
}

/* Reads from the array's closing bracket at `at` to the end of the enclosing objects and
 * arrays. */
static enum sm_verdict read_trailer(struct sm_parser *parser, struct sm_window window, size_t at)
{
    uint64_t open = parser->layout->state[OPEN];

    for (; open != NONE_OPEN && at < window.size; at = sm_skip_spaces(window, at)) {
        char byte = window.data[at];

        if (byte == get_closing_bracket(open))
            open >>= 1;
        else if (byte == get_closing_bracket(~open))
            return sm_reject(parser, at, "this '%c' closes nothing", byte);
        if (byte == ']' || byte == '}' || byte == ',' || byte == ':')
            at++;
        else if (!skip_value(window, &at))
            break;
    }
    if (open == NONE_OPEN && at < window.size)
        return sm_reject(parser, at,
                         "more follows the end of the JSON document; without --records-at, "
                         "--format jsonl reads a stream of values");
    if (!window.last)
        return SM_MORE;
    return open == NONE_OPEN ? SM_END
                             : sm_reject(parser, window.size, "the JSON document is truncated");
}

static enum sm_verdict read_element(struct sm_parser *parser, struct sm_window window, size_t *used)
{
    size_t first = sm_skip_spaces(window, 0);
    struct element element;

    *used = window.size;
    if (first == window.size)
        return window.last ? SM_DONE : SM_MORE;
    if (window.data[first] == ']')
        return read_trailer(parser, window, first);

    enum sm_verdict status = find_element(window, 0, &element);
    if (status == SM_FAILED)
        return sm_reject(parser, element.next, "%s; --format whole keeps the file whole",
                         element.end == element.start
                             ? "the array holds something that is no JSON value, or an extra comma"
                             : "an element of the array is followed by neither ',' nor ']'");
    if (status != SM_DONE)
        return status;
    *used = element.next;
    return parser->emit(parser, element.start, SM_OFFSET_KEY,
                        sm_slice(window, element.start, element.end));
}

static enum sm_verdict read_next(struct sm_parser *parser, struct sm_window window, size_t *used)
{
    if (parser->layout->has_trailer)
        return read_element(parser, window, used);
    return (parser->layout->whole ? sm_read_whole_file : sm_format_jsonl.next)(parser, window,
                                                                               used);
}

static size_t skip_records(struct sm_parser *parser, struct sm_window window, uint64_t max_records)
{
    size_t at = 0;

    if (!parser->layout->has_trailer)
        return parser->layout->whole ? 0 : sm_format_jsonl.skip(parser, window, max_records);
    for (struct element element;
         max_records && at < window.size && find_element(window, at, &element) == SM_DONE;
         max_records--, parser->count++)
        at = element.next;
    return at;
}

/* Joins the lines of a value and removes their indentation. A JSON string cannot contain a line
 * terminator. */
static enum sm_verdict join_lines(struct sm_parser *parser, struct sm_record *record)
{
    struct sm_window text = {record->value.data, record->value.size, true, 0};
    size_t size = 0;

    if (parser->layout->whole ||
        (!memchr(text.data, '\n', text.size) && !memchr(text.data, '\r', text.size)))
        return SM_DONE;

    char *line = parser->allocate(parser, text.size);
    if (!line)
        return SM_FAILED;
    for (size_t at = 0; at < text.size;) {
        if (text.data[at] == '\n' || text.data[at] == '\r')
            at = sm_skip_spaces(text, at);
        else
            line[size++] = text.data[at++];
    }
    record->value = (struct sm_bytes){line, size};
    return SM_DONE;
}

/* Moves `*at` from the document's first byte to the opening bracket of the records. */
static enum sm_verdict find_array(struct sm_parser *parser, struct sm_window window, size_t *at)
{
    struct sm_bytes name = parser->options->records_at;
    struct sm_bytes path = name;
    SM_AUTO_FREE struct sm_buffer scratch = {};
    const char *position = window.data + *at;

    (void)sm_take_prefix(&path, "."); /* jq's syntax */
    bool is_found = !path.size ||
                    sm_json_find_path(&position, window.data + window.size, path, false, &scratch);
    *at = (size_t)(position - window.data);
    if (scratch.failed)
        return sm_reject_memory(parser, *at);
    if (*at == window.size)
        return SM_MORE;
    if (!is_found || *position != '[')
        return sm_reject(parser, *at,
                         "--records-at: the document has no array at '%.*s'; "
                         "dots join the names on the way to it, as in data.items",
                         (int)name.size, name.data);
    return SM_DONE;
}

/* Returns the stack of brackets that are open at the end of `header`, or 0 if it will not fit. */
static uint64_t find_open_brackets(struct sm_window header)
{
    uint64_t open = NONE_OPEN;

    for (size_t at = 0; at < header.size;) {
        char byte = header.data[at];

        if (byte != '"' && byte != '{' && byte != '[') {
            at++;
        } else if (!skip_value(header, &at)) {
            if (byte == '"' || open >> 63)
                return 0;
            open = open << 1 | (byte == '[');
            at++;
        }
    }
    return open;
}

/* `start` is the document's first byte, and `end` is past the array's opening bracket. */
static enum sm_verdict set_envelope(struct sm_parser *parser, struct sm_window window, size_t start,
                                    size_t end)
{
    struct sm_layout *layout = parser->layout;
    size_t first = sm_skip_spaces(window, end);
    uint64_t open = find_open_brackets(sm_window_limit(window, end));

    if (first == window.size && !window.last)
        return SM_MORE;
    if (first < window.size && window.data[first] == ',')
        return sm_reject(parser, first, "the array starts with a comma");
    if (open < ONE_ARRAY_OPEN || get_closing_bracket(open) != ']')
        return sm_reject(parser, start, "no array opens within 63 levels of here");
    layout->state[OPEN] = open;
    layout->header_size = end;
    layout->title_size = start;
    layout->columns_size = end - start;
    layout->has_trailer = layout->walk = true;
    layout->repeats_trailer = open != ONE_ARRAY_OPEN;
    layout->between = sm_bytes_of(",");
    layout->lead = 1;
    return SM_DONE;
}

/* Reads the header of a file that is not one top-level array, when --records-at does not
 * apply. */
static enum sm_verdict read_non_array_header(struct sm_parser *parser, struct sm_window window,
                                             const struct sm_json_sample *sample)
{
    bool is_short = window.last && window.size < SM_PROBE_SIZE;

    if (!sample->is_single_value || (is_short && !sample->is_document))
        return sm_format_jsonl.header(parser, window);
    parser->layout->whole = true;
    parser->layout->whole_reason = sm_json_get_whole_reason(parser, window);
    return SM_DONE;
}

static enum sm_verdict read_header(struct sm_parser *parser, struct sm_window window)
{
    size_t pinned_size = parser->pinned ? parser->pinned->header_size : 0;
    struct sm_json_sample sample;

    if (sm_json_sample_head(parser->options, window, &sample) == SM_MORE)
        return SM_MORE;

    size_t start = sample.start;
    if (pinned_size > window.size)
        return SM_MORE;
    if (pinned_size > start && window.data[pinned_size - 1] == '[')
        return set_envelope(parser, window, start, pinned_size);
    if (!sample.first ||
        (!parser->options->records_at.size && (sample.first != '[' || sample.value_count > 1)))
        return read_non_array_header(parser, window, &sample);

    size_t at = start;
    enum sm_verdict status = find_array(parser, window, &at);
    /* A command may print the records without what was around them. */
    if (status == SM_FAILED && parser->input_header.size && sample.first == '[')
        return set_envelope(parser, window, start, start + 1);
    return status == SM_DONE ? set_envelope(parser, window, start, at + 1) : status;
}

static enum sm_verdict write_trailer(struct sm_parser *parser, const struct sm_excerpt *excerpts,
                                     size_t)
{
    char text[64];
    size_t size = 0;

    if (!excerpts->layout->has_trailer)
        return SM_DONE;
    for (uint64_t open = excerpts->layout->state[OPEN]; open != NONE_OPEN; open >>= 1)
        text[size++] = get_closing_bracket(open);
    text[size++] = '\n';
    return parser->write(parser, (struct sm_bytes){text, size});
}

/* Without a JSON extension, one short line is ambiguous: it may be JSON Lines, or not JSON. */
static enum sm_verdict detect_format(struct sm_parser *parser, struct sm_window head,
                                     enum sm_clue phase, bool *matches)
{
    bool is_short = head.last && head.size < SM_PROBE_SIZE;
    bool has_records_at = parser->options->records_at.size > 0;
    struct sm_json_sample sample;

    if (phase != SM_BY_NAME && phase != SM_BY_SIGNATURE)
        return SM_DONE;
    *matches = false;
    if (!sm_is_text(head))
        return SM_DONE;
    if (sm_json_sample_head(parser->options, head, &sample) == SM_MORE)
        return SM_MORE;
    if (sample.value_count > 1 || (sample.first != '[' && (sample.first != '{' || !has_records_at)))
        return SM_DONE;
    *matches = phase == SM_BY_NAME || (sample.is_json && sample.is_single_value &&
                                       (has_records_at || sample.is_document || !is_short));
    return SM_DONE;
}

const struct sm_format sm_format_json = {
    .name = "json",
    .extensions = ".json .geojson",
    .hint = "a bracket or a quote may be missing",
    .since_rules = 2,
    .fields = &sm_json_fields,
    .recognise = detect_format,
    .header = read_header,
    .sync = sm_jsonl_sync,
    .next = read_next,
    .skip = skip_records,
    .parse = join_lines,
    .close = write_trailer,
    .name_columns = sm_json_name_columns,
};
