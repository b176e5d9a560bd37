/* An append-only allocator of extents in one file. Threads may allocate concurrently, and may
 * overwrite their extents. Functions that take `err` return 0, or -1 with it filled. */
#pragma once

#include "source/extent_map.h"

struct sm_extent_file {
    int fd;
    const char *directory; /* for messages */
    _Atomic uint64_t size;
};

/* A position in a list of extents that is treated as one byte sequence. Their `start` is
 * ignored. */
struct sm_extent_cursor {
    const struct sm_file_extent *extent;
    uint64_t done; /* bytes consumed of `extent` */
    uint64_t rank; /* becomes the `start` of each extent that is taken */
};

/* Advances `cursor` by `size` bytes, and appends the extents passed to `out`. If `bytes` is not
 * null, it is their content, from which their hashes are computed. */
SM_MUST_USE int sm_extent_cursor_take(struct sm_extent_cursor *cursor, uint64_t size,
                                      const char *bytes, sm_extent_list *out, struct sm_error *err);

/* Allocates an extent of `size` bytes at the end of the file. */
struct sm_file_extent sm_extent_file_reserve(struct sm_extent_file *data_file, uint64_t size);

/* Write and read all of `extents`, from and to the contiguous buffer `bytes`. */
SM_MUST_USE int sm_extent_file_write(const struct sm_extent_file *data_file,
                                     const sm_extent_list *extents, const void *bytes,
                                     struct sm_error *err);
SM_MUST_USE int sm_extent_file_read(const struct sm_extent_file *data_file,
                                    const sm_extent_list *extents, void *bytes,
                                    struct sm_error *err);
