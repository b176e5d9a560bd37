/* Tokenizing helpers for struct sm_bytes. */
#pragma once

#include "format/common/window.h"

#include <strings.h>

static inline struct sm_bytes sm_bytes_from(struct sm_bytes text, size_t start)
{
    return (struct sm_bytes){text.data + start, text.size - start};
}

/* Returns what follows the last `separator`, or all of `text`. */
static inline struct sm_bytes sm_bytes_after_last(struct sm_bytes text, char separator)
{
    const char *found = text.size ? memrchr(text.data, separator, text.size) : nullptr;

    return sm_bytes_from(text, found ? (size_t)(found + 1 - text.data) : 0);
}

/* Returns what precedes the first `end`, or all the text, and moves `*rest` past it. */
static inline struct sm_bytes sm_take_until(struct sm_bytes *rest, char end)
{
    const char *found = rest->size ? memchr(rest->data, end, rest->size) : nullptr;
    struct sm_bytes taken = {rest->data, found ? (size_t)(found - rest->data) : rest->size};

    *rest = sm_bytes_from(*rest, taken.size + (found != nullptr));
    return taken;
}

/* Returns what follows the first `count` TAB-separated fields of `line`. */
static inline struct sm_bytes sm_skip_fields(struct sm_bytes line, size_t count)
{
    while (count--)
        sm_take_until(&line, '\t');
    return line;
}

/* Moves `*rest` past the prefix, if it starts with it. */
static inline bool sm_take_prefix(struct sm_bytes *rest, const char *prefix)
{
    bool found = sm_has_prefix(*rest, prefix);

    if (found)
        *rest = sm_bytes_from(*rest, strlen(prefix));
    return found;
}

/* Returns the first occurrence of `part` in `text`, or null. */
static inline const char *sm_find_bytes(struct sm_bytes text, struct sm_bytes part)
{
    return part.size == 1 ? memchr(text.data, part.data[0], text.size)
                          : memmem(text.data, text.size, part.data, part.size);
}

static inline bool sm_contains(struct sm_bytes text, const char *part)
{
    return memmem(text.data, text.size, part, strlen(part));
}

/* As sm_take_prefix, for the first of the '|'-separated `prefixes` that matches. */
static inline bool sm_take_any_prefix(struct sm_bytes *rest, const char *prefixes)
{
    for (struct sm_bytes list = sm_bytes_of(prefixes); list.size;) {
        struct sm_bytes prefix = sm_take_until(&list, '|');

        if (sm_starts_with(*rest, prefix)) {
            *rest = sm_bytes_from(*rest, prefix.size);
            return true;
        }
    }
    return false;
}

static inline bool sm_starts_with_any(struct sm_bytes text, const char *prefixes)
{
    return sm_take_any_prefix(&text, prefixes);
}

static inline bool sm_equals_ignoring_case(struct sm_bytes text, const char *string)
{
    return text.size == strlen(string) && strncasecmp(text.data, string, text.size) == 0;
}

/* Returns the position, from 1, of `word` among the space-separated `words`, in any letter case; or
 * 0. */
static inline size_t sm_find_word(const char *words, struct sm_bytes word)
{
    struct sm_bytes rest = sm_bytes_of(words);

    for (size_t position = 1; rest.size; position++) {
        struct sm_bytes listed = sm_take_until(&rest, ' ');

        if (listed.size == word.size && strncasecmp(listed.data, word.data, word.size) == 0)
            return position;
    }
    return 0;
}

static inline bool sm_is_space(int byte)
{
    return byte == ' ' || byte == '\t' || byte == '\n' || byte == '\r';
}

/* Returns the first offset from `at` whose byte is not whitespace, or window.size. */
static inline size_t sm_skip_spaces(struct sm_window window, size_t at)
{
    while (at < window.size && sm_is_space(window.data[at]))
        at++;
    return at;
}

static inline struct sm_bytes sm_trim_end(struct sm_bytes text)
{
    while (text.size && sm_is_space(text.data[text.size - 1]))
        text.size--;
    return text;
}

static inline struct sm_bytes sm_trim(struct sm_bytes text)
{
    text = sm_trim_end(text);
    while (text.size && sm_is_space(text.data[0]))
        text = sm_bytes_from(text, 1);
    return text;
}

/* Parses `text` into `*number`. Returns false unless it is 1 to 18 decimal digits. */
static inline bool sm_parse_digits(struct sm_bytes text, uint64_t *number)
{
    *number = 0;
    for (size_t at = 0; at < text.size; at++) {
        if (text.data[at] < '0' || text.data[at] > '9' || at == 18)
            return false;
        *number = *number * 10 + (uint64_t)(text.data[at] - '0');
    }
    return text.size > 0;
}
