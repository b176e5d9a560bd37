#include "base/crc.h"

/* Polynomials are written as in the CRC itself, with x^0 in the top bit. */
constexpr uint32_t POLYNOMIAL = 0xedb88320;
constexpr uint32_t X_TO_THE_8 = 0x00800000;

static uint32_t multiply_polynomials(uint32_t a, uint32_t b)
{
    uint32_t product = 0;

    for (; a; a <<= 1) {
        product ^= a >> 31 ? b : 0;
        b = b >> 1 ^ (b & 1 ? POLYNOMIAL : 0);
    }
    return product;
}

uint32_t sm_shift_crc32(uint32_t crc, uint64_t bytes_after)
{
    for (uint32_t power = X_TO_THE_8; bytes_after; bytes_after >>= 1) {
        if (bytes_after & 1)
            crc = multiply_polynomials(crc, power);
        power = multiply_polynomials(power, power);
    }
    return crc;
}
