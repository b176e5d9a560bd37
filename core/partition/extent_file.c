#include "partition/extent_file.h"

#include "base/io.h"

#include <xxhash.h>

/* The kernel allocates a folio as large as the write, and ext4 iterates over all of a folio's
 * blocks whenever an extent in it is overwritten. */
constexpr size_t WRITE_SIZE = 256 * SM_KIB;

int sm_extent_cursor_take(struct sm_extent_cursor *cursor, uint64_t size, const char *bytes,
                          sm_extent_list *out, struct sm_error *err)
{
    for (uint64_t done = 0; done < size;) {
        struct sm_file_extent extent = {cursor->rank, cursor->extent->offset + cursor->done,
                                        MIN(size - done, cursor->extent->size - cursor->done), 0};
        if (bytes) {
            extent.size = MIN(extent.size, SM_MAX_EXTENT_SIZE);
            extent.hash = XXH3_64bits(bytes + done, extent.size);
        }
        if (SM_PUSH(*out, err, extent) < 0)
            return -1;
        done += extent.size;
        cursor->done += extent.size;
        if (cursor->done == cursor->extent->size)
            *cursor = (struct sm_extent_cursor){cursor->extent + 1, 0, cursor->rank};
    }
    return 0;
}

struct sm_file_extent sm_extent_file_reserve(struct sm_extent_file *data_file, uint64_t size)
{
    return (struct sm_file_extent){.offset = atomic_fetch_add(&data_file->size, size),
                                   .size = size};
}

static int fail_to_write(const struct sm_extent_file *data_file, struct sm_error *err)
{
    (void)sm_fail_errno(err, data_file->directory, "write the scratch copy");
    return sm_fail(
        err, err->code, "%s; %s", err->message,
        err->code == EFBIG
            ? "raise `ulimit -f`, or give --scratch DIR on a file system that allows larger files"
            : "--scratch DIR puts it elsewhere");
}

int sm_extent_file_write(const struct sm_extent_file *data_file, const sm_extent_list *extents,
                         const void *bytes, struct sm_error *err)
{
    const char *at = bytes;

    for (size_t i = 0; i < extents->count; i++) {
        uint64_t end = extents->items[i].offset + extents->items[i].size;

        for (uint64_t offset = extents->items[i].offset, size = 0; offset < end;
             offset += size, at += size) {
            size = MIN(end - offset, WRITE_SIZE - offset % WRITE_SIZE);
            if (sm_write_at(data_file->fd, at, size, offset) < 0)
                return fail_to_write(data_file, err);
        }
    }
    return 0;
}

int sm_extent_file_read(const struct sm_extent_file *data_file, const sm_extent_list *extents,
                        void *bytes, struct sm_error *err)
{
    char *at = bytes;

    for (size_t i = 0; i < extents->count; at += extents->items[i++].size) {
        errno = EIO; /* for a short read */
        if (sm_read_at(data_file->fd, at, extents->items[i].size, extents->items[i].offset) !=
            (ssize_t)extents->items[i].size)
            return sm_fail_errno(err, data_file->directory, "read the scratch copy");
    }
    return 0;
}
