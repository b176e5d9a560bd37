#include "codec/frame_decoder.h"

#include "codec/endian.h"

constexpr int MAGIC_SIZE = 4;

static bool is_skippable(const uint8_t *head, size_t size)
{
    return size > 0 && head[0] >> 4 == 5 && SM_MATCHES_MAGIC(head + 1, size - 1, "\x2a\x4d\x18");
}

bool sm_frame_cursor_advance(const struct sm_frame_syntax *syntax, struct sm_frame_cursor *cursor,
                             const uint8_t *head, size_t size)
{
    /* A truncated header, once zero-padded, gives a size that exceeds the remaining input. */
    uint8_t padded[SM_PART_HEAD_SIZE] = {};
    bool last = false;

    memcpy(padded, head, MIN(size, sizeof padded));
    if (sm_frame_cursor_is_inside(cursor)) {
        uint32_t header = sm_load_little_endian(padded, syntax->block_header_size);
        cursor->offset += syntax->block_size(header, cursor->flags, &last);
        cursor->previous_part = last ? SM_PART_LAST_BLOCK : SM_PART_BLOCK;
    } else if (is_skippable(head, size)) {
        cursor->offset +=
            SM_PART_HEAD_SIZE + (uint64_t)sm_load_little_endian(padded + MAGIC_SIZE, 4);
        cursor->previous_part = SM_PART_SKIPPABLE;
    } else if (SM_MATCHES_MAGIC(head, size, syntax->magic)) {
        cursor->flags = padded[MAGIC_SIZE];
        cursor->offset += syntax->header_size(cursor->flags);
        cursor->previous_part = SM_PART_HEADER;
    } else {
        return false;
    }
    return true;
}

/* Both formats have the same skippable frames, so the first other frame in `head` decides. */
bool sm_frame_decoder_detect(const struct sm_frame_syntax *syntax, struct sm_bytes head)
{
    struct sm_frame_cursor cursor = {};

    while (cursor.offset < head.size && !sm_frame_cursor_is_inside(&cursor))
        if (!sm_frame_cursor_advance(syntax, &cursor, (const uint8_t *)head.data + cursor.offset,
                                     head.size - cursor.offset))
            return false;
    return true;
}

void sm_frame_decoder_start(struct sm_frame_decoder *frames, struct sm_input_buffer *input,
                            uint64_t stored_bit)
{
    sm_input_seek(input, stored_bit / 8);
    frames->cursor = (struct sm_frame_cursor){.offset = input->offset};
    frames->in_part = false;
}

static int begin_part(struct sm_frame_decoder *frames, struct sm_input_buffer *input,
                      struct sm_error *err)
{
    if (sm_input_require(input, 1, err) < 0 || sm_input_fill(input, SM_PART_HEAD_SIZE, err) < 0)
        return -1;
    if (!sm_frame_cursor_advance(frames->syntax, &frames->cursor, input->data, input->size))
        return sm_input_fail_garbage(input, input->offset, frames->syntax->name, err);
    uint64_t part_size = frames->cursor.offset - input->offset;
    frames->in_part = frames->cursor.previous_part != SM_PART_SKIPPABLE;
    return frames->in_part ? sm_input_check_remaining(
                                 input, part_size + sm_frame_cursor_is_inside(&frames->cursor), err)
                           : sm_input_skip(input, part_size, err);
}

static int decode_part(struct sm_frame_decoder *frames, struct sm_input_buffer *input, char *out,
                       size_t size, struct sm_decode_result *step, struct sm_error *err)
{
    while (frames->in_part && step->size < size) {
        uint64_t left = frames->cursor.offset - input->offset;

        if (sm_input_require(input, left > 0, err) < 0)
            return -1;
        struct sm_transfer transfer = {.stored_size = MIN(left, input->size),
                                       .decoded_size = size - step->size};
        transfer.out = out + step->size;
        if (frames->syntax->transfer(frames->library, input, &transfer, err) < 0)
            return -1;
        sm_input_consume(input, transfer.stored_size);
        step->size += transfer.decoded_size;

        /* If the part is consumed and `out` is not full, the library has no pending output. */
        frames->in_part =
            !transfer.frame_ended && (transfer.stored_size < left || step->size == size);
        if (!frames->in_part &&
            (input->offset != frames->cursor.offset ||
             transfer.frame_ended == sm_frame_cursor_is_inside(&frames->cursor)))
            return sm_input_fail(input, input->offset, "the frame does not end where it should",
                                 err);
    }
    return 0;
}

int sm_frame_decoder_decode(void *decoder, struct sm_input_buffer *input, void *out, size_t size,
                            struct sm_decode_result *step, struct sm_error *err)
{
    struct sm_frame_decoder *frames = decoder;

    *step = (struct sm_decode_result){};
    do {
        if ((!frames->in_part && begin_part(frames, input, err) < 0) ||
            decode_part(frames, input, out, size, step, err) < 0)
            return -1;
    } while (frames->cursor.previous_part == SM_PART_HEADER);

    if (frames->in_part)
        return 0;
    return sm_report_block_end(input, sm_frame_cursor_is_inside(&frames->cursor),
                               frames->syntax->has_restart_points, step, err);
}
