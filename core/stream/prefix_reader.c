#include "stream/stream.h"

#include "source/zip_member.h"

/* Planning reads little of each file, as there may be very many. */
constexpr size_t HEAD_CHUNK_SIZE = 16 * SM_KIB;

static ssize_t read_source(void *context, void *buf, size_t size, uint64_t stored_offset, bool,
                           struct sm_error *err)
{
    return sm_source_read(context, buf, size, stored_offset, err) < 0 ? -1 : (ssize_t)size;
}

struct sm_input_buffer sm_source_make_input(struct sm_source *source)
{
    struct sm_zip_entry entry = sm_source_get_zip_entry(source);

    return (struct sm_input_buffer){.is_end_known = true,
                                    .stored_size = source->identity.size,
                                    .path = source->path,
                                    .stated_decoded_size = entry.decoded_size,
                                    .stated_crc = entry.crc,
                                    .read = read_source,
                                    .context = source,
                                    .chunk_size = HEAD_CHUNK_SIZE};
}

int sm_codec_inspect_source(struct sm_source *source, const struct sm_codec **codec,
                            struct sm_error *err)
{
    [[gnu::cleanup(sm_input_free)]] struct sm_input_buffer input = sm_source_make_input(source);

    return *codec && (*codec)->inspect ? (*codec)->inspect(&input, codec, err) : 0;
}

int sm_head_extend(struct sm_decompressor *head, struct sm_source *source,
                   const struct sm_codec *codec, size_t size, struct sm_error *err)
{
    if (!head->state && sm_decompressor_start(head, codec, sm_source_make_input(source), err) < 0)
        return -1;
    return sm_decompressor_fill(head, size + 1, err);
}
