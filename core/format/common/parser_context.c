#include "format/common/parser_context.h"

#include <stdarg.h>
#include <stdio.h>

/* The window size for one call of `list`, chosen so that the rows stay in the L1 cache. */
constexpr size_t LIST_WINDOW_SIZE = 4 * SM_KIB;

SM_PRINTF(4)
static enum sm_verdict reject(struct sm_parser *parser, int code, size_t at, const char *format,
                              ...)
{
    struct sm_parse_error *error = &((struct sm_parser_context *)parser)->error;
    va_list arguments;

    error->code = code;
    error->at = at;
    va_start(arguments, format);
    (void)vsnprintf(error->text, sizeof error->text, format, arguments);
    va_end(arguments);
    return SM_FAILED;
}

/* Not inlined, so that the per-record path does not reserve stack for `err`. */
[[gnu::noinline]] static bool grow_records(struct sm_parser_context *context)
{
    struct sm_error err;

    return sm_array_grow(&context->records.items, &context->records.capacity,
                         sizeof(struct sm_record), &err) == 0;
}

static enum sm_verdict emit(struct sm_parser *parser, size_t at, struct sm_bytes key,
                            struct sm_bytes value)
{
    struct sm_parser_context *context = (struct sm_parser_context *)parser;

    parser->count++;
    if (parser->counting)
        return SM_DONE;
    if (context->records.count == context->records.capacity && !grow_records(context))
        return sm_reject_memory(parser, at);
    context->records.items[context->records.count++] = (struct sm_record){key, value, at};
    return SM_DONE;
}

static void *allocate(struct sm_parser *parser, size_t size)
{
    struct sm_parser_context *context = (struct sm_parser_context *)parser;

    size = roundup(MIN(MAX(size, 1), SIZE_MAX / 4), alignof(max_align_t));
    if (size > context->block_size - context->block_used) {
        size_t block_size = MAX(MAX(size, MIN(context->block_size * 2, SM_MIB)), 4 * SM_KIB);
        void *block = malloc(block_size);
        struct sm_error err;
        if (!block || SM_PUSH(context->blocks, &err, block) < 0) {
            free(block);
            sm_reject_memory(parser, 0);
            return nullptr;
        }
        context->block_size = block_size;
        context->block_used = 0;
    }
    context->block_used += size;
    return (char *)context->blocks.items[context->blocks.count - 1] + context->block_used - size;
}

static const char *read_stored(struct sm_parser *parser, const struct sm_stored *file,
                               uint64_t offset, size_t size)
{
    struct sm_buffer *read_buffer = &((struct sm_parser_context *)parser)->read_buffer;
    struct sm_error err;

    if (!file || offset > file->size || size > file->size - offset)
        (void)sm_fail(&err, EBADMSG, "%zu bytes at %" PRIu64 " lie outside the file", size, offset);
    else if (!sm_buffer_reserve(read_buffer, size))
        (void)sm_fail_memory(&err);
    else if (file->read(file->context, read_buffer->data, size, offset, &err) == 0)
        return read_buffer->data;
    reject(parser, err.code, 0, "%s", err.message);
    return nullptr;
}

static enum sm_verdict add_chapter(struct sm_parser *parser, struct sm_chapter row_group)
{
    sm_row_groups *row_groups = ((struct sm_parser_context *)parser)->row_groups;
    struct sm_error err;

    if (!row_groups || row_group.end > parser->file_size ||
        row_group.records > INT64_MAX / 2 / (row_groups->count + 1) ||
        row_group.end <= (row_groups->count ? row_groups->items[row_groups->count - 1].end : 0))
        return reject(parser, EBADMSG, 0,
                      "the table of contents is out of order, or out of bounds");
    return SM_PUSH(*row_groups, &err, row_group) < 0 ? sm_reject_memory(parser, 0) : SM_DONE;
}

static enum sm_verdict write_trailer(struct sm_parser *parser, struct sm_bytes bytes)
{
    struct sm_buffer *written = ((struct sm_parser_context *)parser)->written;

    if (written)
        sm_buffer_add(written, bytes.data, bytes.size);
    return written && !written->failed ? SM_DONE : sm_reject_memory(parser, 0);
}

/* Frees all arena blocks but the newest, and resets that one. */
void sm_parser_context_recycle(struct sm_parser_context *context)
{
    for (void **blocks = context->blocks.items; context->blocks.count > 1;) {
        size_t newest = --context->blocks.count;
        free(blocks[newest - 1]);
        blocks[newest - 1] = blocks[newest];
    }
    context->block_used = 0;
}

void sm_parser_context_init(struct sm_parser_context *context, const struct sm_format *format,
                            const struct sm_format_options *options, struct sm_layout *layout)
{
    *context = (struct sm_parser_context){
        .parser = {.options = options,
                   .layout = layout,
                   .emit = emit,
                   .allocate = allocate,
                   .reject = reject,
                   .read = read_stored,
                   .add_chapter = add_chapter,
                   .write = write_trailer,
                   .format = format},
        .format = format,
        .error = {.code = EBADMSG, .text = "the format gave no reason"},
    };
}

void sm_parser_context_free(struct sm_parser_context *context)
{
    if (context->parser.scratch && context->format->release)
        context->format->release(context->parser.scratch);
    for (size_t i = 0; i < context->blocks.count; i++)
        free(context->blocks.items[i]);
    free(context->blocks.items);
    free(context->records.items);
    free(context->ends);
    sm_buffer_free(&context->read_buffer);
    *context = (struct sm_parser_context){};
}

/* Returns whether the format counts the empty line at the start of `window` as a record. */
static bool is_empty_line_record(struct sm_parser_context *context, struct sm_window window)
{
    bool was_counting = context->parser.counting;
    size_t used = 0;

    context->parser.counting = true;
    context->parser.count = 0;
    bool is_record =
        context->format->next(&context->parser, window, &used) == SM_DONE && context->parser.count;
    context->parser.counting = was_counting;
    return is_record;
}

size_t sm_parser_context_list(struct sm_parser_context *context, struct sm_window window)
{
    unsigned style = sm_get_line_style(context->parser.layout);

    if (!context->format->list || context->format->parse ||
        (!context->ends &&
         !(context->ends = malloc((LIST_WINDOW_SIZE + 2) * sizeof *context->ends))))
        return 0;
    size_t count = context->format->list(&context->parser,
                                         sm_window_limit(window, LIST_WINDOW_SIZE), context->ends);
    while (context->records.capacity < count)
        if (!grow_records(context))
            return 0;

    struct sm_record *record = context->records.items;
    uint32_t start = 0;
    for (const uint32_t *end = context->ends; end < context->ends + count; start = *end++) {
        struct sm_bytes row = sm_slice(window, start, *end);

        /* The constant 0 lets the compiler specialize sm_line_trim for LF-terminated byte
         * text. */
        *record = (struct sm_record){
            .value = style ? sm_line_trim(style, row) : sm_line_trim(0, row), .offset = start};
        record +=
            record->value.size || is_empty_line_record(context, sm_window_from(window, start));
    }
    context->parser.count = context->records.count =
        count ? (size_t)(record - context->records.items) : 0;
    return start;
}

enum sm_verdict sm_parser_context_validate(struct sm_parser_context *context,
                                           enum sm_verdict status, const struct sm_window *window,
                                           size_t used)
{
    const struct sm_format *format = context->format;
    struct sm_parser *parser = &context->parser;

    if (status == SM_MORE && window->last)
        return reject(parser, EBADMSG, 0, "the last record is incomplete");
    if (status == SM_END && !parser->layout->has_trailer)
        return reject(parser, EBADMSG, 0, "format %s has no trailer", format->name);
    if (status != SM_DONE)
        return status;
    if (used == 0 || used > window->size)
        return reject(parser, EBADMSG, 0, "format %s returned an invalid size from `next`",
                      format->name);

    for (size_t i = 0; format->parse && i < context->records.count; i++) {
        struct sm_record *record = &context->records.items[i];
        uint64_t at = record->offset;
        record->offset += window->offset;
        status = format->parse(parser, record);
        record->offset = at;
        if (status != SM_DONE) {
            context->error.at += at;
            return SM_FAILED;
        }
    }
    return SM_DONE;
}
