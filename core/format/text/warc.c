/* warc: a record is a version line, named fields, an empty line and Content-Length bytes. The
 * content may be anything, even another archive, so boundaries need a sequential scan. */
#include "format/common/lines.h"
#include "format/common/rules.h"
#include "format/common/string_util.h"

#define VERSION_PREFIX "WARC/"

/* Moves `*at` from a record's start to its content's. */
static enum sm_verdict read_fields(struct sm_parser *parser, struct sm_window window, size_t *at,
                                   uint64_t *content_size)
{
    size_t start = *at;
    bool has_length = false;

    for (struct sm_line line;; *at = line.next) {
        if (!sm_line_find(0, window, *at, &line) || line.next == line.end)
            return SM_MORE;
        if (line.end == *at) {
            *at = line.next;
            return has_length ? SM_DONE
                              : sm_reject(parser, start, "the WARC record has no Content-Length");
        }

        struct sm_bytes value = sm_slice(window, *at, line.end);
        struct sm_bytes name = sm_take_until(&value, ':');
        if (has_length || !sm_equals_ignoring_case(name, "Content-Length"))
            continue;
        has_length = sm_parse_digits(sm_trim(value), content_size);
        if (!has_length)
            return sm_reject(parser, *at, "Content-Length is not a number");
    }
}

static enum sm_verdict read_next(struct sm_parser *parser, struct sm_window window, size_t *used)
{
    size_t start = sm_skip_empty_lines(window, 0);
    size_t at = start;
    uint64_t content_size = 0;

    *used = window.size;
    if (window.size - start < strlen(VERSION_PREFIX) && !window.last)
        return SM_MORE;
    if (start == window.size)
        return SM_DONE;
    if (!sm_has_prefix(sm_slice(window, start, window.size), VERSION_PREFIX))
        return sm_reject(parser, start, "a WARC record must start with '" VERSION_PREFIX "'");

    enum sm_verdict status = read_fields(parser, window, &at, &content_size);
    if (status != SM_DONE || content_size > window.size - at)
        return status == SM_FAILED ? SM_FAILED : SM_MORE;

    size_t end = at + content_size;
    *used = sm_skip_empty_lines(window, end);
    if (*used == window.size && !window.last)
        return SM_MORE;
    if (*used == end && end < window.size)
        return sm_reject(parser, start,
                         "the WARC record does not end where its Content-Length says");
    return parser->emit(parser, start, SM_OFFSET_KEY, sm_slice(window, start, end));
}

/* The records of one capture share their URI. Crawlers differ in which comes first, and in which
 * names the others in WARC-Concurrent-To. */
static enum sm_key_kind get_capture_key(struct sm_bytes value, struct sm_bytes *key)
{
    bool is_capture = false;

    *key = (struct sm_bytes){value.data, 0};
    for (struct sm_bytes line; (line = sm_trim(sm_take_until(&value, '\n'))).size;) {
        struct sm_bytes name = sm_take_until(&line, ':');

        if (sm_equals_ignoring_case(name, "WARC-Target-URI"))
            *key = sm_trim(line);
        else if (sm_equals_ignoring_case(name, "WARC-Type"))
            is_capture = sm_starts_with_any(sm_trim(line), "request|response|revisit|metadata");
    }
    return is_capture && key->size ? SM_KEY_FOUND : SM_KEY_UNIQUE;
}

static enum sm_verdict read_header(struct sm_parser *parser, struct sm_window)
{
    parser->layout->walk = true;
    parser->layout->grouped = sm_get_rules(parser->options).groups_related_records;
    parser->layout->lead = 1;
    parser->layout->terminator = sm_bytes_of("\r\n\r\n");
    parser->layout->ending = sm_bytes_of("\n");
    return SM_DONE;
}

static enum sm_verdict detect_format(struct sm_parser *, struct sm_window head, enum sm_clue phase,
                                     bool *matches)
{
    struct sm_bytes rest = sm_slice(head, 0, MIN(head.size, SM_KIB));
    struct sm_bytes line = sm_trim(sm_take_until(&rest, '\n'));
    uint64_t minor = 0;

    *matches = phase == SM_BY_NAME ||
               (phase == SM_BY_SIGNATURE &&
                sm_take_any_prefix(&line, VERSION_PREFIX "1.|" VERSION_PREFIX "0.") &&
                sm_parse_digits(line, &minor));
    return SM_DONE;
}

const struct sm_format sm_format_warc = {
    .name = "warc",
    .extensions = ".warc .wet",
    .since_rules = 2,
    .checked = true,
    .recognise = detect_format,
    .header = read_header,
    .next = read_next,
    .key = get_capture_key,
};
