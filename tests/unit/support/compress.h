/* Compressors for tests, on the formats' own libraries. They abort if they fail. */
#pragma once

#include "base/buffer.h"

/* Compresses with `block_size` decoded bytes in each block, so that tiny inputs have many blocks.
 * `codec_name` is a codec's, or one of these, where each block is independent: "gzip-members",
 * "bzip2-streams", "zstd-frames". The caller frees the result with sm_buffer_free. */
struct sm_buffer compress_as(const char *codec_name, struct sm_bytes plain, size_t block_size);

/* As in ".gz". */
const char *get_compressed_extension(const char *codec_name);

/* The names that compress_as takes, in turn; null after the last. */
const char *get_compressor_name(size_t index);

/* Appends one BGZF member, at zlib's `level`. */
void add_bgzf_member(struct sm_buffer *out, struct sm_bytes plain, int level);
