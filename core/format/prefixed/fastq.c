/* fastq: a record is a read.
 *
 * A quality line can start with @, like a name. In a four-line file the line after it is a name,
 * never a sequence, so whatever parses as a read is one. With wrapped lines that no longer holds,
 * and split points are found by scanning. */
#include "format/common/lines.h"
#include "format/common/rules.h"
#include "format/prefixed/genomics_keys.h"
#include "format/prefixed/signatures.h"

struct read {
    size_t start;
    size_t name_end;
    size_t end;  /* of its last quality line's text */
    size_t next; /* past that line, and any empty ones after it */
    bool wrapped;
    const char *error; /* after SM_FAILED */
};

static enum sm_verdict fail_read(struct read *read, const char *error)
{
    read->error = error;
    return SM_FAILED;
}

/* As sm_line_find, for a line whose size is likely known. If the guess holds, the processor can go
 * on to the next line while this one is still being searched. */
[[gnu::always_inline]] static inline bool expect_line(unsigned style, struct sm_window window,
                                                      size_t start, size_t size,
                                                      struct sm_line *line)
{
    const char *text = window.data + start;

    if (style || !size || size >= window.size - start || text[size] != '\n' ||
        text[size - 1] == '\r' || memchr(text, '\n', size))
        return sm_line_find(style, window, start, line);
    *line = (struct sm_line){start + size, start + size + 1};
    return true;
}

/* Moves `line` from the name to the + line, and counts the bases between. */
static enum sm_verdict skip_sequence(unsigned style, struct sm_window window, struct read *read,
                                     struct sm_line *line, size_t *base_count)
{
    for (size_t line_count = 0;; line_count++) {
        size_t at = line->next;

        if (at == window.size)
            return window.last ? fail_read(read, "the read is truncated") : SM_MORE;
        if (window.data[at] == '@')
            return fail_read(read, "the read has no '+' line");
        if (window.data[at] == '+') {
            read->wrapped = line_count > 1;
            if (!expect_line(style, window, at, 1, line))
                return SM_MORE;
            return line_count ? SM_DONE : fail_read(read, "the read has no sequence line");
        }
        if (!sm_line_find(style, window, at, line))
            return SM_MORE;
        *base_count += line->end - at;
    }
}

/* SM_DONE also means that `read->next` is inside the window, or at the end of a last one. */
static enum sm_verdict parse_read(unsigned style, struct sm_window window, size_t start,
                                  struct read *read)
{
    size_t base_count = 0;
    size_t score_count = 0;
    struct sm_line line;

    *read = (struct read){.start = start};
    if (window.data[start] != '@')
        return fail_read(read, "a FASTQ read must start with '@'");
    if (!sm_line_find(style, window, start, &line))
        return SM_MORE;
    read->name_end = line.end;

    enum sm_verdict status = skip_sequence(style, window, read, &line, &base_count);
    if (status != SM_DONE)
        return status;
    do {
        size_t at = line.next;
        if (at == window.size && window.last)
            return fail_read(read, "the read is truncated");
        if (!expect_line(style, window, at, base_count, &line))
            return SM_MORE;
        score_count += line.end - at;
    } while (read->wrapped && score_count < base_count);
    if (score_count != base_count)
        return fail_read(read, "the read's quality and sequence differ in length");

    read->end = line.end;
    read->next = sm_skip_empty_lines(window, line.next);
    return read->next < window.size || window.last ? SM_DONE : SM_MORE;
}

/* Looks for wrapped lines, which `sync` cannot cope with. Rules 1 also scanned where three reads
 * had one name. A malformed read is left for `next` to report. */
static enum sm_verdict detect_wrapped_lines(struct sm_parser *parser, struct sm_window window)
{
    struct sm_layout *layout = parser->layout;
    struct sm_bytes last_name = {};
    size_t same_name_count = 0;
    struct read read = {.next = sm_skip_empty_lines(window, sm_get_body_start(layout))};

    while ((read.next < SM_PROBE_SIZE / 2 || same_name_count) && read.next < SM_MIB &&
           !layout->walk) {
        struct sm_bytes name;

        if (read.next == window.size)
            return window.last ? SM_DONE : SM_MORE;
        enum sm_verdict status = parse_read(sm_get_line_style(layout), window, read.next, &read);
        if (status != SM_DONE)
            return status == SM_MORE ? SM_MORE : SM_DONE;
        sm_get_read_key(sm_slice(window, read.start, read.name_end), &name);
        same_name_count =
            !sm_get_rules(parser->options).groups_by_name && sm_bytes_equal(name, last_name)
                ? same_name_count + 1
                : 0;
        last_name = name;
        layout->walk = read.wrapped || same_name_count == 2;
    }
    return SM_DONE;
}

static enum sm_verdict fastq_parse_header(struct sm_parser *parser, struct sm_window window)
{
    enum sm_verdict status = sm_lines_read_prefixed_header(parser, window, "");

    if (status == SM_DONE)
        status = detect_wrapped_lines(parser, window);
    parser->layout->grouped = true;
    return status == SM_DONE && sm_get_rules(parser->options).groups_by_name
               ? sm_group_reads(parser, window)
               : status;
}

static enum sm_verdict fastq_sync(struct sm_parser *parser, struct sm_window window, size_t *offset)
{
    unsigned style = sm_get_line_style(parser->layout);
    struct sm_line line = {};
    struct read read;

    while (sm_line_find(style, window, line.next, &line) && line.next < window.size) {
        enum sm_verdict status = parse_read(style, window, line.next, &read);
        if (status != SM_FAILED) {
            *offset = read.start - (status == SM_MORE);
            return status;
        }
    }
    return sm_sync_missed(window, 1, offset);
}

static enum sm_verdict fastq_next(struct sm_parser *parser, struct sm_window window, size_t *used)
{
    struct read read;

    *used = sm_skip_empty_lines(window, 0);
    if (*used)
        return *used < window.size || window.last ? SM_DONE : SM_MORE;

    enum sm_verdict status = parse_read(sm_get_line_style(parser->layout), window, 0, &read);
    if (status != SM_DONE)
        return status == SM_MORE ? SM_MORE : sm_reject(parser, 0, "%s", read.error);
    *used = read.next;
    return parser->emit(parser, 0, SM_OFFSET_KEY, sm_slice(window, 0, read.end));
}

static size_t fastq_skip(struct sm_parser *parser, struct sm_window window, uint64_t max_records)
{
    unsigned style = sm_get_line_style(parser->layout);
    size_t skipped_size = 0;
    struct read read;

    for (; max_records && skipped_size < window.size &&
           parse_read(style, window, skipped_size, &read) == SM_DONE;
         max_records--) {
        skipped_size = read.next;
        parser->count++;
    }
    return skipped_size;
}

const struct sm_format sm_format_fastq = {
    .name = "fastq",
    .extensions = ".fastq .fq",
    .checked = true,
    .header = fastq_parse_header,
    .sync = fastq_sync,
    .next = fastq_next,
    .skip = fastq_skip,
    .key = sm_get_read_key,
    .has_mates = true,
    .recognise = sm_recognise_fastq,
};
