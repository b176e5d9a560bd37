/* Sequential decoder for any codec. It decodes from offset 0 into a buffer, so its input may be of
 * unknown length and readable only forward.
 *
 * Functions that return int return 0, or -1 with `err` filled; corrupt data is EBADMSG. */
#pragma once

#include "codec/codec.h"

/* Starts zeroed, and must be freed even after a failure. */
struct sm_decompressor {
    const struct sm_codec *codec;
    void *state; /* from sm_codec_start */
    struct sm_input_buffer input;
    int fd;                       /* for the use of input.read, if that reads a descriptor */
    struct sm_decode_result step; /* the last; SM_STOP_END once all is decoded */
    uint32_t combined_crc;        /* of the current stream's blocks so far */
    struct sm_buffer decoded;     /* output is appended here; the caller may empty it */
};

/* Starts decoding `input` with `codec`, and takes ownership of `input`. With a null `codec`, only
 * sm_decompressor_fill may follow, and `decoded` must not be emptied. */
SM_MUST_USE int sm_decompressor_start(struct sm_decompressor *decompressor,
                                      const struct sm_codec *codec, struct sm_input_buffer input,
                                      struct sm_error *err);
void sm_decompressor_free(struct sm_decompressor *decompressor);

/* Appends up to `size` (> 0) bytes to `decoded`, and stops at a block boundary. It must not be
 * called after SM_STOP_END. */
SM_MUST_USE int sm_decompressor_step(struct sm_decompressor *decompressor, size_t size,
                                     struct sm_error *err);

/* Decodes until `decoded` has `size` bytes, or the input ends. */
SM_MUST_USE int sm_decompressor_fill(struct sm_decompressor *decompressor, size_t size,
                                     struct sm_error *err);
