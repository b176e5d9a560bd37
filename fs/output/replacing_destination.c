/* The destination of --update and --overwrite. Each split's files stay pending until the whole job
 * has succeeded and its input is verified, and then replace the directory's old parts. */
#include "base/hash.h"
#include "base/parallel.h"
#include "base/sorted_strings.h"
#include "common/file_util.h"
#include "common/message.h"
#include "output/input_manifest.h"
#include "output/job_init.h"
#include "output/name_case.h"
#include "output/replacement.h"
#include "output/saved_headers.h"
#include "output/script_manifest.h"
#include "output/staging_destination.h"
#include "output/staging_directory.h"
#include "output/update.h"

struct destination_state {
    struct staging_destination base;
    struct replacement replacement;
    struct directory new_job; /* where the new job's state files are stored */

    struct part_manifest manifest; /* under --update; a kept split has its done marker */
    struct dependencies dependencies;
    uint64_t job_digest;         /* what pending keys are derived from */
    sm_string_list done_markers; /* by index; null for a split that is kept */
};

static struct destination_state *get_state(const struct destination *destination)
{
    return (struct destination_state *)destination;
}

static uint64_t get_pending_key(const struct destination_state *state, size_t index)
{
    uint64_t word =
        state->base.directory.settings->update ? state->manifest.records.items[index].key : index;

    return XXH3_64bits_withSeed(&word, sizeof word, state->job_digest);
}

static bool is_kept(const struct destination_state *state, size_t index)
{
    return state->base.directory.settings->update &&
           state->manifest.records.items[index].done_marker;
}

/* ---- Attempts ---------------------------------------------------------------------------- */

static int begin_attempt(struct destination *destination, struct attempt *attempt,
                         struct sm_error *err)
{
    struct destination_state *state = get_state(destination);
    struct staged_part *part = &state->base.staged_parts[attempt->worker];
    int result = staging_begin_attempt(destination, attempt, err);

    (void)format_pending_name(get_pending_key(state, attempt->split->index), part->marker_name);
    return result;
}

/* ---- Finishing --------------------------------------------------------------------------- */

/* The input of a kept split was verified by the job that made its part. */
static int verify_input(const struct destination_state *state, struct sm_error *err)
{
    struct sm_plan *plan = state->base.directory.plan;
    size_t file = SIZE_MAX;

    if (sm_plan_is_streamed(plan))
        return 0;
    for (struct piece_iterator pieces = ITERATE_PIECES(plan); next_piece(&pieces);) {
        if (pieces.piece.file == file || is_kept(state, pieces.split.index))
            continue;
        file = pieces.piece.file;
        if (sm_file_verify(plan, file, err) < 0)
            return -1;
    }
    return 0;
}

static int read_done_marker(void *context, size_t index, struct sm_error *err)
{
    const struct destination_state *state = context;
    struct storage *storage = state->base.directory.storage;
    const char *name = PENDING_NAME(get_pending_key(state, index));

    if (is_kept(state, index))
        return 0;
    if (storage_get_text(storage, name, &state->done_markers.items[index], err) < 0)
        return -1;
    if (!state->done_markers.items[index])
        return sm_fail_in(err, EBUSY, storage->path,
                          "another process removed %s; run the job again", name);
    return 0;
}

static int read_done_markers(struct destination_state *state, size_t split_count,
                             struct sm_error *err)
{
    char **items = (char **)sm_new(split_count, sizeof *items, err);

    if (!items)
        return -1;
    state->done_markers = (sm_string_list){items, split_count, split_count};
    return sm_parallel_for(state->replacement.storage->request_concurrency, split_count,
                           read_done_marker, state, err);
}

/* Records a split as a plain job does: by its done marker, or else by its part's extension. */
static int record_plain_split(struct destination_state *state, size_t index,
                              sm_string_list *extensions, struct sm_error *err)
{
    const struct directory *new_job = &state->new_job;
    const char *extension = strchr(state->done_markers.items[index], '.');
    char name[ENTRY_NAME_BYTES];

    if (new_job->has_done_markers)
        return journal_add_move(&state->replacement.journal,
                                PENDING_NAME(get_pending_key(state, index)),
                                ENTRY_NAME(new_job, DONE_MARKER_PREFIX, index), err);
    if (!extension)
        return 0;
    (void)snprintf(name, sizeof name, EXTENSION_PREFIX "%.*s", (int)strcspn(extension + 1, "/"),
                   extension + 1);
    if (sm_string_list_contains(extensions, name))
        return 0;
    if (sm_string_list_add(extensions, name, err) < 0)
        return -1;
    sm_string_list_sort(extensions);
    return directory_store(new_job, index, name, sm_bytes_of(""), err);
}

static int schedule_splits(struct destination_state *state, struct sm_error *err)
{
    SM_CLEANUP(sm_string_list_free) sm_string_list extensions = {};
    struct replacement *replacement = &state->replacement;

    for (size_t index = 0; index < state->done_markers.count; index++) {
        const char *done_marker = state->done_markers.items[index];

        if (!done_marker) {
            if (replacement_keep_files(replacement,
                                       state->manifest.records.items[index].done_marker, err) < 0)
                return -1;
            continue;
        }
        if (replacement_add_files(replacement, get_pending_key(state, index), done_marker, err) < 0)
            return -1;
        if (state->new_job.settings->update)
            state->manifest.records.items[index].done_marker = done_marker;
        else if (record_plain_split(state, index, &extensions, err) < 0)
            return -1;
    }
    return 0;
}

/* The command may have appended to a file that an ARG names, so those are hashed again. */
static int store_manifest(struct destination_state *state, struct sm_error *err)
{
    SM_AUTO_FREE struct sm_buffer text = {};
    struct dependencies current;

    if (find_dependencies(state->base.directory.settings, &current, err) < 0)
        return -1;
    state->manifest.digests.dependencies =
        state->dependencies.scripts_digest + current.files_digest;
    part_manifest_format(&state->manifest, &text);
    if (sm_buffer_check(&text, err) < 0)
        return -1;
    return directory_store(&state->new_job, 0, PART_MANIFEST_NAME, sm_buffer_get_bytes(&text), err);
}

static int finish_job(struct destination *destination, size_t split_count, bool is_complete,
                      struct sm_error *err)
{
    struct destination_state *state = get_state(destination);

    if (commit_batch_flush(&state->base.batch, err) < 0)
        return -1;
    if (!is_complete)
        return 0;
    if (verify_input(state, err) < 0 || read_done_markers(state, split_count, err) < 0 ||
        replacement_refresh(&state->replacement, err) < 0 ||
        directory_store_job(&state->new_job, split_count, err) < 0 ||
        schedule_splits(state, err) < 0 ||
        (state->new_job.settings->update && store_manifest(state, err) < 0))
        return -1;
    return replacement_commit(&state->replacement, err);
}

static void close_destination(struct destination *destination)
{
    struct destination_state *state = get_state(destination);

    staging_destination_release(&state->base);
    sm_string_list_free(&state->done_markers);
    part_manifest_free(&state->manifest);
    replacement_close(&state->replacement);
    free(state);
}

/* ---- Opening ----------------------------------------------------------------------------- */

static int identify_splits(struct destination_state *state, struct sm_error *err)
{
    const struct run_settings *settings = state->base.directory.settings;
    const struct replacement *replacement = &state->replacement;
    struct sm_plan *plan = state->base.directory.plan;
    SM_AUTO_FREE struct sm_buffer job = {};

    if (!settings->update)
        job_describe(settings, plan, state->base.directory.info.split_total, &job);
    if (sm_buffer_check(&job, err) < 0 ||
        find_dependencies(settings, &state->dependencies, err) < 0)
        return -1;
    state->job_digest = sm_hash_string(
        state->dependencies.scripts_digest + state->dependencies.files_digest, job.data);
    if (!settings->update)
        return 0;
    if (update_describe_splits(settings, plan, &state->dependencies, &state->manifest, err) < 0)
        return -1;
    return settings->overwrite
               ? 0
               : update_find_kept_splits(settings, &replacement->manifest, &replacement->leaves,
                                         &state->manifest, err);
}

/* Sets `was_done` for each split that is kept, or was pending already, and returns their number or
 * -1. --overwrite starts afresh unless it is resumed, since the environment may have changed. */
static ssize_t find_done_splits(struct destination_state *state, struct sm_error *err)
{
    SM_CLEANUP(sm_string_list_free) sm_string_list reused_names = {};
    const struct run_settings *settings = state->base.directory.settings;
    bool reuses_pending = settings->resume || !settings->overwrite;
    ssize_t done_count = 0;

    for (size_t index = 0; index < state->base.directory.info.split_total; index++) {
        const char *name = PENDING_NAME(get_pending_key(state, index));
        bool is_pending = reuses_pending && !is_kept(state, index) &&
                          sm_string_list_contains(&state->replacement.leaves, name);

        if (is_pending && sm_string_list_add(&reused_names, name, err) < 0)
            return -1;
        state->base.destination.was_done[index] = is_pending || is_kept(state, index);
        done_count += state->base.destination.was_done[index];
    }
    sm_string_list_sort(&reused_names);
    return replacement_remove_leftovers(&state->replacement, &reused_names, err) < 0 ? -1
                                                                                     : done_count;
}

static int open_destination(struct destination_state *state, struct sm_error *err)
{
    struct directory *directory = &state->base.directory;
    const struct run_settings *settings = directory->settings;

    if (directory->info.split_count < directory->info.split_total)
        return sm_fail(err, EINVAL, "%s needs every split of the job in one process; drop --only",
                       settings->update ? "--update" : "--overwrite");
    if (check_part_names(settings, directory->plan, err) < 0 ||
        replacement_open(&state->replacement, settings, err) < 0 ||
        check_directory_case(state->replacement.storage, directory->plan, err) < 0 ||
        identify_splits(state, err) < 0)
        return -1;
    ssize_t done_count = find_done_splits(state, err);

    if (done_count < 0)
        return -1;
    state->new_job = *directory;
    state->new_job.storage = &state->replacement.new_state;
    directory->storage = state->replacement.storage;
    directory->has_done_markers = true;
    if (directory->has_output_prefix &&
        (directory->private_fd = staging_directory_create(&directory->private_path, err)) < 0)
        return -1;
    commit_batch_init(&state->base.batch, directory,
                      directory->info.split_total - (size_t)done_count);
    if (!settings->update && !sm_plan_is_streamed(directory->plan))
        input_manifest_create(&state->new_job);
    if (!settings->update && script_manifest_update(&state->new_job, err) < 0)
        return -1;
    return store_plan_headers(&state->new_job, err);
}

struct destination *replacing_destination_open(const struct run_settings *settings,
                                               struct sm_plan *plan, size_t worker_count,
                                               struct sm_error *err)
{
    struct destination_state *state =
        staging_destination_new(sizeof *state, settings, plan, worker_count, err);

    if (!state)
        return nullptr;
    state->base.destination.begin_attempt = begin_attempt;
    state->base.destination.finish_job = finish_job;
    state->base.destination.close = close_destination;
    if (open_destination(state, err) == 0)
        return &state->base.destination;
    close_destination(&state->base.destination);
    return nullptr;
}
