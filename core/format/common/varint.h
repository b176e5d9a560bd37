/* The variable-length integers of Avro and Thrift (LEB128): seven bits per byte, least
 * significant first. */
#pragma once

#include "format/common/byte_reader.h"

enum { SM_VARINT_SIZE = 10 }; /* at most */

/* Reads a varint. Returns UINT64_MAX, an invalid size or count, if it is too long. */
static inline uint64_t sm_take_varint(struct sm_byte_reader *reader)
{
    uint64_t value = 0;

    for (unsigned shift = 0; shift < 64; shift += 7) {
        struct sm_bytes byte = sm_take_bytes(reader, 1);

        if (!byte.size)
            return 0;
        value |= (uint64_t)(byte.data[0] & 0x7f) << shift;
        if (!(byte.data[0] & 0x80))
            return value;
    }
    return UINT64_MAX;
}

/* The sign is in the lowest bit. */
static inline int64_t sm_take_zigzag(struct sm_byte_reader *reader)
{
    uint64_t value = sm_take_varint(reader);

    return (int64_t)(value >> 1 ^ -(value & 1));
}

static inline void sm_put_varint(struct sm_buffer *out, uint64_t value)
{
    uint8_t bytes[SM_VARINT_SIZE];
    size_t size = 0;

    for (; value > 0x7f; value >>= 7)
        bytes[size++] = (uint8_t)(value | 0x80);
    bytes[size++] = (uint8_t)value;
    sm_buffer_add(out, bytes, size);
}

static inline void sm_put_zigzag(struct sm_buffer *out, int64_t value)
{
    sm_put_varint(out, (uint64_t)value << 1 ^ -(uint64_t)(value < 0));
}
