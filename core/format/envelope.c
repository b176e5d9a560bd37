#include "format/envelope.h"

#include "base/binary_search.h"
#include "base/writer.h"

static struct sm_bytes get_marker(const struct sm_excerpt *file)
{
    size_t size = file->layout->marker_size;

    return (struct sm_bytes){file->header.data + file->header.size - size, size};
}

int sm_envelope_open(struct sm_envelope *envelope, struct sm_excerpt file, struct sm_error *err)
{
    envelope->size = file.header.size;
    file.chapter_count = 0;
    return SM_PUSH(envelope->excerpts, err, file);
}

void sm_envelope_free(struct sm_envelope *envelope)
{
    free(envelope->excerpts.items);
}

struct sm_excerpt sm_slice_excerpt(struct sm_excerpt file, uint64_t from, uint64_t to)
{
    SM_PARTITION_POINT(before, file.chapter_count, file.chapters[i].end <= from)
    SM_PARTITION_POINT(through, file.chapter_count, file.chapters[i].end <= to)
    file.chapters = file.chapters ? file.chapters + before : nullptr;
    file.chapter_count = through - before;
    return file;
}

static int add_row_groups(struct sm_envelope *envelope, struct sm_excerpt file, uint64_t from,
                          uint64_t to, struct sm_error *err)
{
    struct sm_excerpt *last = &envelope->excerpts.items[envelope->excerpts.count - 1];
    struct sm_excerpt excerpt = sm_slice_excerpt(file, from, to);

    excerpt.shift = (int64_t)(envelope->size - from);
    envelope->size += to - from;
    if (last->file == file.file && !last->chapter_count)
        *last = excerpt;
    else if (last->file == file.file && last->chapters + last->chapter_count == excerpt.chapters)
        last->chapter_count += excerpt.chapter_count;
    else
        return SM_PUSH(envelope->excerpts, err, excerpt);
    return 0;
}

int sm_envelope_add(struct sm_envelope *envelope, struct sm_excerpt file, uint64_t from,
                    uint64_t to, struct sm_join_fixup *fixup, struct sm_error *err)
{
    struct sm_bytes between = file.layout->between;
    struct sm_bytes marker = get_marker(envelope->excerpts.items);
    bool has_separator = from > file.header.size;

    *fixup = (struct sm_join_fixup){};
    if (has_separator && !envelope->has_records)
        fixup->dropped = between.size;
    if (!has_separator && envelope->has_records)
        fixup->before = between;
    if (!sm_bytes_equal(marker, get_marker(&file)))
        fixup->marker = marker;
    envelope->has_records = true;
    return file.chapter_count ? add_row_groups(envelope, file, from, to, err) : 0;
}

int sm_copy_with_marker(struct sm_block_source blocks, struct sm_bytes marker,
                        struct sm_writer writer, struct sm_error *err)
{
    int64_t size = 0;

    while ((size = blocks.next_block(blocks.context, err)) > 0) {
        size_t kept_size = (size_t)size - MIN(marker.size, (size_t)size);

        if (blocks.copy_block(blocks.context, kept_size, writer, err) < 0 ||
            sm_write(writer, marker, err) < 0)
            return -1;
    }
    return (int)size;
}

bool sm_envelope_has_all_row_groups(const struct sm_envelope *envelope, struct sm_excerpt file)
{
    return envelope->excerpts.count == 1 &&
           envelope->excerpts.items->chapter_count == file.chapter_count;
}

int sm_envelope_close(const struct sm_envelope *envelope, const struct sm_format *format,
                      const struct sm_format_options *options, const char *path,
                      struct sm_buffer *out, struct sm_error *err)
{
    struct sm_layout layout = *envelope->excerpts.items->layout;

    if (!format->close)
        return 0;
    SM_CLEANUP(sm_parser_context_free) struct sm_parser_context context;
    sm_parser_context_init(&context, format, options, &layout);
    context.written = out;
    if (format->close(&context.parser, envelope->excerpts.items, envelope->excerpts.count) ==
        SM_DONE)
        return 0;
    return sm_fail_in(err, context.error.code, path, "%s", context.error.text);
}
