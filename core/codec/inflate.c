/* ISA-L stops at the end of a block only if it is the final block. So each block is passed with its
 * BFINAL bit set, and the real bit is kept here.
 *
 * ISA-L is given no output buffer. It then decodes into its internal 64 KiB buffer, which also
 * holds the window. The window thus survives each "final" block, and is moved at most once per 16
 * KiB of output, however small the blocks are.
 *
 * Between calls ISA-L holds fewer than 8 bits of input, so input->offset gives the position. */
#include "codec/inflate.h"

#include <isa-l/crc.h>

constexpr unsigned DYNAMIC_BLOCK_TYPE = 2;

/* Far more than a block header. With 4 KiB of input or less, ISA-L expects a final block to be
 * short, and builds tables that decode slowly. */
constexpr size_t LOOKAHEAD_SIZE = 5 * SM_KIB;

static_assert(sizeof(struct sm_inflate_snapshot) <= SM_DECODER_STATE_MAX, "a snapshot must fit");
static_assert(sizeof((struct inflate_state){}).tmp_out_buffer >= 2 * SM_INFLATE_WINDOW_SIZE,
              "ISA-L's buffer cannot hold the window and new output");

size_t sm_inflate_memory(const void *)
{
    return sizeof(struct sm_inflater);
}

static void set_window(struct inflate_state *isal, const void *window, size_t size)
{
    memmove(isal->tmp_out_buffer, window, size);
    isal->tmp_out_valid = isal->tmp_out_processed = (int32_t)size;
}

struct sm_bytes sm_inflate_get_window(const struct sm_inflater *inflater)
{
    const struct inflate_state *isal = &inflater->isal;
    size_t size = MIN((size_t)isal->tmp_out_valid, SM_INFLATE_WINDOW_SIZE);

    return (struct sm_bytes){(const char *)isal->tmp_out_buffer + isal->tmp_out_valid - size, size};
}

bool sm_inflate_supports_chunks(const struct sm_codec *codec)
{
    const struct sm_deflate_wrapper *wrapper = codec->variant;

    return codec->decode == sm_inflate_decode && wrapper->checksum == crc32_gzip_refl &&
           !wrapper->has_restart_points;
}

/* Loads the next input byte, without its first `used_bits`, into ISA-L's bit buffer. */
static int load_byte(struct inflate_state *isal, struct sm_input_buffer *input, unsigned used_bits,
                     struct sm_error *err)
{
    if (sm_input_require(input, 1, err) < 0)
        return -1;
    isal->read_in = (uint64_t)input->data[0] >> used_bits;
    isal->read_in_length = (int32_t)(8 - used_bits);
    sm_input_consume(input, 1);
    return 0;
}

int sm_inflate_start(void *decoder, struct sm_input_buffer *input, uint64_t stored_bit,
                     struct sm_bytes snapshot, struct sm_error *err)
{
    struct sm_inflater *inflater = decoder;
    size_t window_size = snapshot.size - sizeof inflater->member;

    sm_input_seek(input, stored_bit / 8);
    isal_inflate_init(&inflater->isal);
    inflater->member = (struct sm_gzip_member){};
    inflater->in_block = false;
    if (snapshot.size == 0)
        return 0;
    if (snapshot.size < sizeof inflater->member || window_size > SM_INFLATE_WINDOW_SIZE)
        return sm_input_fail(input, input->offset, "the index's checkpoint is corrupt", err);
    memcpy(&inflater->member, snapshot.data, sizeof inflater->member);
    set_window(&inflater->isal, snapshot.data + sizeof inflater->member, window_size);
    return stored_bit % 8 ? load_byte(&inflater->isal, input, stored_bit % 8, err) : 0;
}

size_t sm_inflate_snapshot(void *decoder, void *out)
{
    const struct sm_inflater *inflater = decoder;
    struct sm_bytes window = sm_inflate_get_window(inflater);

    memcpy(out, &inflater->member, sizeof inflater->member);
    memcpy((char *)out + sizeof inflater->member, window.data, window.size);
    return sizeof inflater->member + window.size;
}

static int begin_block(struct sm_inflater *inflater, struct sm_input_buffer *input,
                       struct sm_error *err)
{
    struct inflate_state *isal = &inflater->isal;

    if (!inflater->member.open) {
        inflater->member.open = true;
        if (inflater->wrapper->read_header &&
            inflater->wrapper->read_header(input, &inflater->member, err) < 0)
            return -1;
    }
    if (isal->read_in_length == 0 && load_byte(isal, input, 0, err) < 0)
        return -1;
    if (sm_input_fill(input, 1, err) < 0)
        return -1;

    uint64_t next_byte = input->size ? input->data[0] : 0;
    uint64_t header = isal->read_in | next_byte << isal->read_in_length;
    inflater->is_dynamic_block = (header >> 1 & 3) == DYNAMIC_BLOCK_TYPE;
    /* How far ISA-L gets before it reports corruption depends on its buffer's free space. This
     * makes that independent of whether decoding started here. It costs less than the block's
     * tables. */
    if (inflater->is_dynamic_block && (size_t)isal->tmp_out_valid > SM_INFLATE_WINDOW_SIZE)
        set_window(isal, sm_inflate_get_window(inflater).data, SM_INFLATE_WINDOW_SIZE);
    inflater->in_block = true;
    inflater->last_block = isal->read_in & 1;
    isal->read_in |= 1;
    isal->block_state = ISAL_BLOCK_NEW_HDR;
    return 0;
}

static bool is_block_consumed(const struct inflate_state *isal)
{
    return isal->block_state == ISAL_BLOCK_INPUT_DONE;
}

static size_t get_pending_size(const struct inflate_state *isal)
{
    return (size_t)(isal->tmp_out_valid - isal->tmp_out_processed);
}

/* Decodes more of the block into ISA-L's buffer, which must have no pending output. */
static int decode_buffered(struct sm_inflater *inflater, struct sm_input_buffer *input,
                           struct sm_error *err)
{
    struct inflate_state *isal = &inflater->isal;

    if ((size_t)isal->tmp_out_valid > SM_INFLATE_WINDOW_SIZE * 3 / 2)
        set_window(isal, sm_inflate_get_window(inflater).data, SM_INFLATE_WINDOW_SIZE);
    if (sm_input_fill(input, LOOKAHEAD_SIZE, err) < 0)
        return -1;

    size_t offered = MIN(input->size, SM_GIB);
    isal->next_in = (uint8_t *)input->data;
    isal->avail_in = (uint32_t)offered;
    isal->next_out = isal->tmp_out_buffer;
    isal->avail_out = 0;

    /* ISA-L must always see pending output. Otherwise it would finish the stream, and its newer
     * releases then drop the bits that begin the next block. */
    int32_t served_size = isal->tmp_out_processed;
    isal->tmp_out_processed = -1;
    int result = isal_inflate(isal);
    isal->tmp_out_processed = served_size;
    if (result != ISAL_DECOMP_OK)
        return sm_input_fail(input, input->offset + offered - isal->avail_in,
                             "the deflate data is corrupt", err);
    if (!is_block_consumed(isal) && get_pending_size(isal) == 0)
        return sm_input_fail_truncated(input, err);

    sm_input_consume(input, offered - isal->avail_in - (size_t)isal->read_in_length / 8);
    isal->read_in_length %= 8;
    isal->read_in &= (1U << isal->read_in_length) - 1;
    return 0;
}

static size_t drain_output(struct sm_inflater *inflater, char *out, size_t size)
{
    struct inflate_state *isal = &inflater->isal;
    struct sm_gzip_member *member = &inflater->member;
    const uint8_t *pending = isal->tmp_out_buffer + isal->tmp_out_processed;

    size = MIN(size, get_pending_size(isal));
    memcpy(out, pending, size);
    member->checksum = inflater->wrapper->checksum(member->checksum, pending, size);
    member->size += (uint32_t)size;
    isal->tmp_out_processed += (int32_t)size;
    return size;
}

static int end_block(struct sm_inflater *inflater, struct sm_input_buffer *input,
                     struct sm_decode_result *step, struct sm_error *err)
{
    inflater->in_block = false;
    if (inflater->last_block) {
        if (inflater->wrapper->read_trailer(input, &inflater->member, err) < 0)
            return -1;
        inflater->member = (struct sm_gzip_member){};
        isal_inflate_reset(&inflater->isal);
    }
    if (inflater->isal.read_in_length == 0)
        return sm_report_block_end(input, inflater->member.open,
                                   inflater->wrapper->has_restart_points, step, err);
    step->stop = SM_STOP_BLOCK;
    step->stored_bit = input->offset * 8 - (uint64_t)inflater->isal.read_in_length;
    return 0;
}

int sm_inflate_decode(void *decoder, struct sm_input_buffer *input, void *out, size_t size,
                      struct sm_decode_result *step, struct sm_error *err)
{
    struct sm_inflater *inflater = decoder;

    *step = (struct sm_decode_result){};
    if (!inflater->in_block && begin_block(inflater, input, err) < 0)
        return -1;
    for (;;) {
        step->size += drain_output(inflater, (char *)out + step->size, size - step->size);
        if (is_block_consumed(&inflater->isal) && get_pending_size(&inflater->isal) == 0)
            return end_block(inflater, input, step, err);
        if (step->size == size)
            return 0;
        if (decode_buffered(inflater, input, err) < 0)
            return -1;
    }
}
