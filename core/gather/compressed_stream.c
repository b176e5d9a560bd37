#include "gather/compressed_stream.h"

#include "base/writer.h"
#include "format/common/parser_context.h"

int sm_fail_header_too_long(const char *name, struct sm_error *err)
{
    return sm_fail_in(err, E2BIG, name,
                      "the header does not end within %s; keep the outputs as separate files with "
                      "run --output DIR",
                      SM_READABLE_SIZE(SM_MAX_HEAD_SIZE));
}

static int observe_bytes(void *merge, struct sm_bytes bytes, struct sm_error *)
{
    sm_stream_merge_observe(merge, bytes);
    return 0;
}

/* Of binary records, the order check needs only the last. htslib starts each BGZF block of BAM with
 * a record, so the last block is tried first. Returns 1 if it consists of valid records, which are
 * then tracked; 0 if the whole output must be decoded; or -1. */
static int track_last_block(struct sm_stream_merge *merge, const struct sm_format *format,
                            struct sm_window head, int fd, struct sm_error *err)
{
    const struct sm_input_profile *profile = merge->context.profile;
    struct sm_probe probe = {.head = head, .format = format};
    SM_CLEANUP(sm_decompressor_free) struct sm_decompressor last = {};

    if (head.last || !format || !format->skip || profile->record_length ||
        sm_read_output_header(profile, nullptr, false, &probe) != SM_DONE || !probe.layout.packed)
        return 0;
    if (sm_decompressor_read_last_block(&last, fd, merge->context.name, err) < 0)
        return -1;

    struct sm_window block = {last.decoded.data, last.decoded.size, true, 0};
    SM_CLEANUP(sm_parser_context_free) struct sm_parser_context context;
    sm_parser_context_init(&context, format, sm_formats_get_options(profile->formats),
                           &probe.layout);
    if (!block.size || last.step.stop != SM_STOP_END ||
        format->skip(&context.parser, block, UINT64_MAX) != block.size)
        return 0;
    sm_order_track_records(&merge->order, sm_window_bytes(block));
    return 1;
}

static int examine_output(struct sm_stream_merge *merge, const struct sm_output_class *class,
                          const struct sm_codec *codec, int fd, struct sm_error *err)
{
    SM_CLEANUP(sm_decompressor_free) struct sm_decompressor decompressor = {};
    const struct sm_buffer *decoded = &decompressor.decoded;
    enum sm_verdict verdict = SM_MORE;
    struct sm_window head = {};

    if (sm_decompressor_open(&decompressor, codec, fd, merge->context.name, err) < 0)
        return -1;
    for (size_t size = SM_OUTPUT_HEAD_SIZE; verdict == SM_MORE; size *= 2) {
        if (size > SM_MAX_HEAD_SIZE)
            return sm_fail_header_too_long(merge->context.name, err);
        if (sm_decompressor_fill(&decompressor, size, err) < 0)
            return -1;
        head = (struct sm_window){decoded->data, decoded->size, decoded->size < size, 0};
        verdict = sm_stream_merge_begin(merge, class, head, err);
    }
    if (verdict == SM_FAILED)
        return -1;
    if (!sm_stream_merge_needs_content(merge))
        return 0;
    int is_tracked = class->is_binary ? track_last_block(merge, class->format, head, fd, err) : 0;
    if (is_tracked)
        return MIN(is_tracked, 0);
    return sm_decompressor_drain(&decompressor, (struct sm_writer){observe_bytes, merge}, err);
}

static int write_edited(const struct sm_stream_merge *merge, const struct sm_codec *codec, int fd,
                        struct sm_compressor *compressor, struct sm_writer writer,
                        struct sm_error *err)
{
    SM_CLEANUP(sm_decompressor_free) struct sm_decompressor decompressor = {};
    const char *name = merge->context.name;

    if (sm_write(sm_compressor_input(compressor), sm_buffer_get_bytes(&merge->insertion), err) < 0)
        return -1;
    if (!merge->drop_size)
        return sm_compressor_flush(compressor, err) < 0 ? -1
                                                        : sm_copy_file(fd, name, 0, writer, err);
    if (sm_decompressor_open(&decompressor, codec, fd, name, err) < 0)
        return -1;
    return sm_decompressor_drop_prefix(&decompressor, merge->drop_size, compressor, writer, err);
}

int sm_add_compressed_stream(struct sm_stream_merge *merge, const struct sm_output_class *class,
                             const struct sm_codec *codec, int fd, struct sm_writer writer,
                             struct sm_error *err)
{
    if (examine_output(merge, class, codec, fd, err) < 0)
        return -1;
    if (!merge->drop_size && !merge->insertion.size)
        return sm_copy_file(fd, merge->context.name, 0, writer, err);

    struct sm_compressor *compressor = sm_compressor_open(codec->name, writer, err);
    if (!compressor && err->code == ENOTSUP)
        return sm_fail_to_merge(merge->context.first_name, merge->context.name,
                                "compress what is gathered, use gzip or zstd, or " SM_KEEP_SEPARATE,
                                err, "%s %s data, which splitmount cannot write",
                                merge->drop_size ? "a repeated header must be removed from"
                                                 : "a line terminator must be added to",
                                codec->name);
    int result = compressor ? write_edited(merge, codec, fd, compressor, writer, err) : -1;
    sm_compressor_close(compressor);
    return result;
}
