#include "gather/bgzf_concat.h"

#include "base/writer.h"
#include "codec/endian.h"

enum { LAST_AND_STORED = 1 };

static size_t get_expected_size(const struct sm_bgzf_concat *concat)
{
    return concat->buffered_size < SM_BGZF_HEADER_SIZE
               ? SM_BGZF_HEADER_SIZE
               : sm_bgzf_get_member_size(concat->block, concat->buffered_size);
}

static int write_block(struct sm_bgzf_concat *concat, struct sm_error *err)
{
    struct sm_bytes block = {concat->block, concat->buffered_size};
    size_t decoded_size = sm_load_little_endian(block.data + block.size - 4, 4);

    concat->buffered_size = 0;
    concat->has_ended = !decoded_size;
    if (concat->has_ended)
        return 0;
    if (block.data[SM_BGZF_HEADER_SIZE] == LAST_AND_STORED &&
        block.size == decoded_size + SM_BGZF_STORED_OVERHEAD)
        return sm_write(sm_compressor_input(concat->compressor),
                        (struct sm_bytes){block.data + SM_BGZF_STORED_OFFSET, decoded_size}, err);
    if (sm_compressor_flush(concat->compressor, err) < 0)
        return -1;
    return sm_write(concat->writer, block, err);
}

int sm_bgzf_concat_add(void *context, struct sm_bytes bytes, struct sm_error *err)
{
    struct sm_bgzf_concat *concat = context;

    for (size_t done = 0, size = 0; done < bytes.size; done += size) {
        size = MIN(bytes.size - done, get_expected_size(concat) - concat->buffered_size);
        memcpy(concat->block + concat->buffered_size, bytes.data + done, size);
        concat->buffered_size += size;
        if (concat->buffered_size == SM_BGZF_HEADER_SIZE &&
            get_expected_size(concat) < SM_BGZF_END_SIZE)
            return sm_fail_in(err, EBADMSG, concat->name, "it holds more than BGZF blocks");
        if (concat->buffered_size == get_expected_size(concat) && write_block(concat, err) < 0)
            return -1;
    }
    return 0;
}

int sm_bgzf_concat_end_file(struct sm_bgzf_concat *concat, struct sm_error *err)
{
    if (concat->has_ended && !concat->buffered_size)
        return sm_compressor_flush(concat->compressor, err);
    return sm_fail_in(err, EBADMSG, concat->name,
                      "it is truncated: it does not end with BGZF's end block");
}
