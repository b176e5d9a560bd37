#include "format/read_header.h"

#include "format/common/block_iterator.h"
#include "format/envelope.h"

static void set_header(struct sm_layout *layout, struct sm_window head, size_t start, size_t end)
{
    struct sm_bytes columns = sm_slice(head, start, end);

    if (sm_ends_with(columns, layout->terminator))
        columns.size -= layout->terminator.size;
    else if (sm_ends_with(columns, layout->ending))
        columns.size -= layout->ending.size;
    layout->title_size = start;
    layout->columns_size = columns.size;
    layout->header_size = end;
}

/* Adds the first `record_count` records to the header, or as many as the file has. */
static enum sm_verdict add_header_records(struct sm_parser_context *context, struct sm_window head,
                                          uint64_t record_count)
{
    size_t start = sm_get_body_start(context->parser.layout);
    size_t end = start;
    struct sm_block_iterator blocks = {context, .window = sm_window_from(head, start)};

    /* Counting also skips `parse`, which might reject header lines. */
    context->parser.counting = true;
    for (uint64_t taken = 0; taken < record_count && sm_parse_next_block(&blocks);
         end += blocks.size)
        taken += context->parser.count;
    if (blocks.status != SM_DONE && (end < head.size || !head.last)) {
        context->error.at += end;
        return blocks.status;
    }
    if (end > start)
        set_header(context->parser.layout, head, start, end);
    return SM_DONE;
}

static enum sm_verdict read_layout(struct sm_parser_context *context, struct sm_window head)
{
    const struct sm_format *format = context->format;
    struct sm_parser *parser = &context->parser;
    struct sm_layout *layout = parser->layout;
    enum sm_verdict status = format->header ? format->header(parser, head) : SM_DONE;

    if (status == SM_MORE && head.last)
        return sm_reject(parser, 0, "the %s header is truncated", format->name);
    if (status != SM_DONE)
        return status;
    if (sm_get_body_start(layout) > head.size || layout->title_size > layout->header_size ||
        layout->columns_size > layout->header_size - layout->title_size)
        return sm_reject(parser, 0, "format %s set header offsets out of bounds", format->name);

    layout->has_trailer |= format->has_contents;
    if (layout->marker_size > layout->header_size ||
        (context->row_groups && context->row_groups->count &&
         context->row_groups->items->end <= layout->header_size))
        return sm_reject(parser, 0, "format %s set a marker size or row group out of bounds",
                         format->name);
    if (sm_layout_has_envelope(layout) && parser->options->header_records > 0)
        return parser->reject(parser, EINVAL, 0, "--header does not apply to format %s",
                              format->name);

    layout->walk |= layout->has_trailer;
    layout->whole |= format->unsplittable;
    if (layout->whole && !layout->whole_reason)
        layout->whole_reason = "its format does not allow cuts";
    /* Paired files are split by record count, and a read's group is in the other file. */
    layout->walk |= parser->options->paired;
    layout->grouped &= format->key && !parser->options->paired;
    if (parser->options->header_records <= 0 || format == &sm_format_whole)
        return SM_DONE;
    return add_header_records(context, head, (uint64_t)parser->options->header_records);
}

void sm_probe_init_parser(struct sm_probe *probe, const struct sm_format *format,
                          const struct sm_format_options *options,
                          struct sm_parser_context *context)
{
    sm_parser_context_init(context, format, options, &probe->layout);
    context->parser.name = probe->name;
    context->parser.tail = probe->tail;
    context->parser.pinned = probe->pinned_layout;
    context->parser.input_header = probe->input_header;
    context->parser.file = probe->file;
    context->parser.file_size = probe->file ? probe->file->size : 0;
    context->row_groups = probe->row_groups;
    if (probe->row_groups)
        probe->row_groups->count = 0;
}

enum sm_verdict sm_header_read(const struct sm_format_options *options, struct sm_probe *probe)
{
    SM_CLEANUP(sm_parser_context_free) struct sm_parser_context context;
    sm_probe_init_parser(probe, probe->format, options, &context);

    enum sm_verdict status = read_layout(&context, probe->head);
    if (status == SM_FAILED)
        probe->error = context.error;
    return status;
}
