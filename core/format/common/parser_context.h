/* The parser context: the state and callbacks behind struct sm_parser. */
#pragma once

#include "format/common/lines.h"

struct sm_parse_error {
    int code;
    size_t at; /* in the window */
    char text[512];
};

struct sm_stored {
    uint64_t size;
    int (*read)(void *context, void *buf, size_t size, uint64_t offset, struct sm_error *err);
    void *context;
};

typedef SM_ARRAY(struct sm_chapter) sm_row_groups;

struct sm_parser_context {
    struct sm_parser parser; /* first, so that callbacks can find the rest */
    const struct sm_format *format;
    SM_ARRAY(struct sm_record) records; /* of the last record block; offsets are in its window */
    SM_ARRAY(void *) blocks;            /* from `allocate`; the newest is being filled */
    size_t block_size;
    size_t block_used;
    struct sm_buffer read_buffer; /* by `read` */
    sm_row_groups *row_groups;    /* in `header` */
    struct sm_buffer *written;    /* in `close` */
    struct sm_parse_error error;  /* after SM_FAILED */
    uint32_t *ends;               /* for `list` */
};

/* Initializes `context` to run `format`. `options` and `layout` must outlive it. */
void sm_parser_context_init(struct sm_parser_context *context, const struct sm_format *format,
                            const struct sm_format_options *options, struct sm_layout *layout);
void sm_parser_context_free(struct sm_parser_context *context);

/* Batch version of sm_parser_context_next: reads all the record blocks that the format's `list`
 * finds at the start of `window`. Returns their total size, or 0 if there are none. */
size_t sm_parser_context_list(struct sm_parser_context *context, struct sm_window window);

/* The slow paths of sm_parser_context_next: resetting the arena; and checking `status` and
 * `used`, then running `parse`. */
void sm_parser_context_recycle(struct sm_parser_context *context);
enum sm_verdict sm_parser_context_validate(struct sm_parser_context *context,
                                           enum sm_verdict status, const struct sm_window *window,
                                           size_t used);

/* Reads one record block from `window` with `next`, calls `parse` on each record, and sets
 * `*used`. Afterwards parser.count is the record count, and `records` holds the records unless
 * parser.counting is set, which also skips `parse`. Returns the format's status. This is inline,
 * with a fast path for plain lines, because a call costs more than scanning a short line. */
[[gnu::always_inline]] static inline enum sm_verdict
sm_parser_context_next(struct sm_parser_context *context, struct sm_window window, size_t *used)
{
    const struct sm_format *format = context->format;
    enum sm_verdict status = SM_DONE;
    struct sm_line line;

    if (context->block_used)
        sm_parser_context_recycle(context);
    if (format->next == sm_lines_next && !sm_get_line_style(context->parser.layout) &&
        context->records.capacity && !context->parser.counting) {
        if (!sm_line_find(0, window, 0, &line))
            return SM_MORE;
        context->records.items[0] = (struct sm_record){.value = {window.data, line.end}};
        context->parser.count = context->records.count = 1;
        *used = line.next;
    } else {
        context->parser.count = context->records.count = 0;
        context->parser.unread = 0;
        status = format->next(&context->parser, window, used);
    }
    if (status == SM_DONE && *used > 0 && *used <= window.size && !format->parse)
        return SM_DONE;
    return sm_parser_context_validate(
        context, status, &(struct sm_window){window.data, window.size, window.last, window.offset},
        *used);
}
