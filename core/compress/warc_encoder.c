/* gzip with one member for each WARC record, as the WARC standard recommends and indexers require.
 * A member spans blocks, so the encoder follows the records' framing and holds none of them. */
#include "compress/block_encoder.h"

#include <isa-l/igzip_lib.h>
#include <strings.h>

#define LENGTH_FIELD "Content-Length:"

enum {
    BLOCK_SIZE = 1 << 16,
    /* A record has at least 20 bytes, and its member adds under 140. ISA-L also holds back output
     * for up to a level buffer of earlier input. */
    MAX_ENCODED_SIZE = 8 * BLOCK_SIZE + 2 * ISAL_DEF_LVL3_DEFAULT,
    LEVEL = 3,
};

struct state {
    enum { IN_FIELDS, IN_CONTENT, IN_TRAILER } section;
    bool is_member_open;
    bool has_length;
    uint64_t remaining_size; /* of the content */
    char line[64];           /* the start of the current field */
    size_t line_size;
    struct isal_zstream stream;
    uint8_t level_buffer[ISAL_DEF_LVL3_DEFAULT];
};

static void scan_field_byte(struct state *state, char byte)
{
    if (byte != '\n') {
        if (byte != '\r' && state->line_size < sizeof state->line - 1)
            state->line[state->line_size++] = byte;
        return;
    }
    state->line[state->line_size] = '\0';
    if (state->line_size == 0 && state->has_length) {
        state->section = IN_CONTENT;
    } else if (!state->has_length &&
               strncasecmp(state->line, LENGTH_FIELD, strlen(LENGTH_FIELD)) == 0) {
        state->remaining_size = strtoull(state->line + strlen(LENGTH_FIELD), nullptr, 10);
        state->has_length = true;
    }
    state->line_size = 0;
}

/* Returns how many of `bytes` belong to the current record. If fewer than all, the next starts. */
static size_t scan_record(struct state *state, struct sm_bytes bytes)
{
    size_t offset = 0;

    while (offset < bytes.size && state->section == IN_FIELDS)
        scan_field_byte(state, bytes.data[offset++]);
    if (state->section == IN_CONTENT) {
        size_t size = MIN(state->remaining_size, bytes.size - offset);

        offset += size;
        state->remaining_size -= size;
        if (state->remaining_size == 0)
            state->section = IN_TRAILER;
    }
    while (offset < bytes.size && (bytes.data[offset] == '\r' || bytes.data[offset] == '\n'))
        offset++;
    if (offset < bytes.size) {
        state->section = IN_FIELDS;
        state->has_length = false;
    }
    return offset;
}

/* Appends to `out`, which has `out_size` bytes already. Returns its new size, or -1. */
static ssize_t deflate_bytes(struct state *state, struct sm_bytes bytes, bool ends_member,
                             char *out, ssize_t out_size, struct sm_error *err)
{
    struct isal_zstream *stream = &state->stream;

    if (!state->is_member_open) {
        isal_deflate_init(stream);
        stream->level = LEVEL;
        stream->level_buf = state->level_buffer;
        stream->level_buf_size = sizeof state->level_buffer;
        stream->gzip_flag = IGZIP_GZIP;
    }
    state->is_member_open = !ends_member;
    stream->end_of_stream = ends_member;
    stream->next_in = (uint8_t *)bytes.data;
    stream->avail_in = (uint32_t)bytes.size;
    stream->next_out = (uint8_t *)out + out_size;
    stream->avail_out = (uint32_t)(MAX_ENCODED_SIZE - out_size);

    int status = isal_deflate(stream);
    if (status != COMP_OK || stream->avail_out == 0)
        return sm_fail(err, EIO, "cannot compress: ISA-L gave status %d", status);
    return MAX_ENCODED_SIZE - stream->avail_out;
}

static ssize_t encode_block(void *context, struct sm_bytes block, char *out, struct sm_error *err)
{
    ssize_t out_size = 0;

    for (size_t offset = 0, size; offset < block.size && out_size >= 0; offset += size) {
        size = scan_record(context, (struct sm_bytes){block.data + offset, block.size - offset});
        out_size = deflate_bytes(context, (struct sm_bytes){block.data + offset, size},
                                 offset + size < block.size, out, out_size, err);
    }
    return out_size;
}

static ssize_t finish_member(void *context, char *out, struct sm_error *err)
{
    return deflate_bytes(context, sm_bytes_of(""), true, out, 0, err);
}

const struct sm_block_encoder sm_block_encoder_warc_gzip = {
    .codec = "warc-gzip",
    .block_size = BLOCK_SIZE,
    .max_encoded_size = MAX_ENCODED_SIZE,
    .state_size = sizeof(struct state),
    .encode = encode_block,
    .finish = finish_member,
};
