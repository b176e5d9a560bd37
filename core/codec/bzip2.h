/* Format constants and bit reader shared by the bzip2 decoder and its block search. */
#pragma once

#include "codec/codec.h"

/* A stream is "BZh", a digit, its blocks, and an end padded to a byte. Blocks and the end start at
 * any bit, each with its magic and a CRC. */
constexpr int SM_BZIP2_HEADER_SIZE = 4;
constexpr uint64_t SM_BZIP2_BLOCK_MAGIC = 0x314159265359;
constexpr uint64_t SM_BZIP2_END_MAGIC = 0x177245385090;
constexpr int SM_BZIP2_MAGIC_BITS = 48;
constexpr int SM_BZIP2_CRC_BITS = 32;

/* Bit reader, most significant bit first. Bits beyond `size` bytes read as 0. */
struct sm_bits {
    const uint8_t *data;
    size_t size;
    size_t bit;
};

static inline uint64_t sm_bits_read(struct sm_bits *bits, unsigned count)
{
    uint64_t value = 0;

    for (; count; count--, bits->bit++) {
        unsigned byte = bits->bit / 8 < bits->size ? bits->data[bits->bit / 8] : 0;
        value = value << 1 | (byte >> (7 - bits->bit % 8) & 1);
    }
    return value;
}

int sm_bzip2_find(struct sm_input_buffer *input, struct sm_unit_search *search,
                  struct sm_error *err);
