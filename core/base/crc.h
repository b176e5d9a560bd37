/* CRC operations that ISA-L lacks. */
#pragma once

#include "base/buffer.h"

#include <isa-l/crc.h>

/* Returns the contribution of `crc`, a gzip CRC-32, to the CRC of data that has `bytes_after` more
 * bytes. The contributions of all parts combine by XOR. */
uint32_t sm_shift_crc32(uint32_t crc, uint64_t bytes_after);

/* Returns the CRC-32C of `data`, as Snappy's frames and TFRecord store it. */
static inline uint32_t sm_compute_masked_crc32c(const char *data, size_t size)
{
    uint32_t crc = UINT32_MAX;

    for (size_t at = 0; at < size; at += SM_GIB)
        crc = crc32_iscsi((uint8_t *)data + at, (int)MIN(size - at, SM_GIB), crc);
    crc = ~crc;
    return (crc >> 15 | crc << 17) + 0xa282ead8;
}
