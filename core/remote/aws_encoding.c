#include "remote/aws_encoding.h"

#include <ctype.h>
#include <time.h>

void sm_percent_encode(struct sm_buffer *out, const char *text, const char *safe_characters)
{
    static const char unreserved[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-._~";

    for (; *text; text++) {
        if (strchr(unreserved, *text) || strchr(safe_characters, *text))
            sm_buffer_add(out, text, 1);
        else
            sm_buffer_printf(out, "%%%02X", (unsigned char)*text);
    }
    sm_buffer_printf(out, "%s", "");
}

bool sm_percent_decode(char *text)
{
    char *out = text;

    for (; *text; out++) {
        if (*text == '%' && isxdigit((unsigned char)text[1]) && isxdigit((unsigned char)text[2])) {
            *out = (char)strtol((char[]){text[1], text[2], '\0'}, nullptr, 16);
            text += 3;
        } else {
            *out = *text == '+' ? ' ' : *text;
            text++;
        }
        if (!*out)
            return false;
    }
    *out = '\0';
    return true;
}

int64_t sm_parse_timestamp(const char *text)
{
    struct tm fields = {}, zone = {};
    const char *rest = strptime(text, "%Y-%m-%d", &fields);

    if (!rest || !*rest || !(rest = strptime(rest + 1, "%H:%M:%S", &fields)))
        return -1;
    rest += strspn(rest, ".0123456789");
    if (*rest && strcmp(rest, "UTC") != 0 && !strptime(rest, "%z", &zone))
        return -1;
    return timegm(&fields) - zone.tm_gmtoff;
}
