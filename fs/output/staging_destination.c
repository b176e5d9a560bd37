#include "output/staging_destination.h"

#include "common/file_util.h"
#include "common/placeholder.h"

#include <fcntl.h>

static struct staging_destination *get_base(const struct destination *destination)
{
    return (struct staging_destination *)destination;
}

int staging_begin_attempt(struct destination *destination, struct attempt *attempt,
                          struct sm_error *err)
{
    struct staging_destination *base = get_base(destination);
    struct staged_part *part = &base->staged_parts[attempt->worker];
    int result = staged_part_open(part, &base->directory, attempt->split, err);

    attempt->staging_directory = part->path.data;
    return result;
}

static int collect_output(struct destination *destination, const struct attempt *attempt, int fd,
                          struct sm_error *err)
{
    return staged_part_collect(&get_base(destination)->staged_parts[attempt->worker], fd, err);
}

static int end_attempt(struct destination *destination, const struct attempt *attempt,
                       enum outcome outcome, struct sm_error *err)
{
    struct staging_destination *base = get_base(destination);
    struct staged_part *part = &base->staged_parts[attempt->worker];
    int result = 0;

    if (outcome == SUCCEEDED && base->directory.storage->is_batched && !part->extension_error.code)
        result = commit_batch_add(&base->batch, part, err);
    else if (outcome == SUCCEEDED || outcome == SKIPPED)
        result = staged_part_publish(part, outcome == SKIPPED, err);
    staged_part_close(part);
    return result;
}

static bool is_committed(const struct destination *destination, const struct attempt *attempt)
{
    return directory_is_committed(&get_base(destination)->directory, attempt->split->index);
}

static void cancel_commits(struct destination *destination)
{
    struct storage *storage = get_base(destination)->directory.storage;

    if (storage->is_remote)
        storage->cancel_commits(storage);
}

static void remove_private_directory(const struct directory *directory)
{
    if (directory->private_path)
        (void)remove_tree(AT_FDCWD, directory->private_path);
}

/* The process may exit without calling `close`, so its directories in $TMPDIR are removed. */
int staging_abort_job(struct destination *destination, struct sm_error *err)
{
    struct storage *storage = get_base(destination)->directory.storage;

    if (storage->is_remote)
        (void)remove_tree(AT_FDCWD, storage->staging_path);
    remove_private_directory(&get_base(destination)->directory);
    return commit_batch_flush(&get_base(destination)->batch, err);
}

void *staging_destination_new(size_t state_size, const struct run_settings *settings,
                              struct sm_plan *plan, size_t worker_count, struct sm_error *err)
{
    struct staging_destination *base = sm_new(1, state_size, err);
    bool has_output_prefix = get_used_placeholders(settings, plan) & PLACEHOLDER_BIT(OUTPUT_PREFIX);

    if (!base)
        return nullptr;
    base->directory = (struct directory){
        .path = settings->output,
        .settings = settings,
        .plan = plan,
        .info = get_plan_info(plan),
        .has_done_markers = has_output_prefix || !settings->command || settings->name ||
                            settings->skip_empty || sm_plan_has_directories(plan),
        .has_output_prefix = has_output_prefix,
        .is_replacing = settings->update || settings->overwrite,
        .private_fd = -1,
    };
    base->destination = (struct destination){
        .was_done = sm_new(base->directory.info.split_total, sizeof(bool), err),
        .begin_attempt = staging_begin_attempt,
        .collect_output = collect_output,
        .end_attempt = end_attempt,
        .is_committed = is_committed,
        .cancel_waits = cancel_commits,
        .abort_job = staging_abort_job,
    };
    base->staged_parts = sm_new(worker_count, sizeof *base->staged_parts, err);
    base->worker_count = worker_count;
    if (base->destination.was_done && base->staged_parts)
        return base;
    free(base->destination.was_done);
    free(base->staged_parts);
    free(base);
    return nullptr;
}

void staging_destination_release(struct staging_destination *base)
{
    for (size_t worker = 0; worker < base->worker_count; worker++)
        if (base->staged_parts[worker].spare_name[0])
            (void)remove_tree(base->directory.storage->staging_fd,
                              base->staged_parts[worker].spare_name);
    commit_batch_discard(&base->batch);
    remove_private_directory(&base->directory);
    close_if_open(&base->directory.private_fd);
    free(base->directory.private_path);
    free(base->staged_parts);
    free(base->destination.was_done);
}
