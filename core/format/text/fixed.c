/* fixed: every record is --record-length bytes. */
#include "format/common/rules.h"
#include "format/hadoop/writable.h"

static enum sm_verdict read_header(struct sm_parser *parser, struct sm_window)
{
    parser->layout->aligned = true;
    return SM_DONE;
}

static enum sm_verdict find_record_start(struct sm_parser *parser, struct sm_window window,
                                         size_t *offset)
{
    uint64_t length = parser->options->record_length;
    uint64_t padding = (length - window.offset % length) % length;

    if (padding > window.size)
        return sm_sync_missed(window, 0, offset);
    *offset = (size_t)padding;
    return SM_DONE;
}

static enum sm_verdict read_next(struct sm_parser *parser, struct sm_window window, size_t *used)
{
    uint64_t length = parser->options->record_length;

    if (window.size < length && !window.last)
        return SM_MORE;
    if (window.size < length)
        return sm_reject(parser, 0,
                         "the last record has only %zu of its %" PRIu64
                         " bytes; check --record-length",
                         window.size, length);

    struct sm_bytes value = sm_slice(window, 0, (size_t)length);
    *used = value.size;
    if (sm_get_rules(parser->options).reads_like_hadoop && !parser->counting &&
        sm_render_hex(parser, &value) != SM_DONE)
        return SM_FAILED;
    return parser->emit(parser, 0, SM_OFFSET_KEY, value);
}

static size_t skip_records(struct sm_parser *parser, struct sm_window window, uint64_t max_records)
{
    uint64_t length = parser->options->record_length;
    uint64_t count = MIN(window.size / length, max_records);

    parser->count += count;
    return (size_t)(count * length);
}

const struct sm_format sm_format_fixed = {
    .name = "fixed",
    .checked = true,
    .header = read_header,
    .sync = find_record_start,
    .next = read_next,
    .skip = skip_records,
};
