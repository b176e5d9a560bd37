#include "gather/decompress.h"

#include "base/bgzf.h"
#include "base/writer.h"
#include "codec/registry.h"

constexpr size_t STEP_SIZE = 128 * SM_KIB;
constexpr size_t MAGIC_HEAD_SIZE = 4 * SM_KIB;

const struct sm_codec *sm_detect_codec(struct sm_bytes head)
{
    const struct sm_codec *codec = nullptr;
    struct sm_error err;

    head.size = MIN(head.size, MAGIC_HEAD_SIZE);
    return sm_codec_choose("", head, false, &codec, &err) < 0 ? nullptr : codec;
}

static ssize_t read_file(void *context, void *buf, size_t size, uint64_t stored_offset, bool,
                         struct sm_error *err)
{
    const struct sm_decompressor *decompressor = context;
    ssize_t count = sm_read_at(decompressor->fd, buf, size, stored_offset);

    return count < 0 ? sm_fail_errno(err, decompressor->input.path, "read") : count;
}

int sm_decompressor_open(struct sm_decompressor *decompressor, const struct sm_codec *codec, int fd,
                         const char *name, struct sm_error *err)
{
    struct sm_input_buffer input = {
        .path = name, .read = read_file, .context = decompressor, .chunk_size = STEP_SIZE};

    decompressor->fd = fd;
    return sm_decompressor_start(decompressor, codec, input, err);
}

int sm_decompressor_read_head(struct sm_decompressor *decompressor, int fd, const char *name,
                              size_t size, struct sm_error *err)
{
    char head[MAGIC_HEAD_SIZE];
    ssize_t head_size = sm_read_at(fd, head, sizeof head, 0);

    if (head_size < 0)
        return sm_fail_errno(err, name, "read");
    const struct sm_codec *codec = sm_detect_codec((struct sm_bytes){head, (size_t)head_size});
    if (sm_decompressor_open(decompressor, codec, fd, name, err) < 0)
        return -1;
    return codec ? sm_decompressor_fill(decompressor, size, err) : 0;
}

int sm_decompressor_read_last_block(struct sm_decompressor *decompressor, int fd, const char *name,
                                    struct sm_error *err)
{
    const struct sm_codec *codec = &sm_codec_bgzf;
    uint64_t last_offset = 0;

    for (uint64_t offset = 0;;) {
        char header[SM_BGZF_HEADER_SIZE];
        ssize_t count = sm_read_at(fd, header, sizeof header, offset);

        if (count < 0)
            return sm_fail_errno(err, name, "read");
        if (count == 0)
            break;
        size_t size = sm_bgzf_get_member_size(header, (size_t)count);
        if (size < SM_BGZF_END_SIZE)
            return 0;
        last_offset = size > SM_BGZF_END_SIZE ? offset : last_offset;
        offset += size;
    }
    if (sm_decompressor_open(decompressor, codec, fd, name, err) < 0)
        return -1;
    if (codec->start(decompressor->state, &decompressor->input, last_offset * 8,
                     (struct sm_bytes){}, err) < 0)
        return -1;
    return sm_decompressor_fill(decompressor, STEP_SIZE, err);
}

/* Empties `decoded`. */
static int write_decoded(struct sm_decompressor *decompressor, size_t *dropped,
                         struct sm_writer writer, struct sm_error *err)
{
    size_t size = decompressor->decoded.size;
    size_t start = MIN(*dropped, size);

    *dropped -= start;
    decompressor->decoded.size = 0;
    return start == size
               ? 0
               : sm_write(writer,
                          (struct sm_bytes){decompressor->decoded.data + start, size - start}, err);
}

int sm_decompressor_drain(struct sm_decompressor *decompressor, struct sm_writer writer,
                          struct sm_error *err)
{
    do
        if (write_decoded(decompressor, &(size_t){}, writer, err) < 0 ||
            sm_decompressor_fill(decompressor, STEP_SIZE, err) < 0)
            return -1;
    while (decompressor->decoded.size);
    return 0;
}

int sm_copy_file(int fd, const char *name, uint64_t offset, struct sm_writer writer,
                 struct sm_error *err)
{
    char *buffer = malloc(STEP_SIZE);
    int result = buffer ? 0 : sm_fail_memory(err);

    for (ssize_t count = 1; result == 0 && count > 0; offset += (uint64_t)count) {
        count = sm_read_at(fd, buffer, STEP_SIZE, offset);
        result = count < 0 ? sm_fail_errno(err, name, "read")
                           : sm_write(writer, (struct sm_bytes){buffer, (size_t)count}, err);
    }
    free(buffer);
    return result;
}

int sm_decompressor_drop_prefix(struct sm_decompressor *decompressor, size_t dropped,
                                struct sm_compressor *compressor, struct sm_writer writer,
                                struct sm_error *err)
{
    do
        if (sm_decompressor_step(decompressor, STEP_SIZE, err) < 0 ||
            write_decoded(decompressor, &dropped, sm_compressor_input(compressor), err) < 0)
            return -1;
    while (decompressor->step.stop != SM_STOP_END &&
           (dropped || decompressor->step.stop != SM_STOP_RESTART));
    if (decompressor->step.stop == SM_STOP_END)
        return sm_compressor_finish(compressor, err);
    if (sm_compressor_flush(compressor, err) < 0)
        return -1;
    return sm_copy_file(decompressor->fd, decompressor->input.path,
                        decompressor->step.stored_bit / 8, writer, err);
}
