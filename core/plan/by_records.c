#include "plan/by_records.h"

#include "base/bgzf.h"
#include "boundary/record_index.h"
#include "boundary/trailer.h"

/* The position of one mate in the file group. */
struct mate_cursor {
    struct sm_file *file;
    struct sm_scanner scanner;
    struct sm_boundary taken; /* the end of the file's previous piece */
    uint64_t stored_taken;
    bool has_piece;    /* the file has a non-empty piece */
    uint64_t capacity; /* decoded bytes that still fit in the split */
    uint64_t size;     /* bytes needed for the records from `taken` to the scanner */
};

struct divider {
    struct sm_plan *plan;
    const struct sm_file_group *file_group;
    atomic_size_t *total;
    size_t mate_count;
    size_t next_row;
    uint64_t end_record; /* a row is exhausted at this record index, or at its end */
    struct mate_cursor cursors[SM_MAX_MATES];
    struct sm_grouper grouper; /* for the first mate */
    uint64_t group_end;        /* record index that ends the last key group too long for a split */
    uint64_t records_taken;    /* in the file group */
    bool split_has_pieces;
};

/* Moves to the first non-empty row of the file group from `row` on, or to the group's end. */
static void seek_row(struct divider *divider, size_t row)
{
    const struct sm_dataset *dataset = divider->plan->divided;

    while (row < divider->file_group->end_row && sm_get_row(dataset, row).summaries->is_empty)
        row++;
    divider->next_row = row;
    divider->group_end = 0;
    for (size_t i = 0; row < divider->file_group->end_row && i < divider->mate_count; i++) {
        struct mate_cursor *cursor = &divider->cursors[i];
        cursor->file = sm_get_row(dataset, row).files[i];
        cursor->taken = (struct sm_boundary){.offset = cursor->file->preamble.size};
        cursor->stored_taken = 0;
        cursor->has_piece = false;
    }
}

/* Returns the bytes that the `data` view puts before the records, if the next piece of `cursor`
 * starts a split. */
static uint64_t get_header_overhead(const struct mate_cursor *cursor)
{
    const struct sm_file *file = cursor->file;

    if (!file->layout.header_size)
        return cursor->has_piece ? 0 : file->preamble.size;
    return file->preamble.size +
           (file->has_body ? 0 : sm_file_get_missing_terminator(file, file->preamble).size);
}

/* Returns the bytes that the records from `taken` to the scanner need besides their own: a
 * terminator missing at the end of the file, or their part of the envelope. Returns -1 on failure.
 */
static int64_t get_trailer_overhead(struct mate_cursor *cursor, struct sm_error *err)
{
    struct sm_file *file = cursor->file;
    struct sm_range range = {.to = cursor->scanner.now.position};
    struct sm_bytes terminator = {};

    if (sm_file_has_trailer(file)) {
        int64_t size = sm_scanner_has_more(&cursor->scanner, err) < 0
                           ? -1
                           : sm_file_get_max_trailer_size(file, cursor->taken.offset,
                                                          cursor->scanner.now.offset, err);
        return size < 0 ? -1 : size + (int64_t)(cursor->has_piece ? 0 : file->layout.between.size);
    }
    if (sm_stream_seek(&file->stream, cursor->taken.offset, &range.from, err) < 0 ||
        sm_range_get_missing_terminator(file, range, &terminator, err) < 0)
        return -1;
    return (int64_t)terminator.size;
}

/* Scans as far as `max_records` and `cursor->capacity` allow. */
static int scan_to_capacity(struct mate_cursor *cursor, uint64_t max_records, struct sm_error *err)
{
    struct sm_scan_limit limit = {cursor->taken.offset + cursor->capacity, max_records, false};

    for (;; limit.offset = cursor->scanner.now.offset - 1) {
        if (sm_scan_to_limit(&cursor->scanner, cursor->file, limit, err) < 0)
            return -1;
        cursor->size = cursor->scanner.now.offset - cursor->taken.offset;
        int64_t extra = !cursor->size || cursor->capacity > INT64_MAX / 2
                            ? 0
                            : get_trailer_overhead(cursor, err);
        if (extra < 0)
            return -1;
        cursor->size += (uint64_t)extra;
        if (cursor->size <= cursor->capacity)
            return 0;
    }
}

/* Lowers `*records` to the count that fits for every mate, and moves each scanner there. */
static int scan_in_lockstep(struct divider *divider, uint64_t *records, struct sm_error *err)
{
    for (size_t i = 0, agreed = 0; agreed < divider->mate_count;
         i = (i + 1) % divider->mate_count) {
        struct mate_cursor *cursor = &divider->cursors[i];

        if (scan_to_capacity(cursor, *records, err) < 0)
            return -1;
        agreed = cursor->scanner.now.records < *records ? 1 : agreed + 1;
        *records = cursor->scanner.now.records;
    }
    return 0;
}

/* Advances the cursors over as many whole key groups as fit, up to `requested` records. */
static int scan_key_groups(struct divider *divider, uint64_t requested, struct sm_error *err)
{
    struct mate_cursor *first = &divider->cursors[0];
    uint64_t records = MIN(first->taken.records + requested, divider->end_record);

    /* Otherwise each empty split before a long key group would rescan the group. */
    if (records < divider->group_end)
        records = first->taken.records;
    if (scan_in_lockstep(divider, &records, err) < 0)
        return -1;
    divider->grouper.has_seen_overlap = false;
    struct sm_boundary reached = first->scanner.now;
    struct sm_boundary end = reached;
    if (sm_file_is_grouped(first->file, divider->grouper.grouping) &&
        end.records > first->taken.records && end.records < divider->end_record &&
        (sm_group_round_down(&divider->grouper, first->file, &end, first->taken, err) < 0 ||
         (end.records < records && scan_in_lockstep(divider, &end.records, err) < 0)))
        return -1;
    if (divider->file_group->split_count && end.records == first->taken.records &&
        end.records < reached.records) {
        if (sm_group_round_up(&divider->grouper, first->file, &reached, true, UINT64_MAX, err) < 0)
            return -1;
        divider->group_end = reached.records;
        sm_grouper_report_overlap(&divider->grouper);
    }
    for (size_t i = 0; i < divider->mate_count; i++)
        divider->cursors[i].capacity -= divider->cursors[i].size;
    return 0;
}

/* Advances over the next record block or key group, even if it exceeds -l. */
static int scan_past_limit(struct divider *divider, struct sm_error *err)
{
    struct mate_cursor *first = &divider->cursors[0];

    if (sm_scan_to_limit(&first->scanner, first->file,
                         (struct sm_scan_limit){UINT64_MAX, first->taken.records, true}, err) < 0)
        return -1;
    struct sm_boundary end = first->scanner.now;
    if (sm_file_is_grouped(first->file, divider->grouper.grouping) &&
        sm_group_round_up(&divider->grouper, first->file, &end, true, UINT64_MAX, err) < 0)
        return -1;
    sm_grouper_report_overlap(&divider->grouper);
    end.records = MIN(end.records, divider->end_record);
    return scan_in_lockstep(divider, &end.records, err);
}

/* Adds the piece between `taken` and the scanner. */
static int add_piece(struct divider *divider, struct mate_cursor *cursor, bool is_last,
                     struct sm_error *err)
{
    const struct sm_settings *settings = &divider->plan->settings;
    struct sm_file *file = cursor->file;
    struct sm_boundary end = cursor->scanner.now;
    bool has_bytes = end.offset > cursor->taken.offset || (is_last && !cursor->has_piece);
    struct sm_offset_estimate stored = {.estimate = is_last ? file->source.identity.size
                                                            : cursor->stored_taken};

    if (has_bytes && !is_last &&
        sm_stream_estimate_offset(&file->stream, end.position, &stored, err) < 0)
        return -1;
    uint64_t start = cursor->has_piece ? cursor->taken.offset : 0;
    struct sm_piece piece = {file, cursor->stored_taken, stored.estimate - cursor->stored_taken,
                             start, has_bytes ? end.offset : start};
    /* NLineInputFormat shifts ranges back one byte, as its reader skips a split's first line. */
    if (sm_is_nline(settings) && !file->stream.codec && piece.length)
        --*(piece.start ? &piece.start : &piece.length);

    cursor->taken = end;
    cursor->stored_taken = stored.estimate;
    cursor->has_piece |= has_bytes;
    return sm_plan_add_piece(divider->plan, piece, err);
}

static int fail_too_large(const struct divider *divider, struct sm_error *err)
{
    const struct mate_cursor *cursor = &divider->cursors[0];

    return sm_fail_max_bytes(cursor->file, divider->grouper.grouping, cursor->taken,
                             divider->plan->settings.max_bytes, err);
}

/* Adds up to `*requested` records of the current row to the split, and subtracts their count.
 * Returns 1 if the row is exhausted, 0 if not, or -1. */
static int take_records(struct divider *divider, uint64_t *requested, struct sm_error *err)
{
    const struct sm_settings *settings = &divider->plan->settings;
    struct mate_cursor *cursor = &divider->cursors[0];
    uint64_t records_before = cursor->taken.records;

    for (size_t i = 0; !divider->split_has_pieces && i < divider->mate_count; i++) {
        uint64_t limit = settings->max_bytes ? settings->max_bytes : UINT64_MAX / 2;
        if (settings->max_bytes && divider->cursors[i].file->layout.packed)
            limit = sm_bgzf_get_capacity(limit);
        if (get_header_overhead(&divider->cursors[i]) > limit)
            return fail_too_large(divider, err);
        divider->cursors[i].capacity = limit - get_header_overhead(&divider->cursors[i]);
    }
    int more = scan_key_groups(divider, *requested, err) < 0
                   ? -1
                   : sm_scanner_has_more(&cursor->scanner, err);

    bool is_stuck =
        more > 0 && !divider->split_has_pieces && cursor->scanner.now.records == records_before;
    if (is_stuck && (settings->records || settings->part_size))
        more = scan_past_limit(divider, err) < 0 ? -1 : sm_scanner_has_more(&cursor->scanner, err);
    if (more < 0)
        return -1;
    bool has_moved = cursor->scanner.now.offset > cursor->taken.offset;
    if (is_stuck && settings->max_bytes && !has_moved)
        return fail_too_large(divider, err);

    for (size_t i = 0;
         (has_moved || !more || !divider->split_has_pieces) && i < divider->mate_count; i++)
        if (add_piece(divider, &divider->cursors[i], !more, err) < 0)
            return -1;
    divider->split_has_pieces = true;
    divider->records_taken += cursor->taken.records - records_before;
    *requested -= MIN(*requested, cursor->taken.records - records_before);
    return !more || cursor->taken.records >= divider->end_record;
}

static int fill_split(struct divider *divider, uint64_t requested, struct sm_error *err)
{
    const struct sm_file_group *file_group = divider->file_group;
    struct sm_plan *plan = divider->plan;

    if (sm_plan_check_split_count(++*divider->total, err) < 0 || sm_plan_add_split(plan, err) < 0)
        return -1;
    divider->split_has_pieces = false;
    while (divider->next_row < file_group->end_row) {
        int took_all = take_records(divider, &requested, err);
        if (took_all <= 0)
            return took_all;
        seek_row(divider, divider->next_row + 1);
    }

    /* No records remain. An empty split still needs a piece for its header. */
    const struct sm_file *file = divider->cursors[0].file;
    size_t row = file ? sm_get_row_index(plan->divided, file->number) : file_group->first_row;
    return divider->split_has_pieces
               ? 0
               : sm_plan_add_span(plan, sm_file_get_span(plan->divided, row, false), err);
}

/* Sets `*count` to the most records that the next split may have. */
static int get_record_limit(struct divider *divider, uint64_t *count, struct sm_error *err)
{
    const struct sm_settings *settings = &divider->plan->settings;
    struct mate_cursor *first = &divider->cursors[0];

    *count = settings->records ? settings->records : UINT64_MAX / 2;
    if (!settings->part_size)
        return 0;
    struct sm_scan_limit limit = {first->taken.offset + settings->part_size - 1,
                                  divider->end_record - 1, true};
    if (sm_scan_to_limit(&first->scanner, first->file, limit, err) < 0)
        return -1;
    *count = first->scanner.now.records - first->taken.records;
    return 0;
}

/* Adds the splits from the cursors to the end of the file group, and frees `divider`. */
static int run_divider(struct divider *divider, struct sm_error *err)
{
    const struct sm_file_group *file_group = divider->file_group;
    uint64_t count = file_group->split_count;
    int result = 0;

    for (uint64_t done = 1; result == 0 && done <= count; done++) {
        uint64_t target =
            file_group->records / count * done + MIN(done, file_group->records % count);
        result = fill_split(divider, target - divider->records_taken, err);
    }
    for (uint64_t limit = 0; result == 0 && !count && divider->next_row < file_group->end_row;)
        result = get_record_limit(divider, &limit, err) < 0 ? -1 : fill_split(divider, limit, err);
    for (size_t i = 0; i < divider->mate_count; i++)
        sm_scanner_free(&divider->cursors[i].scanner);
    sm_grouper_free(&divider->grouper);
    return result;
}

static struct divider create_divider(struct sm_plan *plan, const struct sm_file_group *file_group,
                                     atomic_size_t *total)
{
    struct divider divider = {.plan = plan,
                              .file_group = file_group,
                              .total = total,
                              .mate_count = sm_plan_get_mate_count(plan),
                              .end_record = UINT64_MAX,
                              .grouper.grouping = &plan->grouping};

    seek_row(&divider, file_group->first_row);
    return divider;
}

int sm_divide_by_records(struct sm_plan *plan, const struct sm_file_group *file_group,
                         atomic_size_t *total, struct sm_error *err)
{
    struct divider divider = create_divider(plan, file_group, total);

    return run_divider(&divider, err);
}

int sm_divide_range(struct sm_plan *plan, const struct sm_boundary *starts, uint64_t end_record,
                    struct sm_error *err)
{
    struct sm_file_group file_group = {.end_row = 1};
    atomic_size_t total = plan->split_count;
    struct divider divider = create_divider(plan, &file_group, &total);

    divider.end_record = end_record;
    for (size_t i = 0; starts->records && i < divider.mate_count; i++) {
        divider.cursors[i].taken = starts[i];
        divider.cursors[i].stored_taken = starts[i].offset;
        divider.cursors[i].has_piece = true;
    }
    return run_divider(&divider, err);
}
