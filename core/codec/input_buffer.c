#include "codec/input_buffer.h"

struct sm_input_buffer sm_input_from_memory(struct sm_bytes bytes)
{
    return (struct sm_input_buffer){.data = (const uint8_t *)bytes.data,
                                    .size = bytes.size,
                                    .is_end_known = true,
                                    .stored_size = bytes.size};
}

void sm_input_free(struct sm_input_buffer *input)
{
    sm_buffer_free(&input->buffer);
}

static uint64_t get_input_limit(const struct sm_input_buffer *input)
{
    return input->is_end_known ? input->stored_size : UINT64_MAX;
}

/* Moves the unconsumed bytes to the start of the buffer. Returns a pointer to `extra` free bytes
 * after them, or null. */
static char *compact_buffer(struct sm_input_buffer *input, size_t extra)
{
    if (input->size)
        memmove(input->buffer.data, input->data, input->size);
    input->buffer.size = input->size;
    char *destination = sm_buffer_reserve(&input->buffer, extra);
    input->data = (const uint8_t *)input->buffer.data;
    return destination;
}

/* Takes whatever has arrived, and waits for no more than `size` bytes. */
static int fill_from_pipe(struct sm_input_buffer *input, size_t size, struct sm_error *err)
{
    struct sm_buffer *buffer = &input->buffer;
    size_t capacity = size + 256 * SM_KIB;

    if (!compact_buffer(input, capacity - input->size))
        return sm_fail_memory(err);
    while (input->size < size && !input->is_end_known) {
        ssize_t count =
            input->read(input->context, buffer->data + input->size, capacity - input->size,
                        input->offset + input->size, false, err);
        if (count < 0)
            return -1;
        input->size = buffer->size += (size_t)count;
        input->is_end_known = count == 0;
        input->stored_size = input->offset + input->size;
    }
    return 0;
}

int sm_input_fill(struct sm_input_buffer *input, size_t size, struct sm_error *err)
{
    size = MIN(size, get_input_limit(input) - input->offset);
    if (input->size >= size)
        return 0;
    if (!input->chunk_size)
        return fill_from_pipe(input, size, err);

    /* Buffered bytes always end on a chunk boundary, so only a seek can end inside a chunk. */
    uint64_t buffered_end = input->offset + input->size;
    size_t skipped_size = buffered_end % input->chunk_size;
    uint64_t from = buffered_end - skipped_size;
    uint64_t to = MIN(roundup(input->offset + size, input->chunk_size), get_input_limit(input));
    char *destination = compact_buffer(input, to - from);

    if (!destination)
        return sm_fail_memory(err);
    ssize_t count = input->read(input->context, destination, to - from, from, true, err);
    if (count < 0)
        return -1;
    if ((size_t)count < to - from) {
        input->is_end_known = true;
        input->stored_size = from + (size_t)count;
    }
    input->buffer.size += (size_t)count;
    input->data += skipped_size;
    input->size = input->buffer.size - skipped_size;
    return 0;
}

int sm_input_check_remaining(struct sm_input_buffer *input, uint64_t size, struct sm_error *err)
{
    return size > get_input_limit(input) - input->offset ? sm_input_fail_truncated(input, err) : 0;
}

int sm_input_require(struct sm_input_buffer *input, size_t size, struct sm_error *err)
{
    if (size <= get_input_limit(input) - input->offset && sm_input_fill(input, size, err) < 0)
        return -1;
    return input->size < size ? sm_input_fail_truncated(input, err) : 0;
}

int sm_input_has_more(struct sm_input_buffer *input, struct sm_error *err)
{
    if (!input->is_end_known && sm_input_fill(input, 1, err) < 0)
        return -1;
    return input->offset < get_input_limit(input);
}

int sm_input_skip(struct sm_input_buffer *input, uint64_t size, struct sm_error *err)
{
    while (!input->is_end_known && size > input->size) {
        size -= input->size;
        sm_input_consume(input, input->size);
        if (sm_input_fill(input, 1, err) < 0)
            return -1;
    }
    if (sm_input_check_remaining(input, size, err) < 0)
        return -1;
    sm_input_seek(input, input->offset + size);
    return 0;
}

int sm_input_expect(struct sm_input_buffer *input, bool (*detect)(struct sm_bytes head),
                    size_t size, const char *format, struct sm_error *err)
{
    if (sm_input_fill(input, size, err) < 0)
        return -1;
    if (input->size &&
        !detect((struct sm_bytes){(const char *)input->data, MIN(input->size, size)}))
        return sm_input_fail_garbage(input, input->offset, format, err);
    return sm_input_require(input, size, err);
}

void sm_input_seek(struct sm_input_buffer *input, uint64_t stored_offset)
{
    uint64_t buffered_end = input->offset + input->size;
    uint64_t buffered_start = input->read ? buffered_end - input->buffer.size : 0;

    if (stored_offset >= buffered_start && stored_offset <= buffered_end) {
        if (stored_offset != input->offset)
            input->data += (int64_t)(stored_offset - input->offset);
        input->size = buffered_end - stored_offset;
    } else {
        input->size = input->buffer.size = 0;
    }
    input->offset = stored_offset;
}

ssize_t sm_input_peek(struct sm_input_buffer *input, void *buf, size_t size, uint64_t stored_offset,
                      struct sm_error *err)
{
    if (stored_offset >= input->stored_size || size == 0)
        return 0;
    size = MIN(size, input->stored_size - stored_offset);
    if (input->read)
        return input->read(input->context, buf, size, stored_offset, false, err);
    memcpy(buf, input->data + (int64_t)(stored_offset - input->offset), size);
    return (ssize_t)size;
}
