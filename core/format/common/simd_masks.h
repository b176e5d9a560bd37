/* Byte-match masks over 64-byte blocks. A scanner takes an sm_match_function, and is compiled
 * once per implementation. */
#pragma once

#include <endian.h>
#include <stdint.h>
#include <string.h>

#define SM_ALWAYS_INLINE [[gnu::always_inline]] static inline

enum { SM_BLOCK_SIZE = 64 };

/* Bit i of the result says whether byte i of the block equals `byte`. */
typedef uint64_t sm_match_function(const char *block, char byte);

SM_ALWAYS_INLINE uint64_t sm_compute_prefix_xor(uint64_t bits)
{
    bits ^= bits << 1;
    bits ^= bits << 2;
    bits ^= bits << 4;
    bits ^= bits << 8;
    bits ^= bits << 16;
    return bits ^ bits << 32;
}

/* A byte is escaped if it follows a run of an odd number of escapes. Subtracting carries a borrow
 * along each run, and so tells runs that start at odd positions from those at even ones. `*carry`
 * is 1 if the block's first byte is escaped, and is set for the next block. */
SM_ALWAYS_INLINE uint64_t sm_find_escaped(uint64_t escapes, uint64_t *carry)
{
    const uint64_t odd_bits = 0xaaaaaaaaaaaaaaaa;
    uint64_t runs = escapes & ~*carry;
    uint64_t escape_bits = ((runs << 1 | odd_bits) - runs) ^ odd_bits;
    uint64_t escaped = escape_bits ^ (escapes | *carry);

    *carry = (escape_bits & escapes) >> 63;
    return escaped;
}

/* Bit i of the result says whether byte i of eight equals `byte`. */
SM_ALWAYS_INLINE uint64_t sm_match_word(const char *bytes, char byte)
{
    const uint64_t low_bits = 0x7f7f7f7f7f7f7f7f;
    const uint64_t gather = 0x0002040810204081; /* moves each byte's top bit into the top byte */
    uint64_t word = 0;

    memcpy(&word, bytes, sizeof word);
    word = le64toh(word) ^ (UINT64_MAX / 0xff * (unsigned char)byte);
    return ~(((word & low_bits) + low_bits) | word | low_bits) * gather >> 56;
}

SM_ALWAYS_INLINE uint64_t sm_match_words(const char *block, char byte)
{
    uint64_t mask = 0;

    for (int at = 0; at < SM_BLOCK_SIZE; at += 8)
        mask |= sm_match_word(block + at, byte) << at;
    return mask;
}

#ifdef __x86_64__
#include <immintrin.h>

#define SM_AVX2 [[gnu::target("avx2,popcnt")]]

SM_AVX2 SM_ALWAYS_INLINE uint64_t sm_match_avx2(const char *block, char byte)
{
    const __m256i_u *halves = (const __m256i_u *)block;
    __m256i needle = _mm256_set1_epi8(byte);
    int low = _mm256_movemask_epi8(_mm256_cmpeq_epi8(_mm256_loadu_si256(halves), needle));
    int high = _mm256_movemask_epi8(_mm256_cmpeq_epi8(_mm256_loadu_si256(halves + 1), needle));

    return (uint64_t)(uint32_t)high << 32 | (uint32_t)low;
}
#endif
