#include "format/common/lines.h"

#include "format/common/row_scanner.h"
#include "format/common/rules.h"
#include "format/common/string_util.h"

#include <unistr.h>
#include <xxhash.h>

/* A file with no LF in this many leading bytes is treated as having none. */
constexpr size_t LINE_END_SEARCH_SIZE = 256 * SM_KIB;

unsigned sm_read_bom(struct sm_window head, size_t *bom_size)
{
    struct sm_bytes start = sm_window_bytes(head);
    bool utf32 = sm_starts_with(start, (struct sm_bytes){"\xff\xfe\0\0", 4});

    *bom_size = 2;
    if (sm_has_prefix(start, "\xff\xfe") && !utf32)
        return SM_UTF16_LE;
    if (sm_has_prefix(start, "\xfe\xff"))
        return SM_UTF16_BE;
    *bom_size = sm_has_prefix(start, "\xef\xbb\xbf") ? 3 : 0;
    return 0;
}

static size_t measure_utf16_line(unsigned style, struct sm_bytes text)
{
    for (size_t at = 0; at + 2 <= text.size; at += 2) {
        int character = sm_get_char_at(style, text.data + at);
        if (character == '\n' || (character == '\r' && style & SM_CR_ENDS && at + 4 <= text.size &&
                                  sm_get_char_at(style, text.data + at + 2) != '\n'))
            return at + 2;
    }
    return 0;
}

static struct sm_row_rules get_row_rules(unsigned style)
{
    return (struct sm_row_rules){.quoting = SM_NO_QUOTING, .cr_ends = style & SM_CR_ENDS};
}

size_t sm_line_measure(unsigned style, struct sm_bytes text)
{
    struct sm_row_rules rules = get_row_rules(style);

    return style & SM_UTF16 ? measure_utf16_line(style, text)
                            : sm_skip_rows(text, &rules, 1, &(uint64_t){});
}

uint64_t sm_hash_line(struct sm_bytes line)
{
    line = sm_trim(line);
    return XXH3_64bits(line.data, line.size);
}

struct sm_bytes sm_take_line(struct sm_bytes *rest)
{
    struct sm_bytes line = sm_take_until(&(struct sm_bytes){rest->data, rest->size}, '\n');

    line = sm_take_until(&line, '\r');
    *rest = sm_bytes_from(*rest, line.size);
    sm_take_prefix(rest, "\r");
    sm_take_prefix(rest, "\n");
    return line;
}

char sm_guess_line_end(const struct sm_format_options *options, struct sm_bytes head)
{
    return sm_get_rules(options).detects_cr_lines && !sm_contains(head, "\n") ? '\r' : '\n';
}

void sm_lines_set_end(struct sm_parser *parser, enum sm_line_end end)
{
    struct sm_layout *layout = parser->layout;
    unsigned encoding = sm_get_line_style(layout) & SM_UTF16;
    size_t width = sm_get_char_size(encoding);
    const char *crlf = !encoding ? "\r\n" : encoding == SM_UTF16_LE ? "\r\0\n\0" : "\0\r\0\n";

    layout->ending = (struct sm_bytes){end == SM_END_CR ? crlf : crlf + width, width};
    layout->terminator = end == SM_END_CRLF ? (struct sm_bytes){crlf, 2 * width} : layout->ending;
    layout->dialect = encoding | (end == SM_END_CR ? SM_CR_ENDS : 0);
    layout->state[0] =
        layout->dialect | (sm_get_rules(parser->options).reads_like_hadoop ? SM_CR_ENDS : 0);
}

/* Characters are counted from the end of `text`, because a tail can start in the middle of one. */
static bool has_char(unsigned style, struct sm_bytes text, int character)
{
    size_t width = sm_get_char_size(style);

    for (size_t at = text.size % width; at < text.size; at += width)
        if (sm_get_char_at(style, text.data + at) == character)
            return true;
    return false;
}

static enum sm_verdict find_line_end(struct sm_parser *parser, unsigned encoding,
                                     struct sm_window window)
{
    struct sm_window head = sm_window_limit(window, LINE_END_SEARCH_SIZE);
    enum sm_line_end end = SM_END_LF;
    struct sm_line line;

    if (!sm_line_find(encoding, head, 0, &line) && head.size < LINE_END_SEARCH_SIZE)
        return SM_MORE;
    if (line.next - line.end > sm_get_char_size(encoding))
        end = SM_END_CRLF;
    else if (line.next == line.end && !sm_get_rules(parser->options).reads_like_hadoop &&
             has_char(encoding, sm_window_bytes(head), '\r') &&
             !has_char(encoding, parser->tail, '\n'))
        end = SM_END_CR;
    sm_lines_set_end(parser, end);
    return SM_DONE;
}

enum sm_verdict sm_lines_parse_header(struct sm_parser *parser, struct sm_window window)
{
    struct sm_layout *layout = parser->layout;
    size_t bom_size = 0;
    unsigned encoding = sm_read_bom(window, &bom_size);

    if (encoding && sm_get_rules(parser->options).reads_like_hadoop) {
        encoding = 0;
        bom_size = 0;
    }
    layout->bom_size = encoding ? 0 : bom_size;
    layout->header_size = encoding ? bom_size : 0;
    layout->title_size = layout->header_size;
    layout->aligned = encoding != 0;
    layout->lead = sm_get_char_size(encoding);
    layout->state[0] = encoding;
    return find_line_end(parser, encoding, window);
}

enum sm_verdict sm_lines_read_prefixed_header(struct sm_parser *parser, struct sm_window window,
                                              const char *prefixes)
{
    struct sm_layout *layout = parser->layout;
    enum sm_verdict status = sm_lines_parse_header(parser, window);
    struct sm_line line;

    if (status != SM_DONE)
        return status;
    if (sm_get_line_style(layout) & SM_UTF16)
        return sm_reject(parser, 0, "this format cannot be UTF-16; convert the file to UTF-8");
    if (parser->options->header_records != SM_AUTO)
        return SM_DONE;

    for (size_t at = layout->bom_size; at < window.size; at = line.next) {
        struct sm_bytes rest = sm_slice(window, at, window.size);
        bool has_prefix = sm_starts_with_any(rest, prefixes);

        if (!has_prefix && rest.data[0] != '\r' && rest.data[0] != '\n')
            return window.last || rest.size >= strlen(prefixes) ? SM_DONE : SM_MORE;
        if (!sm_line_find(sm_get_line_style(layout), window, at, &line))
            return SM_MORE;
        if (has_prefix) {
            layout->title_size = layout->header_size ? layout->title_size : at;
            layout->columns_size = line.end - layout->title_size;
            layout->header_size = line.next;
        }
    }
    return window.last ? SM_DONE : SM_MORE;
}

enum sm_verdict sm_lines_sync(struct sm_parser *parser, struct sm_window window, size_t *offset)
{
    unsigned style = sm_get_line_style(parser->layout);
    size_t start = style & SM_UTF16 ? MIN(window.offset % 2, window.size) : 0;
    struct sm_line line;

    if (sm_line_find(style, window, start, &line)) {
        *offset = line.next;
        return SM_DONE;
    }
    /* A last character may be a CR, and half a character may follow it. */
    return sm_sync_missed(window, style ? 2 * sm_get_char_size(style) - 1 : 0, offset);
}

enum sm_verdict sm_convert_to_utf8(struct sm_parser *parser, size_t at, struct sm_bytes *text)
{
    unsigned style = sm_get_line_style(parser->layout);
    size_t count = text->size / 2;
    size_t size = 3 * count + 1;

    if (!(style & SM_UTF16))
        return SM_DONE;

    /* One block holds the code units in native byte order, then the result. */
    uint16_t *characters = parser->allocate(parser, count * sizeof *characters + size);
    if (!characters)
        return SM_FAILED;

    uint8_t *utf8 = (uint8_t *)(characters + count);
    for (size_t i = 0; i < count; i++)
        characters[i] = (uint16_t)sm_get_char_at(style, text->data + 2 * i);
    if (text->size % 2 || !u16_to_u8(characters, count, utf8, &size))
        return sm_reject(parser, at, "the text is not valid UTF-16");
    *text = (struct sm_bytes){(const char *)utf8, size};
    return SM_DONE;
}

enum sm_verdict sm_utf16_emit(struct sm_parser *parser, struct sm_bytes value)
{
    if (sm_convert_to_utf8(parser, 0, &value) != SM_DONE)
        return SM_FAILED;
    return parser->emit(parser, 0, SM_OFFSET_KEY, value);
}

enum sm_verdict sm_lines_next(struct sm_parser *parser, struct sm_window window, size_t *used)
{
    struct sm_line line;

    if (!sm_line_find(sm_get_line_style(parser->layout), window, 0, &line))
        return SM_MORE;
    *used = line.next;
    return sm_lines_emit(parser, window, line.end);
}

size_t sm_lines_skip(struct sm_parser *parser, struct sm_window window, uint64_t max_records)
{
    unsigned style = sm_get_line_style(parser->layout);
    struct sm_row_rules rules = get_row_rules(style);

    if (style & SM_UTF16)
        return 0;
    return sm_skip_rows(sm_window_bytes(window), &rules, max_records, &parser->count);
}

size_t sm_lines_list(struct sm_parser *parser, struct sm_window window, uint32_t *ends)
{
    unsigned style = sm_get_line_style(parser->layout);
    struct sm_row_rules rules = get_row_rules(style);

    return style & SM_UTF16 ? 0 : sm_list_rows(sm_window_bytes(window), &rules, ends);
}
