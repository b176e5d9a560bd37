/* Content hashing, to detect whether a file with a new ctime was modified. */
#include "plan/plan.h"
#include "remote_source/remote_file.h"

#include <xxhash.h>

constexpr size_t CHUNK_SIZE = 256 * SM_KIB;

int64_t sm_file_get_ctime_ns(const struct sm_plan *plan, size_t file)
{
    return plan->dataset->files.items[file]->source.ctime_ns;
}

int sm_file_hash_content(struct sm_plan *plan, size_t file, uint64_t *hash, struct sm_error *err)
{
    struct sm_source *source = &plan->dataset->files.items[file]->source;

    /* A remote object's fingerprint covers its ETag, which stands for its content. */
    if (sm_source_get_remote_object(source)) {
        *hash = source->identity.fingerprint;
        return 0;
    }
    SM_AUTO_FREE char *chunk = sm_new(CHUNK_SIZE, 1, err);
    int result = chunk ? 0 : -1;

    *hash = 1;
    for (uint64_t offset = 0; result == 0 && offset < source->identity.size; offset += CHUNK_SIZE) {
        size_t size = MIN(source->identity.size - offset, CHUNK_SIZE);

        result = sm_source_read(source, chunk, size, offset, err);
        if (result == 0)
            *hash = XXH3_64bits_withSeed(chunk, size, *hash);
    }
    return result;
}
