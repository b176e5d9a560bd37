#include "format/prefixed/tracks.h"

#include "format/common/lines.h"
#include "format/common/row_scanner.h"
#include "format/common/rules.h"
#include "format/common/string_util.h"

#define TRACK_KEYWORD "track"

enum { TRACK_DIGEST_STATE = 3 }; /* in layout.state; 0 if the header has no track line */

/* A feature on a sequence named "track" has no attribute in its second field. */
static bool is_track_line(struct sm_bytes line)
{
    if (!sm_take_prefix(&line, TRACK_KEYWORD " ") && !sm_take_prefix(&line, TRACK_KEYWORD "\t"))
        return false;
    struct sm_bytes field = sm_take_until(&line, '\t');
    return field.size && memchr(field.data, '=', field.size);
}

void sm_store_track_digest(struct sm_parser *parser, struct sm_window head)
{
    struct sm_layout *layout = parser->layout;
    struct sm_line line;

    if (!sm_get_rules(parser->options).checks_track_lines)
        return;
    for (size_t offset = layout->bom_size;
         offset < layout->header_size &&
         sm_line_find(sm_get_line_style(layout), head, offset, &line);
         offset = line.next)
        if (is_track_line(sm_slice(head, offset, line.end)))
            layout->state[TRACK_DIGEST_STATE] = sm_hash_line(sm_slice(head, offset, line.end));
}

bool sm_has_track_header(const struct sm_format *format, const struct sm_layout *layout)
{
    return format->next == sm_features_next && layout->state[TRACK_DIGEST_STATE];
}

enum sm_verdict sm_features_next(struct sm_parser *parser, struct sm_window window, size_t *used)
{
    uint64_t expected_digest = parser->layout->state[TRACK_DIGEST_STATE];
    struct sm_line line;

    if (!sm_line_find(sm_get_line_style(parser->layout), window, 0, &line))
        return SM_MORE;
    *used = line.next;

    struct sm_bytes text = sm_slice(window, 0, line.end);
    if (expected_digest && is_track_line(text) && sm_hash_line(text) != expected_digest)
        return sm_reject(parser, 0,
                         "this track line differs from the header's, which every split "
                         "repeats; --header 0 repeats no line, and --format whole keeps each "
                         "file in one split");
    return line.end ? sm_lines_emit(parser, window, line.end) : SM_DONE;
}

/* Returns the offset of the first line of `window` that may be a conflicting track line, or else
 * the size of `window`. */
static size_t find_track_line(const struct sm_parser *parser, struct sm_window window)
{
    if (!parser->layout->state[TRACK_DIGEST_STATE])
        return window.size;
    return sm_find_prefixed_line(sm_get_line_style(parser->layout), window, 0,
                                 sm_bytes_of(TRACK_KEYWORD));
}

size_t sm_features_skip(struct sm_parser *parser, struct sm_window window, uint64_t max_records)
{
    struct sm_row_rules rules = {.quoting = SM_NO_QUOTING,
                                 .cr_ends = sm_get_line_style(parser->layout) & SM_CR_ENDS,
                                 .skip_blanks = true};
    uint64_t count = 0;
    /* Skipping comes first, so that the search covers no more than `max_records` lines. */
    size_t size = sm_skip_rows(sm_slice(window, 0, window.size), &rules, max_records, &count);
    size_t track_offset = find_track_line(parser, sm_window_limit(window, size));

    if (track_offset < size)
        return sm_skip_rows(sm_slice(window, 0, track_offset), &rules, max_records, &parser->count);
    parser->count += count;
    return size;
}

size_t sm_features_list(struct sm_parser *parser, struct sm_window window, uint32_t *ends)
{
    return sm_lines_list(parser, sm_window_limit(window, find_track_line(parser, window)), ends);
}
