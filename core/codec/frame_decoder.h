/* Frame parser shared by zstd and LZ4. A file is a sequence of frames, some of them skippable. The
 * others are a header and then blocks, each of which states its stored size. The libraries do not
 * report block ends, so they are given one *part* (a header or a block) at a time. */
#pragma once

#include "codec/codec.h"

/* Arguments of one library call, which sets both sizes to the amounts that it used. */
struct sm_transfer {
    size_t stored_size; /* bytes at input->data; the caller consumes them */
    void *out;
    size_t decoded_size;
    bool frame_ended;
};

/* A frame's `flags` are the byte after its magic. */
struct sm_frame_syntax {
    const char *name;
    char magic[5];
    bool has_restart_points; /* the end of a frame is SM_STOP_RESTART, not SM_STOP_BLOCK */
    size_t (*header_size)(uint8_t flags);
    size_t block_header_size;
    /* The stored size of a block, with its header and any checksum after it. */
    size_t (*block_size)(uint32_t header, uint8_t flags, bool *last);
    int (*transfer)(void *library, struct sm_input_buffer *input, struct sm_transfer *transfer,
                    struct sm_error *err);
};

enum sm_part { SM_PART_SKIPPABLE, SM_PART_LAST_BLOCK, SM_PART_HEADER, SM_PART_BLOCK };

/* The position after a part. Zeroed except for `offset`, it is at the start of a frame. */
struct sm_frame_cursor {
    uint64_t offset;
    enum sm_part previous_part;
    uint8_t flags;
};

static inline bool sm_frame_cursor_is_inside(const struct sm_frame_cursor *cursor)
{
    return cursor->previous_part >= SM_PART_HEADER;
}

/* Enough bytes to determine the size of any part. */
constexpr int SM_PART_HEAD_SIZE = 8;

/* Advances `cursor` past the part whose first `size` bytes are `head`, possibly beyond the end of
 * the file. Returns false if `head` starts no valid part. */
bool sm_frame_cursor_advance(const struct sm_frame_syntax *syntax, struct sm_frame_cursor *cursor,
                             const uint8_t *head, size_t size);

struct sm_frame_decoder {
    const struct sm_frame_syntax *syntax; /* first, as it is the codec's `variant` */
    void *library;
    struct sm_frame_cursor cursor;
    bool in_part; /* the library has not finished what lies before the cursor */
};

bool sm_frame_decoder_detect(const struct sm_frame_syntax *syntax, struct sm_bytes head);
void sm_frame_decoder_start(struct sm_frame_decoder *frames, struct sm_input_buffer *input,
                            uint64_t stored_bit);

/* The `decode` of struct sm_codec. After a frame, the cursor is outside. */
int sm_frame_decoder_decode(void *decoder, struct sm_input_buffer *input, void *out, size_t size,
                            struct sm_decode_result *step, struct sm_error *err);
