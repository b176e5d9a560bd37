#include "partition/record_picker.h"

/* Reserved before a chunk's bytes, so that a short carry can be put in front of them. */
constexpr size_t HEADROOM_SIZE = 4 * SM_KIB;

int sm_chunk_read(struct sm_chunk *chunk, struct sm_error *err)
{
    size_t capacity = HEADROOM_SIZE + chunk->size + chunk->file->layout.terminator.size;

    if (!sm_buffer_reserve(&chunk->buffer, capacity))
        return sm_fail_memory(err);
    return sm_source_read(&chunk->file->source, chunk->buffer.data + HEADROOM_SIZE, chunk->size,
                          chunk->offset, err);
}

void sm_record_picker_free(struct sm_record_picker *picker)
{
    sm_parser_context_free(&picker->parser_context);
    sm_buffer_free(&picker->carry);
}

bool sm_can_pick_records(const struct sm_file *file, const struct sm_grouping *grouping)
{
    const struct sm_format *format = file->format;

    return file->has_body && !file->is_empty && !file->stream.codec && format->skip &&
           !format->parse && !format->checked && file->layout.terminator.size &&
           !file->traits.has_envelope && !file->layout.between.size &&
           !sm_file_is_grouped(file, grouping);
}

/* `window` is followed by room for a terminator. */
static int offer_record(struct sm_record_picker *picker, struct sm_window window, size_t size,
                        uint64_t index, struct sm_error *err)
{
    struct sm_bytes record = sm_slice(window, 0, size);
    struct sm_bytes terminator =
        window.last && size == window.size
            ? sm_layout_get_missing_terminator(&picker->file->layout, record)
            : (struct sm_bytes){};

    if (terminator.size)
        memcpy((char *)window.data + size, terminator.data, terminator.size);
    record.size += terminator.size;
    return picker->offer(picker->context, picker->file, index, record, err);
}

/* Advances `*window` past its whole records. Returns 0 or -1. */
static int scan_window(struct sm_record_picker *picker, struct sm_window *window, uint64_t *index,
                       struct sm_error *err)
{
    struct sm_parser_context *context = &picker->parser_context;
    struct sm_parser *parser = &context->parser;

    for (size_t size = 0; window->size; *window = sm_window_from(*window, size)) {
        if (picker->candidate < *index)
            picker->candidate = picker->find_candidate(picker->context, *index);
        parser->count = 0;
        size = picker->candidate > *index
                   ? context->format->skip(parser, *window, picker->candidate - *index)
                   : 0;
        *index += parser->count;
        if (size)
            continue;

        enum sm_verdict status = sm_parser_context_next(context, *window, &size);
        if (status == SM_MORE)
            break;
        if (status != SM_DONE)
            return sm_file_fail(picker->file, context->error.code,
                                window->offset + context->error.at, context->error.text, err);
        if (context->records.count && (*index)++ == picker->candidate &&
            offer_record(picker, *window, size, picker->candidate, err) < 0)
            return -1;
    }
    return 0;
}

/* Sets `*window` to the carry followed by `chunk`. Returns 0 or -1. */
static int join_carry(struct sm_record_picker *picker, struct sm_chunk *chunk,
                      struct sm_window *window, struct sm_error *err)
{
    struct sm_buffer *carry = &picker->carry;
    char *data = chunk->buffer.data + HEADROOM_SIZE;

    *window = (struct sm_window){data, carry->size + chunk->size,
                                 chunk->offset + chunk->size == chunk->file->source.identity.size,
                                 chunk->offset - carry->size};
    if (carry->size > HEADROOM_SIZE) {
        sm_buffer_add(carry, data, chunk->size);
        if (!sm_buffer_reserve(carry, chunk->file->layout.terminator.size))
            return sm_fail_memory(err);
        window->data = carry->data;
    } else if (carry->size) {
        window->data = memcpy(data - carry->size, carry->data, carry->size);
    }
    return sm_buffer_check(carry, err);
}

int sm_record_picker_scan(struct sm_record_picker *picker, struct sm_chunk *chunk, uint64_t *index,
                          struct sm_error *err)
{
    struct sm_file *file = chunk->file;
    struct sm_buffer *carry = &picker->carry;
    uint64_t max_size = MIN(file->keyed.options->max_record_size, SM_GIB);
    bool is_in_carry = carry->size > HEADROOM_SIZE;
    struct sm_window window;

    if (picker->file != file) {
        sm_parser_context_free(&picker->parser_context);
        sm_parser_context_init(&picker->parser_context, file->format, file->keyed.options,
                               &file->layout);
        picker->file = file;
    }
    if (join_carry(picker, chunk, &window, err) < 0)
        return -1;
    /* A long record doubles before it is parsed again, so that reparsing stays linear. */
    if (is_in_carry && !window.last && window.size < picker->retry_size)
        return 0;
    if (scan_window(picker, &window, index, err) < 0)
        return -1;
    if (window.size > max_size)
        return sm_file_fail(file, E2BIG, window.offset,
                            "this record is too large for --sample, which holds it in memory; "
                            "raise --max-record-size, up to 1G",
                            err);
    picker->retry_size = MIN(2 * window.size, max_size + 1);
    if (is_in_carry) {
        memmove(carry->data, window.data, carry->size = window.size);
        return 0;
    }
    carry->size = 0;
    sm_buffer_add(carry, window.data, window.size);
    return sm_buffer_check(carry, err);
}
