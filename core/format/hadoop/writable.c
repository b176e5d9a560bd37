#include "format/hadoop/writable.h"

#include "base/decimal.h"
#include "base/float_to_decimal.h"
#include "format/common/string_util.h"

#include <float.h>
#include <math.h>
#include <stdio.h>

/* Holds any 64-bit integer, and any double with its sign, point and exponent. */
enum { NUMBER_SIZE = 32 };

enum encoding { OPAQUE, NOTHING, STRING, BYTES, BOOLEAN, INTEGER, VARIABLE_INTEGER, REAL };

static const struct writable {
    const char *name;
    enum encoding encoding;
    size_t size;
} writables[] = {
    {"", OPAQUE, 0},
    {"NullWritable", NOTHING, 0},
    {"Text", STRING, 0},
    {"BytesWritable", BYTES, 0},
    {"BooleanWritable", BOOLEAN, 1},
    {"ByteWritable", INTEGER, 1},
    {"ShortWritable", INTEGER, 2},
    {"IntWritable", INTEGER, 4},
    {"LongWritable", INTEGER, 8},
    {"VIntWritable", VARIABLE_INTEGER, 0},
    {"VLongWritable", VARIABLE_INTEGER, 0},
    {"FloatWritable", REAL, 4},
    {"DoubleWritable", REAL, 8},
};

unsigned sm_get_writable_type(struct sm_bytes class_name)
{
    if (sm_take_prefix(&class_name, "org.apache.hadoop.io."))
        for (unsigned type = 0; type < SM_COUNT(writables); type++)
            if (sm_equals(class_name, writables[type].name))
                return type;
    return 0;
}

enum sm_verdict sm_render_hex(struct sm_parser *parser, struct sm_bytes *bytes)
{
    static const char digits[] = "0123456789abcdef";
    struct sm_bytes raw = *bytes;
    char *text = parser->allocate(parser, 3 * raw.size);

    if (!text)
        return SM_FAILED;
    for (size_t i = 0; i < raw.size; i++) {
        unsigned char byte = (unsigned char)raw.data[i];
        text[3 * i] = digits[byte >> 4];
        text[3 * i + 1] = digits[byte & 15];
        text[3 * i + 2] = ' ';
    }
    *bytes = (struct sm_bytes){text, raw.size ? 3 * raw.size - 1 : 0};
    return SM_DONE;
}

static struct sm_bytes print_integer(char text[NUMBER_SIZE], int64_t value)
{
    text[0] = '-';
    char *end =
        sm_write_decimal(text + (value < 0), value < 0 ? -(uint64_t)value : (uint64_t)value);
    return (struct sm_bytes){text, (size_t)(end - text)};
}

/* Finds the fewest digits that read back as `magnitude`, and returns the first one's exponent. */
static int find_digits(double magnitude, bool is_float, char digits[NUMBER_SIZE])
{
    struct sm_shortest_decimal shortest = sm_find_shortest_decimal(magnitude, is_float);
    char text[NUMBER_SIZE];

    /* Java takes the nearest two digits where one would do, which shows only in tiny numbers. */
    if (shortest.digits < 10 && magnitude > 0 && magnitude < (is_float ? FLT_MIN : DBL_MIN)) {
        (void)snprintf(text, sizeof text, "%.1e", magnitude);
        const char *power = strchr(text, 'e');
        memcpy(digits, (char[]){text[0], power[-1], '\0'}, 3);
        return (int)strtol(power + 1, nullptr, 10);
    }
    char *end = sm_write_decimal(digits, shortest.digits);
    *end = '\0';
    return shortest.exponent + (int)(end - digits) - 1;
}

/* As Java does: plain from 0.001 up to 1e7, and always with a digit after the point. */
static struct sm_bytes print_real(char text[NUMBER_SIZE], double value, bool is_float)
{
    char digits[NUMBER_SIZE] = "";
    size_t size = 0;

    if (!isfinite(value))
        return sm_bytes_of(isnan(value) ? "NaN" : value < 0 ? "-Infinity" : "Infinity");
    if (signbit(value))
        text[size++] = '-';

    int exponent = find_digits(fabs(value), is_float, digits);
    int count = (int)strlen(digits);
    bool plain = exponent >= -3 && exponent < 7;
    int point_index = plain ? exponent : 0; /* the index of the digit before the point */

    for (int i = MIN(point_index, 0); i < MAX(count, point_index + 2); i++) {
        text[size++] = (char)(i >= 0 && i < count ? digits[i] : '0');
        if (i == point_index)
            text[size++] = '.';
    }
    if (!plain) {
        struct sm_bytes power = print_integer(digits, exponent);
        text[size++] = 'E';
        memcpy(text + size, power.data, power.size);
        size += power.size;
    }
    return (struct sm_bytes){text, size};
}

static struct sm_bytes take_number(struct sm_byte_reader *reader, const struct writable *writable,
                                   char text[NUMBER_SIZE])
{
    if (writable->encoding == VARIABLE_INTEGER)
        return print_integer(text, sm_take_vint(reader));

    uint64_t bits = sm_take_unsigned(reader, writable->size);
    if (writable->encoding == INTEGER) {
        uint64_t sign = (uint64_t)1 << ((8 * writable->size - 1) % 64);
        return print_integer(text, (int64_t)((bits ^ sign) - sign));
    }

    float narrow;
    double wide;
    memcpy(&narrow, &(uint32_t){(uint32_t)bits}, sizeof narrow);
    memcpy(&wide, &bits, sizeof wide);
    bool is_float = writable->size == sizeof(float);
    return print_real(text, is_float ? narrow : wide, is_float);
}

enum sm_verdict sm_writable_render(struct sm_parser *parser, unsigned type, struct sm_bytes *bytes)
{
    const struct writable *writable = &writables[type];
    struct sm_byte_reader reader = {.rest = *bytes};
    char *text = nullptr;

    switch (writable->encoding) {
    case OPAQUE:
        return sm_render_hex(parser, bytes);
    case NOTHING:
        *bytes = sm_bytes_of("");
        break;
    case STRING:
        *bytes = sm_take_string(&reader);
        break;
    case BYTES:
        *bytes = sm_take_bytes(&reader, sm_take_unsigned(&reader, 4));
        break;
    case BOOLEAN:
        *bytes = sm_bytes_of(sm_take_unsigned(&reader, 1) ? "true" : "false");
        break;
    case INTEGER:
    case VARIABLE_INTEGER:
    case REAL:
        text = parser->allocate(parser, NUMBER_SIZE);
        if (!text)
            return SM_FAILED;
        *bytes = take_number(&reader, writable, text);
        break;
    }
    if (reader.overrun || reader.rest.size)
        return sm_reject(parser, 0, "a key or value has the wrong size for a %s", writable->name);
    return writable->encoding == BYTES ? sm_render_hex(parser, bytes) : SM_DONE;
}
