#include "stream/io_context.h"

#include "remote_source/block_cache.h"

int sm_io_context_init(struct sm_io_context *io, uint64_t unit_size, const char *cache_dir,
                       struct sm_error *err)
{
    struct sm_context *runtime = &io->runtime;
    /* The rest of --memory is for decoders and buffers. */
    size_t cache_budget = runtime->tuning.memory / 4 * 3;

    io->unit_size = unit_size;
    sm_descriptor_cache_init(&io->descriptors, runtime);
    if (sm_disk_cache_init(&io->store, runtime, cache_dir, err) < 0 ||
        !(runtime->cache = sm_page_cache_new(cache_budget, runtime->tuning.page_size, err)))
        return -1;
    io->decoders = sm_decoder_pool_new(runtime, &io->store, unit_size, err);
    return io->decoders ? 0 : -1;
}

void sm_io_context_free(struct sm_io_context *io)
{
    sm_decoder_pool_free(io->decoders);
    sm_block_cache_free(io->block_cache);
    sm_page_cache_free(io->runtime.cache);
    sm_disk_cache_free(&io->store);
}
