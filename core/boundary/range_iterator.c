#include "boundary/range_iterator.h"

#include "base/binary_search.h"
#include "boundary/record_index.h"
#include "format/prefixed/tracks.h"

enum { PAGES_PER_STEP = 8 };

bool sm_piece_opens_file(const struct sm_piece *piece)
{
    if (piece->decoded_start != SM_NOT_EXACT)
        return piece->decoded_start == 0 && piece->decoded_end > 0;
    return piece->start == 0 && piece->length > 0;
}

int sm_file_locate(struct sm_file *file, uint64_t stored_offset, struct sm_position *position,
                   struct sm_error *err)
{
    if (file->splits_at_units)
        return sm_stream_locate_unit(&file->stream, stored_offset, position, err);
    return sm_stream_locate(&file->stream, stored_offset, position, err);
}

static int seek_body_start(struct sm_file *file, struct sm_position *position, struct sm_error *err)
{
    return sm_stream_seek(&file->stream, file->preamble.size, position, err);
}

static bool has_overlap_groups(const struct sm_range_iterator *ranges)
{
    return sm_file_groups_overlaps(ranges->piece.file, ranges->grouper.grouping);
}

static bool needs_sequential_scan(const struct sm_range_iterator *ranges)
{
    return sm_file_needs_sequential_scan(ranges->piece.file) || has_overlap_groups(ranges);
}

/* Advances `*position` to the first record boundary whose owning byte (see layout.lead) is not
 * before it, and then to the start of a group if `rounds_up`. Returns as sm_scanner_sync does. */
static int align_to_boundary(struct sm_range_iterator *ranges, struct sm_position *position,
                             bool rounds_up, uint64_t search_limit, struct sm_error *err)
{
    struct sm_scanner *scanner = &ranges->boundary_scanner;
    struct sm_file *file = ranges->piece.file;
    const struct sm_layout *layout = &file->layout;
    uint64_t body = file->preamble.size;
    bool is_scanned = needs_sequential_scan(ranges);

    position->offset -= position->offset && file->splits_by_first_byte;
    struct sm_boundary from = {.position = *position, .offset = position->offset};

    if (is_scanned)
        sm_scan_to_unit(scanner, file, position->unit_bit);
    if (is_scanned || sm_file_needs_offset(file, *position)) {
        int64_t offset = sm_stream_tell(&file->stream, *position, err);
        if (offset < 0)
            return -1;
        from.offset = (uint64_t)offset;
        if (from.offset + layout->lead <= body) {
            if (layout->header_size || !layout->lead)
                return seek_body_start(file, position, err) < 0 ? -1 : 1;
            /* A BOM is no record's terminator: the first record is the first split's. */
            from.offset = body + 1 - layout->lead;
            if (sm_stream_seek(&file->stream, from.offset, &from.position, err) < 0)
                return -1;
        }
    }

    if (is_scanned) {
        struct sm_scan_limit beyond = {from.offset + layout->lead - 1, UINT64_MAX, true};
        if (sm_scan_to_limit(scanner, file, beyond, err) < 0)
            return -1;
    } else {
        sm_scanner_start_at(scanner, file, from);
        int found = sm_scanner_sync(scanner, search_limit, err);
        if (found <= 0)
            return found;
        if (sm_scanner_update_position(scanner, err) < 0)
            return -1;
    }
    struct sm_boundary found = scanner->now;
    int result =
        !rounds_up || !sm_file_is_grouped(file, ranges->grouper.grouping)
            ? 1
            : sm_group_round_up(&ranges->grouper, file, &found, is_scanned, search_limit, err);
    *position = found.position;
    return result;
}

/* A row group belongs to the split that holds its middle byte, as in Parquet's own readers. */
static uint64_t find_row_group_boundary(const struct sm_file *file, uint64_t offset)
{
    const struct sm_chapter *row_groups = file->row_groups.items;
    uint64_t body = file->preamble.size;

    SM_PARTITION_POINT(before, file->row_groups.count,
                       ((i ? row_groups[i - 1].end : body) + row_groups[i].end) / 2 < offset)
    return before ? row_groups[before - 1].end : body;
}

uint64_t sm_align_to_row_group(const struct sm_file *file, uint64_t stored_offset)
{
    uint64_t boundary = find_row_group_boundary(file, stored_offset);

    if (boundary == file->row_groups.items[file->row_groups.count - 1].end)
        return file->source.identity.size;
    return boundary == file->preamble.size ? 0 : boundary;
}

static int find_split_point(struct sm_range_iterator *ranges, uint64_t stored_offset,
                            uint64_t search_limit, struct sm_position *position,
                            struct sm_error *err)
{
    struct sm_file *file = ranges->piece.file;
    struct sm_position end = sm_stream_get_end(&file->stream);

    if (stored_offset == 0 && file->source.identity.size)
        return seek_body_start(file, position, err) < 0 ? -1 : 1;
    if (file->format->has_contents && !file->layout.whole) {
        *position = (struct sm_position){0, find_row_group_boundary(file, stored_offset)};
        return 1;
    }
    if (needs_sequential_scan(ranges) && stored_offset < file->source.identity.size)
        sm_scan_towards_offset(&ranges->boundary_scanner, file, stored_offset);
    if (sm_file_locate(file, stored_offset, position, err) < 0)
        return -1;
    if (sm_position_is_before(*position, end))
        return align_to_boundary(ranges, position, true, search_limit, err);
    /* Only the scan can tell whether the last record is whole. */
    if (sm_file_needs_sequential_scan(file) &&
        sm_scan_to_limit(&ranges->boundary_scanner, file, SM_SCAN_TO_END, err) < 0)
        return -1;
    *position = sm_file_has_trailer(file) ? ranges->boundary_scanner.now.position : *position;
    return 1;
}

void sm_range_iterator_start(struct sm_range_iterator *ranges, const struct sm_piece *piece,
                             const struct sm_grouping *grouping, bool stepwise, bool checking)
{
    ranges->grouper.grouping = grouping;
    ranges->grouper.has_seen_overlap = false;
    ranges->piece = *piece;
    ranges->stepwise = stepwise;
    ranges->checking = checking && (piece->file->format->checked ||
                                    sm_has_track_header(piece->file->format, &piece->file->layout));
    ranges->stored_done = ranges->count = 0;
    ranges->finished = false;
}

void sm_range_iterator_free(struct sm_range_iterator *ranges)
{
    sm_scanner_free(&ranges->boundary_scanner);
    sm_grouper_free(&ranges->grouper);
    sm_scanner_free(&ranges->checker);
}

static uint64_t get_step_size(const struct sm_file *file)
{
    return PAGES_PER_STEP * file->io->runtime.tuning.page_size;
}

bool sm_piece_closes_file(const struct sm_piece *piece)
{
    return piece->start + piece->length >= piece->file->source.identity.size;
}

static int set_exact_range(struct sm_range_iterator *ranges, struct sm_error *err)
{
    const struct sm_piece *piece = &ranges->piece;
    struct sm_range *range = &ranges->range;
    struct sm_stream *stream = &piece->file->stream;
    uint64_t start = MAX(piece->decoded_start, piece->file->preamble.size);

    if (start >= piece->decoded_end)
        return 0;
    range->drop_behind =
        ranges->is_read_once || piece->decoded_end - start > get_step_size(piece->file);
    /* Reading up to the very end checks a compressed file's trailer. */
    range->to = sm_stream_get_end(stream);
    if (sm_stream_seek(stream, start, &range->from, err) < 0 ||
        (!(stream->codec && !sm_file_has_trailer(piece->file) && sm_piece_closes_file(piece)) &&
         sm_stream_seek(stream, piece->decoded_end, &range->to, err) < 0))
        return -1;
    return 1;
}

/* Returns 1 with range.to at the piece's first boundary, 0 if it is empty, or -1. */
static int find_piece_start(struct sm_range_iterator *ranges, struct sm_error *err)
{
    const struct sm_piece *piece = &ranges->piece;
    struct sm_file *file = piece->file;
    struct sm_boundary end;

    if (!piece->length)
        return 0;
    if (file->suspect.codec && sm_stream_complete(&file->suspect, true, err) < 0)
        return -1;
    /* A file that was scanned to its end has been checked. */
    if (ranges->checking && file->source.identity.size > get_step_size(file) &&
        sm_record_index_get_end(file, &end))
        ranges->checking = false;
    return find_split_point(ranges, piece->start,
                            sm_piece_closes_file(piece) ? UINT64_MAX : piece->start + piece->length,
                            &ranges->range.to, err);
}

/* Returns 1 with range.to advanced by one step, 0 if that might pass the piece's end, or -1. */
static int find_step_end(struct sm_range_iterator *ranges, struct sm_error *err)
{
    const struct sm_piece *piece = &ranges->piece;
    struct sm_file *file = piece->file;
    struct sm_position ahead = ranges->range.from;
    struct sm_offset_estimate estimate = {};

    if (!ranges->stepwise || file->format->has_contents ||
        !(file->stream.codec || ranges->checking || sm_file_needs_sequential_scan(file) ||
          ranges->shared_step))
        return 0;
    uint64_t size = ranges->shared_step ? ranges->shared_step : get_step_size(file);
    int64_t moved = sm_stream_advance(&file->stream, &ahead, size, err);
    if (moved < 0)
        return -1;
    if ((uint64_t)moved < size || file->layout.whole)
        return 0;
    /* A step that ends at an indexed boundary needs no second scan. */
    struct sm_position indexed =
        needs_sequential_scan(ranges) ? sm_record_index_round_down(file, ahead) : ahead;
    if (sm_position_is_before(ranges->range.from, indexed))
        ahead = indexed;
    if (sm_stream_estimate_offset(&file->stream, ahead, &estimate, err) < 0)
        return -1;
    if (estimate.estimate >= piece->start + piece->length)
        return 0;
    ranges->stored_done = MAX(estimate.estimate, piece->start) - piece->start;
    ranges->range.to = ahead;
    /* A step into a long trailer makes no progress. A step may end among overlapping records, as
     * their group can be far longer than the cache. */
    return align_to_boundary(ranges, &ranges->range.to, !has_overlap_groups(ranges), UINT64_MAX,
                             err) < 0
               ? -1
               : sm_position_is_before(ranges->range.from, ranges->range.to);
}

static int validate_range(struct sm_range_iterator *ranges, struct sm_error *err)
{
    struct sm_boundary from = {.position = ranges->range.from, .offset = ranges->range.from.offset};

    sm_scanner_start(&ranges->checker, ranges->piece.file, from, ranges->range.to, false);
    return sm_scanner_count(&ranges->checker, SM_SCAN_TO_END, UINT64_MAX, err) < 0 ? -1 : 1;
}

static int find_range(struct sm_range_iterator *ranges, struct sm_error *err)
{
    const struct sm_piece *piece = &ranges->piece;
    struct sm_range *range = &ranges->range;
    bool is_first = ranges->count++ == 0;

    if (is_first) {
        if (sm_file_check_error(piece->file, err) < 0)
            return -1;
        ranges->finished = true;
        if (piece->decoded_start != SM_NOT_EXACT)
            return set_exact_range(ranges, err);
        int has_start = find_piece_start(ranges, err);
        if (has_start == 0)
            sm_grouper_report_overlap(&ranges->grouper);
        if (has_start <= 0)
            return has_start;
    }

    range->from = range->to;
    int stepped = find_step_end(ranges, err);
    if (stepped < 0 || (!stepped && find_split_point(ranges, piece->start + piece->length,
                                                     UINT64_MAX, &range->to, err) < 0))
        return -1;
    ranges->finished = !stepped;
    /* Pages at the ends of a piece are shared with adjacent pieces, and a sequential scan may
     * look far back for a key, so neither is evicted. */
    range->drop_behind = ranges->stepwise && !ranges->shared_step &&
                         (!is_first || piece->start == 0) &&
                         (stepped || sm_piece_closes_file(piece)) &&
                         !(needs_sequential_scan(ranges) &&
                           sm_file_is_grouped(piece->file, ranges->grouper.grouping));
    if (sm_position_is_before(range->from, range->to))
        return ranges->checking ? validate_range(ranges, err) : 1;
    if (is_first)
        sm_grouper_report_overlap(&ranges->grouper);
    return 0;
}

int sm_range_iterator_next(struct sm_range_iterator *ranges, struct sm_error *err)
{
    int result = 0;

    while (result == 0 && !ranges->finished)
        result = find_range(ranges, err);
    if (ranges->finished)
        ranges->stored_done = ranges->piece.length;
    return result;
}

/* Narrows a range that ends the file to its last record block, if the file could end with its
 * delimiter although that record block does not: with "--", the last record of "a---" is "-". */
static int narrow_to_last_block(struct sm_file *file, struct sm_range *range, struct sm_error *err)
{
    [[gnu::cleanup(sm_scanner_free)]] struct sm_scanner scanner = {};

    if (!sm_file_needs_sequential_scan(file) || file->layout.lead < 2)
        return 0;
    int64_t size = sm_stream_tell(&file->stream, range->to, err);
    if (size <= (int64_t)file->preamble.size)
        return size < 0 ? -1 : 0;
    int result = sm_scan_to_limit(
        &scanner, file, (struct sm_scan_limit){(uint64_t)size - 1, UINT64_MAX, false}, err);
    if (result == 0 && sm_position_is_before(range->from, scanner.now.position))
        range->from = scanner.now.position;
    return result;
}

int sm_range_get_missing_terminator(struct sm_file *file, struct sm_range range,
                                    struct sm_bytes *terminator, struct sm_error *err)
{
    struct sm_position beyond = range.to;

    *terminator = sm_file_get_missing_terminator(file, (struct sm_bytes){"", 0});
    int64_t more = terminator->size ? sm_stream_advance(&file->stream, &beyond, 1, err) : 1;
    if (!more && narrow_to_last_block(file, &range, err) < 0)
        return -1;
    int64_t size = more ? 0 : sm_stream_measure_distance(&file->stream, range.from, range.to, err);
    if (size <= 0) {
        terminator->size = 0;
        return more < 0 || size < 0 ? -1 : 0;
    }

    size_t tail_size = MIN((uint64_t)size, file->layout.ending.size);
    SM_AUTO_FREE char *tail = sm_new(tail_size, 1, err);
    range.drop_behind = false;
    if (!tail ||
        sm_stream_advance(&file->stream, &range.from, (uint64_t)size - tail_size, err) < 0 ||
        sm_stream_read(&file->stream, &range, tail, tail_size, err) < 0)
        return -1;
    *terminator = sm_file_get_missing_terminator(file, (struct sm_bytes){tail, tail_size});
    return 0;
}
