/* zstd at its default level: one frame per block, each with its content size and a checksum. */
#include "compress/block_encoder.h"

#include <zstd.h>

/* Twice the level's window, so that independent frames lose little compression. */
constexpr size_t BLOCK_SIZE = 4 * SM_MIB;

static void release_context(void *state)
{
    ZSTD_freeCCtx(*(ZSTD_CCtx **)state);
}

static ssize_t compress_block(void *state, struct sm_bytes block, char *out, struct sm_error *err)
{
    ZSTD_CCtx **context = state;

    if (!*context && !(*context = ZSTD_createCCtx()))
        return sm_fail_memory(err);
    ZSTD_CCtx_setParameter(*context, ZSTD_c_checksumFlag, 1);
    size_t size =
        ZSTD_compress2(*context, out, ZSTD_COMPRESSBOUND(BLOCK_SIZE), block.data, block.size);

    if (ZSTD_isError(size))
        return sm_fail(err, EIO, "cannot compress: %s", ZSTD_getErrorName(size));
    return (ssize_t)size;
}

const struct sm_block_encoder sm_block_encoder_zstd = {
    .codec = "zstd",
    .extensions = ".zst .zstd",
    .block_size = BLOCK_SIZE,
    .max_encoded_size = ZSTD_COMPRESSBOUND(BLOCK_SIZE),
    .state_size = sizeof(ZSTD_CCtx *),
    .release = release_context,
    .encode = compress_block,
};
