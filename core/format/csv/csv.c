/* The csv format. A record is a row, including any quoted line terminators. The bytes near a line
 * terminator do not show whether it is quoted, so split points are found by a sequential scan,
 * unless the dialect has no quote and no escape. */
#include "format/common/field_accessor.h"
#include "format/common/rules.h"
#include "format/csv/content_detection.h"
#include "format/csv/dialect_detection.h"
#include "format/csv/header_detection.h"
#include "format/csv/quoting_detection.h"
#include "format/csv/tokenizer.h"

static enum sm_verdict reject_open_cell(struct sm_parser *parser, const struct sm_csv_cell *cell)
{
    if (cell->ends_in_escape)
        return sm_reject(parser, cell->start,
                         "the file ends in an escape, which leaves this field open; if "
                         "nothing is escaped in this file, give --escape none");
    return sm_reject(parser, cell->start,
                     "a quote opens here and is never closed; if quotes are plain "
                     "text in this file, give --quote none");
}

/* The row scanner needs one byte after a CR to know that the CR ends a row. The last row of a piece
 * must get the same anomaly check as in the sequential scan, so this scans a copy of `row` with one
 * byte appended. Returns whether the scanner accepts it. */
static bool scan_padded_row(struct sm_parser *parser, const struct sm_csv_dialect *dialect,
                            struct sm_window row)
{
    char *copy = parser->allocate(parser, row.size + 1);
    uint64_t count = 0;

    if (!copy)
        return false;
    memcpy(copy, row.data, row.size);
    copy[row.size] = ' ';
    return sm_csv_skip_rows(dialect, (struct sm_window){copy, row.size + 1, false, 0},
                            dialect->anomaly_mask, false, 1, &count);
}

/* The slow path, for a row that the row scanner rejects under the anomaly mask. Sets `*used` to the
 * size of the row. */
static enum sm_verdict measure_anomalous_row(struct sm_parser *parser,
                                             const struct sm_csv_dialect *dialect,
                                             struct sm_window window, size_t *used)
{
    struct sm_csv_cell cell = {};
    enum sm_verdict verdict = SM_DONE;
    uint64_t count = 0;

    *used = sm_csv_skip_rows(dialect, window, 0, false, 1, &count);
    if (!count) {
        if (sm_csv_can_scan(dialect) && !window.last)
            return SM_MORE;
        verdict = sm_csv_read_row(dialect, window, &cell);
        *used = cell.next;
        if (verdict == SM_DONE && dialect->style == SM_CR_ENDS && cell.next == window.size &&
            scan_padded_row(parser, dialect, window))
            return SM_DONE;
    }
    if (verdict == SM_MORE)
        return SM_MORE;

    bool is_open = verdict == SM_FAILED;
    verdict = dialect->anomaly_mask
                  ? sm_csv_check_row_quoting(parser, dialect, window, used, &is_open)
                  : SM_DONE;
    return verdict == SM_DONE && is_open ? reject_open_cell(parser, &cell) : verdict;
}

/* Cached in parser->scratch: unpacking a dialect costs as much as finding the end of a short
 * row. */
struct scan_state {
    struct sm_csv_dialect dialect;
    struct sm_row_rules rules;
};

static enum sm_verdict csv_next(struct sm_parser *parser, struct sm_window window, size_t *used)
{
    struct scan_state *scan_state = parser->scratch;
    uint64_t count = 0;

    if (!scan_state) {
        if (!(parser->scratch = scan_state = malloc(sizeof *scan_state)))
            return sm_reject_memory(parser, 0);
        scan_state->dialect = sm_csv_get_dialect(parser->options, parser->layout);
        scan_state->rules =
            sm_csv_get_row_rules(&scan_state->dialect, scan_state->dialect.anomaly_mask, false);
    }

    const struct sm_csv_dialect *dialect = &scan_state->dialect;
    if (sm_csv_can_scan(dialect))
        *used = sm_skip_rows(sm_window_bytes(window), &scan_state->rules, 1, &count);
    if (!count) {
        enum sm_verdict verdict = measure_anomalous_row(parser, dialect, window, used);
        if (verdict != SM_DONE)
            return verdict;
    }

    size_t size = sm_line_trim(dialect->style, sm_slice(window, 0, *used)).size;
    if (size == 0 && dialect->has_columns)
        return SM_DONE;
    return sm_lines_emit(parser, window, size);
}

static size_t csv_skip(struct sm_parser *parser, struct sm_window window, uint64_t max_records)
{
    struct sm_csv_dialect dialect = sm_csv_get_dialect(parser->options, parser->layout);

    return sm_csv_skip_rows(&dialect, window, dialect.anomaly_mask, dialect.has_columns,
                            max_records, &parser->count);
}

static size_t csv_list(struct sm_parser *parser, struct sm_window window, uint32_t *ends)
{
    struct sm_csv_dialect dialect = sm_csv_get_dialect(parser->options, parser->layout);
    struct sm_row_rules rules = sm_csv_get_row_rules(&dialect, dialect.anomaly_mask, false);

    return sm_csv_can_scan(&dialect) ? sm_list_rows(sm_window_bytes(window), &rules, ends) : 0;
}

/* Returns the number of rows before offset `end`, which is the --header value that covers them. */
static uint64_t count_rows(struct sm_parser *parser, struct sm_window window, size_t end)
{
    struct sm_window above = {window.data, end, true, 0};
    size_t used = 0;

    parser->counting = true;
    parser->count = 0;
    for (size_t at = sm_get_body_start(parser->layout); at < end; at += used)
        if (csv_next(parser, sm_window_from(above, at), &used) != SM_DONE)
            break;
    return parser->count;
}

/* Stores the header in the layout: the rows that name the columns, and everything above them. */
static enum sm_verdict store_header(struct sm_parser *parser,
                                    const struct sm_csv_detection *detection)
{
    struct sm_layout *layout = parser->layout;
    struct sm_csv_header header = sm_csv_find_header(detection, sm_get_rules(parser->options));
    struct sm_csv_cell cell = {.next = header.start};

    /* The header is never scanned, so an unclosed quote in it must be reported here. */
    if (sm_csv_read_row(&detection->dialect, detection->head, &cell) == SM_FAILED)
        return reject_open_cell(parser, &cell);
    if (header.header_class == SM_CSV_CONFLICT) {
        uint64_t title_count = count_rows(parser, detection->head, header.data_start);

        return sm_reject(parser, header.start,
                         "this row could be data or a header; give --header %" PRIu64
                         " if it is data, or --header %" PRIu64 " if it names the columns",
                         title_count, count_rows(parser, detection->head, header.next));
    }
    if (header.header_class == SM_CSV_NO_HEADER) {
        layout->header_size = layout->title_size = MAX(layout->header_size, header.data_start);
        layout->lacks_header = true;
        return SM_DONE;
    }

    struct sm_bytes rows = sm_slice(detection->head, header.start, header.next);
    layout->header_size = header.next;
    layout->title_size = header.start;
    layout->columns_size = sm_line_trim(sm_get_line_style(layout), rows).size;
    layout->header_taken = true;
    layout->dialect |= header.header_class == SM_CSV_ASSUMED ? SM_CSV_HEADER_ASSUMED : 0;
    return SM_DONE;
}

/* Applies the layout from a saved plan. The caller adds the rows of --header afterwards, as it did
 * when the plan was made. */
static enum sm_verdict apply_saved_layout(struct sm_parser *parser, struct sm_window window)
{
    const struct sm_layout *saved = parser->pinned;
    struct sm_layout *layout = parser->layout;
    struct sm_bytes separator = {};

    if (sm_csv_read_separator_line(parser, window, &separator) == SM_MORE ||
        (window.size < saved->header_size && !window.last))
        return SM_MORE;
    sm_csv_apply_dialect(parser, saved->dialect);
    if (parser->options->header_records != SM_AUTO)
        return SM_DONE;
    layout->header_size = MAX(layout->header_size, saved->header_size);
    layout->title_size = MAX(layout->title_size, saved->title_size);
    layout->columns_size = saved->columns_size;
    layout->lacks_header = saved->lacks_header;
    layout->header_taken = saved->columns_size > 0;
    return SM_DONE;
}

static enum sm_verdict csv_parse_header(struct sm_parser *parser, struct sm_window window)
{
    const struct sm_format_options *options = parser->options;
    struct sm_csv_detection detection;

    if (sm_lines_parse_header(parser, window) == SM_MORE)
        return SM_MORE;
    if (sm_get_line_style(parser->layout) & SM_UTF16 && options->separator.size &&
        options->separator.data[0] & 0x80)
        return sm_reject(parser, 0, "in a UTF-16 file, --separator must be ASCII");
    if (parser->pinned)
        return apply_saved_layout(parser, window);

    if (sm_csv_detect_dialect(parser, window, &detection) == SM_MORE)
        return SM_MORE;
    sm_csv_apply_dialect(parser, sm_csv_pack_dialect(options, &detection.dialect));
    if (!detection.table.has_rows || options->header_records != SM_AUTO)
        return SM_DONE;
    return store_header(parser, &detection);
}

const struct sm_format sm_format_csv = {
    .name = "csv",
    .extensions = ".csv .tsv .psv",
    .hint = "if a quote is never closed because quotes are plain text here, give --quote none",
    .header = csv_parse_header,
    .sync = sm_lines_sync,
    .next = csv_next,
    .skip = csv_skip,
    .list = csv_list,
    .release = free,
    .fields = &sm_csv_fields,
    .incidental_bits = SM_CSV_INCIDENTAL_BITS,
    .recognise = sm_csv_recognise,
};
