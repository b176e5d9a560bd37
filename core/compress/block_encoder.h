/* A block encoder compresses one block into one unit of a codec. compressor.c does the
 * buffering. */
#pragma once

#include "base/buffer.h"

struct sm_block_encoder {
    const char *codec;
    const char *compatible_codec; /* a codec whose readers can read it too, or null */
    const char *extensions;
    size_t block_size;
    size_t max_encoded_size; /* maximum encoded size of a block */
    struct sm_bytes trailer; /* ends every file */

    size_t state_size;            /* the state starts zeroed */
    void (*release)(void *state); /* optional: frees what the state owns */

    /* Encodes `block`, which may be empty, into `out`. Returns the size, or -1 with `err`
     * filled. */
    ssize_t (*encode)(void *state, struct sm_bytes block, char *out, struct sm_error *err);
    /* Optional, where units span blocks: ends the last unit, and returns its size in `out`. */
    ssize_t (*finish)(void *state, char *out, struct sm_error *err);
};

extern const struct sm_block_encoder sm_block_encoder_bgzf;
extern const struct sm_block_encoder sm_block_encoder_bgzf_stored;
extern const struct sm_block_encoder sm_block_encoder_warc_gzip;
extern const struct sm_block_encoder sm_block_encoder_zstd;
