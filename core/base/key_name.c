#include "base/key_name.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    ESCAPE_SIZE = sizeof "%HH" - 1,
    SUFFIX_SIZE = sizeof SM_KEY_NAME_TRUNCATION_MARK "18446744073709551615"
};

static bool needs_escape(unsigned char byte, bool is_first)
{
    return byte == '/' || byte == '%' || byte < ' ' || byte == 0x7f ||
           (is_first && (byte == '.' || byte == '_'));
}

const char *sm_encode_key_name(char out[SM_KEY_NAME_SIZE], struct sm_bytes key, size_t index)
{
    size_t size = 0;
    size_t truncated_size = 0; /* last UTF-8 boundary at which the suffix fits */

    for (size_t i = 0; i < key.size; i++) {
        unsigned char byte = (unsigned char)key.data[i];
        size_t width = needs_escape(byte, i == 0) ? ESCAPE_SIZE : 1;

        if (size + SUFFIX_SIZE <= SM_KEY_NAME_SIZE && (byte & 0xc0) != 0x80)
            truncated_size = size;
        if (size + width >= SM_KEY_NAME_SIZE) {
            snprintf(out + truncated_size, SUFFIX_SIZE, "%s%zu", SM_KEY_NAME_TRUNCATION_MARK,
                     index);
            return out;
        }
        if (width == 1)
            out[size] = (char)byte;
        else
            snprintf(out + size, ESCAPE_SIZE + 1, "%%%02X", byte);
        size += width;
    }
    if (size == 0)
        out[size++] = '%';
    out[size] = '\0';
    return out;
}

struct sm_bytes sm_decode_key_name(char out[SM_KEY_NAME_SIZE], struct sm_bytes name)
{
    size_t size = 0;

    for (size_t i = 0; i < name.size && size < SM_KEY_NAME_SIZE; i++) {
        if (name.data[i] != '%') {
            out[size++] = name.data[i];
        } else if (name.size - i >= ESCAPE_SIZE) {
            out[size++] =
                (char)strtol((char[]){name.data[i + 1], name.data[i + 2], 0}, nullptr, 16);
            i += ESCAPE_SIZE - 1;
        }
    }
    return (struct sm_bytes){out, size};
}
