#include "boundary/segmenter.h"

#include "base/bgzf.h"
#include "boundary/derived_file.h"
#include "boundary/record_index.h"
#include "boundary/trailer.h"
#include "format/common/lines.h"
#include "format/json/scanner.h"

#include <stdio.h>

enum {
    KEY_SAMPLE_COUNT = 1000, /* records, one of which must have the key of --group-by */
    REPARSE_TIMEOUT_MS = 50,
};

/* An incomplete record of this size is not parsed again after every read. */
constexpr size_t LONG_RECORD_SIZE = 64 * SM_KIB;

/* The result of looking for the end of a segment. */
enum cut { CUT_FAILED = -1, CUT_AT_END, CUT_INSIDE };

int sm_segmenter_open(struct sm_segmenter *segmenter, struct sm_pipe *pipe,
                      const struct sm_open_context *context, struct sm_file *head_file,
                      struct sm_error *err)
{
    int result =
        sm_pipe_input_open(&segmenter->input, pipe, context, segmenter->limits, head_file, err);

    if (result <= 0)
        return result;
    segmenter->grouper.grouping = segmenter->grouping;
    segmenter->start.offset = head_file->preamble.size;
    return sm_file_is_grouped(segmenter->input.file, segmenter->grouping) &&
                   sm_grouper_select_file(&segmenter->grouper, segmenter->input.file, err) < 0
               ? -1
               : 1;
}

void sm_segmenter_free(struct sm_segmenter *segmenter)
{
    sm_grouper_free(&segmenter->grouper);
    sm_pipe_input_free(&segmenter->input);
}

static bool is_by_size(const struct sm_segmenter *segmenter)
{
    return !segmenter->limits.records && !segmenter->limits.max_bytes;
}

static uint64_t get_max_record_size(const struct sm_segmenter *segmenter)
{
    return sm_formats_get_options(segmenter->input.file->formats)->max_record_size;
}

static void start_scanner(struct sm_segmenter *segmenter, struct sm_boundary from)
{
    struct sm_scanner *scanner = &segmenter->grouper.scanner;

    from.position = (struct sm_position){0, from.offset};
    sm_scanner_start_at(scanner, segmenter->input.file, from);
    scanner->is_unfinished = !segmenter->input.is_at_end;
    segmenter->grouper.key.is_set = segmenter->grouper.has_seen_overlap = false;
}

/* Gives the scanner more input. A long window doubles, unless the producer pauses, so that
 * reparsing stays linear. */
static int extend_scanner(struct sm_segmenter *segmenter, struct sm_error *err)
{
    struct sm_pipe_input *input = &segmenter->input;
    struct sm_scanner *scanner = &segmenter->grouper.scanner;
    size_t window_size = scanner->window.size;
    uint64_t target = input->size + (window_size < LONG_RECORD_SIZE ? 0 : window_size);

    do
        if (sm_pipe_input_read(input, err) < 0)
            return -1;
    while (!input->is_at_end && input->size < target &&
           sm_pipe_reader_poll(&input->reader, REPARSE_TIMEOUT_MS));
    scanner->unread.to.offset = input->size;
    scanner->is_drained = false;
    scanner->is_unfinished = !input->is_at_end;
    return 0;
}

/* Reads until there are `size` bytes, or the input ends. */
static int read_until(struct sm_pipe_input *input, uint64_t size, struct sm_error *err)
{
    while (input->size < size && !input->is_at_end)
        if (sm_pipe_input_read(input, err) < 0)
            return -1;
    return 0;
}

static int fail_too_long(const struct sm_segmenter *segmenter, const char *what, uint64_t offset,
                         struct sm_error *err)
{
    char cause[128];

    (void)snprintf(cause, sizeof cause,
                   "%s runs on for over %" PRIu64 " bytes, which is past --max-record-size", what,
                   get_max_record_size(segmenter));
    return sm_file_fail(segmenter->input.file, E2BIG, offset, cause, err);
}

static int fail_too_large(const struct sm_segmenter *segmenter, struct sm_error *err)
{
    return sm_fail_max_bytes(segmenter->input.file, segmenter->grouping, segmenter->start,
                             segmenter->limits.max_bytes, err);
}

/* Under -C, returns the offset that a segment may reach if its trailer has `trailer_size` bytes. */
static uint64_t get_max_end(const struct sm_segmenter *segmenter, uint64_t trailer_size)
{
    const struct sm_file *file = segmenter->input.file;
    uint64_t capacity = segmenter->limits.max_bytes;
    bool is_first = segmenter->segment_count == 0;
    uint64_t overhead = trailer_size + (is_first ? file->layout.between.size : 0) +
                        (is_first || file->layout.header_size ? file->preamble.size : 0);

    if (file->layout.packed)
        capacity = sm_bgzf_get_capacity(capacity);
    return segmenter->start.offset + capacity - MIN(overhead, capacity);
}

static int get_scan_limit(struct sm_segmenter *segmenter, struct sm_scan_limit *limit,
                          struct sm_error *err)
{
    struct sm_boundary start = segmenter->start;

    *limit = SM_SCAN_TO_END;
    if (segmenter->limits.records) {
        limit->records = start.records + segmenter->limits.records;
    } else if (segmenter->limits.max_bytes) {
        int64_t trailer_size =
            sm_file_get_max_trailer_size(segmenter->input.file, start.offset, start.offset, err);

        if (trailer_size < 0)
            return -1;
        limit->offset = get_max_end(segmenter, (uint64_t)trailer_size);
    } else {
        limit->offset = start.offset + segmenter->limits.size;
    }
    return 0;
}

/* A key that no record has would make the whole input one group. */
static int check_key(struct sm_segmenter *segmenter, bool is_at_end, struct sm_error *err)
{
    const struct sm_scanner *scanner = &segmenter->grouper.scanner;

    if (!segmenter->grouping->key || segmenter->has_found_key)
        return 0;
    for (size_t i = 0; !is_at_end && i < scanner->context.records.count; i++) {
        struct sm_bytes key;
        int kind = sm_key_extractor_get(segmenter->grouper.key.extractor,
                                        &scanner->context.records.items[i], &key, err);

        if (kind < 0)
            return -1;
        segmenter->has_found_key |= kind == SM_KEY_FOUND;
    }
    if (segmenter->has_found_key || scanner->now.records < (is_at_end ? 1 : KEY_SAMPLE_COUNT))
        return 0;
    return sm_fail(err, EINVAL,
                   "--group-by '%s': none of the first %" PRIu64 " records has that key",
                   SM_ESCAPED(segmenter->group_by), scanner->now.records);
}

/* Reads one record block. Without groups, every block starts one. SM_GROUP_END_OF_FILE also stands
 * for the end of the bytes that have arrived. */
static enum sm_group_event read_block(struct sm_segmenter *segmenter, bool is_grouped,
                                      struct sm_error *err)
{
    struct sm_scanner *scanner = &segmenter->grouper.scanner;

    if (is_grouped) {
        enum sm_group_event event = sm_grouper_read_block(&segmenter->grouper, err);

        return event > SM_GROUP_END_OF_FILE && check_key(segmenter, false, err) < 0
                   ? SM_GROUP_FAILED
                   : event;
    }
    int result = sm_scanner_next(scanner, UINT64_MAX, err);

    if (result <= 0)
        return result < 0 ? SM_GROUP_FAILED : SM_GROUP_END_OF_FILE;
    scanner->now.records += scanner->context.parser.count;
    return SM_GROUP_STARTED;
}

/* A file of JSON lines may end in any text, but a producer that dies leaves an open value. */
static int check_last_json_line(const struct sm_scanner *scanner, struct sm_error *err)
{
    size_t size = scanner->record_block_size;

    if (!scanner->window.last || scanner->window.size || !scanner->file->traits.is_json_lines)
        return 0;
    struct sm_bytes line = {scanner->window.data - size, size};

    if (line.data[0] != '{' || line.data[size - 1] == '\n' || sm_json_measure_value(line))
        return 0;
    return sm_file_fail(scanner->file, EBADMSG, scanner->now.offset - size,
                        "the input ends inside a JSON value; --format text splits by line", err);
}

/* Whether the segment certainly ends at the scanner, so that it need not wait for another record.
 * Under -l, blocks without records would still belong to it, but lines of text are all records. */
static bool is_full(const struct sm_segmenter *segmenter, struct sm_scan_limit limit)
{
    const struct sm_file *file = segmenter->input.file;
    const struct sm_boundary *now = &segmenter->grouper.scanner.now;

    if (segmenter->limits.records)
        return now->records == limit.records && file->format->next == sm_lines_next;
    return is_by_size(segmenter) && now->offset >= limit.offset &&
           now->records > segmenter->start.records && !sm_file_has_trailer(file);
}

/* Handles the end of the body. `*end` is the last boundary before it at which a cut is allowed. */
static enum cut finish_scan(struct sm_segmenter *segmenter, struct sm_boundary *end,
                            struct sm_error *err)
{
    struct sm_pipe_input *input = &segmenter->input;
    const struct sm_scanner *scanner = &segmenter->grouper.scanner;
    uint64_t offset = scanner->now.offset;

    if (sm_file_has_trailer(input->file) && !scanner->has_met_trailer)
        return sm_file_fail(input->file, EBADMSG, offset,
                            "the input is truncated: it ends among its records", err);
    if (check_key(segmenter, true, err) < 0 ||
        read_until(input, offset + get_max_record_size(segmenter) + 1, err) < 0)
        return CUT_FAILED;
    if (!input->is_at_end)
        return fail_too_long(segmenter, "the trailer", offset, err);
    if (segmenter->limits.max_bytes && offset > get_max_end(segmenter, input->size - offset))
        return end->offset > segmenter->start.offset ? CUT_INSIDE : fail_too_large(segmenter, err);
    *end = scanner->now;
    return CUT_AT_END;
}

/* Finds the end of the segment by parsing all its records. */
static enum cut scan_to_cut(struct sm_segmenter *segmenter, struct sm_boundary *end,
                            struct sm_error *err)
{
    const struct sm_file *file = segmenter->input.file;
    struct sm_scanner *scanner = &segmenter->grouper.scanner;
    struct sm_parser *parser = &scanner->context.parser;
    struct sm_boundary start = *end = segmenter->start;
    bool is_grouped = sm_file_is_grouped(file, segmenter->grouping);
    bool is_by_bytes = segmenter->limits.max_bytes;
    struct sm_scan_limit limit;

    if (get_scan_limit(segmenter, &limit, err) < 0)
        return CUT_FAILED;
    start_scanner(segmenter, start);
    parser->brief = parser->counting = !(file->format->checked && file->format->parse);
    /* Under -C the last record moves to another segment if the trailer does not fit. */
    bool can_skip = !is_grouped && parser->counting && file->format->skip &&
                    !(is_by_bytes && sm_file_has_trailer(file));

    for (;;) {
        if (can_skip && sm_scan_limit_allows(limit, &scanner->now))
            sm_scanner_skip_records(scanner, limit);
        struct sm_boundary before = scanner->now;

        if (!is_grouped && is_full(segmenter, limit)) {
            *end = before;
            return CUT_INSIDE;
        }
        enum sm_group_event event = read_block(segmenter, is_grouped, err);

        if (event == SM_GROUP_FAILED)
            return CUT_FAILED;
        if (event == SM_GROUP_END_OF_FILE) {
            if (scanner->has_met_trailer || !scanner->is_unfinished)
                return finish_scan(segmenter, end, err);
            if (extend_scanner(segmenter, err) < 0)
                return CUT_FAILED;
            continue;
        }
        if (check_last_json_line(scanner, err) < 0)
            return CUT_FAILED;
        bool is_between_records =
            before.records > start.records && scanner->now.records > before.records;

        if (event == SM_GROUP_STARTED && (is_between_records || (is_by_bytes && !is_grouped)))
            *end = before;
        if (is_by_size(segmenter) ? end->offset < limit.offset
                                  : sm_scan_limit_allows(limit, &scanner->now))
            continue;
        if (end->offset > start.offset)
            return CUT_INSIDE;
        if (is_by_bytes)
            return fail_too_large(segmenter, err);
        sm_grouper_report_overlap(&segmenter->grouper);
    }
}

/* A record that exceeds --max-record-size must contain a cut, or `sync` would not notice it. */
static bool can_sync(const struct sm_segmenter *segmenter)
{
    const struct sm_file *file = segmenter->input.file;

    return is_by_size(segmenter) && segmenter->limits.size <= get_max_record_size(segmenter) &&
           segmenter->limits.size > file->layout.lead && !sm_file_needs_sequential_scan(file) &&
           !file->format->checked && !sm_file_is_grouped(file, segmenter->grouping);
}

/* Finds the end of the segment without reading its records. Only the last is scanned, since the
 * input may end inside a record. */
static enum cut sync_to_cut(struct sm_segmenter *segmenter, struct sm_boundary *end,
                            struct sm_error *err)
{
    struct sm_pipe_input *input = &segmenter->input;
    struct sm_scanner *scanner = &segmenter->grouper.scanner;
    uint64_t target = segmenter->start.offset + segmenter->limits.size;
    int is_found = 0;

    if (read_until(input, target, err) < 0)
        return CUT_FAILED;
    if (input->size < target)
        return scan_to_cut(segmenter, end, err);
    start_scanner(segmenter, (struct sm_boundary){.offset = target - input->file->layout.lead});
    while ((is_found = sm_scanner_sync(scanner, UINT64_MAX, err)) == 0) {
        if (input->size - target > get_max_record_size(segmenter))
            return fail_too_long(segmenter, "the record here", target, err);
        if (extend_scanner(segmenter, err) < 0)
            return CUT_FAILED;
    }
    if (is_found < 0)
        return CUT_FAILED;
    *end = scanner->now;
    return input->is_at_end && end->offset == input->size ? scan_to_cut(segmenter, end, err)
                                                          : CUT_INSIDE;
}

/* Tells the record index of `file` where its body ends, as it cannot scan from the start. */
static int set_body_end(struct sm_file *file, struct sm_boundary end, struct sm_error *err)
{
    SM_AUTO_FREE sm_boundary_list list = {};

    end.position = (struct sm_position){0, end.offset};
    return SM_PUSH(list, err, end) < 0 ? -1 : sm_record_index_replace(file, &list, err);
}

static int make_piece(struct sm_segmenter *segmenter, struct sm_boundary end,
                      struct sm_piece *piece, struct sm_error *err)
{
    const struct sm_pipe_input *input = &segmenter->input;
    bool has_trailer = sm_file_has_trailer(input->file);
    uint64_t start = segmenter->segment_count ? segmenter->start.offset : 0;
    uint64_t stored_end = segmenter->is_finished ? input->size : end.offset;
    /* A piece that reaches the end of its file gets that file's own trailer. */
    uint64_t file_size = stored_end + (has_trailer && !segmenter->is_finished);
    struct sm_source source;

    if (sm_pipe_buffer_make_source(input->buffer, input->file->preamble, start, file_size, &source,
                                   err) < 0)
        return -1;
    *piece = (struct sm_piece){sm_file_new_derived(source, input->file, err), start,
                               stored_end - start, start, end.offset};
    if (!piece->file)
        return -1;
    if (!has_trailer || !segmenter->is_finished || set_body_end(piece->file, end, err) == 0)
        return 0;
    sm_file_free(piece->file);
    return -1;
}

int sm_segmenter_next(struct sm_segmenter *segmenter, struct sm_piece *piece, struct sm_error *err)
{
    struct sm_boundary end = {};

    if (segmenter->is_finished)
        return 0;
    enum cut cut = (can_sync(segmenter) ? sync_to_cut : scan_to_cut)(segmenter, &end, err);

    if (cut == CUT_FAILED)
        return -1;
    segmenter->is_finished = cut == CUT_AT_END;
    if (segmenter->segment_count ? end.offset == segmenter->start.offset
                                 : !segmenter->input.size && !is_by_size(segmenter))
        return 0;
    if (make_piece(segmenter, end, piece, err) < 0)
        return -1;
    segmenter->segment_count++;
    segmenter->start = end;
    sm_pipe_buffer_discard(segmenter->input.buffer, end.offset);
    return 1;
}
