#include "base/bgzf.h"

#include <endian.h>
#include <isa-l/crc.h>

size_t sm_bgzf_write_header(char *member, size_t size)
{
    uint16_t stated_size = htole16((uint16_t)(size - 1));

    memcpy(mempcpy(member, SM_BGZF_MAGIC, sizeof SM_BGZF_MAGIC - 1), &stated_size,
           sizeof stated_size);
    return size;
}

size_t sm_bgzf_write_stored_member(char *member, size_t size)
{
    char *data = member + SM_BGZF_STORED_OFFSET;
    uint16_t lengths[] = {htole16((uint16_t)size), htole16((uint16_t)~size)};
    uint32_t trailer[] = {htole32(crc32_gzip_refl(0, (unsigned char *)data, size)),
                          htole32((uint32_t)size)};

    member[SM_BGZF_HEADER_SIZE] = 1; /* the last deflate block, and a stored one */
    memcpy(data - sizeof lengths, lengths, sizeof lengths);
    memcpy(data + size, trailer, sizeof trailer);
    return sm_bgzf_write_header(member, size + SM_BGZF_STORED_OVERHEAD);
}
