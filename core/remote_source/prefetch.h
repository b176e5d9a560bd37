/* Detects the sequential readers of remote objects, and sizes their prefetch windows.
 *
 * Reads carry no reader identity, so a reader is a run of reads at nearby, rising offsets. Its
 * window is a multiple of the bytes that it has read, up to its share of the budget. The window
 * stops at the end of the piece, whose successor another process may read, unless the reader has
 * shown that it reads piece after piece. The caller serializes calls. */
#pragma once

#include "remote_source/block_cache.h"

constexpr size_t SM_MAX_SEQUENTIAL_READERS = 128;

struct sm_sequential_reader {
    const struct sm_remote_object *object;
    uint64_t start;
    uint64_t position;      /* the end of its furthest read */
    uint64_t announced_end; /* it will read up to here, so its window has the full size */
    int64_t last_read_ms;
};

struct sm_prefetcher {
    size_t budget_bytes; /* for all windows together */
    struct sm_sequential_reader readers[SM_MAX_SEQUENTIAL_READERS];
};

struct sm_prefetch_window {
    struct sm_interval range;
    bool is_final; /* the reader is not expected to pass range.end */
};

/* Records a read of `range`, and returns the window that follows it, which may be empty. */
struct sm_prefetch_window sm_prefetcher_record_read(struct sm_prefetcher *prefetcher,
                                                    const struct sm_remote_object *object,
                                                    struct sm_interval range);

/* Records that all of `range` will be read in order, and returns its first window. */
struct sm_prefetch_window sm_prefetcher_announce(struct sm_prefetcher *prefetcher,
                                                 const struct sm_remote_object *object,
                                                 struct sm_interval range);
