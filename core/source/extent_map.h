/* The source back end for a logical file made of extents of a backing file. Reads are thread-safe.
 */
#pragma once

#include "base/buffer.h"
#include "source/source.h"

/* Verifying an extent reads all of it into memory. */
constexpr size_t SM_MAX_EXTENT_SIZE = SM_MIB;

struct sm_file_extent {
    uint64_t start;  /* in the logical file */
    uint64_t offset; /* in the backing file */
    uint64_t size;
    uint64_t hash; /* XXH3 */
};

typedef SM_ARRAY(struct sm_file_extent) sm_extent_list;

struct sm_extent_map {
    struct sm_context *runtime;
    int fd;                 /* the backing file; not owned */
    const char *path;       /* for messages; unlinked on corruption if `checked` is set */
    sm_extent_list extents; /* sorted, contiguous and nonempty */
    /* For a file that an earlier process wrote: whether each extent's hash has been verified. */
    atomic_bool *checked;
};

uint64_t sm_extent_map_get_size(const struct sm_extent_map *extent_map);

/* source->state points to the map, which the caller owns. Such a source cannot change, and is not
 * opened. A short read or a hash mismatch fails with EIO. */
extern const struct sm_source_ops sm_extent_map_ops;
