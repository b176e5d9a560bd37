/* BGZF, compressed or only stored. */
#include "compress/block_encoder.h"

#include "base/bgzf.h"
#include <isa-l/igzip_lib.h>

/* Levels 1 and 2 are twice as fast, but in ISA-L 2.30 their output varies with buffer addresses. */
enum { LEVEL = 3 };

struct state {
    struct isal_zstream stream;
    uint8_t level_buffer[ISAL_DEF_LVL3_DEFAULT];
};

static ssize_t compress_block(void *context, struct sm_bytes block, char *out, struct sm_error *err)
{
    struct state *state = context;
    struct isal_zstream *stream = &state->stream;

    isal_deflate_stateless_init(stream);
    stream->level = LEVEL;
    stream->level_buf = state->level_buffer;
    stream->level_buf_size = sizeof state->level_buffer;
    stream->gzip_flag = IGZIP_GZIP_NO_HDR;
    stream->end_of_stream = 1;
    stream->next_in = (uint8_t *)block.data;
    stream->avail_in = (uint32_t)block.size;
    stream->next_out = (uint8_t *)out + SM_BGZF_HEADER_SIZE;
    stream->avail_out = SM_BGZF_MAX_MEMBER_SIZE - SM_BGZF_HEADER_SIZE;

    int status = isal_deflate_stateless(stream);
    if (status != COMP_OK)
        return sm_fail(err, EIO, "cannot compress: ISA-L gave status %d", status);

    return (ssize_t)sm_bgzf_write_header(out, SM_BGZF_HEADER_SIZE + stream->total_out);
}

static ssize_t store_block(void *, struct sm_bytes block, char *out, struct sm_error *)
{
    memcpy(out + SM_BGZF_STORED_OFFSET, block.data, block.size);
    return (ssize_t)sm_bgzf_write_stored_member(out, block.size);
}

const struct sm_block_encoder sm_block_encoder_bgzf_stored = {
    .codec = "bgzf-stored",
    .block_size = SM_BGZF_BLOCK_SIZE,
    .max_encoded_size = SM_BGZF_MAX_MEMBER_SIZE,
    .trailer = {SM_BGZF_END, SM_BGZF_END_SIZE},
    .encode = store_block,
};

const struct sm_block_encoder sm_block_encoder_bgzf = {
    .codec = "bgzf",
    .compatible_codec = "gzip",
    .extensions = ".gz .bgz",
    .block_size = SM_BGZF_BLOCK_SIZE,
    .max_encoded_size = SM_BGZF_MAX_MEMBER_SIZE,
    .trailer = {SM_BGZF_END, SM_BGZF_END_SIZE},
    .state_size = sizeof(struct state),
    .encode = compress_block,
};
