/* State shared by all layers of one plan: tuning settings, which never affect results, hooks, the
 * cancellation flag and progress counters. */
#pragma once

#include "base/page_cache.h"

#include <stdatomic.h>

struct sm_tuning {
    uint64_t memory;
    uint64_t threads;
    uint64_t page_size;
    uint64_t checkpoint_size; /* the minimum decoded distance between checkpoints */
    uint64_t cache_size;
    const char *scratch; /* as given, or null; see sm_disk_cache_open_scratch */
};

struct sm_context {
    struct sm_tuning tuning;
    struct sm_hooks hooks;
    struct sm_page_cache *cache;
    atomic_bool cancelled;
    atomic_size_t open_scan_count;         /* long sequential scans in progress */
    atomic_size_t open_stream_count;       /* sequential split readers in progress */
    _Atomic uint64_t progress_done_bytes;  /* stored bytes of the pass being reported */
    _Atomic uint64_t progress_total_bytes; /* 0 between passes */
};

static inline int sm_check_cancelled(struct sm_context *runtime, struct sm_error *err)
{
    return runtime->cancelled ? sm_fail(err, ECANCELED, "cancelled") : 0;
}

/* Passes a formatted message to the notice hook. */
void sm_notice(struct sm_context *runtime, const char *format, ...) SM_PRINTF(2);

/* Progress of a pass over whole files. Outside a pass, sm_progress_advance does nothing. */
void sm_progress_begin(struct sm_context *runtime, uint64_t stored_bytes);
void sm_progress_advance(struct sm_context *runtime, uint64_t stored_bytes);
void sm_progress_end(struct sm_context *runtime);
