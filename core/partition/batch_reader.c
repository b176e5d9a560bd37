/* An uncompressed file is read in pieces of the batch size. A compressed file is a single piece,
 * read in steps; each step is copied immediately, while the pages decoded to find its end are still
 * cached. */
#include "partition/batch_reader.h"

#include "boundary/segmenter.h"

/* Offsets within a batch have 32 bits. */
constexpr size_t MAX_RANGE_SIZE = 2 * SM_GIB;

static int read_segment(struct sm_batch *batch, struct sm_batch_segment *segment,
                        struct sm_error *err)
{
    struct sm_range *unread = &segment->unread;
    struct sm_stream *stream = &segment->file->stream;

    /* Requesting one extra byte advances the decoder to the exact end of the range. */
    if (sm_position_is_before(unread->from, unread->to) &&
        sm_stream_read(stream, unread, batch->bytes.data + segment->at, segment->size + 1, err) < 0)
        return -1;
    unread->from = unread->to;
    return 0;
}

int sm_batch_read(struct sm_batch *batch, struct sm_error *err)
{
    for (size_t i = 0; i < batch->segments.count; i++)
        if (read_segment(batch, &batch->segments.items[i], err) < 0)
            return -1;
    return 0;
}

static struct sm_file *get_file(const struct sm_batch_reader *reader, size_t mate)
{
    return sm_get_row(reader->input, reader->row).files[mate];
}

static void stop_readahead(struct sm_batch_reader *reader)
{
    for (size_t i = 0; i < reader->input->mate_count; i++) {
        sm_readahead_free(reader->mates[i].readahead);
        reader->mates[i].readahead = nullptr;
    }
}

void sm_batch_reader_free(struct sm_batch_reader *reader)
{
    stop_readahead(reader);
    for (size_t i = 0; i < reader->input->mate_count; i++) {
        sm_range_iterator_free(&reader->mates[i].ranges);
        sm_scanner_free(&reader->mates[i].mate_cursor.scanner);
    }
}

/* Verifies the checksums of the current row of files, which alone prove the decoded data valid, and
 * advances to the next row. */
static int finish_row(struct sm_batch_reader *reader, struct sm_error *err)
{
    stop_readahead(reader);
    for (size_t i = 0; i < reader->input->mate_count; i++) {
        struct sm_file *file = get_file(reader, i);
        if (sm_stream_complete(&file->stream, true, err) < 0 ||
            sm_source_verify(&file->source, err) < 0 || sm_file_check(file, err) < 0)
            return -1;
    }
    reader->row++;
    reader->piece_end = 0;
    return 0;
}

/* Returns 1, 0 if the input has no more, or -1. */
static int start_piece(struct sm_batch_reader *reader, size_t size, struct sm_error *err)
{
    reader->stored_done += reader->mates[0].ranges.piece.length;
    reader->mates[0].ranges.piece.length = reader->mates[0].ranges.stored_done = 0;
    while (reader->row < reader->row_count &&
           reader->piece_end == get_file(reader, 0)->source.identity.size)
        if (finish_row(reader, err) < 0)
            return -1;
    if (reader->row == reader->row_count)
        return 0;

    struct sm_file *file = get_file(reader, 0);
    bool is_compressed = file->stream.codec;
    uint64_t left = file->source.identity.size - reader->piece_end;
    struct sm_piece piece = {file, reader->piece_end, is_compressed ? left : MIN(left, size),
                             SM_NOT_EXACT, 0};
    for (size_t i = 0; i < reader->input->mate_count; i++) {
        if (!piece.start)
            reader->mates[i].decoded_offset = get_file(reader, i)->preamble.size;
        sm_range_iterator_start(&reader->mates[i].ranges, &piece, reader->grouping, is_compressed,
                                false);
    }
    reader->piece_end += piece.length;
    return 1;
}

static void advance_readahead(struct sm_batch_reader *reader, size_t mate,
                              struct sm_position position)
{
    struct sm_file *file = get_file(reader, mate);
    const atomic_size_t *readers = &file->io->runtime.open_stream_count;

    /* Partitioning uses all threads for read-ahead, regardless of other open streams. */
    if (reader->mates[mate].readahead ||
        sm_position_is_before(position, sm_stream_get_end(&file->stream)))
        sm_readahead_advance(&reader->mates[mate].readahead, &file->stream, position,
                             file->source.identity.size, readers, MAX(*readers, 1));
}

/* Whether the segment that `segmenter` returned last reaches the end of the pipe. */
static bool has_ended(const struct sm_segmenter *segmenter)
{
    return segmenter->input.is_at_end && segmenter->start.offset == segmenter->input.size;
}

/* Reserves space for `segment` at the end of `batch`, and sets its `at`. A segment may have `slack`
 * bytes beside its last record or group. */
static int reserve_segment(struct sm_batch *batch, struct sm_batch_segment *segment, uint64_t slack,
                           struct sm_error *err)
{
    const struct sm_file *file = segment->file;
    size_t separator_size =
        segment->decoded_offset == file->preamble.size ? file->layout.between.size : 0;
    size_t size =
        separator_size + segment->size + (segment->closes_file ? file->layout.terminator.size : 0);

    if (segment->size > MIN(slack + file->keyed.options->max_record_size, MAX_RANGE_SIZE))
        return sm_file_fail(file, E2BIG, segment->decoded_offset,
                            "a record or group that follows is too large to be reordered, which "
                            "holds it in memory; raise --max-record-size, up to 2G, or separate "
                            "the records of a group with --group-by none",
                            err);
    if (!sm_buffer_reserve(&batch->bytes, size + 1))
        return sm_fail_memory(err);
    segment->at = batch->bytes.size + separator_size;
    batch->bytes.size += size;
    return 0;
}

static int add_segment(struct sm_batch_reader *reader, size_t mate, size_t requested_size,
                       struct sm_batch *batch, struct sm_error *err)
{
    struct sm_mate_reader *mate_reader = &reader->mates[mate];
    struct sm_file *file = get_file(reader, mate);
    struct sm_range range = mate ? mate_reader->mate_cursor.range : mate_reader->ranges.range;
    struct sm_position next_position = range.to;
    int64_t size = sm_stream_measure_distance(&file->stream, range.from, range.to, err);
    int64_t more = size < 0 ? -1 : sm_stream_advance(&file->stream, &next_position, 1, err);

    if (more < 0)
        return -1;
    more |= reader->input->remainder && !has_ended(reader->input->remainder);
    struct sm_batch_segment segment = {file, range, mate_reader->decoded_offset,
                                       .size = (size_t)size, .closes_file = !more};

    /* A step is a few pages. */
    if (reserve_segment(batch, &segment, requested_size + (file->stream.codec ? 16 * SM_MIB : 0),
                        err) < 0)
        return -1;
    mate_reader->decoded_offset += segment.size;
    if (file->stream.codec) {
        advance_readahead(reader, mate, range.to);
        if (read_segment(batch, &segment, err) < 0)
            return -1;
    }
    return SM_PUSH(batch->segments, err, segment);
}

/* Copies the records of `piece`, a segment of the pipe that starts with `file`, to `batch`. */
static int copy_pipe_segment(const struct sm_segmenter *segmenter, struct sm_file *file,
                             const struct sm_piece *piece, size_t requested_size,
                             struct sm_batch *batch, struct sm_error *err)
{
    uint64_t start = MAX(piece->decoded_start, file->preamble.size);
    size_t size = piece->decoded_end - MIN(start, piece->decoded_end);
    struct sm_batch_segment segment = {file, .decoded_offset = start, .size = size,
                                       .closes_file = has_ended(segmenter)};

    if (reserve_segment(batch, &segment, requested_size, err) < 0 ||
        (size && sm_source_read(&piece->file->source, batch->bytes.data + segment.at, size, start,
                                err) < 0))
        return -1;
    return SM_PUSH(batch->segments, err, segment);
}

/* Appends the next segment of the input's remainder. Returns 0, even if there is none, or -1. */
static int add_pipe_segment(struct sm_batch_reader *reader, size_t size, struct sm_batch *batch,
                            struct sm_error *err)
{
    struct sm_segmenter *segmenter = reader->input->remainder;
    struct sm_piece piece;

    if (!segmenter)
        return 0;
    uint64_t arrived_size = segmenter->input.size - segmenter->start.offset;
    segmenter->limits.size = MAX(reader->is_eager ? MIN(arrived_size, size) : size, 1);
    int result = sm_segmenter_next(segmenter, &piece, err);
    if (result <= 0)
        return result;
    result = copy_pipe_segment(segmenter, reader->input->files.items[0], &piece, size, batch, err);
    sm_file_free(piece.file);
    return result;
}

/* Returns 1 with the next range of each mate, 0 at the end of the piece, or -1. */
static int find_next_ranges(struct sm_batch_reader *reader, struct sm_error *err)
{
    int result = sm_range_iterator_next(&reader->mates[0].ranges, err);

    for (size_t i = 1; result > 0 && i < reader->input->mate_count; i++)
        result = sm_mates_next(&reader->mates[i].ranges, &reader->mates[i].mate_cursor,
                               get_file(reader, i), err);
    return result;
}

int sm_batch_reader_next(struct sm_batch_reader *reader, size_t size, struct sm_batch *batches,
                         struct sm_error *err)
{
    size_t mates = reader->input->mate_count;

    for (size_t i = 0; i < mates; i++)
        batches[i].segments.count = batches[i].bytes.size = 0;
    /* A piece's last record may leave the batch a little short. */
    while (batches->bytes.size < size - size / 4) {
        int result = reader->is_in_piece ? 1 : start_piece(reader, size - batches->bytes.size, err);
        if (result == 0 && add_pipe_segment(reader, size - batches->bytes.size, batches, err) < 0)
            return -1;
        if (result <= 0)
            return result < 0 ? -1 : batches->segments.count > 0;
        if ((result = find_next_ranges(reader, err)) < 0)
            return -1;
        reader->is_in_piece = result;
        for (size_t i = 0; result && i < mates; i++)
            if (add_segment(reader, i, size, &batches[i], err) < 0)
                return -1;
    }
    return 1;
}

void sm_batch_reader_report_progress(const struct sm_batch_reader *reader)
{
    const struct sm_dataset *input = reader->input;
    const struct sm_hooks *hooks = &input->files.items[0]->io->runtime.hooks;
    uint64_t done = reader->stored_done + reader->mates[0].ranges.stored_done;
    uint64_t total = sm_get_row(input, sm_get_row_count(input)).summaries->offset;

    if (hooks->progress && input->remainder)
        hooks->progress(hooks->context, input->remainder->start.offset, 0);
    else if (hooks->progress)
        hooks->progress(hooks->context, MIN(done, total), total);
}
