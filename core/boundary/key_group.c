#include "boundary/key_group.h"

#include "boundary/gene_regions.h"
#include "boundary/record_index.h"
#include "format/builtin_hooks.h"
#include "format/common/rules.h"

/* The initial look-back distance, and the factor by which each retry multiplies it. */
enum { LOOK_BACK_BYTES = 4096, LOOK_BACK_FACTOR = 8 };

bool sm_file_is_grouped(const struct sm_file *file, const struct sm_grouping *grouping)
{
    return grouping && !grouping->is_off && !file->layout.whole && file->has_body &&
           (grouping->key || file->layout.grouped || sm_file_groups_overlaps(file, grouping));
}

void sm_grouper_free(struct sm_grouper *grouper)
{
    sm_scanner_free(&grouper->index_scanner);
    sm_scanner_free(&grouper->scanner);
    sm_key_extractor_free(grouper->key.extractor);
    sm_buffer_free(&grouper->key.value);
    *grouper = (struct sm_grouper){.grouping = grouper->grouping};
}

static const char *describe_long_group(const struct sm_file *file)
{
    const char *description = sm_get_builtin_hooks(file->format->name)->grouped_records;

    if (description)
        return description;
    return file->layout.track_overlap ? "overlapping reads"
                                      : "lines that are linked by a gene or a ##FASTA section";
}

void sm_grouper_report_overlap(const struct sm_grouper *grouper)
{
    struct sm_file *file = grouper->file;

    if (grouper->has_seen_overlap && !atomic_exchange(&file->io->has_reported_overlap, true))
        sm_notice(&file->io->runtime,
                  "%s: %s share a split, so fewer splits have records than were "
                  "asked for; --group-by none cuts anywhere, for commands that treat each record "
                  "independently",
                  SM_ESCAPED(file->source.path), describe_long_group(file));
}

int sm_grouper_select_file(struct sm_grouper *grouper, struct sm_file *file, struct sm_error *err)
{
    grouper->key.is_set = false;
    if (grouper->file == file)
        return 0;
    sm_key_extractor_free(grouper->key.extractor);
    grouper->key.extractor = sm_key_extractor_new(grouper->grouping->key, &file->keyed, err);
    grouper->file = grouper->key.extractor ? file : nullptr;
    return grouper->key.extractor ? 0 : -1;
}

/* Returns 1 with the next block's records in `*records`, 0 at the end, or -1. A format's own key
 * is at a record's start, so of a long record only the prefix is kept, in `*record_prefix`. A block
 * that is not decoded is one record. */
static int read_block(struct sm_grouper *grouper, struct sm_record *record_prefix,
                      const struct sm_record **records, size_t *count, struct sm_error *err)
{
    struct sm_scanner *scanner = &grouper->scanner;
    bool is_brief =
        !grouper->grouping->key && !sm_file_groups_overlaps(grouper->file, grouper->grouping);

    scanner->context.parser.counting = false;
    scanner->context.parser.brief = is_brief;
    int result = sm_scanner_next(scanner, is_brief ? SM_MIB : UINT64_MAX, err);
    bool is_skipped = scanner->context.parser.count && !scanner->context.records.count;
    *record_prefix =
        (struct sm_record){.value = {scanner->record_prefix.data, scanner->record_prefix.size}};
    *records = is_skipped ? record_prefix : scanner->context.records.items;
    *count = result <= 0 ? 0 : is_skipped ? 1 : scanner->context.records.count;
    return result;
}

/* Adjusts the `event` that the key of `record` gave, for a file that groups overlapping records. */
static enum sm_group_event apply_overlap(struct sm_grouper *grouper, const struct sm_record *record,
                                         enum sm_group_event event)
{
    const struct sm_layout *layout = &grouper->file->layout;

    if (!layout->track_overlap(record->value, &grouper->scanner.now.accumulator))
        return layout->grouped ? event : SM_GROUP_STARTED;
    grouper->has_seen_overlap = true;
    return SM_GROUP_CONTINUED;
}

enum sm_group_event sm_grouper_read_block(struct sm_grouper *grouper, struct sm_error *err)
{
    const struct sm_record *records = nullptr;
    struct sm_record record_prefix;
    size_t count = 0;
    size_t max_group_size = grouper->file->traits.max_group_size;

    int result = read_block(grouper, &record_prefix, &records, &count, err);
    if (result <= 0)
        return result < 0 ? SM_GROUP_FAILED : SM_GROUP_END_OF_FILE;
    grouper->scanner.now.records += grouper->scanner.context.parser.count;
    enum sm_group_event event = sm_group_key_update(&grouper->key, records, count, err);
    grouper->group_size = event == SM_GROUP_CONTINUED ? grouper->group_size + 1 : 1;
    grouper->has_seen_overlap |=
        max_group_size && grouper->group_size > max_group_size && !grouper->grouping->key;
    if (event != SM_GROUP_FAILED && count &&
        sm_file_groups_overlaps(grouper->file, grouper->grouping))
        return apply_overlap(grouper, records, event);
    return event;
}

/* Reads record blocks until one does not continue the group, and sets `*before` to the boundary
 * before that one. */
static enum sm_group_event find_key_change(struct sm_grouper *grouper, uint64_t search_limit,
                                           struct sm_boundary *before, struct sm_error *err)
{
    struct sm_scanner *scanner = &grouper->scanner;

    for (uint64_t checked = scanner->now.offset;;) {
        /* Without this, each split within one long group would read to the group's end. */
        if (scanner->now.offset - checked >= LOOK_BACK_BYTES) {
            int is_past = sm_scanner_is_past(scanner, search_limit, err);
            if (is_past)
                return is_past < 0 ? SM_GROUP_FAILED : SM_GROUP_ABANDONED;
            checked = scanner->now.offset;
        }
        uint64_t position_offset = scanner->position_offset;
        *before = scanner->now;
        enum sm_group_event event = sm_grouper_read_block(grouper, err);
        if (event == SM_GROUP_CONTINUED)
            continue;
        if (event != SM_GROUP_FAILED &&
            sm_stream_advance(&grouper->file->stream, &before->position,
                              before->offset - position_offset, err) < 0)
            return SM_GROUP_FAILED;
        return event;
    }
}

/* Sets `*boundary` to the last one within `max_offset` and `max_records`. */
static int scan_to_boundary(struct sm_grouper *grouper, uint64_t max_offset, uint64_t max_records,
                            struct sm_boundary *boundary, struct sm_error *err)
{
    struct sm_scan_limit limit = {max_offset, max_records, false};
    int result = sm_scan_to_limit(&grouper->index_scanner, grouper->file, limit, err);

    *boundary = grouper->index_scanner.now;
    return result;
}

/* Starts the scanner `count` records before `from`, which must have a record count, but not
 * before `minimum`. Returns 1 if it starts at `minimum`, 0 if later, or -1. */
static int rewind_by_records(struct sm_grouper *grouper, struct sm_boundary from, uint64_t count,
                             struct sm_boundary minimum, struct sm_error *err)
{
    bool is_minimum = from.records - minimum.records <= count;
    struct sm_boundary start = minimum;

    if (is_minimum ? sm_stream_seek(&grouper->file->stream, start.offset, &start.position, err)
                   : scan_to_boundary(grouper, UINT64_MAX, from.records - count, &start, err))
        return -1;
    grouper->key.is_set = false;
    sm_scanner_start_at(&grouper->scanner, grouper->file, start);
    return is_minimum;
}

/* Starts the scanner on a boundary about `size` bytes before `*at`, and rebases `at->offset` to
 * the scanner's offsets. Returns 1 if that is the body's start, 0 if not, or -1. */
static int rewind_by_bytes(struct sm_grouper *grouper, struct sm_boundary *at, uint64_t size,
                           struct sm_error *err)
{
    struct sm_file *file = grouper->file;
    struct sm_stream *stream = &file->stream;
    struct sm_boundary from = {.position = at->position};
    uint64_t unit_start = from.position.unit_bit / 8;

    /* The sizes of earlier units are not known, so the rest of the way is in stored bytes. */
    if (size <= from.position.offset)
        from.position.offset -= size;
    else if (sm_stream_locate(stream, unit_start - MIN(unit_start, size - from.position.offset),
                              &from.position, err) < 0)
        return -1;

    bool needs_offset = sm_file_needs_offset(file, from.position);
    int64_t offset = needs_offset ? sm_stream_tell(stream, from.position, err) : 0;
    bool is_first = needs_offset && (uint64_t)offset <= file->preamble.size;

    from.offset = is_first ? file->preamble.size : (uint64_t)offset;
    if (offset < 0 || (is_first && sm_stream_seek(stream, from.offset, &from.position, err) < 0))
        return -1;

    int64_t distance = sm_stream_measure_distance(stream, from.position, at->position, err);
    at->offset = from.offset + (uint64_t)distance;
    grouper->key.is_set = false;
    sm_scanner_start_at(&grouper->scanner, grouper->file, from);
    if (distance < 0 || (!is_first && sm_scanner_sync(&grouper->scanner, UINT64_MAX, err) < 0))
        return -1;
    return is_first;
}

/* Rules version 1 groups only pairs of reads, counted from the first read of a name, and looks
 * back only in sequentially scanned files. */
static bool has_only_pair_groups(const struct sm_grouper *grouper)
{
    return !grouper->grouping->key &&
           !sm_get_rules(sm_formats_get_options(grouper->file->formats)).groups_by_name;
}

/* Finds the start of the group of the record at a scanned boundary. */
static int find_group_start(struct sm_grouper *grouper, struct sm_boundary at,
                            struct sm_boundary minimum, struct sm_boundary *start,
                            struct sm_error *err)
{
    for (uint64_t count = 1;; count *= LOOK_BACK_FACTOR) {
        int is_minimum = rewind_by_records(grouper, at, count, minimum, err);
        struct sm_boundary first = grouper->scanner.now;
        struct sm_boundary found = first;
        bool is_found = is_minimum;

        if (is_minimum < 0)
            return -1;
        while (grouper->scanner.now.offset <= at.offset) {
            struct sm_boundary before = grouper->scanner.now;
            enum sm_group_event event = sm_grouper_read_block(grouper, err);

            if (event == SM_GROUP_FAILED)
                return -1;
            if (event == SM_GROUP_END_OF_FILE || event == SM_GROUP_STARTED) {
                found = before;
                is_found = true;
            }
            if (event == SM_GROUP_END_OF_FILE)
                break;
        }
        if (!is_found)
            continue;
        *start = found;
        start->position = first.position;
        int64_t distance = sm_stream_advance(&grouper->file->stream, &start->position,
                                             found.offset - first.offset, err);
        return distance < 0 ? -1 : 0;
    }
}

static int round_to_pair(struct sm_grouper *grouper, struct sm_boundary *boundary, bool rounds_up,
                         struct sm_boundary minimum, struct sm_error *err)
{
    struct sm_boundary start;

    if (find_group_start(grouper, *boundary, minimum, &start, err) < 0)
        return -1;
    uint64_t odd = (boundary->records - start.records) % 2;

    return scan_to_boundary(grouper, UINT64_MAX,
                            rounds_up ? boundary->records + odd : boundary->records - odd, boundary,
                            err);
}

/* Moves the start of a key group that lies inside a gene region to the region's end or, if
 * `minimum` is given, back to its start but not past `minimum`. */
static int leave_gene_region(struct sm_grouper *grouper, struct sm_boundary *boundary,
                             const struct sm_boundary *minimum, struct sm_error *err)
{
    struct sm_gene_region region;
    int is_inside = grouper->grouping->key || grouper->grouping->ignores_overlap
                        ? 0
                        : sm_find_gene_region(grouper->file, boundary->position, &region, err);

    if (is_inside <= 0)
        return is_inside;
    grouper->has_seen_overlap = true;
    uint64_t offset = minimum ? MAX(region.start, minimum->offset) : region.end;

    return scan_to_boundary(grouper, offset, UINT64_MAX, boundary, err);
}

int sm_group_round_down(struct sm_grouper *grouper, struct sm_file *file,
                        struct sm_boundary *boundary, struct sm_boundary minimum,
                        struct sm_error *err)
{
    if (sm_grouper_select_file(grouper, file, err) < 0)
        return -1;
    if (has_only_pair_groups(grouper))
        return round_to_pair(grouper, boundary, false, minimum, err);
    if (find_group_start(grouper, *boundary, minimum, boundary, err) < 0)
        return -1;
    return leave_gene_region(grouper, boundary, &minimum, err);
}

/* Sets `grouper->key` from the last record before `boundary` that has a key, if any. */
static int find_previous_key(struct sm_grouper *grouper, struct sm_boundary boundary,
                             bool is_scanned, struct sm_error *err)
{
    struct sm_boundary body = {.offset = grouper->file->preamble.size};

    for (uint64_t step = is_scanned ? 1 : LOOK_BACK_BYTES;; step *= LOOK_BACK_FACTOR) {
        int is_last = is_scanned ? rewind_by_records(grouper, boundary, step, body, err)
                                 : rewind_by_bytes(grouper, &boundary, step, err);
        enum sm_group_event event = is_last < 0 ? SM_GROUP_FAILED : SM_GROUP_CONTINUED;

        while (event > SM_GROUP_END_OF_FILE && grouper->scanner.now.offset < boundary.offset)
            event = sm_grouper_read_block(grouper, err);
        if (event == SM_GROUP_FAILED)
            return -1;
        if (is_last || grouper->key.is_set)
            return 0;
    }
}

int sm_group_round_up(struct sm_grouper *grouper, struct sm_file *file,
                      struct sm_boundary *boundary, bool is_scanned, uint64_t search_limit,
                      struct sm_error *err)
{
    struct sm_boundary at = *boundary;
    struct sm_boundary body = {.offset = file->preamble.size};

    if (sm_grouper_select_file(grouper, file, err) < 0)
        return -1;
    if (has_only_pair_groups(grouper) && is_scanned)
        return round_to_pair(grouper, boundary, true, body, err) < 0 ? -1 : 1;
    /* Search forward first, so that a long run of records without a key is read for one split
     * point, not for all. */
    sm_scanner_start_at(&grouper->scanner, grouper->file, at);
    enum sm_group_event event = find_key_change(grouper, search_limit, boundary, err);
    if (event == SM_GROUP_FIRST_KEY && !has_only_pair_groups(grouper)) {
        if (find_previous_key(grouper, at, is_scanned, err) < 0)
            return -1;
        sm_scanner_start_at(&grouper->scanner, grouper->file, *boundary);
        event = find_key_change(grouper, search_limit, boundary, err);
    }
    if (event == SM_GROUP_FIRST_KEY)
        event = find_key_change(grouper, search_limit, boundary, err);
    if (event == SM_GROUP_STARTED && leave_gene_region(grouper, boundary, nullptr, err) < 0)
        return -1;
    return event == SM_GROUP_FAILED ? -1 : event != SM_GROUP_ABANDONED;
}

int sm_group_sample(struct sm_grouper *grouper, struct sm_file *file, uint64_t max_records,
                    uint64_t *count, struct sm_error *err)
{
    if (sm_grouper_select_file(grouper, file, err) < 0 ||
        (max_records && sm_scanner_start_on_body(&grouper->scanner, file, false, err) < 0))
        return -1;
    for (uint64_t seen = 0; seen < max_records;) {
        const struct sm_record *records = nullptr;
        struct sm_record record_prefix;
        struct sm_bytes key;
        size_t record_count = 0;

        int result = read_block(grouper, &record_prefix, &records, &record_count, err);
        if (result <= 0)
            return result;
        for (size_t i = 0; i < record_count; i++, seen++, ++*count) {
            int kind = sm_key_extractor_get(grouper->key.extractor, &records[i], &key, err);
            if (kind < 0 || kind == SM_KEY_FOUND)
                return kind < 0 ? -1 : 1;
        }
    }
    return 0;
}

int sm_fail_max_bytes(const struct sm_file *file, const struct sm_grouping *grouping,
                      struct sm_boundary start, uint64_t max_bytes, struct sm_error *err)
{
    bool is_grouped = sm_file_is_grouped(file, grouping);

    return sm_fail_in(err, E2BIG, file->source.path,
                      "record %" PRIu64 ", at byte %" PRIu64 ",%s does not fit in -C %" PRIu64
                      "%s; raise -C%s",
                      start.records + 1, start.offset,
                      sm_formats_get_options(file->formats)->paired ? " or its mate,"
                      : is_grouped                                  ? " with the rest of its group,"
                                                                    : "",
                      max_bytes, file->layout.header_size ? " with the header" : "",
                      is_grouped ? ", or give --group-by none to cut between any two records" : "");
}
