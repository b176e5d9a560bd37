/* The little-endian numbers of BAM and BCF, and their text in SAM and VCF. */
#pragma once

#include "base/decimal.h"
#include "codec/endian.h"

static inline uint32_t sm_load_u32(const char *bytes)
{
    return sm_load_little_endian(bytes, sizeof(uint32_t));
}

/* Returns the two's complement integer in the low `size` bytes of `bits`; `size` is from 1 to 4. */
static inline int64_t sm_extend_sign(uint32_t bits, size_t size)
{
    int64_t sign_bit = INT64_C(1) << (8 * size - 1);

    return ((int64_t)bits ^ sign_bit) - sign_bit;
}

static inline void sm_append_integer(int64_t number, struct sm_buffer *out)
{
    char digits[SM_DECIMAL_CAPACITY];
    const char *end = sm_write_decimal(digits, (uint64_t)(number < 0 ? -number : number));

    sm_buffer_add(out, "-", number < 0);
    sm_buffer_add(out, digits, (size_t)(end - digits));
}
