/* A log mistaken for a table would have its first line repeated in every split. So the first row
 * must clearly hold column names, above rows of the same width. */
#include "format/csv/content_detection.h"

#include "format/common/binary_detection.h"
#include "format/common/file_name.h"
#include "format/common/rules.h"
#include "format/common/string_util.h"
#include "format/csv/dialect_detection.h"
#include "format/csv/header_detection.h"
#include "format/csv/header_features.h"
#include "format/csv/type_inference.h"

#include <ctype.h>

/* The maximum number of bytes that content detection reads. */
constexpr size_t MAX_DETECTION_SIZE = 2 * SM_MIB;

/* Any word above this many rows of numbers counts as a column name. */
enum { MANY_ROWS = 8 };

static bool is_separator(struct sm_bytes given, char byte)
{
    return given.size ? byte == given.data[0]
                      : byte == ',' || byte == '\t' || byte == ';' || byte == '|' || byte == '\1';
}

/* Names have few spaces, colons and equals signs. Past the first, they may start with a digit, as
 * years and samples do. */
static bool may_be_names(struct sm_bytes line, struct sm_bytes separator, size_t cells)
{
    size_t spaces = 0;
    size_t colons = 0;

    if (isdigit((unsigned char)line.data[0]))
        return false;
    for (size_t at = 0; at < line.size; at++) {
        uint64_t number = 0;
        size_t end = at;

        spaces += line.data[at] == ' ';
        colons += line.data[at] == ':' || line.data[at] == '=';
        if (!is_separator(separator, line.data[at]))
            continue;
        while (++end < line.size && isdigit((unsigned char)line.data[end]))
            ;
        if (sm_parse_digits((struct sm_bytes){line.data + at + 1, end - at - 1}, &number) &&
            (number < 1900 || number > 2099) &&
            !(end < line.size && (isalpha((unsigned char)line.data[end]) || line.data[end] == '_')))
            return false;
    }
    return spaces <= 3 * cells && 3 * colons <= cells;
}

static bool has_open_quote(struct sm_bytes text, char line_end)
{
    for (const char *end = text.data + text.size, *quote = text.data;
         (quote = memchr(quote, '"', (size_t)(end - quote))); quote++) {
        const char *closing = memchr(quote + 1, '"', (size_t)(end - quote - 1));

        if (!closing)
            return false;
        if (memchr(quote, line_end, (size_t)(closing - quote)))
            return true;
        quote = closing;
    }
    return false;
}

/* Copies the next space-separated or quoted word of `*rest` to `text`. Returns false if there is
 * none. */
static bool take_word(struct sm_bytes *rest, char text[SM_CSV_TEXT_SIZE])
{
    *rest = sm_trim(*rest);
    if (!rest->size)
        return false;

    struct sm_bytes word = sm_take_until(rest, sm_take_prefix(rest, "\"") ? '"' : ' ');
    size_t size = MIN(word.size, SM_CSV_TEXT_SIZE - 1);
    memcpy(text, word.data, size);
    text[size] = '\0';
    return true;
}

/* Returns the word count of `line` if every word may be a column name, or 0. Sets
 * `*has_lowercase_word` if an unquoted word starts in lower case. */
static size_t count_names(struct sm_bytes line, bool *has_lowercase_word)
{
    bool is_quoted = sm_has_prefix(sm_trim(line), "\"");
    char text[SM_CSV_TEXT_SIZE];
    size_t count = 0;

    for (; take_word(&line, text); count++) {
        if (!(isalpha((unsigned char)text[0]) || text[0] == '#') || strpbrk(text, ":=,;|\t") ||
            sm_csv_infer_type(text) == SM_CSV_MISSING)
            return 0;
        *has_lowercase_word |= islower((unsigned char)text[0]) && !is_quoted;
    }
    return count;
}

/* Returns the word count of `line`, and clears the bit in `*numbers` of each word that is not a
 * number. */
static size_t count_words(struct sm_bytes line, uint64_t *numbers)
{
    char text[SM_CSV_TEXT_SIZE];
    uint64_t found = 0;
    size_t count = 0;

    for (; take_word(&line, text); count++) {
        enum sm_csv_cell_type type = sm_csv_infer_basic_type(text);

        if ((type == SM_CSV_NUMBER || type == SM_CSV_MISSING) && count < 64)
            found |= (uint64_t)1 << count;
    }
    *numbers &= found;
    return count;
}

/* As in "epoch 1" and "epoch 2". */
static bool have_same_label(struct sm_bytes line, struct sm_bytes next)
{
    struct sm_bytes label = sm_take_until(&line, ' ');

    return label.size && label.data[0] != '"' &&
           isalpha((unsigned char)label.data[label.size - 1]) &&
           sm_bytes_equal(label, sm_take_until(&next, ' '));
}

/* Matches names above space-aligned columns of numbers, as R and PLINK write them. A first line
 * that may be a sentence above a progress log requires more numeric columns. */
static bool has_spaced_columns(struct sm_bytes head, char line_end)
{
    bool has_lowercase_word = false;
    size_t names = count_names(sm_take_until(&head, line_end), &has_lowercase_word);
    uint64_t numbers = UINT64_MAX;
    bool is_labelled = true;
    size_t rows = 0;

    for (size_t width = 0;
         names && rows < SM_CSV_SAMPLE_ROWS && memchr(head.data, line_end, head.size); rows++) {
        struct sm_bytes line = sm_take_until(&head, line_end);
        size_t count = count_words(line, &numbers);

        width = rows ? width : count;
        if (count != width || count < MAX(names, 3) || count > names + 1)
            return false;
        is_labelled &= rows >= MANY_ROWS - 1 || have_same_label(line, head);
    }
    return rows >= MANY_ROWS && !is_labelled &&
           (size_t)__builtin_popcountll(numbers) > (has_lowercase_word ? MIN(names, 64) / 2 : 1);
}

/* A prefilter that rejects most text; dialect detection costs a thousand times more. */
static bool may_be_table(const struct sm_parser *parser, struct sm_window window, char line_end)
{
    struct sm_bytes head = sm_probe_bytes(window);
    struct sm_bytes rest = head;
    struct sm_bytes line = sm_take_until(&rest, line_end);
    struct sm_bytes given = parser->options->separator;
    size_t cells = 1;

    while (rest.size && sm_csv_classify_comment(0, line) == SM_CSV_COMMENT)
        line = sm_take_until(&rest, line_end);

    if (given.size && given.data[0] & 0x80 && sm_is_utf16(window))
        return false;
    for (size_t at = 0; at < line.size; at++)
        cells += is_separator(given, line.data[at]);
    return (cells > 1 && may_be_names(line, given, cells)) || has_open_quote(head, line_end);
}

/* Returns whether `row` has a quoted line terminator. If each of its lines has the separators of a
 * whole row, the lines are rows and the quotes are literal. */
static bool is_multiline_row(const struct sm_csv_detection *detection, const struct sm_csv_row *row)
{
    struct sm_line line;

    for (size_t at = row->start;
         at < row->next && sm_line_find(detection->dialect.style, detection->head, at, &line);
         at = line.next) {
        size_t cells = 1;

        for (size_t k = at; k < line.end; k++)
            cells += detection->head.data[k] == detection->dialect.separator.data[0];
        if (cells != row->width && (at > row->start || line.next < row->next))
            return true;
    }
    return false;
}

/* A log's first line may have a word where the later ones have numbers. */
static bool is_likely_log(const struct sm_parser *parser, const struct sm_csv_detection *detection,
                          const struct sm_csv_row *top)
{
    return sm_has_extension(parser, ".log") || !top->has_clear_separator ||
           sm_starts_with_any(sm_slice(detection->head, top->start, top->next),
                              "TRACE|DEBUG|INFO|NOTICE|WARN|ERROR|FATAL");
}

static bool are_clear_names(const struct sm_csv_features *row, bool needs_quotes, bool is_loglike)
{
    bool are_common = 2 * row->common_names >= row->filled;

    if (row->names > 2 && row->rows_below >= MANY_ROWS && row->values <= row->years &&
        !row->typed_values)
        return true;
    if (row->words + row->years < row->filled)
        return false;
    if (row->has_sentence || row->has_duplicates)
        return false;
    if (row->names && (are_common || needs_quotes))
        return true;
    if (row->repeats || (is_loglike && !are_common && row->names < 2))
        return false;
    if (row->rows_below >= MANY_ROWS)
        return row->names || row->years_over_others > 2 || (are_common && row->filled > 2) ||
               2 * row->common_names > row->filled;
    if (row->rows_below > 1 && (row->names > 1 || (row->names && row->common_names)))
        return true;
    return 2 * row->common_names > row->filled || (needs_quotes && row->common_names);
}

static bool is_clear_table(const struct sm_parser *parser, const struct sm_csv_detection *detection)
{
    const struct sm_csv_sample *sample = &detection->sample;
    const struct sm_csv_row *top = sample->rows + detection->table.top;
    const struct sm_quoting *quoting = &detection->dialect.quoting;
    bool is_quoted = quoting->quote == '"' && !quoting->skips_spaces &&
                     (quoting->escape == SM_NO_BYTE || quoting->escape_needs_quotes);
    bool needs_quotes = false;
    size_t ragged = 0;

    if (!detection->table.has_columns || top->comment == SM_CSV_COMMENT)
        return false;
    for (const struct sm_csv_row *row = top; row < sample->rows + sample->count; row++) {
        ragged += row->filled && row->width != top->width && !detection->table.has_row_names;
        needs_quotes |= is_quoted && !row->has_stray_quote && is_multiline_row(detection, row);
    }
    if (ragged > sample->count / 20)
        return false;
    for (const struct sm_csv_row *row = sample->rows; row < top; row++)
        if (row->filled && !row->comment && !needs_quotes)
            return false;

    /* As a table with no header, a file differs from text only where a row has several lines. */
    struct sm_csv_header header = sm_csv_find_header(detection, sm_get_rules(parser->options));
    if (header.header_class == SM_CSV_NO_HEADER)
        return needs_quotes && !ragged && top == sample->rows && sample->count > 1;

    struct sm_csv_features row = sm_csv_get_features(detection, detection->table.top);
    size_t gaps = top->width - top->filled;
    return header.header_class != SM_CSV_CONFLICT &&
           gaps <= row.starts_empty + (size_t)(top->filled > 2) &&
           are_clear_names(&row, needs_quotes, is_likely_log(parser, detection, top));
}

enum sm_verdict sm_csv_recognise(struct sm_parser *parser, struct sm_window window,
                                 enum sm_clue phase, bool *matches)
{
    struct sm_layout *layout = parser->layout;
    struct sm_layout trial = {};
    struct sm_csv_detection detection;

    if (!sm_get_rules(parser->options).detects_by_content)
        return SM_DONE;
    if (phase == SM_BY_NAME)
        *matches = *matches || sm_is_line_oriented(window);
    if (phase != SM_BY_SHAPE)
        return SM_DONE;
    char line_end = sm_guess_line_end(parser->options, sm_probe_bytes(window));

    /* A table of mutations shares this extension with alignments, which have a signature. */
    *matches =
        sm_has_extension(parser, ".maf") || has_spaced_columns(sm_probe_bytes(window), line_end);
    if (*matches || !may_be_table(parser, window, line_end))
        return SM_DONE;

    struct sm_window head = sm_window_limit(window, MAX_DETECTION_SIZE);
    enum sm_verdict verdict = SM_MORE;
    parser->layout = &trial;
    if (sm_lines_parse_header(parser, head) == SM_DONE)
        verdict = sm_csv_detect_dialect(parser, head, &detection);
    parser->layout = layout;
    *matches = verdict == SM_DONE && is_clear_table(parser, &detection);
    return head.size < MAX_DETECTION_SIZE ? verdict : SM_DONE;
}
