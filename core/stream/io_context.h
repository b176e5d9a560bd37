/* What the streams of a dataset share: memory, descriptors, the cache directory and decoders. */
#pragma once

#include "source/descriptor_cache.h"
#include "stream/stream.h"

struct sm_io_context {
    struct sm_context runtime;
    struct sm_descriptor_cache descriptors;
    struct sm_disk_cache store;
    struct sm_decoder_pool *decoders;
    struct sm_block_cache *block_cache; /* of remote inputs; set by the dataset */
    uint64_t unit_size;                 /* --unit-size */
    atomic_bool has_reported_overlap;   /* see sm_grouper_report_overlap */
};

/* `io` starts zeroed except for the tuning and hooks, and must be freed even after a failure.
 * Returns 0, or -1 with `err` filled. */
SM_MUST_USE int sm_io_context_init(struct sm_io_context *io, uint64_t unit_size,
                                   const char *cache_dir, struct sm_error *err);
void sm_io_context_free(struct sm_io_context *io);
