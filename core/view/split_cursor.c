#include "view/split_cursor.h"

#include "remote_source/remote_file.h"

/* Remote pieces are prefetched while they are within both limits from the current one. */
constexpr size_t MAX_ADVISED_PIECES = 32;
constexpr uint64_t MAX_ADVISED_SIZE = 8 * SM_MIB;

/* Returns the index of `mate` in a row of pieces, or the number of mates if the plan lacks it. */
static size_t find_column(const struct sm_plan *plan, enum sm_mate mate)
{
    size_t column = 0;

    while (mate != SM_ALL && column < sm_plan_get_mate_count(plan) &&
           plan->dataset->mates[column] != mate)
        column++;
    return column;
}

int sm_split_ref_check(struct sm_split_ref split_ref, struct sm_error *err)
{
    if (split_ref.split >= split_ref.plan->split_count)
        return sm_fail(err, EINVAL, "the plan holds %zu splits; there is none at position %zu",
                       split_ref.plan->split_count, split_ref.split);
    if (split_ref.mate != SM_ALL && sm_plan_get_mate_count(split_ref.plan) == 1)
        return sm_fail(err, EINVAL, "only a plan made with --paired has R1 and R2");
    if (find_column(split_ref.plan, split_ref.mate) == sm_plan_get_mate_count(split_ref.plan))
        return sm_fail(err, EINVAL, "the input has no files of mate %s",
                       sm_mate_name(split_ref.mate) ? sm_mate_name(split_ref.mate) : "?");
    return 0;
}

int sm_split_ref_check_records(struct sm_split_ref split_ref, struct sm_error *err)
{
    if (sm_split_ref_check(split_ref, err) < 0)
        return -1;
    const struct sm_file *header_source =
        sm_split_get_header_source(split_ref.plan, split_ref.split);
    if (header_source->format->opaque)
        return sm_fail_in(err, EINVAL, header_source->source.path,
                          "format %s has no record views; read its data",
                          header_source->format->name);
    return 0;
}

void sm_split_cursor_init(struct sm_split_cursor *cursor, struct sm_split_ref split_ref,
                          size_t mate_index)
{
    struct sm_plan *plan = split_ref.plan;
    struct sm_split split = sm_plan_get_split(plan, split_ref.split);
    size_t first_row =
        split_ref.is_one_piece ? sm_get_row_index(plan->dataset, split_ref.piece) : 0;

    *cursor = (struct sm_split_cursor){
        .plan = plan,
        .split = split,
        .next_row = first_row,
        .end_row = split_ref.is_one_piece ? first_row + 1
                                          : sm_get_row_index(plan->dataset, split.piece_count),
        .column = find_column(plan, split_ref.mate) + mate_index,
        .interleaved_count = sm_split_ref_is_interleaved(split_ref) ? 2 : 1,
        .may_start_threads = !split_ref.outlives_call,
    };
    plan->runtime->open_stream_count++;
    if (cursor->may_start_threads)
        sm_decoder_pool_begin_threads(plan->dataset->io.decoders);
}

void sm_split_cursor_free(struct sm_split_cursor *cursor)
{
    sm_readahead_free(cursor->ahead);
    if (cursor->plan)
        cursor->plan->runtime->open_stream_count--;
    if (cursor->plan && cursor->may_start_threads)
        sm_decoder_pool_end_threads(&cursor->plan->dataset->io.decoders);
    sm_range_iterator_free(&cursor->ranges);
    sm_scanner_free(&cursor->mate_cursor.scanner);
    sm_scanner_free(&cursor->scanner);
}

/* Whether the piece's stored range is only an estimate. */
static bool is_following_mate(const struct sm_split_cursor *cursor)
{
    return cursor->column && cursor->second;
}

static void advise_piece(struct sm_piece piece, enum sm_advice advice)
{
    struct sm_file *file = piece.file;
    struct sm_interval range = {piece.start, piece.start + piece.length};

    if (file->format->has_contents && !file->layout.whole && file->row_groups.count)
        range = (struct sm_interval){sm_align_to_row_group(file, range.start),
                                     sm_align_to_row_group(file, range.end)};
    sm_source_advise(&file->source, advice, range);
}

/* Advises the sources of the piece in `first_row` and, if `is_streaming`, of the small ones after
 * it. */
static void advise_pieces(struct sm_split_cursor *cursor, size_t first_row, bool is_streaming)
{
    size_t end_row = MIN(cursor->end_row, first_row + (is_streaming ? MAX_ADVISED_PIECES : 1));
    uint64_t size = 0;

    for (size_t row = first_row; row < end_row; row++) {
        struct sm_piece piece = sm_split_get_row_piece(&cursor->split, row, cursor->column);

        size += piece.length;
        if (row > first_row && size > MAX_ADVISED_SIZE)
            break;
        if (row >= cursor->advised_end_row)
            advise_piece(piece, is_streaming ? SM_ADVICE_STREAM : SM_ADVICE_PIECE);
        cursor->advised_end_row = MAX(cursor->advised_end_row, row + 1);
    }
}

/* Tells the source that the cursor has passed the stored bytes of a compressed piece up to
 * `stored_done`. A plain file's reads do that themselves. */
static void advise_consumed(struct sm_split_cursor *cursor, uint64_t stored_done)
{
    const struct sm_piece *piece = &cursor->piece;

    /* The next piece's decoder starts at a checkpoint in this one. */
    if (piece->length < piece->file->source.identity.size)
        stored_done -= MIN(stored_done, 2 * cursor->plan->runtime->tuning.checkpoint_size);
    sm_source_advise(
        &piece->file->source, SM_ADVICE_CONSUMED,
        (struct sm_interval){piece->start + cursor->consumed_size, piece->start + stored_done});
    cursor->consumed_size = MAX(cursor->consumed_size, stored_done);
}

bool sm_split_cursor_next_piece(struct sm_split_cursor *cursor, bool stepwise, bool checking)
{
    if (cursor->next_row >= cursor->end_row)
        return false;
    size_t row = cursor->next_row++;

    sm_readahead_free(cursor->ahead);
    cursor->ahead = nullptr;
    cursor->stored_before += cursor->piece.length;
    cursor->piece = sm_split_get_row_piece(&cursor->split, row, cursor->column);
    cursor->is_in_range = false;
    cursor->consumed_size = 0;
    if (sm_source_get_remote_object(&cursor->piece.file->source))
        advise_pieces(cursor, row, stepwise);

    auto first = sm_split_get_row_piece(&cursor->split, row, 0);
    bool is_uncut_pair =
        sm_plan_get_mate_count(cursor->plan) > 1 && first.decoded_start == SM_NOT_EXACT;
    cursor->second = is_uncut_pair
                         ? sm_split_get_row_piece(&cursor->split, row, MAX(cursor->column, 1)).file
                         : nullptr;
    /* The scan that finds a pair's split points also checks it. */
    sm_range_iterator_start(&cursor->ranges, is_uncut_pair ? &first : &cursor->piece,
                            &cursor->plan->grouping, stepwise, checking && !is_uncut_pair);
    return true;
}

void sm_split_cursor_read_ahead(struct sm_split_cursor *cursor, struct sm_position position)
{
    const struct sm_piece *piece = &cursor->piece;

    if (cursor->may_start_threads)
        sm_readahead_advance(&cursor->ahead, &piece->file->stream, position,
                             piece->start + piece->length,
                             &cursor->plan->runtime->open_stream_count, cursor->interleaved_count);
}

int sm_split_cursor_next_range(struct sm_split_cursor *cursor, struct sm_error *err)
{
    if (cursor->piece.file->stream.codec && cursor->ranges.stepwise)
        advise_consumed(cursor, sm_split_cursor_get_stored_done(cursor, 0) - cursor->stored_before);
    int result = cursor->second
                     ? sm_mates_next(&cursor->ranges, &cursor->mate_cursor, cursor->second, err)
                     : sm_range_iterator_next(&cursor->ranges, err);

    cursor->range = is_following_mate(cursor) ? cursor->mate_cursor.range : cursor->ranges.range;
    if (result > 0 && !cursor->ranges.finished)
        sm_split_cursor_read_ahead(cursor, cursor->range.to);
    return result;
}

uint64_t sm_split_cursor_get_min_end(const struct sm_split_cursor *cursor)
{
    return is_following_mate(cursor) || sm_file_has_trailer(cursor->piece.file)
               ? cursor->range.to.offset
               : cursor->piece.start + cursor->piece.length;
}

static int64_t get_first_record_offset(const struct sm_split_cursor *cursor, struct sm_error *err)
{
    const struct sm_piece *piece = &cursor->piece;
    struct sm_file *file = piece->file;
    struct sm_position position = cursor->range.from;
    struct sm_position block;

    if (!file->splits_at_units || piece->decoded_start != SM_NOT_EXACT || cursor->second)
        return sm_stream_tell(&file->stream, position, err);

    /* Hadoop counts from the split's stored start, which stands for its first bzip2 block. */
    if (sm_file_locate(file, piece->start, &block, err) < 0)
        return -1;
    int64_t distance = sm_stream_measure_distance(&file->stream, block, position, err);
    return distance < 0 ? -1 : (int64_t)piece->start + distance;
}

int sm_split_cursor_scan_next_range(struct sm_split_cursor *cursor, struct sm_scanner *scanner,
                                    bool keyed, struct sm_error *err)
{
    struct sm_position last_start = cursor->range.from;
    int result = cursor->piece.file ? sm_split_cursor_next_range(cursor, err) : 0;

    while (result == 0 && sm_split_cursor_next_piece(cursor, true, false))
        result = sm_split_cursor_next_range(cursor, err);
    if (result <= 0)
        return result;

    struct sm_file *file = cursor->piece.file;
    struct sm_range range = cursor->range;
    int64_t offset = (int64_t)range.from.offset;
    if (cursor->is_in_range)
        offset = sm_stream_measure_distance(&file->stream, last_start, range.from, err);
    else if (keyed || file->format->parse)
        offset = get_first_record_offset(cursor, err);
    if (offset < 0)
        return -1;
    cursor->range_offset = (cursor->is_in_range ? cursor->range_offset : 0) + (uint64_t)offset;
    sm_scanner_start(scanner, file,
                     (struct sm_boundary){.position = range.from, .offset = cursor->range_offset},
                     range.to, range.drop_behind);
    scanner->opens_file = sm_piece_opens_file(&cursor->piece);
    cursor->is_in_range = true;
    return 1;
}

/* Whether any record of the last block exceeds `longest` bytes; the whole block is then dropped. */
static bool is_too_long(const struct sm_scanner *scanner, uint64_t longest)
{
    const struct sm_record *records = scanner->context.records.items;
    uint64_t end = scanner->record_block_size;

    for (size_t i = scanner->context.records.count; i > 1; i--) {
        if (end - records[i - 1].offset > longest)
            return true;
        end = records[i - 1].offset;
    }
    return end > longest;
}

int sm_next_filtered_record_block(struct sm_scanner *scanner, const struct sm_plan *plan,
                                  uint64_t *skipped, struct sm_error *err)
{
    const struct sm_file *file = scanner->file;
    /* As in Hadoop, --max-line-length does not apply to binary records. */
    uint64_t longest =
        file->layout.terminator.size ? plan->settings.max_line_length - 1 : UINT64_MAX;
    /* A dropped read drops its mate too. Validated records are buffered anyway. */
    bool by_groups =
        file->format->checked && !plan->grouping.key && sm_file_is_grouped(file, &plan->grouping);

    for (;;) {
        int64_t skipped_count = by_groups ? sm_scanner_skip_long_group(scanner, longest, err) : 0;
        if (skipped_count < 0)
            return -1;
        *skipped += (uint64_t)skipped_count;
        if (skipped_count)
            continue;
        int result = sm_scanner_next(scanner, longest, err);
        if (result <= 0)
            return result;
        if (is_too_long(scanner, longest))
            *skipped += scanner->context.parser.count;
        else if (scanner->context.records.count)
            return 1;
    }
}

uint64_t sm_split_cursor_get_stored_size(const struct sm_split_cursor *cursor)
{
    uint64_t size = 0;

    for (size_t row = cursor->next_row; row < cursor->end_row; row++)
        size += sm_split_get_row_piece(&cursor->split, row, cursor->column).length;
    return size;
}

uint64_t sm_split_cursor_get_stored_done(const struct sm_split_cursor *cursor,
                                         uint64_t plain_offset)
{
    const struct sm_piece *piece = &cursor->piece;

    if (!piece->file)
        return 0;
    if (piece->file->stream.codec)
        return cursor->stored_before + sm_scale(piece->length, cursor->ranges.stored_done,
                                                MAX(cursor->ranges.piece.length, 1));
    return cursor->stored_before +
           MIN(MAX(plain_offset, piece->start) - piece->start, piece->length);
}
