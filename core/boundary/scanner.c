#include "boundary/scanner.h"

#include "base/binary_search.h"
#include "format/common/block_iterator.h"

#include <stdio.h>

/* Reads start small, since finding a split point needs about one record, and grow to the L2
 * cache size. */
constexpr size_t FIRST_READ_SIZE = 4 * SM_KIB;
constexpr size_t MAX_READ_SIZE = 128 * SM_KIB;

/* A CSV row that `skip` rejects costs some fifty times as much as another, and after a wrong guess
 * every row may be one. So a speculative count fails after this many. */
constexpr size_t MAX_SPECULATIVE_SLOW_ROWS = 32;

static void reset_window(struct sm_scanner *scanner, struct sm_boundary from)
{
    scanner->now = from;
    scanner->position_offset = scanner->checked_offset = from.offset;
    scanner->window = (struct sm_window){"", 0, false, from.offset};
    scanner->unread.from = from.position;
    scanner->is_drained = scanner->has_met_trailer = false;
}

void sm_scanner_start(struct sm_scanner *scanner, struct sm_file *file, struct sm_boundary from,
                      struct sm_position to, bool drop_behind)
{
    scanner->context.parser.brief = false;
    if (scanner->file != file) {
        sm_parser_context_free(&scanner->context);
        sm_parser_context_init(&scanner->context, file->format,
                               sm_formats_get_options(file->formats), &file->layout);
    }
    scanner->file = file;
    scanner->unread = (struct sm_range){from.position, to, drop_behind};
    scanner->read_size = FIRST_READ_SIZE;
    reset_window(scanner, from);
}

void sm_scanner_start_at(struct sm_scanner *scanner, struct sm_file *file, struct sm_boundary from)
{
    sm_scanner_start(scanner, file, from, sm_stream_get_end(&file->stream), false);
}

int sm_scanner_start_on_body(struct sm_scanner *scanner, struct sm_file *file, bool drop_behind,
                             struct sm_error *err)
{
    struct sm_boundary body = {.offset = file->preamble.size};

    if (sm_stream_seek(&file->stream, body.offset, &body.position, err) < 0)
        return -1;
    sm_scanner_start(scanner, file, body, sm_stream_get_end(&file->stream), drop_behind);
    return 0;
}

void sm_scanner_free(struct sm_scanner *scanner)
{
    sm_parser_context_free(&scanner->context);
    sm_buffer_free(&scanner->buffer);
    sm_buffer_free(&scanner->record_prefix);
    scanner->file = nullptr;
}

static void consume_bytes(struct sm_scanner *scanner, size_t size)
{
    scanner->window.data += size;
    scanner->window.size -= size;
    scanner->window.offset = scanner->now.offset += size;
}

int sm_scanner_update_position(struct sm_scanner *scanner, struct sm_error *err)
{
    struct sm_position position = scanner->now.position;

    if (sm_stream_advance(&scanner->file->stream, &position,
                          scanner->now.offset - scanner->position_offset, err) < 0)
        return -1;
    scanner->now.position = position;
    scanner->position_offset = scanner->now.offset;
    return 0;
}

static int fail_at(struct sm_scanner *scanner, int code, size_t window_offset, const char *cause,
                   struct sm_error *err)
{
    /* Finding the offset could decode all earlier units. */
    if (scanner->speculative_window_size)
        return sm_fail(err, code, "a speculative scan failed");
    int64_t offset = sm_scanner_update_position(scanner, err) < 0
                         ? -1
                         : sm_stream_tell(&scanner->file->stream, scanner->now.position, err);

    if (offset >= 0)
        sm_file_fail(scanner->file, code, (uint64_t)offset + window_offset, cause, err);
    return -1;
}

static int fail_with_parse_error(struct sm_scanner *scanner, struct sm_error *err)
{
    const struct sm_parse_error *parse_error = &scanner->context.error;

    return fail_at(scanner, parse_error->code, parse_error->at, parse_error->text, err);
}

static int fail_too_long(struct sm_scanner *scanner, int code, struct sm_error *err)
{
    const char *hint = scanner->file->format->hint;
    char cause[512];

    (void)snprintf(cause, sizeof cause, "a record runs on for over %zu bytes, %s%s%s",
                   scanner->window.size,
                   code == E2BIG ? "which is past --max-record-size" : "and memory has run out",
                   hint ? "; " : "", hint ? hint : "");
    return fail_at(scanner, code, 0, cause, err);
}

/* Reads more bytes into the window. A long window doubles, so that reparsing stays linear. */
static int fill_window(struct sm_scanner *scanner, struct sm_error *err)
{
    struct sm_buffer *buffer = &scanner->buffer;
    size_t kept_size = scanner->window.size;
    uint64_t max_size = scanner->context.parser.options->max_record_size + FIRST_READ_SIZE;

    if (scanner->speculative_window_size)
        max_size = scanner->speculative_window_size;
    if (kept_size >= max_size)
        return fail_too_long(scanner, E2BIG, err);
    size_t size = MAX(scanner->read_size, MIN(kept_size, max_size - kept_size));
    scanner->read_size = MIN(scanner->read_size * 4, MAX_READ_SIZE);

    if (kept_size)
        memmove(buffer->data, scanner->window.data, kept_size);
    if (kept_size + size > buffer->capacity) {
        scanner->window.data = buffer->data;
        size_t capacity = kept_size + size + size / 16;
        char *data = realloc(buffer->data, capacity);
        if (!data)
            return kept_size > MAX_READ_SIZE ? fail_too_long(scanner, ENOMEM, err)
                                             : sm_fail_memory(err);
        *buffer = (struct sm_buffer){.data = data, .capacity = capacity};
    }
    scanner->window.data = buffer->data;

    ssize_t count = sm_stream_read(&scanner->file->stream, &scanner->unread,
                                   buffer->data + kept_size, size, err);
    if (count < 0)
        return -1;
    scanner->window.size += (size_t)count;
    scanner->is_drained = (size_t)count < size;
    scanner->window.last = scanner->is_drained && !scanner->is_unfinished;
    return 0;
}

static int has_bytes(struct sm_scanner *scanner, struct sm_error *err)
{
    if (!scanner->window.size && !scanner->is_drained && fill_window(scanner, err) < 0)
        return -1;
    return scanner->window.size > 0;
}

int sm_scanner_is_past(struct sm_scanner *scanner, uint64_t stored_offset, struct sm_error *err)
{
    struct sm_offset_estimate estimate;

    if (stored_offset == UINT64_MAX)
        return 0;
    if (sm_scanner_update_position(scanner, err) < 0 ||
        sm_stream_estimate_offset(&scanner->file->stream, scanner->now.position, &estimate, err) <
            0)
        return -1;
    return (scanner->file->splits_at_units ? estimate.floor : estimate.estimate) > stored_offset;
}

int sm_scanner_sync(struct sm_scanner *scanner, uint64_t search_limit, struct sm_error *err)
{
    return sm_scanner_sync_with(scanner, scanner->file->format->sync, search_limit, err);
}

int sm_scanner_sync_with(struct sm_scanner *scanner, sm_sync_fn *sync, uint64_t search_limit,
                         struct sm_error *err)
{
    for (uint64_t start = scanner->now.offset;;) {
        size_t offset = 0;
        int more = has_bytes(scanner, err);
        if (more <= 0)
            return more < 0 ? -1 : !scanner->is_unfinished;

        enum sm_verdict status = sync(&scanner->context.parser, scanner->window, &offset);
        if (status == SM_FAILED)
            return fail_with_parse_error(scanner, err);
        if (offset > scanner->window.size)
            return fail_at(scanner, EBADMSG, 0,
                           "the format's sync() returned an offset past the window", err);
        if (status == SM_MORE && scanner->window.last)
            return fail_at(scanner, EBADMSG, 0,
                           "the format's sync() returned SM_MORE at end of input", err);
        consume_bytes(scanner, offset);
        if (status == SM_DONE)
            return 1;

        if (scanner->is_drained)
            return 0;
        /* Without this, each split within one long record would read to the record's end. */
        int is_past =
            scanner->now.offset > start ? sm_scanner_is_past(scanner, search_limit, err) : 0;
        if (is_past)
            return is_past < 0 ? -1 : 0;
        if (fill_window(scanner, err) < 0)
            return -1;
    }
}

/* From a record's start, `sync` finds the next one's, unless its tie rule lets it stay put. */
static bool can_skip_record(const struct sm_file *file)
{
    return file->format->sync && !file->layout.walk && file->layout.lead &&
           !file->format->checked && !(file->layout.aligned && file->stream.codec);
}

static int skip_long_record(struct sm_scanner *scanner, struct sm_error *err)
{
    scanner->record_prefix.size = 0;
    sm_buffer_add(&scanner->record_prefix, scanner->window.data,
                  MIN(scanner->window.size, MAX_READ_SIZE));
    if (sm_buffer_check(&scanner->record_prefix, err) < 0 ||
        sm_scanner_update_position(scanner, err) < 0)
        return -1;
    struct sm_boundary start = scanner->now;
    if (sm_scanner_sync(scanner, UINT64_MAX, err) < 0) {
        reset_window(scanner, start);
        return -1;
    }
    scanner->has_seeked = true;
    scanner->before = start;
    scanner->record_block_size = scanner->now.offset - start.offset;
    scanner->context.records.count = 0;
    scanner->context.parser.count = 1;
    return 1;
}

/* Seeks past a record block of `size` bytes that extends beyond the window. */
static int seek_past_block(struct sm_scanner *scanner, uint64_t size, struct sm_error *err)
{
    if (sm_scanner_update_position(scanner, err) < 0)
        return -1;
    struct sm_boundary after = scanner->now;
    int64_t moved =
        sm_stream_advance(&scanner->file->stream, &after.position, MIN(size, INT64_MAX / 2), err);
    if (moved < 0)
        return -1;
    if ((uint64_t)moved < size)
        return fail_at(scanner, EBADMSG, 0, "the last record is truncated", err);
    scanner->has_seeked = true;
    scanner->before = scanner->now;
    scanner->record_block_size = size;
    scanner->read_size = FIRST_READ_SIZE;
    after.offset += size;
    reset_window(scanner, after);
    return 1;
}

static int stop_at_trailer(struct sm_scanner *scanner)
{
    scanner->window.size = 0;
    scanner->window.last = scanner->is_drained = scanner->has_met_trailer = true;
    return 0;
}

static int read_next_row_group(struct sm_scanner *scanner, struct sm_error *err)
{
    const sm_row_groups *row_groups = &scanner->file->row_groups;

    SM_PARTITION_POINT(done, row_groups->count, row_groups->items[i].end <= scanner->now.offset)
    if (done == row_groups->count)
        return stop_at_trailer(scanner);
    if (scanner->now.offset >= scanner->unread.to.offset)
        return 0;
    scanner->context.parser.count = row_groups->items[done].records;
    return seek_past_block(scanner, row_groups->items[done].end - scanner->now.offset, err);
}

static int consume_block(struct sm_scanner *scanner, size_t used, struct sm_error *err)
{
    uint64_t unread = scanner->context.parser.unread;

    if (unread > scanner->window.size - used) {
        uint64_t size = used + MIN(unread, INT64_MAX);

        return scanner->is_unfinished && size > scanner->unread.to.offset - scanner->now.offset
                   ? 0
                   : seek_past_block(scanner, size, err);
    }
    scanner->has_seeked = false;
    scanner->record_block_size = used + unread;
    consume_bytes(scanner, scanner->record_block_size);
    return 1;
}

int sm_scanner_next(struct sm_scanner *scanner, uint64_t skip_threshold, struct sm_error *err)
{
    if (scanner->file->format->has_contents)
        return read_next_row_group(scanner, err);
    for (;;) {
        struct sm_block_iterator blocks = {&scanner->context, .window = scanner->window};

        if (sm_parse_next_block(&blocks))
            return consume_block(scanner, blocks.size, err);
        if (blocks.status == SM_FAILED)
            return fail_with_parse_error(scanner, err);
        if (blocks.status == SM_END && scanner->window.size)
            return stop_at_trailer(scanner);
        if (scanner->is_drained)
            return 0;
        if (scanner->window.size > MAX(skip_threshold, MAX_READ_SIZE) && !scanner->is_unfinished &&
            can_skip_record(scanner->file))
            return skip_long_record(scanner, err);
        if (fill_window(scanner, err) < 0)
            return -1;
    }
}

int sm_scanner_next_many(struct sm_scanner *scanner, struct sm_error *err)
{
    size_t size = scanner->file->format->list
                      ? sm_parser_context_list(&scanner->context, scanner->window)
                      : 0;

    return size ? consume_block(scanner, size, err) : sm_scanner_next(scanner, UINT64_MAX, err);
}

/* Returns the size of the key group at the window's start, or 0 if the window does not contain
 * its end. Sets `*longest` to its largest block size and `*count` to its record count. A
 * malformed record ends the group, and is left for sm_scanner_next to report. */
static size_t measure_group(struct sm_scanner *scanner, size_t *longest, int64_t *count)
{
    struct sm_block_iterator blocks = {&scanner->context, .window = scanner->window};
    struct sm_bytes first = {};

    *longest = 0;
    *count = 0;
    while (sm_parse_next_block(&blocks)) {
        struct sm_bytes key = first;

        if (!scanner->context.records.count)
            continue;
        scanner->file->format->key(scanner->context.records.items[0].value, &key);
        if (*count && !sm_bytes_equal(key, first))
            break;
        first = key;
        *longest = MAX(*longest, blocks.size);
        ++*count;
    }
    if (blocks.status == SM_MORE || !scanner->window.size)
        return 0;
    return MAX(scanner->window.size - blocks.window.size, 1);
}

int64_t sm_scanner_skip_long_group(struct sm_scanner *scanner, uint64_t longest,
                                   struct sm_error *err)
{
    size_t longest_found = 0;
    int64_t count = 0;
    size_t size = 0;

    if (scanner->now.offset < scanner->checked_offset)
        return 0;
    while (!(size = measure_group(scanner, &longest_found, &count)) && !scanner->is_drained)
        if (fill_window(scanner, err) < 0)
            return -1;
    scanner->checked_offset = scanner->now.offset + size;
    if (longest_found <= longest)
        return 0;
    consume_bytes(scanner, size);
    return count;
}

void sm_scanner_skip_records(struct sm_scanner *scanner, struct sm_scan_limit limit)
{
    struct sm_parser *parser = &scanner->context.parser;
    struct sm_window window = scanner->window;

    if (window.size > limit.offset - scanner->now.offset)
        window = (struct sm_window){window.data, limit.offset - scanner->now.offset, false,
                                    window.offset};
    if (!window.size)
        return;
    parser->count = 0;
    size_t size = scanner->file->format->skip(parser, window, limit.records - scanner->now.records);
    consume_bytes(scanner, MIN(size, window.size));
    scanner->now.records += parser->count;
}

static void count_block(struct sm_scanner *scanner)
{
    const struct sm_parser_context *context = &scanner->context;
    const struct sm_file *file = scanner->file;

    scanner->now.records += context->parser.count;
    for (size_t i = 0; file->accumulate && i < context->records.count; i++)
        file->accumulate(file, context->records.items[i].value, &scanner->now.accumulator);
}

static void unread_block(struct sm_scanner *scanner)
{
    size_t size = scanner->record_block_size;

    if (scanner->has_seeked) {
        reset_window(scanner, scanner->before);
        return;
    }
    scanner->window.data -= size;
    scanner->window.size += size;
    scanner->window.offset = scanner->now.offset -= size;
}

int sm_scanner_has_more(struct sm_scanner *scanner, struct sm_error *err)
{
    if (!sm_file_has_trailer(scanner->file))
        return has_bytes(scanner, err);
    scanner->context.parser.brief = scanner->context.parser.counting = true;
    int more = sm_scanner_next(scanner, UINT64_MAX, err);
    if (more > 0)
        unread_block(scanner);
    return more;
}

int sm_scanner_count(struct sm_scanner *scanner, struct sm_scan_limit limit, uint64_t pause_offset,
                     struct sm_error *err)
{
    const struct sm_format *format = scanner->file->format;
    struct sm_parser *parser = &scanner->context.parser;
    bool reads_values = scanner->file->accumulate;
    struct sm_scan_limit skip_limit = {MIN(limit.offset, pause_offset), limit.records, false};
    uint64_t skip_threshold = reads_values ? UINT64_MAX : SM_COUNTED_RECORD_SIZE;

    if (scanner->speculative_window_size)
        skip_threshold = scanner->speculative_window_size / 2;
    parser->counting = !reads_values && !(format->checked && (format->parse || scanner->validates));
    parser->brief = parser->counting;
    for (size_t slow_count = 0; scanner->now.offset <= pause_offset; slow_count++) {
        if (slow_count > MAX_SPECULATIVE_SLOW_ROWS && scanner->speculative_window_size &&
            scanner->file->traits.is_delimited && scanner->file->layout.walk)
            return fail_at(scanner, EBADMSG, 0, "too many rows have unusual quoting", err);
        if (parser->counting && format->skip)
            sm_scanner_skip_records(scanner, skip_limit);
        if (scanner->now.offset == limit.offset && !limit.pass)
            return 1;

        int result = sm_scanner_next(scanner, skip_threshold, err);
        if (result <= 0)
            return result < 0 ? -1 : 1;
        bool beyond = scanner->now.offset > limit.offset ||
                      parser->count > limit.records - scanner->now.records;
        if (beyond && !limit.pass)
            unread_block(scanner);
        else
            count_block(scanner);
        if (beyond)
            return 1;
    }
    return 0;
}
