/* The destination that commits each split's files to an output directory. */
#include "common/file_util.h"
#include "common/placeholder.h"
#include "output/job_commit.h"
#include "output/job_init.h"
#include "output/name_case.h"
#include "output/saved_headers.h"
#include "output/snapshot.h"
#include "output/staging_destination.h"

#include <xxhash.h>

static struct staging_destination *get_state(struct destination *destination)
{
    return (struct staging_destination *)destination;
}

static int finish_job(struct destination *destination, size_t split_count, bool is_complete,
                      struct sm_error *err)
{
    struct staging_destination *state = get_state(destination);

    if (commit_batch_flush(&state->batch, err) < 0)
        return -1;
    if (!sm_plan_is_streamed(state->directory.plan))
        return job_commit(&state->directory, err);
    return is_complete ? job_commit_stream(&state->directory, split_count, err) : 0;
}

static int abort_job(struct destination *destination, struct sm_error *err)
{
    if (staging_abort_job(destination, err) < 0)
        return -1;
    return job_remove_invalid_parts(&get_state(destination)->directory, err);
}

static void close_destination(struct destination *destination)
{
    struct staging_destination *state = get_state(destination);

    staging_destination_release(state);
    storage_close(&state->directory.storage);
    free(state);
}

/* Clears `was_done` for each split that has a done marker but lacks one of its files. */
static int check_done_markers(const struct directory *directory, bool *was_done,
                              struct sm_error *err)
{
    struct split_iterator splits = ITERATE_SPLITS(directory->plan);
    SM_AUTO_FREE bool *is_own_done =
        sm_new(directory->info.split_total + 1, sizeof *is_own_done, err);
    SM_CLEANUP(snapshot_free) struct directory snapshot = *directory;
    bool has_own_done = false;

    if (!is_own_done)
        return -1;
    for (struct split split; next_split(&splits, &split);)
        has_own_done |= is_own_done[split.index] = was_done[split.index];
    if (has_own_done && snapshot_load(&snapshot, is_own_done, err) < 0)
        return -1;
    for (size_t index = 0; index < directory->info.split_total; index++) {
        SM_CLEANUP(sm_string_list_free) sm_string_list names = {};
        int is_intact =
            is_own_done[index] ? directory_check_done_marker(&snapshot, index, &names, err) : 1;

        if (is_intact < 0)
            return -1;
        was_done[index] &= is_intact;
    }
    return 0;
}

static int find_done_splits(const struct directory *directory, bool *was_done, struct sm_error *err)
{
    struct storage *storage = directory->storage;
    /* Checked before the listing, because another process may finish the job during it. */
    int has_success_marker = storage->exists(storage, SUCCESS_NAME, err);
    ssize_t count = has_success_marker < 0 ? -1 : directory_find_done(directory, was_done, err);

    if (count < 0 ||
        (directory->has_done_markers && check_done_markers(directory, was_done, err) < 0))
        return -1;
    if (has_success_marker && (size_t)count < directory->info.split_total &&
        storage->remove(storage, SUCCESS_NAME, false, err) < 0)
        return -1;
    directory_remove_stale_parts(directory, was_done);
    return 0;
}

/* Records which split owns a part name. Two processes can race and both succeed; job_commit then
 * detects the duplicate. */
static int reserve_name(const struct directory *directory, const struct split *split,
                        struct sm_error *err)
{
    const char *own_index = ENTRY_NAME(directory, "", split->index);
    SM_AUTO_FREE struct sm_buffer part = {};
    SM_AUTO_FREE char *owner_index = nullptr;
    char entry[ENTRY_NAME_BYTES];

    append_part_directory(directory->settings, split, &part);
    append_part_name(directory->settings, split, SM_ALL, &part);
    (void)snprintf(entry, sizeof entry, STATE_PREFIX "name-%016" PRIx64,
                   (uint64_t)XXH3_64bits(part.data, part.size));
    if (sm_buffer_check(&part, err) < 0 ||
        storage_get_text(directory->storage, entry, &owner_index, err) < 0)
        return -1;
    if (owner_index)
        return strcmp(owner_index, own_index) == 0 ? 0 : fail_duplicate_name(part.data, err);
    if (directory_store(directory, split->index, entry, sm_bytes_of(own_index), err) < 0)
        return is_missing_errno(err->code) ? 0 : -1;
    return 0;
}

/* With --only, a process cannot compute the names of other splits, so it reserves its own. */
static int reserve_names(const struct directory *directory, struct sm_error *err)
{
    const char *template = directory->settings->name;
    struct split_iterator splits = ITERATE_SPLITS(directory->plan);

    if (!template || directory->info.split_count == directory->info.split_total ||
        find_placeholders(template, PLACEHOLDER_BIT(SPLIT_INDEX) | PLACEHOLDER_BIT(PADDED_INDEX) |
                                        PLACEHOLDER_BIT(SPLIT_KEY)))
        return 0;
    for (struct split split; next_split(&splits, &split);)
        if (reserve_name(directory, &split, err) < 0)
            return -1;
    return 0;
}

static int open_destination(struct staging_destination *state, struct sm_error *err)
{
    struct directory *directory = &state->directory;

    if (check_part_names(directory->settings, directory->plan, err) < 0 ||
        init_job_directory(directory, err) < 0 ||
        check_directory_case(directory->storage, directory->plan, err) < 0 ||
        reserve_names(directory, err) < 0)
        return -1;
    commit_batch_init(&state->batch, directory, directory->info.split_count);
    return store_plan_headers(directory, err) < 0
               ? -1
               : find_done_splits(directory, state->destination.was_done, err);
}

struct destination *directory_destination_open(const struct run_settings *settings,
                                               struct sm_plan *plan, size_t worker_count,
                                               struct sm_error *err)
{
    if (settings->update || settings->overwrite)
        return replacing_destination_open(settings, plan, worker_count, err);
    struct staging_destination *state =
        staging_destination_new(sizeof *state, settings, plan, worker_count, err);

    if (!state)
        return nullptr;
    state->destination.finish_job = finish_job;
    state->destination.abort_job = abort_job;
    state->destination.close = close_destination;
    if (open_destination(state, err) == 0)
        return &state->destination;
    close_destination(&state->destination);
    return nullptr;
}
