#include "info/head_reader.h"

#include "codec/xz_index.h"
#include "format/common/block_iterator.h"
#include "remote_source/remote_file.h"
#include "source/zip_member.h"

constexpr size_t MIN_READ_SIZE = 16 * SM_KIB;
/* A longer record is skipped, in a format that can tell its size from its start. */
constexpr size_t BRIEF_RECORD_SIZE = 64 * SM_KIB;
/* Above the block size of every codec that consumes a whole block before it has output. */
constexpr size_t MAX_CODEC_BLOCK_SIZE = 9 * SM_MIB;

enum { REMOTE_THREAD_COUNT = 16 };

size_t sm_get_sampling_thread_count(const struct sm_file *file)
{
    return sm_source_get_remote_object(&file->source) ? REMOTE_THREAD_COUNT
                                                      : file->io->runtime.tuning.threads;
}

void sm_head_reader_free(struct sm_head_reader *reader)
{
    sm_parser_context_free(&reader->context);
    sm_decompressor_free(&reader->head);
}

static uint64_t get_head_end(const struct sm_head_reader *reader)
{
    return reader->head_offset + reader->head.decoded.size;
}

static bool is_at_end(const struct sm_head_reader *reader)
{
    return reader->file->stream.codec ? reader->head.step.stop == SM_STOP_END
                                      : get_head_end(reader) >= reader->stored_end;
}

static int start_reader(struct sm_head_reader *reader, struct sm_error *err)
{
    struct sm_file *file = reader->file;

    if (reader->context.format)
        return 0;
    sm_parser_context_init(&reader->context, file->format, sm_formats_get_options(file->formats),
                           &file->layout);
    reader->offset = file->preamble.size;
    if (file->stream.codec)
        return sm_decompressor_start(&reader->head, file->stream.codec,
                                     sm_source_make_input(&file->source), err);
    reader->head_offset = reader->offset;
    return 0;
}

static int read_until(struct sm_head_reader *reader, uint64_t end, struct sm_error *err)
{
    struct sm_buffer *decoded = &reader->head.decoded;

    if (reader->offset >= get_head_end(reader)) {
        reader->head_offset = reader->offset;
        decoded->size = 0;
    }
    uint64_t start = get_head_end(reader);
    size_t size = MAX(MIN(end, reader->stored_end), start) - start;
    char *destination = sm_buffer_reserve(decoded, size + 1);

    if (!destination)
        return sm_fail_memory(err);
    if (size && sm_source_read(&reader->file->source, destination, size, start, err) < 0)
        return -1;
    decoded->size += size;
    reader->read_size += size;
    return 0;
}

/* Returns the decoded offset at which `max_size` is reached. */
static uint64_t get_limit(const struct sm_head_reader *reader)
{
    if (reader->file->stream.codec)
        return reader->file->preamble.size + reader->max_size;
    return MAX(reader->offset, get_head_end(reader)) + reader->max_size - reader->read_size;
}

int sm_head_reader_fill(struct sm_head_reader *reader, size_t size, struct sm_error *err)
{
    if (start_reader(reader, err) < 0 || sm_check_cancelled(&reader->file->io->runtime, err) < 0)
        return -1;
    uint64_t end = MIN(reader->offset + size, get_limit(reader));

    return reader->file->stream.codec ? sm_decompressor_fill(&reader->head, end, err)
                                      : read_until(reader, end, err);
}

struct sm_window sm_head_reader_get_window(const struct sm_head_reader *reader)
{
    uint64_t end = get_head_end(reader);

    if (reader->offset >= end)
        return (struct sm_window){"", 0, is_at_end(reader), reader->offset};
    return (struct sm_window){reader->head.decoded.data + (reader->offset - reader->head_offset),
                              end - reader->offset, is_at_end(reader), reader->offset};
}

static int consume_blocks(struct sm_head_reader *reader, struct sm_window window, size_t size,
                          uint64_t unread_size)
{
    for (const char *at = window.data, *end = at + size;
         (at = memchr(at, '\n', (size_t)(end - at))); at++)
        reader->newline_count++;
    reader->record_count += reader->context.parser.count;
    reader->offset += size + MIN(unread_size, (uint64_t)INT64_MAX / 2);
    return 1;
}

static int stop_at_end(struct sm_head_reader *reader, struct sm_window window, struct sm_error *err)
{
    if (reader->offset > (reader->file->stream.codec ? get_head_end(reader) : reader->stored_end))
        return sm_file_fail(reader->file, EBADMSG,
                            reader->file->stream.codec ? get_head_end(reader) : reader->stored_end,
                            "the last record is truncated", err);
    if (!window.size && sm_file_has_trailer(reader->file) &&
        reader->stored_end == reader->file->source.identity.size)
        return sm_file_fail(reader->file, EBADMSG, reader->offset,
                            "the file is truncated: it ends among its records", err);
    reader->is_complete = true;
    return 0;
}

int sm_head_reader_next(struct sm_head_reader *reader, bool is_counting, struct sm_error *err)
{
    const struct sm_format *format = reader->file->format;
    struct sm_parser *parser = &reader->context.parser;

    if (start_reader(reader, err) < 0)
        return -1;
    for (;;) {
        struct sm_window window = sm_head_reader_get_window(reader);
        struct sm_block_iterator blocks = {&reader->context, .window = window};

        parser->counting = is_counting;
        parser->brief = is_counting || window.size >= BRIEF_RECORD_SIZE;
        parser->count = 0;
        size_t size = is_counting && format->skip && window.size
                          ? format->skip(parser, window, UINT64_MAX)
                          : 0;
        if (size)
            return consume_blocks(reader, window, MIN(size, window.size), 0);
        if (sm_parse_next_block(&blocks))
            return consume_blocks(reader, window, blocks.size, parser->unread);
        if (blocks.status == SM_FAILED)
            return sm_file_fail(reader->file, reader->context.error.code,
                                reader->offset + reader->context.error.at,
                                reader->context.error.text, err);
        if (blocks.status == SM_END || window.last)
            return stop_at_end(reader, window, err);
        if (MAX(reader->offset, get_head_end(reader)) >= get_limit(reader))
            return 0;
        if (sm_head_reader_fill(reader, MAX(2 * window.size, MIN_READ_SIZE), err) < 0)
            return -1;
    }
}

/* xz compresses better as its dictionary of megabytes fills, so its start is a poor sample. */
static int read_xz_size(struct sm_file *file, uint64_t *size, struct sm_error *err)
{
    SM_CLEANUP(sm_input_free) struct sm_input_buffer input = sm_source_make_input(&file->source);
    SM_AUTO_FREE sm_block_list blocks = {};

    if (sm_xz_list_blocks(&input, SIZE_MAX, &blocks, err) < 0)
        return -1;
    *size = 0;
    for (size_t i = 0; i < blocks.count; i++)
        *size += blocks.items[i].decoded_size;
    return 1;
}

/* A block boundary of the codec. */
struct mark {
    uint64_t stored_offset;
    uint64_t decoded_offset;
};

/* Measures the compression ratio between block boundaries, where the stored offset is exact, in the
 * second half of the sample, which has the first as its history. */
static int extrapolate_size(struct sm_head_reader *reader, size_t sample_size, uint64_t *size,
                            struct sm_error *err)
{
    struct sm_decompressor *head = &reader->head;
    uint64_t sample_end = reader->file->preamble.size + sample_size;
    struct mark first = {};
    struct mark last = {};

    while (!is_at_end(reader) && last.decoded_offset < sample_end &&
           head->decoded.size < sample_end + MAX_CODEC_BLOCK_SIZE) {
        if (sm_decompressor_step(head, BRIEF_RECORD_SIZE, err) < 0)
            return -1;
        if (head->step.stop != SM_STOP_BLOCK && head->step.stop != SM_STOP_RESTART)
            continue;
        last = (struct mark){head->step.stored_bit / 8, head->decoded.size};
        if (last.decoded_offset <= sample_end - sample_size / 2)
            first = last;
    }
    *size = head->decoded.size;
    if (is_at_end(reader))
        return 1;
    if (last.decoded_offset < sample_end)
        last = (struct mark){head->input.offset, *size};
    double ratio = (double)(last.decoded_offset - first.decoded_offset) /
                   (double)MAX(last.stored_offset - first.stored_offset, 1);
    double estimate =
        (double)last.decoded_offset + ratio * (double)(reader->stored_end - last.stored_offset);

    *size = MAX(*size, (uint64_t)MIN(estimate, 0x1p62));
    return 0;
}

int sm_head_reader_estimate_size(struct sm_head_reader *reader, size_t sample_size, uint64_t *size,
                                 struct sm_error *err)
{
    struct sm_file *file = reader->file;
    const struct sm_codec *codec = file->stream.codec;

    if (!codec || file->source.is_deflated) {
        *size = codec ? sm_source_get_zip_entry(&file->source).decoded_size : reader->stored_end;
        return 1;
    }
    if (codec->detect == sm_xz_detect)
        return read_xz_size(file, size, err);
    return start_reader(reader, err) < 0 ? -1 : extrapolate_size(reader, sample_size, size, err);
}
