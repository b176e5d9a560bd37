/* Persists corruption that invalidates a whole file. Otherwise a later run that reads only an early
 * split would serve bytes that are known to have failed their checksum.
 *
 * The cache entry holds the chunk checksums, then the error message without the path. It applies
 * while the stored bytes that were read are unchanged, or until a verifying pass decodes the whole
 * file. */
#include "stream/corruption_record.h"

#include "base/hash.h"

static struct sm_cache_key make_cache_key(const struct sm_block_index *blocks)
{
    return sm_cache_key_make(blocks->source, SM_CORRUPTION_SUFFIX,
                             sm_hash_string(0, blocks->codec->name));
}

static void save_record(struct sm_block_index *blocks, const struct sm_error *corruption)
{
    [[gnu::cleanup(sm_buffer_free)]] struct sm_buffer tables = {};
    size_t path_size = strlen(SM_ESCAPED(blocks->source->path)) + strlen(": ");
    struct sm_error err;

    sm_block_index_add_sums(blocks, &tables);
    sm_buffer_printf(&tables, "%s",
                     corruption->message + MIN(path_size, strlen(corruption->message)));
    /* On failure, any run that reads that far still detects the corruption. */
    if (!tables.failed)
        (void)!sm_disk_cache_save(blocks->decoders->store, make_cache_key(blocks), nullptr, 0,
                                  sm_buffer_get_bytes(&tables), &err);
}

void sm_corruption_save(struct sm_block_index *blocks)
{
    const struct sm_error *corruption = sm_block_index_get_file_error(blocks);

    if (blocks->contradicts_index)
        sm_disk_cache_remove(blocks->decoders->store, sm_block_index_get_key(blocks));
    else if (corruption && !atomic_exchange(&blocks->is_corruption_saved, true))
        save_record(blocks, corruption);
}

int sm_corruption_load(struct sm_block_index *blocks, struct sm_error *err)
{
    struct sm_disk_cache *store = blocks->decoders->store;
    size_t sums_size = sm_block_index_get_sums_size(blocks);
    [[gnu::cleanup(sm_buffer_free)]] struct sm_buffer tables = {};
    enum sm_cache_validity validity = sm_disk_cache_load(store, make_cache_key(blocks), &tables);
    blocks->rechecks_corruption = validity != SM_CACHE_ABSENT && blocks->must_verify;
    bool applies = validity != SM_CACHE_ABSENT && !blocks->rechecks_corruption;
    bool is_valid = applies && tables.size > sums_size &&
                    sm_block_index_verify_checksums(blocks, (const void *)tables.data,
                                                    validity == SM_CACHE_UNVERIFIED);

    if (is_valid) {
        (void)sm_fail_in(err, EBADMSG, blocks->source->path, "%.*s (found by an earlier run)",
                         (int)MIN(tables.size - sums_size, sizeof err->message),
                         tables.data + sums_size);
        blocks->is_corruption_saved = blocks->is_wholly_corrupt = true;
        return sm_block_index_record_corruption(blocks, err);
    }
    if (applies && !store->runtime->cancelled)
        sm_disk_cache_remove(store, make_cache_key(blocks));
    return 0;
}

void sm_corruption_clear(struct sm_block_index *blocks)
{
    if (!blocks->is_corrupt && atomic_exchange(&blocks->rechecks_corruption, false))
        sm_disk_cache_remove(blocks->decoders->store, make_cache_key(blocks));
}

bool sm_stream_is_corrupt(struct sm_stream *stream)
{
    return stream->blocks && stream->blocks->is_corrupt;
}

int sm_stream_check_corruption(struct sm_stream *stream, struct sm_error *err)
{
    const struct sm_error *corruption =
        stream->blocks ? sm_block_index_get_file_error(stream->blocks) : nullptr;

    return corruption ? sm_fail_with(err, corruption) : 0;
}
