/* The grammar is that of Python's csv module: a quote opens a field only at the start of the field,
 * and is literal anywhere else. row_scanner.c implements the same grammar with SIMD for one-byte
 * separators. */
#include "format/csv/tokenizer.h"

/* Returns the first offset from `at` whose byte may be a line terminator, or equals `first`,
 * `second` or `third`. In UTF-16, returns `at`. */
static size_t skip_text(unsigned style, struct sm_window window, size_t at, int first, int second,
                        int third)
{
    const unsigned char *bytes = (const unsigned char *)window.data;

    while (!(style & SM_UTF16) && at < window.size && bytes[at] > '\r' && bytes[at] != first &&
           bytes[at] != second && bytes[at] != third)
        at++;
    return at;
}

/* Advances `*at` from an opening quote to past the closing one. Returns false if `window` does not
 * contain the closing quote. */
static bool skip_quoted(const struct sm_csv_dialect *dialect, struct sm_window window, size_t *at)
{
    size_t width = sm_get_char_size(dialect->style);

    for (*at += width; *at + width <= window.size; *at += width) {
        int character = sm_get_char_at(dialect->style, window.data + *at);

        if (character != dialect->quoting.quote && character != dialect->quoting.escape)
            continue;
        *at += width;
        if (character == dialect->quoting.quote &&
            sm_char_peek(dialect->style, window, *at) != dialect->quoting.quote)
            return true;
    }
    return false;
}

/* Returns the size of the separator at `at`, or 0. */
static size_t measure_separator(const struct sm_csv_dialect *dialect, struct sm_window window,
                                size_t at)
{
    size_t width = sm_get_char_size(dialect->style);

    for (size_t i = 0; i < dialect->separator.size; i++)
        if (sm_char_peek(dialect->style, window, at + i * width) !=
            (unsigned char)dialect->separator.data[i])
            return 0;
    return dialect->separator.size * width;
}

/* Returns the size of the line terminator at `at`, or 0 if there is none or more input is
 * needed. */
static size_t measure_line_end(unsigned style, struct sm_window window, size_t at)
{
    size_t width = sm_get_char_size(style);
    int character = sm_char_peek(style, window, at);

    if (character != '\r')
        return character == '\n' ? width : 0;

    int after = sm_char_peek(style, window, at + width);
    if (after == '\n')
        return 2 * width;
    return style & SM_CR_ENDS && (after != SM_NO_CHAR || window.last) ? width : 0;
}

enum sm_verdict sm_csv_read_cell(const struct sm_csv_dialect *dialect, struct sm_window window,
                                 size_t start, struct sm_csv_cell *cell)
{
    size_t width = sm_get_char_size(dialect->style);
    int escape = dialect->quoting.escape_needs_quotes ? SM_NO_BYTE : dialect->quoting.escape;
    size_t at = start;

    while (dialect->quoting.skips_spaces && sm_char_peek(dialect->style, window, at) == ' ')
        at += width;

    bool quoted = sm_char_peek(dialect->style, window, at) == dialect->quoting.quote;
    *cell = (struct sm_csv_cell){
        .start = start, .end = window.size, .next = window.size, .ends_row = true};
    if (quoted && !skip_quoted(dialect, window, &at))
        return window.last ? SM_FAILED : SM_MORE;

    for (; at + width <= window.size; at += width) {
        if (!quoted) {
            at = skip_text(dialect->style, window, at, (unsigned char)dialect->separator.data[0],
                           dialect->quoting.quote, escape);
            if (at == window.size)
                break;
        }

        size_t line_end_size = measure_line_end(dialect->style, window, at);
        size_t delimiter_size =
            line_end_size ? line_end_size : measure_separator(dialect, window, at);
        int character = sm_get_char_at(dialect->style, window.data + at);

        if (delimiter_size) {
            cell->end = at;
            cell->next = at + delimiter_size;
            cell->ends_row = line_end_size > 0;
            return SM_DONE;
        }
        cell->has_stray_quote |= quoted || character == dialect->quoting.quote;
        cell->is_malformed |= quoted && character > ' ';
        if (character == escape) {
            at += width;
            cell->ends_in_escape = at + measure_line_end(dialect->style, window, at) == window.size;
        }
    }
    if (!window.last)
        return SM_MORE;
    return cell->ends_in_escape ? SM_FAILED : SM_DONE;
}

struct sm_bytes sm_csv_unquote_cell(const struct sm_csv_dialect *dialect, struct sm_bytes cell,
                                    struct sm_buffer *buffer)
{
    while (dialect->quoting.skips_spaces && cell.size && cell.data[0] == ' ')
        cell = (struct sm_bytes){cell.data + 1, cell.size - 1};

    const unsigned char *bytes = (const unsigned char *)cell.data;
    bool quoted = cell.size && bytes[0] == dialect->quoting.quote;

    if (dialect->quoting.escape == SM_NO_BYTE ||
        !memchr(bytes, dialect->quoting.escape, cell.size)) {
        if (!quoted)
            return cell;
        if (memchr(bytes + 1, dialect->quoting.quote, cell.size - 1) == bytes + cell.size - 1)
            return (struct sm_bytes){cell.data + 1, cell.size - 2};
    }

    char *out = sm_buffer_reserve(buffer, cell.size);
    for (size_t at = quoted; out && at < cell.size; at++) {
        bool is_last = at + 1 == cell.size;

        if (quoted && bytes[at] == dialect->quoting.quote) {
            quoted = !is_last && bytes[at + 1] == dialect->quoting.quote;
            if (!quoted)
                continue;
            at++;
        } else if (bytes[at] == dialect->quoting.escape && !is_last &&
                   (quoted || !dialect->quoting.escape_needs_quotes)) {
            at++;
        }
        out[buffer->size++] = cell.data[at];
    }
    return sm_buffer_get_bytes(buffer);
}
