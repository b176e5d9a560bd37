/* The layout of BGZF, from section 4.1 of the SAM specification: gzip members with their size in
 * the header. */
#pragma once

#include "base/buffer.h"

#define SM_BGZF_MAGIC "\x1f\x8b\x08\x04\0\0\0\0\0\xff\x06\0BC\x02\0"
#define SM_BGZF_END SM_BGZF_MAGIC "\x1b\0\x03\0\0\0\0\0\0\0\0\0"

enum {
    SM_BGZF_BLOCK_SIZE = 0xff00, /* as in bgzip: fits a member even if uncompressed */
    SM_BGZF_MAX_MEMBER_SIZE = 1 << 16,
    SM_BGZF_HEADER_SIZE = 18,
    SM_BGZF_TRAILER_SIZE = 8,
    SM_BGZF_END_SIZE = sizeof SM_BGZF_END - 1,
    SM_BGZF_STORED_OFFSET = SM_BGZF_HEADER_SIZE + 5,
    SM_BGZF_STORED_OVERHEAD = SM_BGZF_STORED_OFFSET + SM_BGZF_TRAILER_SIZE,
};

/* Returns the total size of the member that starts the `size` bytes at `data`, or 0 if they do not
 * start with a complete BGZF header. */
static inline size_t sm_bgzf_get_member_size(const void *data, size_t size)
{
    enum { ID_AND_FLAGS_SIZE = 4, EXTRA_OFFSET = 10, SIZE_OFFSET = 16 };
    const uint8_t *header = data;

    if (size < SM_BGZF_HEADER_SIZE || memcmp(header, SM_BGZF_MAGIC, ID_AND_FLAGS_SIZE) != 0 ||
        memcmp(header + EXTRA_OFFSET, &SM_BGZF_MAGIC[EXTRA_OFFSET], SIZE_OFFSET - EXTRA_OFFSET) !=
            0)
        return 0;
    return (size_t)(header[SIZE_OFFSET] | header[SIZE_OFFSET + 1] << 8) + 1;
}

/* Writes the header of `member`, whose total size is `size`. Returns `size`. */
size_t sm_bgzf_write_header(char *member, size_t size);

/* Writes the header and trailer of an uncompressed `member` that has `size` bytes of data at
 * SM_BGZF_STORED_OFFSET. Returns the member's size. */
size_t sm_bgzf_write_stored_member(char *member, size_t size);

/* The size of a file that stores `size` bytes in full blocks, with its end block. */
static inline uint64_t sm_bgzf_get_stored_size(uint64_t size)
{
    return size + howmany(size, SM_BGZF_BLOCK_SIZE) * SM_BGZF_STORED_OVERHEAD + SM_BGZF_END_SIZE;
}

/* The maximum data size of such a file of `stored_size` bytes. */
static inline uint64_t sm_bgzf_get_capacity(uint64_t stored_size)
{
    uint64_t available_size = stored_size - MIN(stored_size, SM_BGZF_END_SIZE);
    uint64_t member_count = howmany(available_size, SM_BGZF_BLOCK_SIZE + SM_BGZF_STORED_OVERHEAD);

    return available_size - MIN(available_size, member_count * SM_BGZF_STORED_OVERHEAD);
}
