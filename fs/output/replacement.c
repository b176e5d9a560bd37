#include "output/replacement.h"

#include "base/hash.h"
#include "base/sorted_strings.h"
#include "common/file_util.h"
#include "output/job_init.h"
#include "output/saved_headers.h"
#include "output/staged_suffix.h"

#include <inttypes.h>
#include <limits.h>

const char *format_pending_name(uint64_t key, char name[ENTRY_NAME_BYTES])
{
    (void)snprintf(name, ENTRY_NAME_BYTES, PENDING_PREFIX "%016" PRIx64, key);
    return name;
}

/* ---- The new job's state files ----------------------------------------------------------- */

static int put_state(struct storage *new_state, const char *name, struct sm_bytes bytes,
                     const char *, struct sm_error *err)
{
    struct replacement *replacement = (struct replacement *)new_state;
    const char *pending_name = PENDING_NAME(sm_hash_string(0, name));

    if (replacement->storage->put(replacement->storage, pending_name, bytes, PART_PREFIX, err) < 0)
        return -1;
    return journal_add_move(&replacement->journal, pending_name, name, err);
}

static int get_no_state(struct storage *, const char *, struct sm_buffer *, struct sm_error *)
{
    return 0;
}

/* A saved header is named for its content, so an old one serves the new job too. */
static int find_state(struct storage *new_state, const char *name, struct sm_error *err)
{
    struct replacement *replacement = (struct replacement *)new_state;
    struct storage *storage = replacement->storage;

    if (is_saved_header_name(name) && sm_string_list_contains(&replacement->leaves, name))
        return sm_string_list_add(&replacement->retained, name, err) < 0 ? -1 : 1;
    return storage->exists(storage, PENDING_NAME(sm_hash_string(0, name)), err);
}

/* ---- Opening ----------------------------------------------------------------------------- */

int replacement_open(struct replacement *replacement, const struct run_settings *settings,
                     struct sm_error *err)
{
    SM_AUTO_FREE struct sm_buffer empty_job = {};
    struct job *job = &replacement->job;

    job_describe_empty(settings, &empty_job);
    struct storage *storage = replacement->storage =
        sm_buffer_check(&empty_job, err) < 0 ? nullptr
                                             : storage_open(settings->output, STORAGE_WRITE, err);

    replacement->new_state = (struct storage){
        .path = settings->output, .put = put_state, .get = get_no_state, .exists = find_state};
    if (!storage || create_job_file(storage, empty_job.data, err) < 0 ||
        journal_lock(storage, err) < 0 || journal_replay(storage, false, err) < 0 ||
        storage_get_text(storage, GENERATION_NAME, &replacement->generation, err) < 0 ||
        job_load(storage, job, err) < 0)
        return -1;
    if (job->version <= 0)
        return fail_not_empty(storage, err);
    if (job->version > JOB_VERSION)
        return sm_fail_in(err, EEXIST, storage->path,
                          "was written by a later version of splitmount; use that version, or "
                          "remove the directory");
    if (job->kind == JOB_PLAIN && !settings->overwrite)
        return sm_fail_in(err, EEXIST, storage->path,
                          "was written without --update, so it has no record of each part's "
                          "source; add --overwrite once, which redoes all its parts");
    if ((job->kind == JOB_UPDATE && part_manifest_load(storage, &replacement->manifest, err) < 0) ||
        storage_list_leaves(storage, &replacement->leaves, err) < 0)
        return -1;
    return find_owned_leaves(storage, job, &replacement->manifest, &replacement->leaves,
                             &replacement->owned, err);
}

void replacement_close(struct replacement *replacement)
{
    storage_close(&replacement->storage);
    part_manifest_free(&replacement->manifest);
    sm_string_list_free(&replacement->leaves);
    sm_string_list_free(&replacement->owned);
    free(replacement->generation);
    journal_free(&replacement->journal);
    sm_string_list_free(&replacement->retained);
    sm_string_list_free(&replacement->contents);
}

/* The staged files of a plain job show which of its parts lack a done marker, so they stay. */
int replacement_remove_leftovers(struct replacement *replacement,
                                 const sm_string_list *reused_names, struct sm_error *err)
{
    SM_CLEANUP(sm_string_list_free) sm_string_list leftovers = {};

    for (size_t index = 0; index < replacement->leaves.count; index++) {
        const char *name = replacement->leaves.items[index];
        char marker_name[sizeof PENDING_PREFIX "0123456789abcdef"] = "";

        memcpy(marker_name, name, strnlen(name, sizeof marker_name - 1));
        bool is_leftover =
            starts_with(name, PENDING_PREFIX)
                ? !sm_string_list_contains(reused_names, marker_name)
                : starts_with(name, STATE_PREFIX PART_PREFIX) && replacement->job.kind != JOB_PLAIN;

        if (is_leftover && sm_string_list_add(&leftovers, name, err) < 0)
            return -1;
    }
    return storage_remove_leaves(replacement->storage, &leftovers, err);
}

/* ---- Committing -------------------------------------------------------------------------- */

static int fail_concurrent_change(const struct replacement *replacement, struct sm_error *err)
{
    return sm_fail_in(err, EBUSY, replacement->storage->path,
                      "another process changed it while this job ran; run the job again");
}

int replacement_refresh(struct replacement *replacement, struct sm_error *err)
{
    sm_string_list_free(&replacement->leaves);
    if (storage_list_leaves(replacement->storage, &replacement->leaves, err) < 0)
        return -1;
    int is_same = journal_has_generation(replacement->storage, replacement->generation, err);

    return is_same ? MIN(is_same, 0) : fail_concurrent_change(replacement, err);
}

/* Records that the new job has `leaf`, which is `part` or inside it. */
static int add_content(struct replacement *replacement, const char *part, const char *leaf,
                       struct sm_error *err)
{
    return strcmp(leaf, part) == 0 ? 0 : sm_string_list_add(&replacement->contents, leaf, err);
}

int replacement_keep_files(struct replacement *replacement, const char *done_marker,
                           struct sm_error *err)
{
    SM_CLEANUP(sm_string_list_free) sm_string_list names = {};

    if (parse_done_marker(done_marker, &names, err) < 0)
        return -1;
    for (size_t index = 0; index < names.count; index++) {
        struct name_range range = find_leaves(&replacement->owned, names.items[index]);

        if (!find_leaves(&replacement->leaves, names.items[index]).count)
            return fail_concurrent_change(replacement, err);
        for (size_t number = 0; number < range.count; number++)
            if (sm_string_list_add(&replacement->retained, range.items[number], err) < 0 ||
                add_content(replacement, names.items[index], range.items[number], err) < 0)
                return -1;
    }
    return 0;
}

int replacement_add_files(struct replacement *replacement, uint64_t key, const char *done_marker,
                          struct sm_error *err)
{
    SM_CLEANUP(sm_string_list_free) sm_string_list names = {};
    SM_AUTO_FREE struct sm_buffer name = {};

    if (parse_done_marker(done_marker, &names, err) < 0)
        return -1;
    for (size_t index = 0; index < names.count; index++) {
        const char *pending_name = NUMBERED_NAME(PENDING_NAME(key), index);
        struct name_range range = find_leaves(&replacement->leaves, pending_name);

        /* Without its marker, the split is redone by the next run. */
        if (!range.count)
            return replacement->storage->remove(replacement->storage, PENDING_NAME(key), false,
                                                err) < 0
                       ? -1
                       : fail_concurrent_change(replacement, err);
        for (size_t number = 0; number < range.count; number++) {
            name.size = 0;
            sm_buffer_printf(&name, "%s", names.items[index]);
            append_without_staged_suffix(&name, range.items[number] + strlen(pending_name));
            if (sm_buffer_check(&name, err) < 0 ||
                journal_add_move(&replacement->journal, range.items[number], name.data, err) < 0 ||
                add_content(replacement, names.items[index], name.data, err) < 0)
                return -1;
        }
    }
    return 0;
}

/* Returns a leaf that splitmount did not write and that is in the way of `name`, or null. */
static const char *find_foreign_obstacle(const struct replacement *replacement, const char *name)
{
    char path[PATH_MAX];

    (void)snprintf(path, sizeof path, "%s", name);
    for (char *end = path + strlen(path); end; end = strrchr(path, '/')) {
        bool is_ancestor = *end;

        *end = '\0';
        struct name_range range = find_leaves(&replacement->leaves, path);

        for (size_t number = 0; number < range.count; number++) {
            const char *leaf = range.items[number];

            if (is_ancestor && strcmp(leaf, path) != 0)
                break;
            if (!sm_string_list_contains(&replacement->owned, leaf))
                return leaf;
        }
        /* An object's key may be a prefix of other keys. */
        if (replacement->storage->is_remote)
            break;
    }
    return nullptr;
}

static int check_targets(const struct replacement *replacement, struct sm_error *err)
{
    const sm_string_list *moves = &replacement->journal.moves;

    for (size_t index = 1; index < moves->count; index += 2) {
        const char *name = moves->items[index];
        const char *obstacle =
            starts_with(name, STATE_PREFIX) ? nullptr : find_foreign_obstacle(replacement, name);

        if (obstacle)
            return sm_fail_in(err, EEXIST, replacement->storage->path,
                              "the new part %s would replace %s, which splitmount did not write; "
                              "move that file, and run the job again with --resume",
                              SM_ESCAPED(name), SM_ESCAPED(obstacle));
    }
    return 0;
}

/* Adds both names of each move to `retained`, and sorts it. */
static int retain_moved_names(struct replacement *replacement, struct sm_error *err)
{
    const sm_string_list *moves = &replacement->journal.moves;
    sm_string_list *retained = &replacement->retained;

    for (size_t index = 0; index < moves->count; index++)
        if (sm_string_list_add(retained, moves->items[index], err) < 0)
            return -1;
    sm_string_list_sort(retained);
    for (size_t index = 1; index < retained->count; index++)
        if (!starts_with(retained->items[index], STATE_PREFIX) &&
            strcmp(retained->items[index - 1], retained->items[index]) == 0)
            return sm_fail_in(err, EEXIST, replacement->storage->path,
                              "two splits made %s; start each file's name with {#out}, and put "
                              "{##} in --name",
                              SM_ESCAPED(retained->items[index]));
    return 0;
}

int replacement_commit(struct replacement *replacement, struct sm_error *err)
{
    if (storage_put_strings(&replacement->new_state, CONTENTS_NAME, &replacement->contents, err) <
            0 ||
        check_targets(replacement, err) < 0 || retain_moved_names(replacement, err) < 0)
        return -1;
    for (size_t index = 0; index < replacement->leaves.count; index++) {
        const char *name = replacement->leaves.items[index];

        if ((starts_with(name, STATE_PREFIX) ||
             sm_string_list_contains(&replacement->owned, name)) &&
            !sm_string_list_contains(&replacement->retained, name) &&
            sm_string_list_add(&replacement->journal.removals, name, err) < 0)
            return -1;
    }
    return journal_commit(replacement->storage, &replacement->journal, err);
}
