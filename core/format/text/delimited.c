/* text with --record-delimiter. Matches are leftmost and never overlap, so a delimiter that can
 * overlap itself, such as "\n\n", needs a sequential scan from the start of the file. */
#include "format/common/lines.h"
#include "format/common/rules.h"

enum { MAX_MEMCHR_TRIES = 4 };

static bool can_self_overlap(struct sm_bytes delimiter)
{
    for (size_t size = 1; size < delimiter.size; size++)
        if (sm_ends_with(delimiter, (struct sm_bytes){delimiter.data, size}))
            return true;
    return false;
}

static enum sm_verdict read_header(struct sm_parser *parser, struct sm_window window)
{
    struct sm_bytes delimiter = parser->options->delimiter;
    struct sm_layout *layout = parser->layout;
    size_t bom_size = 0;

    if (!sm_read_bom(window, &bom_size))
        layout->bom_size = bom_size;
    else if (!sm_get_rules(parser->options).reads_like_hadoop &&
             !memchr(delimiter.data, 0, delimiter.size))
        return sm_reject(parser, 0,
                         "the file is UTF-16 but --record-delimiter is not; convert the "
                         "file to UTF-8");
    layout->lead = delimiter.size;
    layout->terminator = layout->ending = delimiter;
    layout->walk = can_self_overlap(delimiter) ||
                   (layout->bom_size && memchr(window.data, delimiter.data[0], layout->bom_size));
    return SM_DONE;
}

/* Returns the end of the first delimiter from `start` on, or 0. */
static size_t find_delimiter_end(const struct sm_parser *parser, struct sm_window window,
                                 size_t start)
{
    struct sm_bytes delimiter = parser->options->delimiter;
    const char *end = window.data + window.size;
    const char *from = window.data + start;

    /* memmem builds a table on each call, which costs more than scanning a short record. A
     * delimiter's last byte is usually rare, so memchr for it is tried first. */
    for (int tries = 0; tries < MAX_MEMCHR_TRIES && (size_t)(end - from) >= delimiter.size;
         tries++) {
        const char *last = from + delimiter.size - 1;
        last = memchr(last, delimiter.data[delimiter.size - 1], (size_t)(end - last));
        if (!last)
            return 0;
        from = last + 1 - delimiter.size;
        if (memcmp(from, delimiter.data, delimiter.size) == 0)
            return (size_t)(last + 1 - window.data);
        from++;
    }
    const char *found = memmem(from, (size_t)(end - from), delimiter.data, delimiter.size);
    return found ? (size_t)(found - window.data) + delimiter.size : 0;
}

static enum sm_verdict find_record_start(struct sm_parser *parser, struct sm_window window,
                                         size_t *offset)
{
    *offset = find_delimiter_end(parser, window, 0);
    return *offset ? SM_DONE : sm_sync_missed(window, parser->options->delimiter.size - 1, offset);
}

static enum sm_verdict read_next(struct sm_parser *parser, struct sm_window window, size_t *used)
{
    size_t end = find_delimiter_end(parser, window, 0);

    if (!end && !window.last)
        return SM_MORE;
    *used = end ? end : window.size;
    return sm_lines_emit(parser, window, end ? end - parser->options->delimiter.size : window.size);
}

static size_t skip_records(struct sm_parser *parser, struct sm_window window, uint64_t max_records)
{
    size_t skipped = 0;

    for (; max_records > 0; max_records--) {
        size_t end = find_delimiter_end(parser, window, skipped);
        if (!end)
            break;
        skipped = end;
        parser->count++;
    }
    return skipped;
}

const struct sm_format sm_format_delimited = {
    .name = "text",
    .is_log = true,
    .hint = "does the file hold the --record-delimiter?",
    .header = read_header,
    .sync = find_record_start,
    .next = read_next,
    .skip = skip_records,
};
