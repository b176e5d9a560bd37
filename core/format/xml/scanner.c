#include "format/xml/scanner.h"

#include "format/common/simd_masks.h"
#include "format/common/string_util.h"

/* The longest prefix needed to identify a kind of markup. */
#define CDATA "<![CDATA["

static const bool ends_name[256] = {
    [0] = true,   [' '] = true, ['\t'] = true, ['\n'] = true, ['\r'] = true, ['/'] = true,
    ['>'] = true, ['<'] = true, ['"'] = true,  ['\''] = true, ['='] = true,
};

/* Moves `cursor` past the first `delimiter` from `at`. */
static enum sm_verdict skip_past_delimiter(struct sm_xml_cursor *cursor, size_t at,
                                           const char *delimiter)
{
    struct sm_window window = cursor->window;
    const char *found = memmem(window.data + at, window.size - at, delimiter, strlen(delimiter));

    if (!found)
        return SM_MORE;
    cursor->at = (size_t)(found - window.data) + strlen(delimiter);
    return SM_DONE;
}

/* A DOCTYPE is read up to its [, and the declarations within it one by one, like those outside. */
static enum sm_verdict skip_declaration(struct sm_xml_cursor *cursor)
{
    struct sm_window window = cursor->window;
    char quote = 0;

    for (size_t at = cursor->at; at < window.size; at++) {
        char byte = window.data[at];

        if (quote ? byte == quote : byte == '"' || byte == '\'') {
            quote ^= byte;
        } else if (!quote && (byte == '>' || byte == '[')) {
            cursor->at = at + 1;
            return SM_DONE;
        }
    }
    return SM_MORE;
}

/* Skips markup that starts with <! or <?. */
static enum sm_verdict skip_special_markup(struct sm_xml_cursor *cursor)
{
    struct sm_bytes rest = sm_slice(cursor->window, cursor->at, cursor->window.size);

    if (rest.data[1] == '?')
        return skip_past_delimiter(cursor, cursor->at + strlen("<?"), "?>");
    if (sm_has_prefix(rest, "<!--"))
        return skip_past_delimiter(cursor, cursor->at + strlen("<!--"), "-->");
    if (sm_has_prefix(rest, CDATA))
        return skip_past_delimiter(cursor, cursor->at + strlen(CDATA), "]]>");
    return skip_declaration(cursor);
}

enum sm_verdict sm_xml_skip_misc(struct sm_xml_cursor *cursor)
{
    struct sm_window window = cursor->window;

    while ((cursor->at = sm_skip_spaces(window, cursor->at)) < window.size) {
        struct sm_bytes rest = sm_slice(window, cursor->at, window.size);

        if (sm_starts_with(sm_bytes_of(CDATA), rest))
            return SM_MORE;
        if (!sm_starts_with_any(rest, "<!|<?") || sm_has_prefix(rest, CDATA))
            return SM_DONE;
        if (skip_special_markup(cursor) == SM_MORE)
            return SM_MORE;
    }
    return SM_END;
}

/* Returns the tag's '>' or an unexpected '<', or null if neither is before `end`. */
SM_ALWAYS_INLINE const char *skip_attributes(const char *at, const char *end)
{
    for (; at < end; at++) {
        if (*at == '>' || *at == '<')
            return at;
        if ((*at == '"' || *at == '\'') && !(at = memchr(at + 1, *at, (size_t)(end - at - 1))))
            break;
    }
    return nullptr;
}

enum sm_verdict sm_xml_read_tag(struct sm_xml_cursor *cursor, struct sm_xml_tag *tag)
{
    const char *data = cursor->window.data;
    const char *end = data + cursor->window.size;
    const char *at = nullptr;

    for (;;) {
        at = memchr(data + cursor->at, '<', cursor->window.size - cursor->at);
        if (!at || at + 1 == end)
            return SM_MORE;
        tag->start = (size_t)(at - data);
        if (at[1] != '!' && at[1] != '?')
            break;
        cursor->at = tag->start;
        if (skip_special_markup(cursor) == SM_MORE)
            return SM_MORE;
    }

    bool closes = at[1] == '/';
    const char *name = at + 1 + closes;
    for (at = name; at < end && !ends_name[(unsigned char)*at];)
        at++;
    tag->name = (struct sm_bytes){name, (size_t)(at - name)};
    if (at < end && at == name)
        return sm_xml_fail(cursor, tag->start, "a '<' starts no tag");
    at = skip_attributes(at, end);
    if (!at)
        return SM_MORE;
    if (*at == '<')
        return sm_xml_fail(cursor, tag->start, "a tag has no '>'");
    tag->kind = closes ? SM_XML_END : at[-1] == '/' ? SM_XML_EMPTY : SM_XML_START;
    cursor->at = (size_t)(at + 1 - data);
    return SM_DONE;
}

#ifdef __x86_64__
SM_ALWAYS_INLINE unsigned match_16_bytes(const char *bytes, __m128i expected)
{
    return (unsigned)_mm_movemask_epi8(
        _mm_cmpeq_epi8(_mm_loadu_si128((const __m128i_u *)bytes), expected));
}

/* Fast path for a tag at `at` with a short alphabetic name and no attributes: updates `stack`
 * and returns the tag's size, or else 0. At least 18 bytes must be readable at `at`. */
SM_ALWAYS_INLINE size_t read_simple_tag(const char *at, struct sm_xml_stack *stack)
{
    if (at[1] == '/') {
        struct sm_bytes open = stack->names[stack->depth - 1];
        unsigned same = match_16_bytes(at + 2, _mm_loadu_si128((const __m128i_u *)open.data));

        if (open.size >= 16 || ~same & ((1U << open.size) - 1) || at[2 + open.size] != '>')
            return 0;
        stack->depth--;
        return open.size + strlen("</>");
    }
    __m128i name = _mm_loadu_si128((const __m128i_u *)(at + 1));
    size_t size = (size_t)__builtin_ctz(
        (unsigned)_mm_movemask_epi8(_mm_cmplt_epi8(name, _mm_set1_epi8('A'))) | 1U << 16);

    if (!size || at[1 + size] != '>' || stack->depth == SM_XML_MAX_DEPTH)
        return 0;
    stack->names[stack->depth++] = (struct sm_bytes){at + 1, size};
    return size + strlen("<>");
}

/* Skips text and attribute-free tags. Stops before any other markup, or near the window's
 * end. */
SM_ALWAYS_INLINE void skip_simple_tags(struct sm_xml_cursor *cursor, struct sm_xml_stack *stack)
{
    const __m128i opening = _mm_set1_epi8('<');
    const char *data = cursor->window.data;
    for (size_t block = cursor->at; cursor->window.size - block >= (size_t)2 * SM_BLOCK_SIZE;
         block += SM_BLOCK_SIZE) {
        uint64_t found = 0;

        for (size_t part = 0; part < SM_BLOCK_SIZE; part += 16)
            found |= (uint64_t)match_16_bytes(data + block + part, opening) << part;
        for (; found; found &= found - 1) {
            size_t at = block + (size_t)__builtin_ctzll(found);
            size_t size = read_simple_tag(data + at, stack);

            cursor->at = at + size;
            if (!size || !stack->depth)
                return;
        }
    }
}
#else
#define skip_simple_tags(cursor, stack) (void)0
#endif

/* Flattened, because a call costs as much as reading a short tag. */
[[gnu::flatten]] enum sm_verdict sm_xml_skip_content(struct sm_xml_cursor *cursor,
                                                     const struct sm_xml_tag *tag)
{
    struct sm_xml_stack stack; /* too large to clear for each record */

    stack.depth = 0;

    enum sm_verdict status = sm_xml_update_stack(cursor, &stack, tag);
    for (struct sm_xml_tag inner; status == SM_DONE && stack.depth;) {
        skip_simple_tags(cursor, &stack);
        if (!stack.depth)
            break;
        status = sm_xml_read_tag(cursor, &inner);
        if (status == SM_DONE)
            status = sm_xml_update_stack(cursor, &stack, &inner);
    }
    return status;
}

enum sm_verdict sm_xml_guess_boundary(struct sm_parser *, struct sm_window window, size_t *offset)
{
    const char *tag_end = memchr(window.data, '>', window.size);

    if (!tag_end)
        return sm_sync_missed(window, 0, offset);
    *offset = (size_t)(tag_end + 1 - window.data);
    return SM_DONE;
}

bool sm_xml_is_named(struct sm_bytes name, struct sm_bytes expected)
{
    return sm_ends_with(name, expected) &&
           (name.size == expected.size || name.data[name.size - expected.size - 1] == ':');
}

bool sm_xml_is_listed(struct sm_bytes name, const char *names)
{
    for (struct sm_bytes rest = sm_bytes_of(names); rest.size;)
        if (sm_xml_is_named(name, sm_take_until(&rest, ' ')))
            return true;
    return false;
}
