#include "info/display_text.h"

#include <stdio.h>
#include <unictype.h>
#include <unistr.h>
#include <uniwidth.h>

/* How one character, or one invalid byte, is displayed. */
struct glyph {
    char text[16];
    size_t width;
};

static bool is_printable(ucs4_t character)
{
    if (character < 0x80)
        return character >= ' ' && character != 0x7f;
    return uc_is_print(character) && !uc_is_property_bidi_control(character);
}

/* Consumes the first character of `*rest`, which is not empty. */
static struct glyph take_glyph(struct sm_bytes *rest)
{
    static const char named[] = {'\t', '\n', '\r'};
    struct glyph glyph = {};
    ucs4_t character = 0;
    int size = u8_mbtoucr(&character, (const uint8_t *)rest->data, rest->size);
    const char *name = memchr(named, rest->data[0], sizeof named);

    if (size > 0 && is_printable(character)) {
        int width = character < 0x80 ? 1 : uc_width(character, "UTF-8");

        memcpy(glyph.text, rest->data, (size_t)size);
        glyph.width = (size_t)MAX(width, 0);
    } else {
        if (name)
            (void)snprintf(glyph.text, sizeof glyph.text, "\\%c", "tnr"[name - named]);
        else if (size <= 1)
            (void)snprintf(glyph.text, sizeof glyph.text, "\\x%02x", (uint8_t)rest->data[0]);
        else
            (void)snprintf(glyph.text, sizeof glyph.text,
                           character > 0xffff ? "\\U%08x" : "\\u%04x", (unsigned)character);
        glyph.width = strlen(glyph.text);
    }
    size = MAX(size, 1);
    *rest = (struct sm_bytes){rest->data + size, rest->size - (size_t)size};
    return glyph;
}

size_t sm_get_display_width(struct sm_bytes text, size_t max_width)
{
    size_t width = 0;

    while (text.size && width <= max_width)
        width += take_glyph(&text).width;
    return width;
}

size_t sm_append_display_text(struct sm_buffer *out, struct sm_bytes text, size_t max_width)
{
    bool is_truncated = sm_get_display_width(text, max_width) > max_width;
    size_t width = is_truncated;

    if (!max_width)
        return 0;
    while (text.size) {
        struct glyph glyph = take_glyph(&text);

        if (width + glyph.width > max_width)
            break;
        sm_buffer_add(out, glyph.text, strlen(glyph.text));
        width += glyph.width;
    }
    sm_buffer_printf(out, "%s", is_truncated ? SM_ELLIPSIS : "");
    return width;
}

struct sm_bytes sm_get_display_suffix(struct sm_bytes text, size_t max_width)
{
    for (size_t width = sm_get_display_width(text, SIZE_MAX); width > max_width;)
        width -= take_glyph(&text).width;
    return text;
}
