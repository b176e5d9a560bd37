/* Fast integer formatting. snprintf would dominate the cost of rendering a record. */
#pragma once

#include <endian.h>
#include <stdint.h>
#include <string.h>

/* The buffer capacity for any number. Bytes past the last digit may be overwritten. */
enum { SM_DECIMAL_CAPACITY = 24 };

/* The eight digits of a number below 10^8, as values, the first in the lowest byte. The word is
 * halved three times, each lane being divided by a multiplication that is exact for its range. */
static inline uint64_t sm_unpack_digits(uint64_t number)
{
    uint64_t fours = number / 10000 | number % 10000 << 32;
    uint64_t hundreds = (fours * 10486 >> 20) & UINT64_C(0x0000007f0000007f);
    uint64_t twos = hundreds | (fours - 100 * hundreds) << 16;
    uint64_t tens = (twos * 103 >> 10) & UINT64_C(0x000f000f000f000f);

    return tens | (twos - 10 * tens) << 8;
}

static inline char *sm_write_digits(char *out, uint64_t digits, unsigned skipped)
{
    uint64_t text = htole64((digits | UINT64_MAX / 0xff * '0') >> 8 * skipped);

    memcpy(out, &text, sizeof text);
    return out + sizeof text - skipped;
}

/* Returns the end of the number. The length comes from branches, not from the digits, so that the
 * processor need not wait for those. */
[[gnu::always_inline]] static inline char *sm_write_decimal(char *out, uint64_t number)
{
    const uint64_t base = 100000000;
    uint64_t high = number / base;
    uint64_t first = high >= base ? high / base : high ? high : number;
    unsigned zeros = 7;

    for (uint64_t bound = 10; first >= bound; bound *= 10)
        zeros--;
    out = sm_write_digits(out, sm_unpack_digits(first), zeros);
    if (high >= base)
        out = sm_write_digits(out, sm_unpack_digits(high % base), 0);
    return high ? sm_write_digits(out, sm_unpack_digits(number % base), 0) : out;
}

/* Caches all but the last four digits of a number, which the next is likely to share. It starts
 * zeroed. */
struct sm_decimal_prefix_cache {
    uint64_t base; /* the number, with zeros for those four */
    size_t size;
    char digits[SM_DECIMAL_CAPACITY];
};

/* As sm_write_decimal, for slowly increasing numbers. */
[[gnu::always_inline]] static inline char *
sm_write_decimal_cached(char *out, uint64_t number, struct sm_decimal_prefix_cache *cache)
{
    constexpr uint32_t modulus = 10'000;
    constexpr size_t max_prefix_size = 16;

    if (number < modulus)
        return sm_write_decimal(out, number);
    if (number < cache->base || number - cache->base >= modulus) {
        cache->base = number - number % modulus;
        cache->size = (size_t)(sm_write_decimal(cache->digits, number / modulus) - cache->digits);
    }
    uint32_t rest = (uint32_t)(number - cache->base);
    uint32_t twos = rest / 100 | rest % 100 << 16;
    uint32_t tens = (twos * 103 >> 10) & 0x000f000f;
    uint32_t text = htole32(tens | (twos - 10 * tens) << 8 | 0x30303030);

    memcpy(out, cache->digits, max_prefix_size);
    return mempcpy(out + cache->size, &text, sizeof text);
}

/* Returns the width to which the indexes of `split_total` splits are zero-padded. */
static inline int sm_get_index_width(uint64_t split_total)
{
    int width = 5;

    for (uint64_t rest = split_total ? (split_total - 1) / 100000 : 0; rest; rest /= 10)
        width++;
    return width;
}
