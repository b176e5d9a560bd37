/* A bounds-checked sequential reader of binary data. */
#pragma once

#include "codec/endian.h"
#include "format/common/window.h"

#include <endian.h>

/* Reads from the front of `rest`. A read past the end sets `overrun`, and it and all later reads
 * return zero, so a sequence of reads needs one check. */
struct sm_byte_reader {
    struct sm_bytes rest;
    bool overrun;
};

static inline struct sm_bytes sm_take_bytes(struct sm_byte_reader *reader, uint64_t size)
{
    reader->overrun |= size > reader->rest.size;

    struct sm_bytes taken = {reader->rest.data, reader->overrun ? 0 : (size_t)size};
    reader->rest.data += taken.size;
    reader->rest.size -= taken.size;
    return taken;
}

/* Reads a big-endian integer of `size` bytes, at most 8. */
static inline uint64_t sm_take_unsigned(struct sm_byte_reader *reader, size_t size)
{
    struct sm_bytes bytes = sm_take_bytes(reader, size);
    uint64_t value = 0;

    if (bytes.size == 0)
        return 0;
    /* Loading all eight bytes, where there are as many, is quicker than copying a few. */
    if (size + reader->rest.size >= sizeof value)
        memcpy(&value, bytes.data, sizeof value);
    else
        memcpy(&value, bytes.data, size);
    return be64toh(value) >> (64 - 8 * size);
}

/* Reads an unsigned integer of `size` bytes, at most 4. */
static inline uint32_t sm_take_little_endian(struct sm_byte_reader *reader, size_t size)
{
    struct sm_bytes bytes = sm_take_bytes(reader, size);

    return sm_load_little_endian(bytes.data, bytes.size);
}

/* Reads a little-endian size of 4 bytes, and returns that many bytes. */
static inline struct sm_bytes sm_take_sized_bytes(struct sm_byte_reader *reader)
{
    return sm_take_bytes(reader, sm_take_little_endian(reader, sizeof(uint32_t)));
}
