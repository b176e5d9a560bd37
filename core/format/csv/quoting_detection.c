/* Parses the same bytes under candidate quotings. The better one has fewer rows of the wrong width
 * and fewer stray quotes. This score selects the quoting from the first bytes of a file, and later
 * detects a row that contradicts it. Only rows with an anomaly (row_scanner.h) are checked, which
 * excludes most of a file. */
#include "format/csv/quoting_detection.h"

#include "format/csv/table_start.h"
#include "format/csv/tokenizer.h"

#include <stdio.h>

/* How far past the end of a row a candidate may search for its own row end. */
constexpr size_t LOOKAHEAD_SIZE = 256 * SM_KIB;

/* 3 quote settings, times 2 for skipping spaces, times 3 escape modes. */
enum { MAX_CANDIDATES = 18 };

/* Relative to a stray quote, whose weight is 1. */
enum { BROKEN_ROW_WEIGHT = 4 };

struct error_counts {
    size_t broken_rows; /* of the wrong width, or inside a malformed cell */
    size_t stray_quotes;
    bool has_malformed;
    bool has_multiline_cell; /* of several lines */
    bool is_truncated;       /* by the end of a window that is not the last */
    size_t end;              /* offset past the last complete row */
};

static size_t get_penalty(struct error_counts errors)
{
    return BROKEN_ROW_WEIGHT * errors.broken_rows + errors.stray_quotes;
}

static size_t count_later_lines(unsigned style, struct sm_bytes text)
{
    struct sm_window window = {text.data, text.size, true, 0};
    struct sm_line line = {};
    size_t count = 0;

    while (sm_line_find(style, window, line.next, &line) && line.next < text.size)
        count++;
    return count;
}

static bool is_enclosed(unsigned style, struct sm_bytes text, int quote)
{
    return text.size > sm_get_char_size(style) && sm_get_char_at(style, text.data) == quote &&
           sm_ends_with_char(style, text, quote);
}

static void count_cell_errors(const struct sm_csv_dialect *dialect, struct sm_bytes text,
                              const struct sm_csv_cell *cell, bool is_open,
                              struct error_counts *errors)
{
    size_t lines = count_later_lines(dialect->style, text);

    errors->has_multiline_cell |= lines > 0;
    if (is_open || cell->is_malformed) {
        errors->has_malformed = true;
        errors->broken_rows += lines;
        errors->stray_quotes += !lines;
    } else {
        errors->stray_quotes += cell->has_stray_quote || (dialect->quoting.quote != '"' &&
                                                          is_enclosed(dialect->style, text, '"'));
    }
}

/* Parses the rows that start in [`start`, `until`) and returns their errors. Stops early once the
 * penalty reaches `bound`. */
static struct error_counts count_errors(const struct sm_csv_dialect *dialect,
                                        struct sm_window window, size_t start, size_t until,
                                        size_t bound)
{
    struct error_counts errors = {.end = start};

    while (errors.end < until && get_penalty(errors) < bound) {
        struct sm_csv_cell cell = {.next = errors.end};
        size_t width = 0;

        for (; !cell.ends_row; width++) {
            enum sm_verdict verdict = sm_csv_read_cell(dialect, window, cell.next, &cell);

            count_cell_errors(dialect, sm_slice(window, cell.start, cell.end), &cell,
                              verdict != SM_DONE, &errors);
            errors.is_truncated = verdict == SM_MORE;
            if (errors.is_truncated)
                return errors;
        }
        errors.broken_rows += cell.end > errors.end && (width - dialect->width) % SM_CSV_WIDTHS &&
                              sm_char_peek(dialect->style, window, errors.end) != '#';
        errors.end = cell.next;
    }
    return errors;
}

static bool contains_byte(struct sm_bytes text, int byte)
{
    return memchr(text.data, byte, text.size);
}

static bool have_same_options(struct sm_quoting a, struct sm_quoting b)
{
    return a.quote == b.quote && a.escape == b.escape;
}

/* The features of a text that candidate quotings parse differently. */
struct text_features {
    bool has_backslash;
    bool has_opening; /* the candidate quote occurs where a field may start */
    bool has_spaced_opening;
};

static void find_openings(const struct sm_csv_dialect *dialect, struct sm_bytes text, int quote,
                          struct text_features *features)
{
    const char *end = text.data + text.size;
    size_t width = sm_get_char_size(dialect->style);
    char separator_end = dialect->separator.data[dialect->separator.size - 1];

    features->has_opening = features->has_spaced_opening = false;
    for (const char *at = text.data;
         quote != SM_NO_BYTE && (at = memchr(at, quote, (size_t)(end - at))); at++) {
        const char *start = at;

        while ((size_t)(start - text.data) >= width && *(start - width) == ' ')
            start -= width;

        char before = (char)((size_t)(start - text.data) >= width ? *(start - width) : '\n');
        if (before == separator_end || before == '\n' || before == '\r')
            *(start < at ? &features->has_spaced_opening : &features->has_opening) = true;
    }
}

/* Returns whether `options` allow `quoting`, and it could parse a text with `features` differently
 * from `current`. */
static bool is_candidate(const struct sm_format_options *options,
                         const struct sm_csv_dialect *current, struct sm_quoting quoting,
                         struct text_features features)
{
    struct sm_quoting base = current->quoting;
    bool other_escape =
        quoting.escape != base.escape || quoting.escape_needs_quotes != base.escape_needs_quotes;
    bool other_spaces = quoting.skips_spaces != base.skips_spaces;

    if (other_escape && (options->has_escape || !features.has_backslash))
        return false;
    if (quoting.quote == SM_NO_BYTE) {
        if (quoting.skips_spaces || quoting.escape_needs_quotes)
            return false;
    } else if (other_spaces &&
               (!features.has_spaced_opening || contains_byte(current->separator, ' '))) {
        return false;
    }
    if (quoting.quote == base.quote)
        return other_escape || other_spaces;
    return (features.has_opening || features.has_spaced_opening) &&
           (quoting.quote == SM_NO_BYTE ||
            (quoting.quote != quoting.escape && !contains_byte(current->separator, quoting.quote)));
}

/* Fills `candidates` with `current` under other quotings, the more common first, and returns their
 * count. */
static size_t list_candidates(const struct sm_format_options *options,
                              const struct sm_csv_dialect *current, struct sm_bytes text,
                              struct sm_csv_dialect candidates[MAX_CANDIDATES])
{
    const int quotes[] = {options->quote, SM_NO_BYTE, '\''};
    struct text_features features = {.has_backslash = contains_byte(text, '\\') &&
                                                      !contains_byte(current->separator, '\\')};
    struct sm_csv_dialect candidate = *current;
    size_t count = 0;

    for (size_t i = 0; i < (options->has_quote ? 1 : SM_COUNT(quotes)); i++) {
        find_openings(current, text, quotes[i] == SM_NO_BYTE ? current->quoting.quote : quotes[i],
                      &features);
        /* In a tab-separated file, a quote anywhere in an unquoted field suggests that the writer
         * never quotes. */
        if (quotes[i] == SM_NO_BYTE && current->separator.data[0] == '\t')
            features.has_opening = contains_byte(text, current->quoting.quote);
        for (int spaces = 0; spaces < 2; spaces++) {
            for (int escape_mode = 0; escape_mode < (options->has_escape ? 1 : 3); escape_mode++) {
                candidate.quoting = (struct sm_quoting){
                    quotes[i], escape_mode ? '\\' : options->escape, escape_mode == 1, spaces};
                if (is_candidate(options, current, candidate.quoting, features))
                    candidates[count++] = candidate;
            }
        }
    }
    return count;
}

/* Returns the anomaly by which a later row could favour `candidate`, or 0 unless `candidate`
 * differs from `current` in exactly one setting. */
static unsigned get_anomaly(const struct sm_csv_dialect *current, struct sm_quoting candidate)
{
    struct sm_quoting base = current->quoting;

    if (candidate.skips_spaces != base.skips_spaces)
        return 0;
    if (candidate.quote == base.quote)
        return candidate.escape_needs_quotes ? SM_BACKSLASH_QUOTE : SM_BACKSLASH_END;
    if (candidate.escape != base.escape ||
        candidate.escape_needs_quotes !=
            (base.escape_needs_quotes && candidate.quote != SM_NO_BYTE))
        return 0;
    return candidate.quote == SM_NO_BYTE ? SM_QUOTED_END : SM_APOSTROPHE;
}

/* Returns the mask of all anomalies for which `options` allow a candidate quoting. */
static unsigned get_possible_anomalies(const struct sm_format_options *options,
                                       const struct sm_csv_dialect *dialect, struct sm_bytes text)
{
    const struct sm_quoting *quoting = &dialect->quoting;
    unsigned anomalies = SM_ODD_QUOTE;

    /* With --quote none, split points need no sequential scan. Only a backslash in `text` justifies
     * that cost. */
    if (options->has_quote && quoting->quote == SM_NO_BYTE &&
        (options->has_escape || !contains_byte(text, '\\')))
        return 0;
    if (!options->has_escape && quoting->escape == SM_NO_BYTE)
        anomalies |= SM_BACKSLASH_QUOTE;
    if (!options->has_escape && (quoting->escape == SM_NO_BYTE || quoting->escape_needs_quotes) &&
        dialect->width > 1)
        anomalies |= SM_BACKSLASH_END;
    if (!options->has_quote && quoting->quote == '"')
        anomalies |= SM_APOSTROPHE | (dialect->separator.data[0] == '\t' ? SM_QUOTED_END : 0);
    return anomalies;
}

/* Sets dialect->anomaly_mask, less the anomalies of candidates that `head` already rules out. */
static void set_anomaly_mask(const struct sm_format_options *options, struct sm_window head,
                             size_t start, struct error_counts current,
                             struct sm_csv_dialect *dialect)
{
    struct sm_csv_dialect candidates[MAX_CANDIDATES];
    struct sm_bytes text = sm_slice(head, start, current.end);
    size_t count = list_candidates(options, dialect, text, candidates);

    dialect->anomaly_mask = get_possible_anomalies(options, dialect, text);
    for (size_t i = 0; i < count; i++) {
        unsigned anomaly = get_anomaly(dialect, candidates[i].quoting) & dialect->anomaly_mask;

        if (!anomaly)
            continue;

        /* Enclosing quotes alone do not prove that other quotes are special, so only row widths
         * rule this candidate out. */
        bool needs_rows = anomaly == SM_QUOTED_END;
        struct error_counts errors = count_errors(&candidates[i], head, start, current.end,
                                                  needs_rows ? SIZE_MAX : get_penalty(current) + 1);
        if (needs_rows ? errors.broken_rows > current.broken_rows
                       : get_penalty(errors) > get_penalty(current))
            dialect->anomaly_mask &= ~anomaly;
    }
}

/* Returns whether `candidate`, with `errors`, is better than `best`, with `best_errors`. Stray
 * quotes alone do not justify another quote character, except no quoting in a tab-separated
 * file. */
static bool is_better(const struct sm_csv_dialect *candidate, struct error_counts errors,
                      const struct sm_csv_dialect *best, struct error_counts best_errors,
                      bool starts_in_apostrophes)
{
    int quote = candidate->quoting.quote;

    if (quote == '\'' && best->quoting.quote != quote && starts_in_apostrophes)
        return get_penalty(errors) <= get_penalty(best_errors);
    if (get_penalty(errors) >= get_penalty(best_errors))
        return false;
    if (quote == best->quoting.quote ||
        (quote == SM_NO_BYTE && candidate->separator.data[0] == '\t'))
        return true;
    return errors.broken_rows < best_errors.broken_rows &&
           (quote != SM_NO_BYTE || best_errors.has_multiline_cell);
}

/* Returns whether the row scanner shows that no candidate could parse the rows better, as it does
 * for most files. In a tab-separated file, any quote makes the rows ambiguous. */
static bool is_unambiguous(const struct sm_csv_dialect *dialect, struct sm_window head,
                           size_t start, size_t until)
{
    struct sm_bytes text = sm_slice(head, start, until);
    struct text_features features = {};
    uint64_t rows = 0;

    if (contains_byte(text, '\\') ||
        (dialect->separator.data[0] == '\t' && contains_byte(text, dialect->quoting.quote)))
        return false;
    find_openings(dialect, text, '\'', &features);
    return !features.has_opening && !features.has_spaced_opening &&
           sm_csv_skip_rows(dialect, sm_window_from(head, start), SM_ODD_QUOTE | SM_QUOTED_END,
                            false, UINT64_MAX, &rows) == text.size;
}

bool sm_csv_detect_quoting(const struct sm_format_options *options, struct sm_window head,
                           size_t start, struct sm_csv_dialect *dialect)
{
    struct sm_csv_dialect candidates[MAX_CANDIDATES];
    bool has_changed = false;

    /* Ignore a row that the end of `head` truncates. */
    uint64_t rows = 0;
    size_t until = head.last ? head.size
                             : start + sm_csv_skip_rows(dialect, sm_window_from(head, start), 0,
                                                        false, UINT64_MAX, &rows);
    if (until == start)
        until = count_errors(dialect, head, start, head.size, SIZE_MAX).end;

    struct sm_bytes text = sm_slice(head, start, until);
    if (is_unambiguous(dialect, head, start, until)) {
        dialect->anomaly_mask = get_possible_anomalies(options, dialect, text);
        return false;
    }

    size_t count = list_candidates(options, dialect, text, candidates);
    struct error_counts best_errors = {.end = until};
    if (count)
        best_errors = count_errors(dialect, head, start, until, SIZE_MAX);

    struct sm_csv_cell first = {.next = start};
    bool starts_in_apostrophes =
        is_enclosed(dialect->style, sm_csv_next_cell(dialect, head, &first), '\'');
    for (size_t i = 0; i < count && (get_penalty(best_errors) || starts_in_apostrophes); i++) {
        struct sm_csv_dialect candidate = candidates[i];
        struct sm_csv_sample sample;

        sm_csv_sample_rows(&candidate, head, start, &sample);
        candidate.width = sm_csv_find_table(&sample, true).width;

        struct error_counts errors =
            count_errors(&candidate, head, start, until, get_penalty(best_errors) + 1);
        if (is_better(&candidate, errors, dialect, best_errors, starts_in_apostrophes)) {
            *dialect = candidate;
            best_errors = errors;
            has_changed = true;
        }
    }
    set_anomaly_mask(options, head, start, best_errors, dialect);
    return has_changed;
}

/* Returns the shell spelling of a quote or escape character. */
static const char *get_spelling(int byte)
{
    return byte == SM_NO_BYTE ? "none" : byte == '\'' ? "\"'\"" : byte == '"' ? "'\"'" : "'\\'";
}

/* Writes to `out` the options that select `requested` rather than `other`, and returns `out`. */
static const char *format_options(char out[32], struct sm_quoting requested,
                                  struct sm_quoting other)
{
    int size = 0;

    if (requested.quote != other.quote)
        size = snprintf(out, 32, "--quote %s", get_spelling(requested.quote));
    if (requested.escape != other.escape)
        (void)snprintf(out + size, 32 - (size_t)size, "%s--escape %s", size ? " " : "",
                       get_spelling(requested.escape));
    return out;
}

static enum sm_verdict reject_row(struct sm_parser *parser, struct sm_quoting current,
                                  struct sm_quoting candidate)
{
    const char *cause = candidate.quote == current.quote
                            ? candidate.escape == SM_NO_BYTE ? "backslashes are plain text"
                                                             : "a backslash escapes what follows it"
                        : candidate.quote == SM_NO_BYTE ? "quotes are plain text"
                        : candidate.quote == '"'        ? "fields are in double quotes"
                                                        : "fields are in single quotes";

    return sm_reject(parser, 0,
                     "this row reads as if %s, which the file's first rows did not show; give "
                     "%s if that is so, or %s if not",
                     cause, format_options((char[32]){}, candidate, current),
                     format_options((char[32]){}, current, candidate));
}

/* Compares the first row under `current` and `candidate`. If `candidate` is better, returns SM_DONE
 * with `*candidate_end` set to its row end.
 *
 * The result must be the same in a piece that ends with this row. So a candidate that would replace
 * the row end is scored on the bytes of its own row alone, and a shorter window can only count
 * against a candidate that would fail the scan. */
static enum sm_verdict compare_row(const struct sm_csv_dialect *current,
                                   const struct sm_csv_dialect *candidate, struct sm_window window,
                                   size_t current_end, bool is_open, size_t *candidate_end)
{
    struct sm_window view = sm_window_limit(window, current_end + LOOKAHEAD_SIZE);
    bool may_grow = view.size < current_end + LOOKAHEAD_SIZE;
    bool can_replace = have_same_options(current->quoting, candidate->quoting);
    size_t agreed_end = is_open && can_replace ? SIZE_MAX : current_end;
    uint64_t rows = 0;

    if (sm_csv_skip_rows(candidate, sm_window_limit(window, current_end), 0, false, 1, &rows) ==
        agreed_end)
        return SM_DONE;

    /* A row without errors stands, unless the candidate extends it over rows that have errors. */
    if (rows && !get_penalty(count_errors(current, view, 0, 1, 1)))
        return SM_DONE;

    struct error_counts first = count_errors(candidate, view, 0, 1, SIZE_MAX);
    if (first.is_truncated)
        return may_grow ? SM_MORE : SM_DONE;
    if (first.end == agreed_end || first.has_malformed)
        return SM_DONE;
    if (can_replace) {
        struct sm_window row = {view.data, first.end, true, view.offset};

        if (!get_penalty(first) && get_penalty(count_errors(current, row, 0, first.end, 1)))
            *candidate_end = first.end;
        return SM_DONE;
    }

    size_t until = MAX(current_end, first.end);
    struct error_counts current_errors = count_errors(current, view, 0, until, SIZE_MAX);
    struct error_counts candidate_errors =
        count_errors(candidate, view, 0, until, get_penalty(current_errors));
    if ((current_errors.is_truncated || candidate_errors.is_truncated) && may_grow)
        return SM_MORE;
    if (!candidate_errors.has_malformed &&
        get_penalty(candidate_errors) < get_penalty(current_errors))
        *candidate_end = first.end;
    return SM_DONE;
}

enum sm_verdict sm_csv_check_row_quoting(struct sm_parser *parser,
                                         const struct sm_csv_dialect *dialect,
                                         struct sm_window window, size_t *used, bool *is_open)
{
    struct sm_csv_dialect candidates[MAX_CANDIDATES];
    size_t count =
        list_candidates(parser->options, dialect, sm_slice(window, 0, *used), candidates);

    /* The first pass tries the candidates that can replace the row end without an error. */
    for (size_t attempt = 0; attempt < 2 * count; attempt++) {
        struct sm_csv_dialect candidate = candidates[attempt % count];
        size_t end = 0;

        if (have_same_options(dialect->quoting, candidate.quoting) != (attempt < count))
            continue;
        if (compare_row(dialect, &candidate, window, *used, *is_open, &end) == SM_MORE)
            return SM_MORE;
        if (end && attempt >= count)
            return reject_row(parser, dialect->quoting, candidate.quoting);
        if (end) {
            *used = end;
            *is_open = false;
            break;
        }
    }
    return SM_DONE;
}
