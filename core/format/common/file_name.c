#include "format/common/file_name.h"

#include "codec/codec.h"
#include "format/common/rules.h"
#include "format/common/string_util.h"

#include <ctype.h>

/* Fewer digits are a part of the extension, as in .gff3 and .utf16. */
enum { MIN_UNSEPARATED_DIGITS = 3 };

#define SERIAL_BYTES "0123456789-_:+TZ"

static size_t count_digits(struct sm_bytes text)
{
    size_t count = 0;

    while (count < text.size && isdigit((unsigned char)text.data[count]))
        count++;
    return count;
}

/* A number, a date or a time: 2, 2027-01-01T10:00Z, 0_0_0, 0000_part_00. */
static bool is_serial(struct sm_bytes text)
{
    if (!count_digits(text))
        return false;
    while (text.size) {
        if (sm_take_prefix(&text, "_part_"))
            continue;
        if (!strchr(SERIAL_BYTES, text.data[0]))
            return false;
        text = sm_bytes_from(text, 1);
    }
    return true;
}

/* Returns the size of `text`, which follows a dot, without any serial suffix. */
static size_t measure_extension(struct sm_bytes text)
{
    for (size_t at = 0; at < text.size; at++) {
        struct sm_bytes rest = sm_bytes_from(text, at);
        bool is_separated = sm_take_prefix(&rest, "-") || sm_take_prefix(&rest, "_") || at == 0;

        if ((is_separated || count_digits(rest) >= MIN_UNSEPARATED_DIGITS) && is_serial(rest))
            return at;
    }
    return text.size;
}

struct sm_name sm_split_name(struct sm_bytes name)
{
    name.size -= sm_measure_codec_extension(name);
    for (size_t end = name.size; end > 1;) {
        const char *dot = memrchr(name.data + 1, '.', end - 1);
        if (!dot)
            break;

        size_t start = (size_t)(dot - name.data);
        size_t size = measure_extension((struct sm_bytes){dot + 1, end - start - 1});
        if (size && !sm_measure_codec_extension((struct sm_bytes){name.data, start + 1 + size}))
            return (struct sm_name){{name.data, start}, {dot, 1 + size}};
        end = start;
    }
    return (struct sm_name){name, {name.data + name.size, 0}};
}

/* A fast filter before sm_split_name. Returns false if `name` has one dot and no serial suffix,
 * or if no letter after a dot starts one of `extensions`. */
static bool can_have_inner_extension(struct sm_bytes name, const char *extensions)
{
    sm_take_until(&name, '.');
    if (!extensions || !name.size ||
        (!memchr(name.data, '.', name.size) && !strchr(SERIAL_BYTES, name.data[name.size - 1])))
        return false;
    for (; name.size; sm_take_until(&name, '.'))
        if (strstr(extensions, (char[]){'.', (char)tolower((unsigned char)name.data[0]), '\0'}))
            return true;
    return false;
}

bool sm_has_extension(const struct sm_parser *parser, const char *extensions)
{
    if (sm_match_extension(parser->name, extensions))
        return true;
    if (!sm_get_rules(parser->options).finds_inner_extensions ||
        !can_have_inner_extension(parser->name, extensions))
        return false;

    struct sm_name parts = sm_split_name(parser->name);
    return sm_match_extension(
        (struct sm_bytes){parts.stem.data, parts.stem.size + parts.extension.size}, extensions);
}
