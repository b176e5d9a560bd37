/* Shared code of line-oriented formats: encodings, line terminators and the line reader. */
#pragma once

#include "format/common/string_util.h"

/* layout.state[0] holds these flags. Formats made of lines may use the other words. */
enum {
    SM_CR_ENDS = 1, /* a CR ends a line even with no LF after it */
    SM_UTF16_LE = 2,
    SM_UTF16_BE = 4,
    SM_UTF16 = SM_UTF16_LE | SM_UTF16_BE,
};

static inline unsigned sm_get_line_style(const struct sm_layout *layout)
{
    return (unsigned)layout->state[0];
}

/* A character is a byte, or two in UTF-16. */
static inline size_t sm_get_char_size(unsigned style)
{
    return style & SM_UTF16 ? 2 : 1;
}

static inline int sm_get_char_at(unsigned style, const char *data)
{
    const unsigned char *bytes = (const unsigned char *)data;

    if (!(style & SM_UTF16))
        return bytes[0];
    return style & SM_UTF16_LE ? bytes[1] << 8 | bytes[0] : bytes[0] << 8 | bytes[1];
}

enum { SM_NO_CHAR = -2 }; /* unlike any character, and unlike SM_NO_BYTE */

static inline int sm_char_peek(unsigned style, struct sm_window window, size_t at)
{
    return at + sm_get_char_size(style) <= window.size ? sm_get_char_at(style, window.data + at)
                                                       : SM_NO_CHAR;
}

/* Returns the first offset from `at` whose byte is neither CR nor LF. Not for UTF-16. */
static inline size_t sm_skip_empty_lines(struct sm_window window, size_t at)
{
    while (at < window.size && (window.data[at] == '\n' || window.data[at] == '\r'))
        at++;
    return at;
}

/* Returns SM_UTF16_LE, SM_UTF16_BE or 0, according to the BOM of `head`. Sets `*bom_size`. */
unsigned sm_read_bom(struct sm_window head, size_t *bom_size);

static inline bool sm_is_utf16(struct sm_window head)
{
    return sm_read_bom(head, &(size_t){});
}

static inline bool sm_ends_with_char(unsigned style, struct sm_bytes text, int character)
{
    size_t width = sm_get_char_size(style);

    return text.size >= width && (text.size & (width - 1)) == 0 &&
           sm_get_char_at(style, text.data + text.size - width) == character;
}

/* Drops the line terminator, if there is one, from the end of `text`. */
static inline struct sm_bytes sm_line_trim(unsigned style, struct sm_bytes text)
{
    bool lf = sm_ends_with_char(style, text, '\n');

    if (lf)
        text.size -= sm_get_char_size(style);
    if ((lf || style & SM_CR_ENDS) && sm_ends_with_char(style, text, '\r'))
        text.size -= sm_get_char_size(style);
    return text;
}

struct sm_line {
    size_t end;  /* of its text */
    size_t next; /* past its line terminator */
};

/* Returns the size of the first line of `text` with its terminator, or 0 if the line is
 * incomplete. */
size_t sm_line_measure(unsigned style, struct sm_bytes text);

/* Fills `*line` for the line at `start`. Returns false if `window` ends before the line does. */
[[gnu::always_inline]] static inline bool sm_line_find(unsigned style, struct sm_window window,
                                                       size_t start, struct sm_line *line)
{
    if (style) {
        size_t size = sm_line_measure(style, sm_slice(window, start, window.size));
        line->next = size ? start + size : window.size;
        line->end = start + sm_line_trim(style, sm_slice(window, start, line->next)).size;
        return size || window.last;
    }

    const char *lf = memchr(window.data + start, '\n', window.size - start);
    if (!lf) {
        line->end = line->next = window.size;
        return window.last;
    }
    size_t at = (size_t)(lf - window.data);
    line->end = at - (at > start && lf[-1] == '\r');
    line->next = at + 1;
    return true;
}

/* Returns whether a line starts at `at`, taking offset 0 for a line's start. Not for UTF-16. */
static inline bool sm_is_line_start(unsigned style, struct sm_window window, size_t at)
{
    return !at || window.data[at - 1] == '\n' ||
           (style & SM_CR_ENDS && window.data[at - 1] == '\r');
}

/* Returns the first offset from `at` where a line starts with `prefix`, or window.size. It searches
 * for `prefix` and not for line ends, so it is fast where that is rare. Not for UTF-16. */
static inline size_t sm_find_prefixed_line(unsigned style, struct sm_window window, size_t at,
                                           struct sm_bytes prefix)
{
    for (; at < window.size; at++) {
        const char *found = sm_find_bytes(sm_slice(window, at, window.size), prefix);

        if (!found)
            break;
        at = (size_t)(found - window.data);
        if (sm_is_line_start(style, window, at))
            return at;
    }
    return window.size;
}

/* Takes a line of a header or a probe, and returns it without its LF, CRLF or CR. */
struct sm_bytes sm_take_line(struct sm_bytes *rest);

/* Returns the byte that ends the lines of `head`, for detection before there is a layout: CR if it
 * has no LF, and otherwise LF. */
char sm_guess_line_end(const struct sm_format_options *options, struct sm_bytes head);

/* Returns a hash of `line` that ignores its terminator and surrounding whitespace. */
uint64_t sm_hash_line(struct sm_bytes line);

enum sm_line_end { SM_END_LF, SM_END_CRLF, SM_END_CR };

/* Stores the line terminator `end` in parser->layout, whose encoding must already be set. */
void sm_lines_set_end(struct sm_parser *parser, enum sm_line_end end);

/* If the file is UTF-16, replaces `*text`, at window offset `at`, with a UTF-8 copy from
 * parser->allocate. Returns SM_DONE, or SM_FAILED if `*text` is invalid. */
enum sm_verdict sm_convert_to_utf8(struct sm_parser *parser, size_t at, struct sm_bytes *text);

/* Emits the UTF-16 `value` as a UTF-8 record. Returns SM_DONE or SM_FAILED. */
enum sm_verdict sm_utf16_emit(struct sm_parser *parser, struct sm_bytes value);

/* Emits the first `size` bytes of the window as a record keyed by its offset. */
static inline enum sm_verdict sm_lines_emit(struct sm_parser *parser, struct sm_window window,
                                            size_t size)
{
    if (sm_get_line_style(parser->layout) & SM_UTF16 && !parser->counting)
        return sm_utf16_emit(parser, sm_slice(window, 0, size));
    return parser->emit(parser, 0, SM_OFFSET_KEY, sm_slice(window, 0, size));
}

/* The line reader: the callbacks of struct sm_format, as splitmount_format.h specifies them. */
enum sm_verdict sm_lines_parse_header(struct sm_parser *parser, struct sm_window window);
enum sm_verdict sm_lines_sync(struct sm_parser *parser, struct sm_window window, size_t *offset);
enum sm_verdict sm_lines_next(struct sm_parser *parser, struct sm_window window, size_t *used);
size_t sm_lines_skip(struct sm_parser *parser, struct sm_window window, uint64_t max_records);
size_t sm_lines_list(struct sm_parser *parser, struct sm_window window, uint32_t *ends);

/* As sm_lines_parse_header, for formats that are never UTF-16. Unless --header is given, the
 * leading lines that start with one of `prefixes` (prefixes separated by '|') are the header, with
 * any empty lines above them. */
enum sm_verdict sm_lines_read_prefixed_header(struct sm_parser *parser, struct sm_window window,
                                              const char *prefixes);
