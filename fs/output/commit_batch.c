#include "output/commit_batch.h"

#include "base/clock.h"
#include "base/io.h"
#include "base/lock_guard.h"
#include "common/file_util.h"

#include <unistd.h>

/* syncfs also writes out the scratch copy and other programs' data, which pays only for many parts
 * whose own data is quick to write. */
enum { MAX_MEAN_SPLIT_SIZE = 256 << 10, BATCH_PART_COUNT = 4096 };

/* A killed job runs its uncommitted commands again, and they may be slow or have side effects. */
enum { COMMAND_BATCH_INTERVAL_MS = 1000 };

/* A part of input that is not reordered may need a record of its unverified checksums first, unless
 * it is pending. */
void commit_batch_init(struct commit_batch *batch, const struct directory *directory,
                       size_t split_count)
{
    const struct sm_plan_info *info = &directory->info;

    *batch = (struct commit_batch){.directory = directory, .lock = PTHREAD_MUTEX_INITIALIZER};
    directory->storage->is_batched = (info->is_reordered || directory->is_replacing) &&
                                     directory->has_done_markers && !directory->has_output_prefix &&
                                     storage_should_batch(directory->storage, split_count) &&
                                     info->stored_size / info->split_count <= MAX_MEAN_SPLIT_SIZE;
}

static void free_part(const struct directory *directory, struct batched_part *part)
{
    for (size_t i = 0; i <= part->paths.count; i++)
        (void)remove_file(directory->storage->staging_fd, NUMBERED_NAME(part->name, i));
    sm_string_list_free(&part->paths);
}

static void free_parts(const struct directory *directory, batched_part_list *parts)
{
    for (size_t i = 0; i < parts->count; i++)
        free_part(directory, &parts->items[i]);
    free(parts->items);
    *parts = (batched_part_list){};
}

static int commit_files(const struct directory *directory, const struct batched_part *part,
                        struct sm_error *err)
{
    struct storage *storage = directory->storage;

    for (size_t i = 0; i < part->paths.count; i++) {
        const char *path =
            directory->is_replacing ? NUMBERED_NAME(part->marker_name, i) : part->paths.items[i];

        if (storage->commit_file(storage, storage->staging_fd, NUMBERED_NAME(part->name, i), path,
                                 err) < 0)
            return -1;
    }
    return 0;
}

static int commit_marker(const struct directory *directory, const struct batched_part *part,
                         struct sm_error *err)
{
    struct storage *storage = directory->storage;

    return storage->commit_file(storage, storage->staging_fd,
                                NUMBERED_NAME(part->name, part->paths.count), part->marker_name,
                                err);
}

/* Syncs the file system, then calls `commit` on each of `parts`. */
static int commit_after_sync(const struct directory *directory, const batched_part_list *parts,
                             typeof(commit_files) *commit, struct sm_error *err)
{
    if (parts->count && syncfs(directory->storage->staging_fd) < 0)
        return sm_fail_in(err, EIO, directory->path, "cannot sync: %s", strerror(errno));
    for (size_t i = 0; i < parts->count; i++)
        if (commit(directory, &parts->items[i], err) < 0 &&
            directory_check_commit_error(directory, parts->items[i].index, err) < 0)
            return -1;
    return 0;
}

static bool is_overdue(const struct commit_batch *batch)
{
    return batch->directory->settings->command &&
           sm_get_monotonic_ms() - batch->last_commit_ms >= COMMAND_BATCH_INTERVAL_MS;
}

/* Commits and frees the parts of `batch`, if it has at least `min_count` or is overdue. */
static int commit_if_due(struct commit_batch *batch, size_t min_count, struct sm_error *err)
{
    batched_part_list parts = {};

    pthread_mutex_lock(&batch->lock);
    if (batch->parts.count >= min_count || is_overdue(batch)) {
        batch->last_commit_ms = sm_get_monotonic_ms();
        parts = batch->parts;
        batch->parts = (batched_part_list){};
    }
    pthread_mutex_unlock(&batch->lock);

    int result = commit_after_sync(batch->directory, &parts, commit_files, err) < 0
                     ? -1
                     : commit_after_sync(batch->directory, &parts, commit_marker, err);
    free_parts(batch->directory, &parts);
    return result;
}

static int stage_part(struct batched_part *batched, struct staged_part *part, struct sm_error *err)
{
    const struct directory *directory = part->directory;
    SM_AUTO_FREE struct sm_buffer marker = {};

    memcpy(batched->name, part->name, sizeof batched->name);
    memcpy(batched->marker_name, part->marker_name, sizeof batched->marker_name);
    if (staged_part_detach(part, &marker, err) < 0 ||
        parse_done_marker(marker.data, &batched->paths, err) < 0)
        return -1;
    SM_AUTO_CLOSE int fd = create_file(directory->storage->staging_fd,
                                       NUMBERED_NAME(batched->name, batched->paths.count));

    return fd < 0 || sm_write_all(fd, marker.data, marker.size) < 0
               ? sm_fail_errno(err, directory->path, "write a done marker")
               : 0;
}

static int append_part(struct commit_batch *batch, struct batched_part part, struct sm_error *err)
{
    SM_LOCK_GUARD(&batch->lock);
    return SM_PUSH(batch->parts, err, part);
}

int commit_batch_add(struct commit_batch *batch, struct staged_part *part, struct sm_error *err)
{
    struct batched_part batched = {.index = part->split->index};

    if (stage_part(&batched, part, err) == 0 && append_part(batch, batched, err) == 0)
        return commit_if_due(batch, BATCH_PART_COUNT, err);
    free_part(batch->directory, &batched);
    return directory_check_commit_error(batch->directory, batched.index, err);
}

int commit_batch_flush(struct commit_batch *batch, struct sm_error *err)
{
    return commit_if_due(batch, 0, err);
}

void commit_batch_discard(struct commit_batch *batch)
{
    free_parts(batch->directory, &batch->parts);
}
