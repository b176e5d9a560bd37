/* sendfile(2) puts references to page-cache pages in a pipe, so editing the file changes bytes
 * that are still in the pipe. The last pipe-capacity bytes of a piece are therefore copied: once
 * they are written, the reader has consumed all zero-copy pages, and an edit before then is
 * detected before the reader sees end of file. A reader that splices keeps the pages longer, so
 * only a sink that checks the source again may set `may_lend`. */
#include "view/sink_writer.h"

#include "base/writer.h"

#include <fcntl.h>
#include <sys/stat.h>

/* Progress is reported after each call. */
constexpr size_t MAX_SENDFILE_SIZE = 4 * SM_MIB;

/* A shorter stream would not amortize a huge page. */
constexpr size_t VMSPLICE_THRESHOLD = 4 * SM_MIB;

static void choose_write_mode(struct sm_sink_writer *output)
{
    const struct sm_sink *sink = output->sink;
    struct stat status;

    if (output->mode != SM_SINK_UNDECIDED)
        return;
    if (sink->writer.write || fstat(sink->fd, &status) < 0) {
        output->mode = SM_SINK_COPY;
        return;
    }
    int capacity = fcntl(sink->fd, F_GETPIPE_SZ);

    output->pipe_capacity = (size_t)MAX(capacity, 0);
    /* A regular file copies the pages at once. A socket references them for an unknown time. */
    bool can_zero_copy = S_ISFIFO(status.st_mode) ? sink->may_lend : !S_ISSOCK(status.st_mode);
    output->mode = can_zero_copy ? SM_SINK_ZERO_COPY : SM_SINK_COPY;
}

static int write_bytes(struct sm_sink_writer *output, struct sm_bytes bytes, struct sm_error *err)
{
    output->written_size += bytes.size;
    if (output->written_size > VMSPLICE_THRESHOLD && !output->used_zero_copy) {
        choose_write_mode(output);
        if (output->pipe_capacity && bytes.size) {
            size_t spliced_size =
                sm_vmsplice_write(&output->vmsplice_buffer, output->sink->fd, bytes);
            bytes = (struct sm_bytes){bytes.data + spliced_size, bytes.size - spliced_size};
        }
    }
    return sm_write(sm_sink_get_writer(output->sink), bytes, err);
}

int sm_sink_writer_flush(struct sm_sink_writer *output, struct sm_error *err)
{
    struct sm_bytes bytes = {output->pending.data, output->pending.size};

    output->pending.size = 0;
    return sm_buffer_check(&output->pending, err) < 0 ? -1 : write_bytes(output, bytes, err);
}

int sm_sink_writer_add(void *output, struct sm_bytes bytes, struct sm_error *err)
{
    struct sm_buffer *pending = &((struct sm_sink_writer *)output)->pending;

    if (pending->size + bytes.size > SM_SINK_BATCH && sm_sink_writer_flush(output, err) < 0)
        return -1;
    if (bytes.size > SM_SINK_BATCH / 2 && !pending->size)
        return write_bytes(output, bytes, err);
    sm_buffer_add(pending, bytes.data, bytes.size);
    return sm_buffer_check(pending, err);
}

void sm_sink_writer_report(struct sm_sink_writer *output, uint64_t stored_done)
{
    if (output->sink->advance && stored_done > output->stored_reported)
        output->sink->advance(output->sink->context, stored_done - output->stored_reported);
    output->stored_reported = MAX(output->stored_reported, stored_done);
}

/* Sends as much of the start of `range` by sendfile(2) as is safe, and advances `range`. */
static int send_zero_copy(struct sm_sink_writer *output, const struct sm_split_cursor *cursor,
                          struct sm_range *range, struct sm_error *err)
{
    const struct sm_piece *piece = &cursor->piece;

    choose_write_mode(output);
    uint64_t piece_end = sm_split_cursor_get_min_end(cursor);
    uint64_t end = MIN(range->to.offset, piece_end - MIN(piece_end, output->pipe_capacity));
    if (output->mode == SM_SINK_ZERO_COPY && range->from.offset < end &&
        sm_sink_writer_flush(output, err) < 0)
        return -1;
    while (output->mode == SM_SINK_ZERO_COPY && range->from.offset < end) {
        ssize_t count = sm_source_send(&piece->file->source, output->sink->fd,
                                       MIN(end - range->from.offset, MAX_SENDFILE_SIZE),
                                       range->from.offset, err);
        if (count < 0)
            return -1;
        if (count == 0)
            output->mode = SM_SINK_COPY;
        range->from.offset += (uint64_t)count;
        output->used_zero_copy = true;
        sm_sink_writer_report(output, sm_split_cursor_get_stored_done(cursor, range->from.offset));
    }
    return 0;
}

static int copy_range(struct sm_sink_writer *output, struct sm_file *file, struct sm_range range,
                      const struct sm_split_cursor *cursor, struct sm_error *err)
{
    struct sm_buffer *pending = &output->pending;

    range.drop_behind = true;
    while (range.from.offset < range.to.offset) {
        if (pending->size >= SM_SINK_BATCH && sm_sink_writer_flush(output, err) < 0)
            return -1;
        size_t size = MIN(range.to.offset - range.from.offset, SM_SINK_BATCH - pending->size);
        char *buffer = sm_buffer_reserve(pending, size);
        if (!buffer)
            return sm_fail_memory(err);
        if (sm_stream_read(&file->stream, &range, buffer, size, err) < 0)
            return -1;
        pending->size += size;
        if (cursor)
            sm_sink_writer_report(output,
                                  sm_split_cursor_get_stored_done(cursor, range.from.offset));
    }
    return 0;
}

int sm_sink_writer_add_range(struct sm_sink_writer *output, struct sm_file *file,
                             struct sm_range range, const struct sm_split_cursor *cursor,
                             struct sm_error *err)
{
    if (file->stream.codec) {
        struct sm_writer writer = {sm_sink_writer_add, output};
        int result = sm_stream_write_range(&file->stream, range, writer, err);
        if (cursor)
            sm_sink_writer_report(output, sm_split_cursor_get_stored_done(cursor, 0));
        return result;
    }
    if (cursor && range.to.offset - range.from.offset > SM_SINK_BATCH &&
        send_zero_copy(output, cursor, &range, err) < 0)
        return -1;
    return copy_range(output, file, range, cursor, err);
}

int sm_sink_writer_end_piece(struct sm_sink_writer *output, const struct sm_split_cursor *cursor,
                             struct sm_error *err)
{
    if (!output->used_zero_copy)
        return 0;
    int result = sm_sink_writer_flush(output, err);
    output->used_zero_copy = false;
    return result < 0 ? -1 : sm_source_check(&cursor->piece.file->source, err);
}
