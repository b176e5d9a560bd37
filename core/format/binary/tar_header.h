/* The tar header block, and the records of a pax extended header. */
#pragma once

#include "format/common/string_util.h"

enum {
    SM_TAR_BLOCK_SIZE = 512,
    SM_TAR_NUMBER_SIZE = 12,
    /* In GNU's type 'S': the flag that says that another block of the sparse map follows. */
    SM_TAR_IS_EXTENDED_OFFSET = 482,
    SM_TAR_EXTENSION_IS_EXTENDED_OFFSET = 504,
};

constexpr uint64_t SM_TAR_MAX_MEMBER_SIZE = (uint64_t)1 << 60;

static inline struct sm_bytes sm_tar_get_string(const char *data, size_t size)
{
    return (struct sm_bytes){data, strnlen(data, size)};
}

/* Octal, or base 256 if the top bit is set. */
static inline bool sm_tar_parse_number(const char *data, size_t size, uint64_t *number)
{
    bool is_binary = (unsigned char)data[0] == 0x80;
    struct sm_bytes digits =
        is_binary ? (struct sm_bytes){data + 1, size - 1} : sm_trim(sm_tar_get_string(data, size));
    unsigned base = is_binary ? 256 : 8;

    *number = 0;
    for (size_t at = 0; at < digits.size; at++) {
        unsigned digit = (unsigned char)(digits.data[at] - (is_binary ? 0 : '0'));

        if (digit >= base || *number >= SM_TAR_MAX_MEMBER_SIZE / base)
            return false;
        *number = *number * base + digit;
    }
    return true;
}

/* Takes "LENGTH NAME=VALUE\n" from `*rest`, and sets `*attribute` to "NAME=VALUE". LENGTH counts
 * itself. Returns 1, 0 at the end of `*rest`, or -1 if LENGTH is malformed. */
static inline int sm_tar_take_attribute(struct sm_bytes *rest, struct sm_bytes *attribute)
{
    uint64_t length = 0;

    if (!rest->size || !rest->data[0])
        return 0;
    *attribute = *rest;

    struct sm_bytes digits = sm_take_until(attribute, ' ');
    if (!sm_parse_digits(digits, &length) || length < digits.size + 2 || length > rest->size)
        return -1;
    attribute->size = length - digits.size - 2;
    *rest = sm_bytes_from(*rest, length);
    return 1;
}
