/* A zip's deflated member: bare deflate data, whose CRC and size are in the zip's directory. */
#include "codec/inflate.h"
#include "codec/registry.h"

#include <isa-l/crc.h>

static int read_trailer(struct sm_input_buffer *input, const struct sm_gzip_member *member,
                        struct sm_error *err)
{
    if (member->checksum != input->stated_crc)
        return sm_input_fail(input, input->offset, "the member's checksum is wrong", err);
    if (member->size != (uint32_t)input->stated_decoded_size)
        return sm_input_fail(input, input->offset, "the member's size is not what the zip says",
                             err);
    int has_more = sm_input_has_more(input, err);
    return has_more > 0 ? sm_input_fail_garbage(input, input->offset, "deflate", err) : has_more;
}

const struct sm_codec sm_codec_zip_deflate = {
    .name = "zip-deflate",
    .variant =
        &(const struct sm_deflate_wrapper){nullptr, read_trailer, .checksum = crc32_gzip_refl},
    SM_INFLATE_CALLS,
};
