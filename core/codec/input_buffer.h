/* Buffered reader of the stored (compressed) bytes of a file, a pipe or a memory region.
 *
 * Decoding from offset 0 reads each byte once and in order, and needs no input size. Starting
 * elsewhere, and a codec's `inspect`, `list` and `find`, need random access and `is_end_known`.
 *
 * Functions that return int return 0, or -1 with `err` filled, unless they say otherwise. */
#pragma once

#include "base/buffer.h"

struct sm_input_buffer {
    const uint8_t *data; /* the buffered bytes that are not yet consumed */
    size_t size;
    uint64_t offset; /* the stored offset of data[0] */
    /* The end-of-input flag: preset for input of known size, otherwise set by a short read. */
    bool is_end_known;
    uint64_t stored_size;         /* valid only if `is_end_known` */
    const char *path;             /* for error messages; null in memory */
    uint64_t stated_decoded_size; /* of a zip member, from the central directory */
    uint32_t stated_crc;          /* likewise */

    /* Reads `size` bytes at `stored_offset` into `buf`. Returns the count, which may be short only
     * at an end of input that was not yet known, or -1. `whole_chunks` says that the range starts
     * at a multiple of chunk_size and ends at one or at the end of input. Null in memory. */
    ssize_t (*read)(void *context, void *buf, size_t size, uint64_t stored_offset,
                    bool whole_chunks, struct sm_error *err);
    void *context;
    size_t chunk_size;       /* 0 for a pipe: `read` may then be short, and returns 0 at the end */
    struct sm_buffer buffer; /* ends where `data` ends */
};

/* Returns an input buffer over `bytes`. It needs no freeing. */
struct sm_input_buffer sm_input_from_memory(struct sm_bytes bytes);
void sm_input_free(struct sm_input_buffer *input);

/* Buffers at least `size` bytes, or all that remain. `input->data` may move. */
SM_MUST_USE int sm_input_fill(struct sm_input_buffer *input, size_t size, struct sm_error *err);

/* As sm_input_fill, but fails with EBADMSG (truncation) if fewer than `size` bytes remain. */
SM_MUST_USE int sm_input_require(struct sm_input_buffer *input, size_t size, struct sm_error *err);

/* Fails with EBADMSG if fewer than `size` bytes are known to remain. It reads nothing. */
SM_MUST_USE int sm_input_check_remaining(struct sm_input_buffer *input, uint64_t size,
                                         struct sm_error *err);

/* Returns 1 if a byte remains, 0 at the end of input, or -1. It reads only if the end is unknown.
 */
SM_MUST_USE int sm_input_has_more(struct sm_input_buffer *input, struct sm_error *err);

/* As sm_input_require, for a header of `format`. Fails with EBADMSG if `detect` rejects it. */
SM_MUST_USE int sm_input_expect(struct sm_input_buffer *input, bool (*detect)(struct sm_bytes head),
                                size_t size, const char *format, struct sm_error *err);

/* Advances past `size` buffered bytes. */
static inline void sm_input_consume(struct sm_input_buffer *input, size_t size)
{
    input->data += size;
    input->size -= size;
    input->offset += size;
}

/* Advances past `size` bytes, buffered or not. Fails with EBADMSG if fewer remain. */
SM_MUST_USE int sm_input_skip(struct sm_input_buffer *input, uint64_t size, struct sm_error *err);

/* Moves to `stored_offset`, at most stored_size, without reading. While the end is unknown, it must
 * be within the buffered bytes. */
void sm_input_seek(struct sm_input_buffer *input, uint64_t stored_offset);

/* Copies up to `size` bytes at `stored_offset` to `buf`, and leaves `input->offset` unchanged.
 * Returns the count, which is short only at the end of input, or -1. Needs `is_end_known`. */
SM_MUST_USE ssize_t sm_input_peek(struct sm_input_buffer *input, void *buf, size_t size,
                                  uint64_t stored_offset, struct sm_error *err);

/* Each evaluates to -1, and sets EBADMSG with the path, `stored_offset` and a cause. */
#define sm_input_failf(input, stored_offset, err, format, ...)                                     \
    sm_fail_in(err, EBADMSG, (input)->path, "at stored byte %" PRIu64 ": " format,                 \
               (uint64_t)(stored_offset), __VA_ARGS__)

#define sm_input_fail(input, stored_offset, cause, err)                                            \
    sm_input_failf(input, stored_offset, err, "%s", cause)

#define sm_input_fail_truncated(input, err)                                                        \
    sm_input_fail(input, (input)->stored_size, "the compressed data is truncated", err)

#define sm_input_fail_garbage(input, stored_offset, format_name, err)                              \
    sm_input_failf(input, stored_offset, err, "garbage where %s data should be", format_name)
