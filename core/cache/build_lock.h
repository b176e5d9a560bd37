/* An inter-process lock that lets one process build a cache entry while others wait for it.
 *
 * The builder holds a lock file and writes its progress there. Others wait only while that is
 * likely to be faster than doing the work, so a stopped or slow builder cannot block them. */
#pragma once

#include "cache/disk_cache.h"

/* Waits for the lock of `key` and returns its descriptor, or -1 if the caller should proceed
 * without it. `required_bytes` is the number of stored bytes that the caller would have to decode.
 * The wait ends if another thread stores a descriptor in `*holder_fd`. */
int sm_build_lock_acquire(struct sm_disk_cache *cache, struct sm_cache_key key,
                          uint64_t required_bytes, const atomic_int *holder_fd);
/* Publishes the builder's progress to waiting processes. */
void sm_build_lock_report(int fd, uint64_t stored_offset);
/* Removes the lock file and closes `fd`. */
void sm_build_lock_release(struct sm_disk_cache *cache, struct sm_cache_key key, int fd);
