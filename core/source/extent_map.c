#include "source/extent_map.h"

#include "base/binary_search.h"
#include "base/io.h"

#include <sys/sendfile.h>
#include <unistd.h>
#include <xxhash.h>

uint64_t sm_extent_map_get_size(const struct sm_extent_map *extent_map)
{
    const sm_extent_list *extents = &extent_map->extents;

    return extents->count
               ? extents->items[extents->count - 1].start + extents->items[extents->count - 1].size
               : 0;
}

static int fail_corrupt(const struct sm_extent_map *extent_map, uint64_t offset,
                        struct sm_error *err)
{
    if (extent_map->checked)
        unlink(extent_map->path);
    return sm_fail_in(err, EIO, extent_map->path,
                      "the scratch copy is corrupt at byte %" PRIu64
                      " and was discarded; rerun the command to rebuild it",
                      offset);
}

static int read_backing_file(const struct sm_extent_map *extent_map, void *buf, size_t size,
                             uint64_t offset, struct sm_error *err)
{
    ssize_t count = sm_read_at(extent_map->fd, buf, size, offset);

    if (count < 0)
        return sm_fail_errno(err, extent_map->path, "read the scratch copy");
    return (size_t)count < size ? fail_corrupt(extent_map, offset + (size_t)count, err) : 0;
}

static int check_extent(const struct sm_extent_map *extent_map, size_t index, struct sm_error *err)
{
    const struct sm_file_extent *extent = &extent_map->extents.items[index];

    if (!extent_map->checked || extent_map->checked[index])
        return 0;
    char *bytes = malloc(extent->size);
    int result = bytes ? read_backing_file(extent_map, bytes, extent->size, extent->offset, err)
                       : sm_fail_memory(err);
    if (result == 0 && XXH3_64bits(bytes, extent->size) != extent->hash)
        result = fail_corrupt(extent_map, extent->offset, err);
    free(bytes);
    if (result == 0)
        extent_map->checked[index] = true;
    return result;
}

/* Returns the backing file offset of `offset`, or -1. Limits `*size` to the rest of its extent. */
static int64_t map_offset(const struct sm_extent_map *extent_map, uint64_t offset, size_t *size,
                          struct sm_error *err)
{
    SM_PARTITION_POINT(after, extent_map->extents.count,
                       extent_map->extents.items[i].start <= offset)
    const struct sm_file_extent *extent = &extent_map->extents.items[after - 1];

    *size = MIN(*size, extent->start + extent->size - offset);
    if (sm_check_cancelled(extent_map->runtime, err) < 0 ||
        check_extent(extent_map, after - 1, err) < 0)
        return -1;
    return (int64_t)(extent->offset + offset - extent->start);
}

static int read_extents(struct sm_source *source, void *buf, size_t size, uint64_t offset,
                        struct sm_error *err)
{
    const struct sm_extent_map *extent_map = source->state;

    for (size_t done = 0, count = 0; done < size; done += count) {
        count = size - done;
        int64_t file_offset = map_offset(extent_map, offset + done, &count, err);
        if (file_offset < 0 || read_backing_file(extent_map, (char *)buf + done, count,
                                                 (uint64_t)file_offset, err) < 0)
            return -1;
    }
    return 0;
}

static ssize_t send_extent(struct sm_source *source, int fd, size_t size, uint64_t offset,
                           struct sm_error *err)
{
    const struct sm_extent_map *extent_map = source->state;
    off_t file_offset = map_offset(extent_map, offset, &size, err);

    if (file_offset < 0)
        return -1;
    ssize_t count = sendfile(fd, extent_map->fd, &file_offset, size);
    return MAX(count, 0);
}

const struct sm_source_ops sm_extent_map_ops = {.read = read_extents, .send = send_extent};
