/* Checkpoints determine only where decoding may begin, so losing one costs only time. */
#include "stream/checkpoints.h"

#include "base/lock_guard.h"

#include <lz4.h>

/* Snapshots may use 1 byte per this many stored bytes, which keeps the whole index within 1%. */
enum { STORED_BYTES_PER_SNAPSHOT_BYTE = 112 };

/* A requested checkpoint spacing below this is exempt from that budget. */
constexpr size_t UNBUDGETED_BELOW = SM_MIB;

/* Returns whether a checkpoint of `size` bytes (0: as the last one) is due at `boundary`. Needs the
 * pool lock. */
static bool is_due(const struct sm_decode_task *task, struct sm_block_boundary boundary,
                   size_t size)
{
    uint64_t spacing = task->blocks->decoders->runtime->tuning.checkpoint_size;
    struct sm_checkpoint last = sm_unit_find_checkpoint(task->unit, UINT64_MAX);
    uint64_t cost = sizeof last + (size ? size : last.snapshot.size);

    return boundary.offset >= last.boundary.offset + spacing &&
           (spacing < UNBUDGETED_BELOW ||
            task->blocks->snapshot_bytes + cost <=
                boundary.stored_bit / 8 / STORED_BYTES_PER_SNAPSHOT_BYTE);
}

static bool is_due_locking(const struct sm_decode_task *task, struct sm_block_boundary boundary,
                           size_t size)
{
    SM_LOCK_GUARD(&task->blocks->decoders->lock);
    return is_due(task, boundary, size);
}

void sm_checkpoint_add_if_due(const struct sm_decode_task *task, struct sm_block_boundary boundary)
{
    struct sm_block_index *blocks = task->blocks;
    struct sm_checkpoint checkpoint = {.boundary = boundary};
    char snapshot[SM_DECODER_STATE_MAX];
    char compressed[LZ4_COMPRESSBOUND(SM_DECODER_STATE_MAX)];
    struct sm_error err;

    if (!is_due_locking(task, boundary, 0))
        return;
    const struct sm_parallel_inflater *parallel = task->decoder->parallel.inflater;
    int size = (int)(parallel ? sm_parallel_inflater_snapshot(parallel, snapshot)
                              : blocks->codec->snapshot(task->decoder->state, snapshot));
    struct sm_bytes bytes = {
        compressed, (size_t)LZ4_compress_default(snapshot, compressed, size, sizeof compressed)};
    if (!is_due_locking(task, boundary, bytes.size) ||
        sm_blob_file_put(&blocks->decoders->store->unsaved, bytes, &checkpoint.snapshot, &err) < 0)
        return;

    SM_LOCK_GUARD(&blocks->decoders->lock);
    if (is_due(task, boundary, bytes.size) &&
        SM_PUSH(task->unit->checkpoints, &err, checkpoint) == 0) {
        blocks->snapshot_bytes += sizeof checkpoint + bytes.size;
        blocks->is_unsaved = true;
    }
}

size_t sm_checkpoint_fetch(const struct sm_decode_task *task, char out[SM_DECODER_STATE_MAX])
{
    struct sm_block_index *blocks = task->blocks;
    struct sm_blob blob = task->start.snapshot;
    char compressed[LZ4_COMPRESSBOUND(SM_DECODER_STATE_MAX)];

    if (blob.size <= sizeof compressed &&
        sm_disk_cache_get_blob(blocks->decoders->store, sm_block_index_get_key(blocks), blob,
                               compressed)) {
        int size = LZ4_decompress_safe(compressed, out, (int)blob.size, SM_DECODER_STATE_MAX);
        if (size > 0)
            return (size_t)size;
    }

    /* Checkpoints are only appended, so the later ones are removed too. */
    SM_LOCK_GUARD(&blocks->decoders->lock);
    for (auto list = &task->unit->checkpoints; list->count; list->count--) {
        const struct sm_checkpoint *last = &list->items[list->count - 1];
        if (last->boundary.offset < task->start.boundary.offset)
            break;
        blocks->snapshot_bytes -= sizeof *last + last->snapshot.size;
    }
    blocks->is_unsaved = true;
    return 0;
}
