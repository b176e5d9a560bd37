/* Each candidate separator is tried on the same bytes, and the lowest penalty wins. */
#include "format/csv/dialect_detection.h"

#include "format/common/file_name.h"
#include "format/common/rules.h"
#include "format/csv/header_features.h"
#include "format/csv/quoting_detection.h"
#include "format/csv/tokenizer.h"

/* Beyond this size, the sampled prefix grows only to complete the first row. */
constexpr size_t MAX_SAMPLE_SIZE = SM_MIB;

/* Quoting is detected from at least this many bytes, since most rows contain no quote. */
constexpr size_t QUOTING_SAMPLE_SIZE = 64 * SM_KIB;

/* Excel reads this line as a directive. It is not a row, but is part of the header. */
enum sm_verdict sm_csv_read_separator_line(struct sm_parser *parser, struct sm_window window,
                                           struct sm_bytes *separator)
{
    const struct sm_format_options *options = parser->options;
    unsigned style = sm_get_line_style(parser->layout);
    struct sm_layout *layout = parser->layout;
    size_t width = sm_get_char_size(style);
    size_t at = sm_get_body_start(layout);
    struct sm_window head = sm_window_limit(window, SM_PROBE_SIZE);
    struct sm_line line;

    if (!sm_line_find(style, head, at, &line))
        return head.size < SM_PROBE_SIZE ? SM_MORE : SM_DONE;
    if (line.end - at == 7 * width && sm_get_char_at(style, head.data + at) == '"')
        at += width;
    else if (line.end - at != 5 * width)
        return SM_DONE;
    for (const char *mark = "sep="; *mark; mark++, at += width)
        if ((sm_get_char_at(style, head.data + at) | ' ') != *mark)
            return SM_DONE;

    int named = sm_get_char_at(style, head.data + at);
    if (named > 0x7f || named == '\r' || named == options->quote || named == options->escape)
        return SM_DONE;
    if (!separator->size)
        *separator = (struct sm_bytes){head.data + at + !!(style & SM_UTF16_BE), 1};
    layout->header_size = layout->title_size = line.next;
    return SM_DONE;
}

/* Advances `*start` over empty lines and comments, which can outnumber the rows of a sample. Stops
 * at the last comment, which may name the columns. */
static enum sm_verdict skip_preamble(unsigned style, struct sm_window window, size_t *start)
{
    bool has_comment = false;
    struct sm_line line;

    for (size_t at = *start; at < window.size; at = line.next) {
        if (!sm_line_find(style, window, at, &line))
            return SM_MORE;

        bool is_comment =
            sm_csv_classify_comment(style, sm_slice(window, at, line.end)) == SM_CSV_COMMENT;
        if (!is_comment && line.end > at)
            return SM_DONE;
        has_comment |= is_comment;
        *start = is_comment ? at : has_comment ? *start : line.next;
    }
    return window.last ? SM_DONE : SM_MORE;
}

/* Only the first row counts, whatever LFs follow: Excel for Mac ends rows with CR, but breaks lines
 * within a cell with LF. CR CR LF is a CRLF that was converted twice. */
static bool has_cr_terminator(struct sm_csv_dialect dialect, struct sm_window head, size_t start)
{
    size_t width = sm_get_char_size(dialect.style);
    struct sm_csv_cell cell = {.next = start};

    dialect.style |= SM_CR_ENDS;
    if (sm_csv_read_row(&dialect, head, &cell) != SM_DONE)
        return false;

    bool lone_cr =
        cell.next == cell.end + width && sm_char_peek(dialect.style, head, cell.end) == '\r';
    return lone_cr && !(sm_char_peek(dialect.style, head, cell.next) == '\r' &&
                        sm_char_peek(dialect.style, head, cell.next + width) == '\n');
}

static void detect_table(struct sm_csv_detection *detection, size_t start, bool expected)
{
    struct sm_csv_dialect *dialect = &detection->dialect;

    sm_csv_sample_rows(dialect, detection->head, start, &detection->sample);
    detection->table = sm_csv_find_table(&detection->sample, expected);
    dialect->width = detection->table.width;
    dialect->has_row_names = detection->table.has_row_names;
    dialect->has_columns = detection->table.has_columns || !detection->table.has_rows;
}

/* Detects the line terminator, table and quoting, given the separator in detection->dialect. */
static void try_dialect(const struct sm_format_options *options, struct sm_csv_detection *detection,
                        struct sm_window quoting_sample, size_t start, bool expected)
{
    struct sm_csv_dialect *dialect = &detection->dialect;

    if (has_cr_terminator(*dialect, detection->head, start))
        dialect->style |= SM_CR_ENDS;
    detect_table(detection, start, expected);
    if (sm_get_rules(options).detects_csv_dialect &&
        sm_csv_detect_quoting(options, quoting_sample, start, dialect))
        detect_table(detection, start, expected);
}

/* Tildes, colons and spaces are common within values. They are accepted as separators only if the
 * table is regular, and either `best` has stray quotes or the first row has column names. */
static bool accepts_weak_separator(const struct sm_csv_detection *candidate,
                                   const struct sm_csv_table *best)
{
    const struct sm_csv_table *table = &candidate->table;

    return table->is_regular &&
           (best->has_stray_quote ||
            (table->width > 2 && sm_csv_get_features(candidate, table->top).names > 1));
}

/* The separator that the file extension suggests wins ties, and is used if there is one column. A
 * rare separator must occur in every row. */
static void try_separators(const struct sm_parser *parser, struct sm_csv_detection *best,
                           struct sm_window quoting_sample, size_t start)
{
    const struct sm_format_options *options = parser->options;
    const char *separators =
        sm_has_extension(parser, ".tsv .tab") ? "\t,;|^\1\37~: " : ",\t;|^\1\37~: ";
    const char *rare = strchr(separators, '^');
    const char *weak = strchr(separators, '~');
    const struct sm_csv_dialect given = best->dialect;
    struct sm_csv_detection candidate;

    if (!given.separator.size)
        best->dialect.separator = (struct sm_bytes){separators, 1};
    try_dialect(options, best, quoting_sample, start, true);
    for (const char *separator = separators + 1; *separator && !given.separator.size; separator++) {
        if (best->table.has_columns && !best->table.penalty)
            break;
        if (*separator == options->quote || *separator == options->escape ||
            (separator >= rare && !sm_get_rules(options).detects_csv_dialect) ||
            (separator >= weak && best->table.has_columns) ||
            !memchr(best->head.data, *separator, best->head.size))
            continue;
        candidate.head = best->head;
        candidate.dialect = given;
        candidate.dialect.separator = (struct sm_bytes){separator, 1};
        try_dialect(options, &candidate, quoting_sample, start, false);

        const struct sm_csv_table *table = &candidate.table;
        if (table->has_columns && !(separator >= rare && table->has_unsplit_rows) &&
            (separator < weak || accepts_weak_separator(&candidate, &best->table)) &&
            (!best->table.has_columns || table->penalty < best->table.penalty))
            *best = candidate;
    }
}

enum sm_verdict sm_csv_detect_dialect(struct sm_parser *parser, struct sm_window window,
                                      struct sm_csv_detection *detection)
{
    const struct sm_format_options *options = parser->options;
    struct sm_csv_dialect given = {.style = sm_get_line_style(parser->layout),
                                   .separator = options->separator,
                                   .quoting = {.quote = options->quote, .escape = options->escape}};

    if (sm_csv_read_separator_line(parser, window, &given.separator) == SM_MORE)
        return SM_MORE;

    size_t start = sm_get_body_start(parser->layout);
    if (skip_preamble(given.style, window, &start) == SM_MORE)
        return SM_MORE;

    for (size_t size = SM_PROBE_SIZE;; size *= 2) {
        size_t sample_size =
            sm_get_rules(options).detects_csv_dialect ? MAX(size, QUOTING_SAMPLE_SIZE) : size;
        struct sm_window quoting_sample = sm_window_limit(window, sample_size);

        if (quoting_sample.size < sample_size && !quoting_sample.last)
            return SM_MORE;
        detection->head = sm_window_limit(window, size);
        if (detection->head.size < start)
            continue;
        detection->dialect = given;
        try_separators(parser, detection, quoting_sample, start);
        if (detection->head.last || detection->table.has_enough_rows ||
            (detection->table.has_rows && size >= start + MAX_SAMPLE_SIZE))
            return SM_DONE;
    }
}
