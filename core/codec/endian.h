/* Little-endian and big-endian numbers, and magic number comparison. */
#pragma once

#include "base/buffer.h"

#include <endian.h>

/* This function and the next load at most 4 bytes. */
static inline uint32_t sm_load_little_endian(const void *data, size_t size)
{
    const uint8_t *bytes = data;
    uint32_t value = 0;

    while (size--)
        value = value << 8 | bytes[size];
    return value;
}

static inline uint32_t sm_load_big_endian(const void *data, size_t size)
{
    const uint8_t *bytes = data;
    uint32_t value = 0;

    while (size--)
        value = value << 8 | *bytes++;
    return value;
}

/* Loads at most 8 bytes. */
static inline uint64_t sm_load_little_endian_64(const void *data, size_t size)
{
    uint64_t value = 0;

    memcpy(&value, data, size);
    return le64toh(value);
}

/* Loads an IEEE 754 number, whose `size` is 4 or 8. */
static inline double sm_load_little_endian_float(const void *data, size_t size)
{
    uint64_t bits = sm_load_little_endian_64(data, size);
    double value = 0;
    float single = 0;

    memcpy(&value, &bits, sizeof value);
    memcpy(&single, &(uint32_t){(uint32_t)bits}, sizeof single);
    return size == sizeof single ? single : value;
}

static inline void sm_buffer_add_le32(struct sm_buffer *out, uint32_t value)
{
    sm_buffer_add(out, &(uint32_t){htole32(value)}, sizeof value);
}

/* Whether `size` bytes at `data` equal the string literal `magic`, over the shorter length. */
#define SM_MATCHES_MAGIC(data, size, magic) (memcmp(data, magic, MIN(size, sizeof(magic) - 1)) == 0)
