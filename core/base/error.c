#include "base/error.h"

#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistr.h>

/* Returns the length of the printable character at `text`, or 0 if its first byte needs escaping.
 */
static size_t get_printable_size(const char *text)
{
    ucs4_t character = 0;
    int size = u8_strmbtouc(&character, (const uint8_t *)text);
    bool control = character < 0x20 || (character >= 0x7f && character < 0xa0);
    return size <= 0 || control || character == '\\' ? 0 : (size_t)size;
}

const char *sm_escape(char *out, size_t out_size, const char *text)
{
    static const char named[] = "\\\t\n\r";
    static const char ellipsis[] = "...";
    size_t used = 0;

    while (*text) {
        char escaped[5];
        const char *piece = text;
        size_t size = get_printable_size(text);
        if (size) {
            text += size;
        } else {
            const char *name = strchr(named, *text);
            size = (size_t)(name ? snprintf(escaped, sizeof escaped, "\\%c", "\\tnr"[name - named])
                                 : snprintf(escaped, sizeof escaped, "\\x%02x", (uint8_t)*text));
            piece = escaped;
            text++;
        }
        if (used + size + sizeof ellipsis > out_size) {
            (void)snprintf(out + used, out_size - used, "%s", ellipsis);
            return out;
        }
        memcpy(out + used, piece, size);
        used += size;
    }
    out[used] = '\0';
    return out;
}

void sm_error_set(struct sm_error *err, int code, const char *path, const char *format, ...)
{
    /* Formatted in a temporary, so that the old message may be one of the arguments. */
    struct sm_error formatted = {.code = code};
    size_t used = 0;
    va_list arguments;

    if (path)
        used =
            (size_t)snprintf(formatted.message, sizeof formatted.message, "%s: ", SM_ESCAPED(path));
    va_start(arguments, format);
    (void)vsnprintf(formatted.message + used, sizeof formatted.message - used, format, arguments);
    va_end(arguments);
    *err = formatted;
}

void sm_error_from_errno(struct sm_error *err, const char *path, const char *action)
{
    int code = errno;
    char text[128];

    /* EINVAL is reserved for usage errors. */
    sm_error_set(err, code == EINVAL ? EIO : code, path, "cannot %s: %s", action,
                 strerror_r(code, text, sizeof text));
}

struct sm_error *sm_error_copy(const struct sm_error *err)
{
    struct sm_error *copy = malloc(sizeof *copy);

    if (copy)
        *copy = *err;
    return copy;
}

void sm_error_store_first(struct sm_error *_Atomic *slot, const struct sm_error *err)
{
    struct sm_error *none = nullptr;
    struct sm_error *copy = *slot ? nullptr : sm_error_copy(err);

    if (!atomic_compare_exchange_strong(slot, &none, copy))
        free(copy);
}

const char *sm_format_size(char out[SM_READABLE_SIZE_BYTES], uint64_t bytes)
{
    static const char *const suffixes[] = {"B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
    double amount = (double)bytes;
    size_t power = 0;

    for (; amount >= 1023.95; power++) /* more would be rounded to 1024.0 */
        amount /= 1024;
    (void)snprintf(out, SM_READABLE_SIZE_BYTES, "%.*f %s", power > 0, amount, suffixes[power]);
    return out;
}
