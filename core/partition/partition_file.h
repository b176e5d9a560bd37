/* The on-disk result of partitioning. By default it is an anonymous file, deleted when its
 * descriptor is closed. A persistent one is a disk cache entry, shared and evicted like an index,
 * unless it exceeds --cache-size. */
#pragma once

#include "partition/key_dictionary.h"
#include "partition/mate_layout.h"

struct sm_partition_file {
    struct sm_mate_layout layouts[SM_MAX_MATES];
    size_t mate_count;
    struct sm_key_list keys; /* of the splits, if they have any */
    struct sm_extent_file data_file;

    struct sm_disk_cache *fallback; /* the dataset's */
    struct sm_disk_cache store;     /* under --scratch, or else in the cache directory */
    struct sm_cache_key key;        /* its fingerprint is `content_digest` */
    char path[PATH_MAX];
    struct sm_atomic_file temp_file; /* used where O_TMPFILE is unsupported */
    bool is_cacheable;
    bool is_cached;           /* it is complete and linked at `path` */
    struct sm_buffer sources; /* its source list, to be filled if it is persistent */
    int build_lock;
    _Atomic uint64_t heartbeat;
};

/* Initializes `output`. `content_digest` is a digest of everything that determines the content.
 * Returns 0, or -1 with `err` filled; either way `output` must be freed, and must not be moved. */
SM_MUST_USE int sm_partition_file_init(struct sm_partition_file *output,
                                       struct sm_disk_cache *store, uint64_t content_digest,
                                       size_t mate_count, struct sm_error *err);
void sm_partition_file_free(struct sm_partition_file *output);

/* Opens the cached file, and returns whether there is one. If `is_persistent`, first waits for a
 * process that is building it, and keeps the build lock when it returns false. */
bool sm_partition_file_find(struct sm_partition_file *output, uint64_t min_size,
                            bool is_persistent);

/* Creates an empty file. Returns 0, or -1 with `err` filled (ENOSPC if fewer than `min_size`
 * bytes are free). */
SM_MUST_USE int sm_partition_file_begin(struct sm_partition_file *output, uint64_t min_size,
                                        bool is_persistent, struct sm_error *err);

/* Updates the heartbeat in the build lock of the partition file `context`, so that waiting
 * processes keep waiting. Thread-safe. */
void sm_partition_file_keep_alive(void *context);

/* Makes the layouts readable, and adds the file to the cache if possible. */
void sm_partition_file_finish(struct sm_partition_file *output);
