/* jsonl: a sequence of JSON values. No string contains a line terminator, and within a value a
 * comma, colon or bracket separates any two tokens. So a line terminator is a boundary between
 * top-level values exactly if the byte before it can end a value and the byte after it can start
 * one. That test needs two bytes, even for pretty-printed values, so only files whose values share
 * lines need a sequential scan. */
#include "format/json/jsonl.h"

#include "format/common/binary_detection.h"
#include "format/common/field_accessor.h"
#include "format/common/file_name.h"
#include "format/common/lines.h"
#include "format/common/rules.h"
#include "format/common/string_util.h"
#include "format/json/navigator.h"
#include "format/json/scanner.h"

constexpr size_t SAMPLE_SIZE = SM_PROBE_SIZE / 2;

static bool is_opening_bracket(char byte)
{
    return byte == '{' || byte == '[';
}

static bool can_end_value(char byte)
{
    return !is_opening_bracket(byte) && byte != ',' && byte != ':';
}

static bool can_start_value(char byte)
{
    return byte != '}' && byte != ']' && byte != ',' && byte != ':';
}

/* A run of whitespace. */
struct whitespace {
    size_t end;
    size_t last_line; /* past its last LF, or 0 if it has none */
};

static struct whitespace skip_whitespace(struct sm_window window, size_t at)
{
    struct whitespace whitespace = {at, 0};

    while (whitespace.end < window.size && sm_is_space(window.data[whitespace.end]))
        if (window.data[whitespace.end++] == '\n')
            whitespace.last_line = whitespace.end;
    return whitespace;
}

enum sm_verdict sm_jsonl_sync(struct sm_parser *, struct sm_window window, size_t *offset)
{
    for (size_t at = 0;;) {
        const char *lf = memchr(window.data + at, '\n', window.size - at);
        size_t text_end =
            sm_trim_end(sm_slice(window, 0, lf ? (size_t)(lf - window.data) : window.size)).size;
        struct whitespace whitespace = skip_whitespace(window, text_end);

        /* Whitespace at the window's start cannot be confirmed as a boundary, so it need not be
         * kept. */
        if (whitespace.end == window.size)
            return sm_sync_missed(window, text_end ? window.size - text_end + 1 : 1, offset);
        *offset = whitespace.last_line;
        if (text_end && can_end_value(window.data[text_end - 1]) &&
            can_start_value(window.data[whitespace.end]))
            return SM_DONE;
        at = whitespace.end;
    }
}

/* Sets `*end` past the value at `start`. Returns SM_FAILED if a top-level boundary or the end of
 * the file truncates it. */
static enum sm_verdict find_value_end(struct sm_window window, size_t start, size_t *end)
{
    size_t size = sm_json_measure_value(sm_slice(window, start, window.size));
    struct sm_window value = {window.data + start, size ? size : window.size - start, false, 0};
    size_t boundary = 0;

    *end = start + value.size;
    if (sm_jsonl_sync(nullptr, value, &boundary) == SM_DONE)
        return SM_FAILED;
    if (size || !window.last)
        return size ? SM_DONE : SM_MORE;
    return is_opening_bracket(value.data[0]) || value.data[0] == '"' ? SM_FAILED : SM_DONE;
}

static enum sm_verdict read_value(struct sm_parser *parser, struct sm_window window, size_t start,
                                  size_t *end)
{
    enum sm_verdict status = find_value_end(window, start, end);

    if (status == SM_FAILED)
        return sm_reject(parser, start,
                         "the JSON value is never closed; --format text splits by line");
    return status;
}

/* Finds the end of a record in a file with no sequential scan: the first line, and any lines
 * that its values continue on. A line followed by a top-level boundary is not parsed. Other lines
 * need not be JSON either, because logs contain stack traces. */
static enum sm_verdict read_line(struct sm_parser *parser, struct sm_window window, size_t start,
                                 size_t *end)
{
    struct sm_line line;

    if (!sm_line_find(0, window, start, &line))
        return SM_MORE;
    *end = sm_trim_end(sm_slice(window, 0, line.end)).size;

    size_t next = sm_skip_spaces(window, line.next);
    if (next == window.size && !window.last)
        return SM_MORE;
    if (can_end_value(window.data[*end - 1]) &&
        (next == window.size || can_start_value(window.data[next]))) {
        *end = line.end;
        return SM_DONE;
    }
    while (start < window.size && is_opening_bracket(window.data[start])) {
        enum sm_verdict status = read_value(parser, window, start, &start);
        if (status != SM_DONE)
            return status;
        while (start < window.size && (window.data[start] == ' ' || window.data[start] == '\t'))
            start++;
    }
    if (!sm_line_find(0, window, start, &line))
        return SM_MORE;
    *end = line.end;
    return SM_DONE;
}

/* Blank lines go with the record above them, or at the top of the file with the one below. */
static enum sm_verdict read_next(struct sm_parser *parser, struct sm_window window, size_t *used)
{
    struct whitespace before = skip_whitespace(window, 0);
    bool is_sequential = parser->layout->walk;
    size_t start = is_sequential ? before.end : before.last_line;
    size_t end = 0;

    *used = window.size;
    if (before.end == window.size)
        return window.last ? SM_DONE : SM_MORE;
    if (is_sequential && !can_start_value(window.data[start]))
        return sm_reject(parser, start,
                         "a JSON value cannot start with '%c'; --format text splits by line",
                         window.data[start]);

    enum sm_verdict status =
        (is_sequential ? read_value : read_line)(parser, window, before.end, &end);
    if (status != SM_DONE)
        return status;

    struct whitespace after = skip_whitespace(window, end);
    if (after.end == window.size && !window.last)
        return SM_MORE;
    *used = after.end < window.size && after.last_line ? after.last_line : after.end;
    return parser->emit(parser, start, SM_OFFSET_KEY, sm_slice(window, start, end));
}

/* Skips objects and arrays that follow each other with no line terminator within or between. */
static size_t skip_adjacent_values(struct sm_window window, uint64_t max_records, uint64_t *count)
{
    size_t skipped = 0;

    for (; max_records && is_opening_bracket(window.data[skipped]); max_records--, ++*count) {
        struct sm_bytes rest = sm_slice(window, skipped, window.size);
        size_t size = sm_json_measure_value(rest);

        if (!size || size == rest.size || !is_opening_bracket(rest.data[size]) ||
            memchr(rest.data, '\n', size))
            break;
        skipped += size;
    }
    return skipped;
}

static size_t skip_records(struct sm_parser *parser, struct sm_window window, uint64_t max_records)
{
    if (parser->layout->walk)
        return skip_adjacent_values(window, max_records, &parser->count);
    return sm_json_skip_lines(sm_window_bytes(window), max_records, &parser->count);
}

/* Logs start with brackets too: [2027-01-01], [INFO], {main}. */
static bool has_json_prefix(struct sm_window head, size_t at)
{
    size_t start = at;

    while (at < head.size && head.data[at] == '[')
        at = sm_skip_spaces(head, at + 1);
    if (at < head.size && head.data[at] == '{')
        at = sm_skip_spaces(head, at + 1);
    return at > start && at < head.size && head.data[at] == '"';
}

enum sm_verdict sm_json_sample_head(const struct sm_format_options *options, struct sm_window head,
                                    struct sm_json_sample *sample)
{
    struct sm_window text = sm_window_limit(head, SM_JSON_HEAD_LIMIT);
    enum sm_verdict status = SM_DONE;
    size_t at = 0;
    size_t end = 0;

    *sample = (struct sm_json_sample){};
    if (sm_read_bom(text, &at))
        return SM_DONE;

    size_t first = at = sm_skip_spaces(text, at);
    sample->start = first;
    if (first < text.size)
        sample->first = text.data[first];
    sample->is_json = has_json_prefix(sm_window_limit(text, SAMPLE_SIZE), at);
    while (at < text.size && (at < SAMPLE_SIZE || sample->value_count < 2)) {
        if (!is_opening_bracket(text.data[at])) {
            sample->unexpected_byte = text.data[at];
            return SM_DONE;
        }
        sample->has_shared_line |= end && !memchr(text.data + end, '\n', at - end);
        status = find_value_end(text, at, &end);
        if (status != SM_DONE)
            break;
        sample->value_count++;
        at = sm_skip_spaces(text, end);
    }
    if ((status == SM_MORE || at == text.size) && !text.last && text.size < SM_JSON_HEAD_LIMIT)
        return SM_MORE;
    sample->is_single_value =
        sample->value_count ? sample->value_count == 1 && at == text.size : status == SM_MORE;
    sample->is_document =
        sample->is_single_value &&
        memchr(text.data + first, sm_guess_line_end(options, sm_window_bytes(text)), end - first);
    sample->value_count += sample->value_count && status != SM_DONE;
    return SM_DONE;
}

const char *sm_json_get_whole_reason(const struct sm_parser *parser, struct sm_window head)
{
    if (sm_has_extension(parser, ".ipynb"))
        return "it is one notebook";
    if (sm_is_utf16(head))
        return "it is JSON in UTF-16; convert it to UTF-8 to split it";
    if (sm_contains(sm_probe_bytes(head), "\"FeatureCollection\""))
        return "it is one JSON document; --records-at features splits its features";
    return "it is one JSON document; --records-at NAME splits an array in it";
}

/* Moves `*rest` past whitespace and one of the '|'-separated `tokens`. Returns whether one
 * matched. */
static bool take_token(struct sm_bytes *rest, const char *tokens)
{
    *rest = sm_trim(*rest);
    return sm_take_any_prefix(rest, tokens);
}

/* Returns whether `text` starts with an action of an Elasticsearch bulk request, such as
 * {"index":{"_id":"1"}}: one member, whose value is an empty object or starts with a parameter. */
static bool is_bulk_action(struct sm_bytes text)
{
    if (!take_token(&text, "{") ||
        !take_token(&text, "\"index\"|\"create\"|\"update\"|\"delete\"") || !take_token(&text, ":"))
        return false;
    text = sm_trim(text);

    struct sm_bytes parameters = text;
    if (!take_token(&parameters, "{") ||
        !take_token(&parameters, "}|\"_|\"routing\"|\"pipeline\"|\"version|\"if_|\"require_|"
                                 "\"retry_on_conflict\"|\"dynamic_templates\""))
        return false;
    text = sm_bytes_from(text, sm_json_measure_value(text));
    return take_token(&text, "}");
}

/* An action starts a group, and its document joins it. */
static enum sm_key_kind get_bulk_key(struct sm_bytes value, struct sm_bytes *key)
{
    *key = (struct sm_bytes){value.data, 0};
    return is_bulk_action(value) ? SM_KEY_UNIQUE : SM_KEY_INHERITED;
}

static enum sm_verdict read_header(struct sm_parser *parser, struct sm_window window)
{
    struct sm_json_sample sample;
    enum sm_verdict status = sm_lines_read_prefixed_header(parser, window, "");

    if (status == SM_DONE)
        status = sm_json_sample_head(parser->options, window, &sample);
    if (status != SM_DONE)
        return status;
    parser->layout->walk = sample.has_shared_line || parser->layout->dialect & SM_CR_ENDS;
    parser->layout->grouped =
        sm_get_rules(parser->options).groups_related_records &&
        is_bulk_action(
            sm_slice(window, sample.start, MIN(window.size, sample.start + SAMPLE_SIZE)));
    return SM_DONE;
}

/* A file of one short object and a line terminator counts: jobs that write many parts leave such
 * files. */
static bool is_one_line(struct sm_window head)
{
    struct sm_bytes text = sm_window_bytes(head);

    return head.last && head.size < SM_PROBE_SIZE &&
           sm_ends_with(sm_trim(text), sm_bytes_of("}")) && text.data[text.size - 1] == '\n';
}

/* Lines that end with commas are array elements, and have no top-level boundaries. */
static enum sm_verdict detect_format(struct sm_parser *parser, struct sm_window head,
                                     enum sm_clue phase, bool *matches)
{
    struct sm_json_sample sample;

    if (phase != SM_BY_NAME && phase != SM_BY_SIGNATURE)
        return SM_DONE;
    if (sm_is_utf16(head) || !sm_is_text(head)) {
        *matches = false;
        return SM_DONE;
    }
    if (sm_json_sample_head(parser->options, head, &sample) == SM_MORE)
        return SM_MORE;
    if (phase == SM_BY_NAME)
        *matches = !sample.is_document && sample.unexpected_byte != ',';
    else if (sample.is_json || sm_has_extension(parser, ".json"))
        *matches = !sample.unexpected_byte && !sample.is_document &&
                   (sample.value_count > 1 || (sample.value_count && is_one_line(head)));
    return SM_DONE;
}

const struct sm_format sm_format_jsonl = {
    .name = "jsonl",
    .extensions = ".jsonl .ndjson .jsonlines .ldjson .geojsonl",
    .since_rules = 2,
    .is_log = true,
    .fields = &sm_json_fields,
    .recognise = detect_format,
    .header = read_header,
    .sync = sm_jsonl_sync,
    .next = read_next,
    .skip = skip_records,
    .key = get_bulk_key,
    .name_columns = sm_json_name_columns,
};
