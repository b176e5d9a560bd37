/* A thread that looks up the same file in two consecutive splits is assumed to be iterating over
 * them, like `ls -l` or a tool given a glob. Jobs that each take one split do not trigger it, as
 * they already saturate the CPUs. Errors are ignored here; the thread's own request reports
 * them. */
#include "mount/stat_ahead.h"

#include "base/buffer.h"
#include "base/cpu_count.h"
#include "mount/work_queue.h"

enum {
    MAX_DISTANCE = 32,
    RING_SIZE = 32 * MAX_DISTANCE, /* a scan of splits/ visits every view of every mate */
};

struct stat_ahead {
    size_t distance;
    atomic_size_t count;
    /* Ring of references to the most recent files, which keep their sizes cached until their
     * lookup. */
    _Atomic uint64_t pinned_ids[RING_SIZE];
};

struct stat_ahead *stat_ahead_new(struct sm_error *err)
{
    struct stat_ahead *stat_ahead = sm_new(1, sizeof *stat_ahead, err);
    if (stat_ahead)
        stat_ahead->distance = MIN(2 * (sm_get_usable_cpu_count() - 1), MAX_DISTANCE);
    return stat_ahead;
}

static void prefetch_size(struct filesystem *filesystem, uint64_t id)
{
    static const struct task_type type = {.work = task_compute_size};
    struct stat_ahead *stat_ahead = filesystem->stat_ahead;
    struct sm_error err;
    struct task task;
    if (!task_begin(&task, &type, filesystem, nullptr, id))
        return;
    if (sm_view_known_size(task.file->view) >= 0 ||
        atomic_exchange(&task.file->is_prefetched, true) ||
        !inode_table_acquire(task.tree, id, &err)) {
        task_end(&task, nullptr);
        return;
    }
    uint64_t oldest = atomic_exchange(&stat_ahead->pinned_ids[stat_ahead->count++ % RING_SIZE], id);
    tree_cache_forget(&filesystem->trees, oldest, 1);
    work_queue_add(&task);
}

/* Computing a size leaves the split's decoded and rendered bytes in the cache for its reader.
 * Stat-ahead would evict them, so a read that covers the middle of a file ends the sequence. */
void stat_ahead_record_read(const struct task *read)
{
    uint64_t middle = (uint64_t)sm_view_known_size(read->file->view) / 2;
    if (read->offset <= middle && middle - read->offset < read->size)
        read->file->lookup_tid = 0;
}

void stat_ahead_record_lookup(const struct task *lookup, pid_t lookup_tid)
{
    struct tree *tree = lookup->tree;
    struct node node = lookup->node;
    lookup->file->lookup_tid = lookup_tid;
    if (lookup_tid == 0 || node.number-- == 0 ||
        inode_table_get_lookup_tid(tree, node_get_id(tree->serial, node)) != lookup_tid)
        return;
    for (size_t step = 1; step <= lookup->filesystem->stat_ahead->distance; step++) {
        node.number = lookup->node.number + step;
        if (tree_has_node(tree, node))
            prefetch_size(lookup->filesystem, node_get_id(tree->serial, node));
    }
}
