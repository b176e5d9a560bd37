/* text with --record-start: a record runs from one matching line to the next. The lines above the
 * first match are a record too. */
#include "format/common/parser_context.h"
#include "format/common/regex.h"

static void release_match_data(void *scratch)
{
    pcre2_match_data_free(scratch);
}

static enum sm_verdict match_line(struct sm_parser *parser, size_t at, struct sm_bytes line,
                                  bool *matches)
{
    if (!parser->scratch && !(parser->scratch = pcre2_match_data_create(1, nullptr)))
        return sm_reject_memory(parser, at);
    if (sm_get_line_style(parser->layout) & SM_UTF16) {
        /* No record is held yet, so the copy of the previous line can be freed. */
        sm_parser_context_recycle((struct sm_parser_context *)parser);
        if (sm_convert_to_utf8(parser, at, &line) != SM_DONE)
            return SM_FAILED;
    }

    int status = sm_regex_match(parser->options->record_start, line, parser->scratch);
    if (status < PCRE2_ERROR_NOMATCH)
        return parser->reject(parser, SM_REGEX_CODE(status), at,
                              "--record-start cannot be matched: %s", SM_REGEX_MESSAGE(status));
    *matches = status >= 0;
    return SM_DONE;
}

/* Moves `*at`, a line's start, to the next line that matches or is incomplete. */
static enum sm_verdict find_matching_line(struct sm_parser *parser, struct sm_window window,
                                          size_t *at)
{
    struct sm_line line;

    for (; *at < window.size; *at = line.next) {
        bool matches = false;

        if (!sm_line_find(sm_get_line_style(parser->layout), window, *at, &line))
            return SM_MORE;
        if (match_line(parser, *at, sm_slice(window, *at, line.end), &matches) != SM_DONE)
            return SM_FAILED;
        if (matches)
            return SM_DONE;
    }
    return window.last ? SM_DONE : SM_MORE;
}

static enum sm_verdict find_record_start(struct sm_parser *parser, struct sm_window window,
                                         size_t *offset)
{
    if (sm_lines_sync(parser, window, offset) == SM_MORE)
        return SM_MORE;

    enum sm_verdict status = find_matching_line(parser, window, offset);
    if (status == SM_MORE)
        *offset -= parser->layout->lead;
    return status;
}

static enum sm_verdict read_next(struct sm_parser *parser, struct sm_window window, size_t *used)
{
    unsigned style = sm_get_line_style(parser->layout);
    struct sm_line first;

    if (!sm_line_find(style, window, 0, &first))
        return SM_MORE;
    *used = first.next;

    enum sm_verdict status = find_matching_line(parser, window, used);
    if (status != SM_DONE)
        return status;
    return sm_lines_emit(parser, window, sm_line_trim(style, sm_slice(window, 0, *used)).size);
}

const struct sm_format sm_format_multiline = {
    .name = "text",
    .is_log = true,
    .hint = "does --record-start match any line?",
    .header = sm_lines_parse_header,
    .sync = find_record_start,
    .next = read_next,
    .release = release_match_data,
};
