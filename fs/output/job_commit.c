#include "output/job_commit.h"

#include "base/parallel.h"
#include "base/sorted_strings.h"
#include "common/file_util.h"
#include "common/message.h"
#include "output/input_manifest.h"
#include "output/snapshot.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

#define CORRUPTION_MARKER_PREFIX STATE_PREFIX "damaged-"
#define MARKER_NAME(plan, file) format_marker_name(plan, file, (char[ENTRY_NAME_BYTES]){})

struct commit {
    const struct directory *directory;
    bool *flags;                  /* by index in the whole job */
    struct sm_plan *foreign_plan; /* unverified splits of other processes, or null */
    sm_string_list markers;       /* the corruption markers, as last listed */
    size_t removed_count;
};

static const char *format_marker_name(const struct sm_plan *plan, size_t file,
                                      char name[ENTRY_NAME_BYTES])
{
    struct sm_file_info info = get_file_info(plan, file);

    uint64_t hash = XXH3_64bits(info.real_path, strlen(info.real_path));

    if (info.member)
        hash = XXH3_64bits_withSeed(info.member, strlen(info.member), hash);
    (void)snprintf(name, ENTRY_NAME_BYTES, CORRUPTION_MARKER_PREFIX "%016" PRIx64, hash);
    return name;
}

static bool is_marked(const struct commit *commit, const struct sm_plan *plan, size_t file)
{
    return commit->markers.count &&
           sm_string_list_contains(&commit->markers, MARKER_NAME(plan, file));
}

/* Replaces `commit->markers` with a new, sorted listing. */
static int list_corruption_markers(struct commit *commit, struct sm_error *err)
{
    sm_string_list *markers = &commit->markers;

    sm_string_list_free(markers);
    int result =
        storage_list_names(commit->directory->storage, CORRUPTION_MARKER_PREFIX, markers, err);

    sm_string_list_sort(markers);
    return result;
}

static int remove_description(void *context, size_t index, struct sm_error *err)
{
    const struct commit *commit = context;
    struct storage *storage = commit->directory->storage;

    if (commit->flags[index])
        (void)storage->remove(storage, ENTRY_NAME(commit->directory, UNCHECKED_PREFIX, index),
                              false, err);
    return 0;
}

/* A missing description is skipped: its split has been verified or removed. */
static int load_foreign_plan(struct commit *commit, struct sm_error *err)
{
    const struct directory *directory = commit->directory;
    struct split_iterator splits = ITERATE_SPLITS(directory->plan);
    SM_CLEANUP(sm_string_list_free) sm_string_list descriptions = {};
    SM_AUTO_FREE struct sm_buffer text = {};

    sm_plan_close(commit->foreign_plan);
    commit->foreign_plan = nullptr;
    if (directory_find_entries(directory, UNCHECKED_PREFIX, commit->flags, err) < 0)
        return -1;
    for (struct split split; next_split(&splits, &split);)
        commit->flags[split.index] = false;
    if (directory_read_entries(directory, UNCHECKED_PREFIX, commit->flags, &descriptions, err) < 0)
        return -1;
    for (size_t index = 0; index < descriptions.count; index++) {
        const char *line = descriptions.items[index];

        if (line)
            sm_buffer_printf(&text, "%.*s\n", (int)strcspn(line, "\n"), line);
    }
    if (text.size == 0 || text.failed)
        return sm_buffer_check(&text, err);
    commit->foreign_plan =
        sm_plan_parse(sm_buffer_get_bytes(&text), directory->settings->resources, err);
    return commit->foreign_plan ? 0 : -1;
}

static void mark_corrupt_files(const struct directory *directory, struct sm_plan *plan)
{
    struct sm_error ignored;

    /* If a marker cannot be created, as on ENOSPC, this process's parts are still removed. */
    for (size_t file = 0; file < get_plan_info(plan).file_count; file++)
        if (sm_file_is_damaged(plan, file))
            (void)directory_store(directory, 0, MARKER_NAME(plan, file), sm_bytes_of(""), &ignored);
}

static bool is_invalid(const struct commit *commit, const struct split *split)
{
    for (struct piece_iterator pieces = {.split = *split}; next_piece(&pieces);)
        if (sm_file_is_damaged(split->plan, pieces.piece.file) ||
            is_marked(commit, split->plan, pieces.piece.file))
            return true;
    return false;
}

static int remove_plan_parts(struct commit *commit, struct sm_plan *plan, struct sm_error *err)
{
    struct split_iterator splits = ITERATE_SPLITS(plan);

    for (struct split split; next_split(&splits, &split);) {
        if (!is_invalid(commit, &split))
            continue;
        int count = directory_remove_split(commit->directory, split.index, err);

        if (count < 0)
            return -1;
        commit->removed_count += (size_t)count;
    }
    return 0;
}

/* Fails with EBADMSG if it removes any part. */
static int remove_invalid_parts(struct commit *commit, struct sm_error *err)
{
    const struct directory *directory = commit->directory;

    mark_corrupt_files(directory, directory->plan);
    mark_corrupt_files(directory, commit->foreign_plan);
    int listing_result = list_corruption_markers(commit, err);

    if (remove_plan_parts(commit, directory->plan, err) < 0 || listing_result < 0 ||
        (commit->markers.count && (load_foreign_plan(commit, err) < 0 ||
                                   remove_plan_parts(commit, commit->foreign_plan, err) < 0)))
        return -1;
    if (commit->removed_count == 0)
        return 0;
    (void)directory->storage->sync(directory->storage, ".", err);
    return sm_fail(err, EBADMSG, "%s: removed %zu part%s written from corrupt input",
                   SM_ESCAPED(directory->path), commit->removed_count,
                   get_plural_suffix(commit->removed_count));
}

/* Verifies each file of `plan`'s splits. With `only_marked`, verifies only files that have a
 * corruption marker, and removes the marker on success. Prints each error and returns their
 * count. */
static size_t verify_files(const struct commit *commit, struct sm_plan *plan, bool only_marked)
{
    struct storage *storage = commit->directory->storage;
    size_t failure_count = 0;
    size_t file = SIZE_MAX;
    struct sm_error err;

    for (struct piece_iterator pieces = ITERATE_PIECES(plan); next_piece(&pieces);) {
        if (pieces.piece.file == file)
            continue;
        file = pieces.piece.file;
        if (only_marked && (sm_file_is_damaged(plan, file) || !is_marked(commit, plan, file)))
            continue;
        if (sm_file_verify(plan, file, &err) < 0) {
            if (err.code != ECANCELED)
                print_message("%s", err.message);
            failure_count++;
        } else if (only_marked) {
            (void)storage->remove(storage, MARKER_NAME(plan, file), false, &err);
        }
    }
    return failure_count;
}

/* Returns 1 if every file in every done marker exists, 0 if not, or -1 with `err` filled. Fails on
 * a duplicate name, which can be detected only once all splits are done. */
static int check_done_markers(const struct directory *directory, struct sm_error *err)
{
    SM_CLEANUP(sm_string_list_free) sm_string_list names = {};
    SM_CLEANUP(snapshot_free) struct directory snapshot = *directory;
    int result = snapshot_load(&snapshot, nullptr, err) < 0 ? -1 : 1;

    for (size_t index = 0; result > 0 && index < directory->info.split_total; index++)
        result = directory_check_done_marker(&snapshot, index, &names, err);
    if (result <= 0)
        return result;
    const char *duplicate = find_duplicate_name(&names);

    if (duplicate)
        return sm_fail_in(err, EEXIST, directory->path,
                          "no " SUCCESS_NAME ", because two splits made %s; start again, with "
                          "{##} in --name",
                          SM_ESCAPED(duplicate));
    return snapshot_save_markers(&snapshot, err) < 0 ? -1 : 1;
}

/* The parts are made durable first. */
static int store_success_marker(const struct directory *directory, struct sm_error *err)
{
    struct storage *storage = directory->storage;

    if (storage->sync(storage, ".", err) < 0 ||
        directory_store(directory, 0, SUCCESS_NAME, sm_bytes_of(""), err) < 0)
        return -1;
    return storage->sync(storage, ".", err);
}

static int write_success_marker(struct commit *commit, struct sm_error *err)
{
    const struct directory *directory = commit->directory;

    if (store_success_marker(directory, err) < 0)
        return -1;
    directory_remove_stale_parts(directory, commit->flags);
    if (directory_find_entries(directory, UNCHECKED_PREFIX, commit->flags, err) < 0)
        return -1;
    return sm_parallel_for(directory->storage->request_concurrency, directory->info.split_total,
                           remove_description, commit, err);
}

static int commit_job(struct commit *commit, struct sm_error *err)
{
    const struct directory *directory = commit->directory;

    if (list_corruption_markers(commit, err) == 0 && commit->markers.count)
        verify_files(commit, directory->plan, true);
    if (remove_invalid_parts(commit, err) < 0)
        return -1;

    ssize_t done_count = directory_find_done(directory, commit->flags, err);

    if (done_count < 0)
        return -1;
    if ((size_t)done_count < directory->info.split_total) {
        input_manifest_add_hashes(directory, (size_t)done_count);
        return 0;
    }
    int is_finished = directory->storage->exists(directory->storage, SUCCESS_NAME, err);

    if (is_finished != 0)
        return is_finished < 0 ? -1 : write_success_marker(commit, err);
    if (load_foreign_plan(commit, err) < 0)
        return -1;

    size_t failure_count = verify_files(commit, directory->plan, false) +
                           verify_files(commit, commit->foreign_plan, false);

    if (remove_invalid_parts(commit, err) < 0)
        return -1;
    if (failure_count > 0)
        return sm_fail(err, EIO, "%s: no " SUCCESS_NAME ", because the input could not be checked",
                       SM_ESCAPED(directory->path));
    done_count = directory_find_done(directory, commit->flags, err);
    int is_complete = done_count < 0 ? -1 : (size_t)done_count == directory->info.split_total;

    if (is_complete > 0 && directory->has_done_markers)
        is_complete = check_done_markers(directory, err);
    return is_complete <= 0 ? is_complete : write_success_marker(commit, err);
}

static int run_commit_step(const struct directory *directory,
                           int (*step)(struct commit *commit, struct sm_error *err),
                           struct sm_error *err)
{
    SM_AUTO_FREE bool *flags = sm_new(directory->info.split_total + 1, sizeof *flags, err);
    struct commit commit = {.directory = directory, .flags = flags};
    int result = flags ? step(&commit, err) : -1;

    sm_plan_close(commit.foreign_plan);
    sm_string_list_free(&commit.markers);
    return result;
}

int job_remove_invalid_parts(const struct directory *directory, struct sm_error *err)
{
    return run_commit_step(directory, remove_invalid_parts, err);
}

int job_commit(const struct directory *directory, struct sm_error *err)
{
    return run_commit_step(directory, commit_job, err);
}

int job_commit_stream(const struct directory *directory, size_t split_count, struct sm_error *err)
{
    if (directory_store_job(directory, split_count, err) < 0 ||
        directory->storage->sync(directory->storage, STATE_DIRECTORY, err) < 0)
        return -1;
    return store_success_marker(directory, err);
}
