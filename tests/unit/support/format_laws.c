#include "support/format_laws.h"

#include "format/common/window.h"

#include <stdio.h>

constexpr size_t TAIL_SIZE = 4 * SM_KIB;

/* Larger files are checked at a few hundred offsets, not at each. */
enum { CHECKED_OFFSETS = 300 };

/* A record boundary, with what precedes it. */
struct boundary {
    size_t offset;
    uint64_t record_count;
    size_t text_size; /* of reading.records */
};

struct test_case {
    struct sm_window file;
    struct sm_parser_context context;
    SM_ARRAY(struct boundary) boundaries;
    bool parsed; /* to the end */
    char *copy;
    struct parse_result *parse_result;
};

static void require(struct test_case *test_case, bool holds, const char *law)
{
    if (!holds && !test_case->parse_result->violated_invariant)
        test_case->parse_result->violated_invariant = law;
}

/* A copy of exactly these bytes, so that the sanitizer sees a read beyond them. */
static struct sm_window open_window(struct test_case *test_case, size_t start, size_t end,
                                    bool last)
{
    free(test_case->copy);
    test_case->copy = malloc(MAX(end - start, 1));
    if (!test_case->copy)
        abort();
    memcpy(test_case->copy, test_case->file.data + start, end - start);
    return (struct sm_window){test_case->copy, end - start, last, start};
}

static void print_records(const struct sm_parser_context *context, struct sm_buffer *out)
{
    for (size_t i = 0; i < context->records.count; i++) {
        const struct sm_record *record = &context->records.items[i];

        sm_buffer_add(out, "[", 1);
        sm_buffer_add(out, record->key.data, record->key.size);
        sm_buffer_add(out, "=", record->key.data != nullptr);
        sm_buffer_add(out, record->value.data, record->value.size);
        sm_buffer_add(out, "]", 1);
    }
}

static void record_error(struct parse_result *parse_result, size_t start,
                         const struct sm_parse_error *error)
{
    (void)snprintf(parse_result->error, sizeof parse_result->error, "%zu: %s", start + error->at,
                   error->text);
}

/* The trailer starts at `offset`. */
static void check_trailer(struct test_case *test_case, size_t offset)
{
    size_t used = 0;

    test_case->parse_result->trailer_size = test_case->file.size - offset;
    require(test_case, test_case->parse_result->layout.has_trailer,
            "only a format with a trailer meets one");
    for (size_t size = test_case->parse_result->trailer_size; size; size -= 1 + size / 16)
        require(test_case,
                sm_parser_context_next(&test_case->context,
                                       open_window(test_case, offset, offset + size, false),
                                       &used) == SM_MORE,
                "the trailer is read to the end of the file");
}

static void parse_in_order(struct test_case *test_case)
{
    struct boundary at = {.offset = sm_get_body_start(&test_case->parse_result->layout)};
    struct sm_error err;

    for (size_t used = 0;; at.offset += used) {
        if (SM_PUSH(test_case->boundaries, &err, at) < 0)
            abort();
        test_case->parsed = at.offset == test_case->file.size;
        if (test_case->parsed && test_case->parse_result->layout.has_trailer)
            record_error(test_case->parse_result, at.offset,
                         &(struct sm_parse_error){.text = "no trailer"});
        if (test_case->parsed)
            return;

        enum sm_verdict status = sm_parser_context_next(
            &test_case->context, sm_window_from(test_case->file, at.offset), &used);
        test_case->parsed = status == SM_END;
        if (test_case->parsed) {
            check_trailer(test_case, at.offset);
            return;
        }
        if (status != SM_DONE) {
            record_error(test_case->parse_result, at.offset, &test_case->context.error);
            return;
        }
        print_records(&test_case->context, &test_case->parse_result->records);
        test_case->parse_result->record_block_count++;
        at.record_count += test_case->context.parser.count;
        at.text_size = test_case->parse_result->records.size;
    }
}

static const struct boundary *find_boundary(const struct test_case *test_case, size_t offset)
{
    for (size_t i = 0; i < test_case->boundaries.count; i++)
        if (test_case->boundaries.items[i].offset == offset)
            return &test_case->boundaries.items[i];
    return nullptr;
}

static size_t get_stride(const struct test_case *test_case)
{
    return 1 + test_case->file.size / CHECKED_OFFSETS;
}

static void check_run(struct test_case *test_case, const struct boundary *from, size_t end,
                      bool last)
{
    const struct boundary *to = from + 1;
    struct sm_bytes expected = {"", to->text_size - from->text_size};
    struct sm_buffer text = {};
    size_t used = 0;
    enum sm_verdict status = sm_parser_context_next(
        &test_case->context, open_window(test_case, from->offset, end, last), &used);

    /* At the end of a piece, a block without records may pass for the trailer: CRAM's EOF does. */
    if (status == SM_MORE || (status == SM_END && last && to->record_count == from->record_count))
        return;
    require(test_case, status == SM_DONE && used == to->offset - from->offset,
            "where a run ends does not depend on the window");
    require(test_case, test_case->context.parser.count == to->record_count - from->record_count,
            "a run's record count does not depend on the window, or on `counting`");
    if (expected.size)
        expected.data = test_case->parse_result->records.data + from->text_size;
    print_records(&test_case->context, &text);
    require(test_case,
            test_case->context.parser.counting ||
                sm_bytes_equal(expected, (struct sm_bytes){text.data, text.size}),
            "records do not depend on the window");
    sm_buffer_free(&text);
}

static void check_prefix_only_run(struct test_case *test_case, const struct boundary *from,
                                  size_t end)
{
    struct sm_parser *parser = &test_case->context.parser;
    size_t used = 0;

    parser->brief = true;

    enum sm_verdict status = sm_parser_context_next(
        &test_case->context, open_window(test_case, from->offset, end, false), &used);
    require(test_case,
            status == SM_MORE ||
                (status == SM_DONE && used + parser->unread == from[1].offset - from->offset),
            "where a run ends does not depend on `brief`");
    parser->brief = false;
    parser->unread = 0;
}

static void check_next(struct test_case *test_case)
{
    for (size_t i = 0; i + 1 < test_case->boundaries.count; i++) {
        const struct boundary *from = &test_case->boundaries.items[i];
        size_t run_end = from[1].offset;

        for (size_t end = MIN(run_end + 4, test_case->file.size); end > from->offset;
             end -= end + 4 > run_end ? 1 : MIN(get_stride(test_case), end))
            check_run(test_case, from, end, false);
        check_prefix_only_run(test_case, from, run_end - (run_end - from->offset) / 4);
        check_run(test_case, from, run_end, true);
        test_case->context.parser.counting = true;
        check_run(test_case, from, run_end, true);
        test_case->context.parser.counting = false;
    }
}

static void check_skip_from(struct test_case *test_case, const struct boundary *from, size_t end,
                            uint64_t max_records)
{
    struct sm_parser *parser = &test_case->context.parser;
    struct sm_window window =
        open_window(test_case, from->offset, end, end == test_case->file.size);

    parser->count = 0;
    size_t offset = from->offset + test_case->context.format->skip(parser, window, max_records);
    const struct boundary *to = find_boundary(test_case, offset);

    require(test_case, offset <= end && parser->count <= max_records,
            "skip keeps within its limits");
    /* An error in a value shows only when the value is read. */
    if (!test_case->parsed &&
        offset > test_case->boundaries.items[test_case->boundaries.count - 1].offset) {
        size_t used = 0;
        size_t faulty = test_case->boundaries.items[test_case->boundaries.count - 1].offset;
        require(test_case,
                sm_parser_context_next(&test_case->context, sm_window_from(test_case->file, faulty),
                                       &used) == SM_DONE,
                "skip stops before a run that next rejects");
        return;
    }
    require(test_case, to && to->record_count - from->record_count == parser->count,
            "skip equals next");
}

static void check_skip(struct test_case *test_case)
{
    const struct boundary *first = test_case->boundaries.items;

    test_case->context.parser.counting = true;
    for (size_t end = first->offset + 1; end <= test_case->file.size; end += get_stride(test_case))
        check_skip_from(test_case, first, end, UINT64_MAX);
    for (size_t i = 0; i < test_case->boundaries.count; i += get_stride(test_case)) {
        check_skip_from(test_case, first + i, test_case->file.size, UINT64_MAX);
        check_skip_from(test_case, first + i, test_case->file.size, i % 4);
        check_skip_from(test_case, first, test_case->file.size, i);
    }
}

/* Feeds `sync` as the engine does: `step` more bytes each time, without the bytes that it has
 * discarded. */
static size_t sync_in_steps(struct test_case *test_case, size_t start, size_t step)
{
    for (size_t end = start;; step += step / 2) {
        size_t offset = 0;

        end = MIN(end + step, test_case->file.size);
        struct sm_window window = open_window(test_case, start, end, end == test_case->file.size);
        enum sm_verdict status =
            test_case->context.format->sync(&test_case->context.parser, window, &offset);

        require(test_case, offset <= window.size, "sync stays within the window");
        require(test_case, status == SM_DONE || (status == SM_MORE && !window.last),
                "sync finds a place in a well-formed file");
        start += offset;
        if (status == SM_DONE || test_case->parse_result->violated_invariant)
            return start;
    }
}

static void check_sync(struct test_case *test_case)
{
    size_t lead = test_case->parse_result->layout.lead;
    size_t earlier = 0;

    for (size_t start = test_case->boundaries.items[0].offset; start < test_case->file.size;
         start += get_stride(test_case)) {
        size_t found = sync_in_steps(test_case, start, test_case->file.size);

        require(test_case, find_boundary(test_case, found), "sync lands on a boundary");
        require(test_case, found >= MIN(start + lead, test_case->file.size),
                "sync respects the lead");
        require(test_case, found >= earlier, "a later start never finds an earlier place");
        require(test_case, found == sync_in_steps(test_case, start, 1 + start % 7),
                "sync does not depend on the window");
        earlier = found;
    }
}

static enum sm_verdict probe_from(struct test_case *test_case, const struct sm_formats *formats,
                                  struct sm_probe *probe, size_t size)
{
    for (;; size *= 2) {
        probe->head =
            open_window(test_case, 0, MIN(size, test_case->file.size), size > test_case->file.size);

        enum sm_verdict status = sm_formats_probe(formats, probe);
        require(test_case, status != SM_MORE || !probe->head.last,
                "a whole file is enough to probe");
        if (status != SM_MORE || probe->head.last)
            return status;
    }
}

static bool is_same_layout(const struct sm_layout *a, const struct sm_layout *b)
{
    return a->header_size == b->header_size && a->title_size == b->title_size &&
           a->columns_size == b->columns_size && a->dialect == b->dialect && a->walk == b->walk &&
           memcmp(a->state, b->state, sizeof a->state) == 0;
}

static void read_file(struct test_case *test_case, const struct sample_file *sample_file,
                      const struct sm_formats *formats)
{
    struct parse_result *parse_result = test_case->parse_result;
    size_t size = test_case->file.size;
    size_t tail_size = sample_file->no_tail ? 0 : MIN(size, TAIL_SIZE);
    struct sm_probe probe = {.name = sm_bytes_of(sample_file->name ? sample_file->name : "input"),
                             .tail = sm_slice(test_case->file, size - tail_size, size)};
    struct sm_probe at_once = probe;
    enum sm_verdict status = probe_from(test_case, formats, &probe, SM_PROBE_SIZE);

    require(test_case,
            probe_from(test_case, formats, &at_once, size + 1) == status &&
                at_once.format == probe.format &&
                (status != SM_DONE || is_same_layout(&at_once.layout, &probe.layout)),
            "the layout does not depend on the window");
    (void)snprintf(parse_result->format, sizeof parse_result->format, "%s", probe.format->name);
    if (status != SM_DONE) {
        record_error(parse_result, 0, &probe.error);
        return;
    }
    probe.pinned_format = probe.format;
    parse_result->layout = probe.layout;
    probe.pinned_layout = &parse_result->layout;
    require(test_case,
            probe_from(test_case, formats, &probe, SM_PROBE_SIZE) == SM_DONE &&
                is_same_layout(&probe.layout, &parse_result->layout),
            "a pinned layout comes back the same");
    if (probe.format->has_contents)
        return;
    sm_parser_context_init(&test_case->context, probe.format, sm_formats_get_options(formats),
                           &parse_result->layout);
    parse_in_order(test_case);
    check_next(test_case);
    if (probe.format->sync && !probe.layout.walk && test_case->parsed)
        check_sync(test_case);
    if (probe.format->skip)
        check_skip(test_case);
    sm_parser_context_free(&test_case->context);
}

static struct sm_format_options get_options(const struct sample_file *sample_file)
{
    const char *quote = sample_file->quote ? sample_file->quote : "\"";

    return (struct sm_format_options){
        .rules = sample_file->rules ? sample_file->rules : SM_RULES,
        .has_quote = sample_file->quote,
        .has_escape = sample_file->escape,
        .delimiter = sm_bytes_of(sample_file->delimiter ? sample_file->delimiter : ""),
        .separator = sm_bytes_of(sample_file->separator ? sample_file->separator : ""),
        .records_at = sm_bytes_of(sample_file->records_at ? sample_file->records_at : ""),
        .quote = strcmp(quote, "none") == 0 ? SM_NO_BYTE : quote[0],
        .escape = sample_file->escape && strcmp(sample_file->escape, "none") != 0
                      ? sample_file->escape[0]
                      : SM_NO_BYTE,
        .header_records = sample_file->header ? strtol(sample_file->header, nullptr, 10) : SM_AUTO,
        .record_length = sample_file->record_length,
        .max_record_size = SM_MIB,
        .hadoop = sample_file->hadoop,
        .paired = sample_file->paired,
    };
}

struct parse_result read_sample_file(const struct sample_file *sample_file)
{
    struct parse_result parse_result = {};
    struct sm_format_options options = get_options(sample_file);
    struct sm_bytes content = sample_file->content.size ? sample_file->content : sm_bytes_of("");
    struct test_case test_case = {.file = {content.data, content.size, true, 0},
                                  .parse_result = &parse_result};
    struct sm_error err;
    struct sm_formats *formats =
        sm_formats_open(sample_file->format, nullptr, sample_file->record_start, &options, &err);

    if (formats)
        read_file(&test_case, sample_file, formats);
    else
        (void)snprintf(parse_result.error, sizeof parse_result.error, "%.500s", err.message);
    sm_buffer_printf(&parse_result.records, "%s", "");
    sm_formats_close(formats);
    free(test_case.boundaries.items);
    free(test_case.copy);
    return parse_result;
}
