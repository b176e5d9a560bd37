/* Bytes passed to a pipe are never overwritten: a full page is unmapped, and stays alive while
 * any pipe references it. So a reader may splice them elsewhere and keep them. */
#include "view/vmsplice_writer.h"

#include "base/buffer.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/uio.h>

constexpr size_t HUGE_PAGE_SIZE = 2 * SM_MIB;

/* Replaces the memory at `page`. Returns whether the kernel backs it with a huge page; small
 * pages would cost more than write(2). */
static bool replace_huge_page(char *page)
{
    unsigned char is_present = 0;

    if (madvise(page, HUGE_PAGE_SIZE, MADV_DONTNEED) < 0 ||
        madvise(page, HUGE_PAGE_SIZE, MADV_HUGEPAGE) < 0)
        return false;
    *(volatile char *)page = 1;
    return mincore(page + HUGE_PAGE_SIZE / 2, 1, &is_present) == 0 && is_present & 1;
}

size_t sm_vmsplice_write(struct sm_vmsplice_buffer *buffer, int pipe, struct sm_bytes bytes)
{
    size_t done = 0;

    if (!buffer->mapping) {
        buffer->mapping = mmap(nullptr, 2 * HUGE_PAGE_SIZE, PROT_READ | PROT_WRITE,
                               MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        buffer->is_disabled = buffer->mapping == MAP_FAILED;
    }
    while (done < bytes.size && !buffer->is_disabled) {
        char *page = buffer->mapping + -(uintptr_t)buffer->mapping % HUGE_PAGE_SIZE;
        size_t size = MIN(bytes.size - done, HUGE_PAGE_SIZE - buffer->used_size);
        struct iovec rest = {page + buffer->used_size, size};

        buffer->is_disabled = !buffer->used_size && !replace_huge_page(page);
        if (!buffer->is_disabled)
            memcpy(rest.iov_base, bytes.data + done, size);
        while (rest.iov_len && !buffer->is_disabled) {
            ssize_t count = vmsplice(pipe, &rest, 1, 0);
            buffer->is_disabled = count <= 0;
            rest.iov_base = (char *)rest.iov_base + MAX(count, 0);
            rest.iov_len -= (size_t)MAX(count, 0);
        }
        done += size - rest.iov_len;
        buffer->used_size = (buffer->used_size + size) % HUGE_PAGE_SIZE;
    }
    return done;
}

void sm_vmsplice_free(struct sm_vmsplice_buffer *buffer)
{
    if (buffer->mapping && buffer->mapping != MAP_FAILED)
        munmap(buffer->mapping, 2 * HUGE_PAGE_SIZE);
}
