#include "format/schema/value_text.h"

#include "codec/endian.h"

#include <stdio.h>
#include <time.h>

enum { MAX_DECIMAL_SIZE = 16, MAX_DECIMAL_DIGITS = 39, MAX_HEX_SIZE = 2048 };

/* Uses the lowest precision, from 6 digits, that parses to the same value. */
void sm_append_stored_float(struct sm_buffer *out, struct sm_bytes bytes)
{
    bool is_single = bytes.size == sizeof(float);
    double value = sm_load_little_endian_float(bytes.data, bytes.size);
    char text[32];

    for (int precision = is_single ? 6 : 15; precision <= 17; precision++) {
        (void)snprintf(text, sizeof text, "%.*g", precision, value);
        if ((is_single ? strtof(text, nullptr) : strtod(text, nullptr)) == value)
            break;
    }
    sm_buffer_printf(out, "%s", text);
}

void sm_append_hex(struct sm_buffer *out, struct sm_bytes bytes)
{
    for (size_t i = 0; i < MIN(bytes.size, MAX_HEX_SIZE); i++)
        sm_buffer_printf(out, "%02x", (uint8_t)bytes.data[i]);
}

void sm_append_decimal(struct sm_buffer *out, struct sm_bytes unscaled, int64_t scale)
{
    bool is_negative = unscaled.size && unscaled.data[0] & 0x80;
    __extension__ unsigned __int128 value = 0;
    char digits[MAX_DECIMAL_DIGITS + 2];
    char *start = digits + sizeof digits;

    if (unscaled.size > MAX_DECIMAL_SIZE || scale < 0 || scale >= MAX_DECIMAL_DIGITS) {
        sm_buffer_printf(out, SM_UNDECODED_VALUE);
        return;
    }
    for (size_t i = 0; i < unscaled.size; i++)
        value = value << 8 | (uint8_t)(is_negative ? ~unscaled.data[i] : unscaled.data[i]);
    value += is_negative;
    for (int64_t position = 0; value || position <= scale; position++, value /= 10) {
        if (position && position == scale)
            *--start = '.';
        *--start = (char)('0' + (int)(value % 10));
    }
    sm_buffer_printf(out, "%s%.*s", is_negative ? "-" : "", (int)(digits + sizeof digits - start),
                     start);
}

void sm_append_time(struct sm_buffer *out, int64_t ticks, int digit_count, enum sm_time_parts parts)
{
    int64_t ticks_per_second = 1;
    struct tm fields;

    for (int i = 0; i < digit_count; i++)
        ticks_per_second *= 10;
    int64_t fraction = (ticks % ticks_per_second + ticks_per_second) % ticks_per_second;
    time_t seconds = ticks / ticks_per_second - (ticks % ticks_per_second < 0);

    if (!gmtime_r(&seconds, &fields)) {
        sm_buffer_printf(out, "%" PRId64, ticks);
        return;
    }
    if (parts & SM_DATE)
        sm_buffer_printf(out, "%04ld-%02d-%02d%s", fields.tm_year + 1900L, fields.tm_mon + 1,
                         fields.tm_mday, parts & SM_TIME_OF_DAY ? " " : "");
    if (parts & SM_TIME_OF_DAY)
        sm_buffer_printf(out, "%02d:%02d:%02d", fields.tm_hour, fields.tm_min, fields.tm_sec);
    if (fraction)
        sm_buffer_printf(out, ".%0*" PRId64, digit_count, fraction);
}

void sm_append_date(struct sm_buffer *out, int32_t days)
{
    sm_append_time(out, days * INT64_C(86400), 0, SM_DATE);
}
