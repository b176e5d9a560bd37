#include "output/inventory.h"

#include "base/binary_search.h"
#include "base/sorted_strings.h"
#include "common/file_util.h"
#include "output/snapshot.h"

#include <limits.h>

static size_t count_names_before(const sm_string_list *names, const char *prefix, size_t size,
                                 bool is_inclusive)
{
    SM_PARTITION_POINT(count, names->count,
                       strncmp(names->items[i], prefix, size) < (int)is_inclusive)
    return count;
}

static struct name_range find_range(const sm_string_list *names, const char *prefix, size_t size)
{
    size_t first = count_names_before(names, prefix, size, false);
    size_t count = count_names_before(names, prefix, size, true) - first;

    return (struct name_range){count ? names->items + first : nullptr, count};
}

struct name_range find_names_with_prefix(const sm_string_list *names, const char *prefix)
{
    return find_range(names, prefix, strlen(prefix));
}

struct name_range find_leaves(const sm_string_list *leaves, const char *name)
{
    struct name_range file = find_range(leaves, name, strlen(name) + 1);
    char prefix[PATH_MAX];

    if (file.count || snprintf(prefix, sizeof prefix, "%s/", name) >= (int)sizeof prefix)
        return file;
    return find_names_with_prefix(leaves, prefix);
}

int has_marker_files(const sm_string_list *leaves, const char *done_marker, struct sm_error *err)
{
    SM_CLEANUP(sm_string_list_free) sm_string_list names = {};

    if (parse_done_marker(done_marker, &names, err) < 0)
        return -1;
    for (size_t number = 0; number < names.count; number++)
        if (!find_leaves(leaves, names.items[number]).count)
            return 0;
    return 1;
}

int record_staged_contents(const struct directory *directory, size_t index,
                           const char *staging_path, struct sm_bytes prefix, struct sm_error *err)
{
    SM_CLEANUP(sm_string_list_free) sm_string_list leaves = {};
    SM_AUTO_FREE struct sm_buffer contents = {};
    SM_CLEANUP(storage_close)
    struct storage *staging = local_storage_open(staging_path, STORAGE_READ, err);

    if (!staging || storage_list_leaves(staging, &leaves, err) < 0)
        return -1;
    for (size_t number = 0; number < leaves.count; number++) {
        const char *leaf = leaves.items[number];
        bool has_stand_in = directory->storage->is_remote && !*basename(leaf);

        if (strchr(leaf, '/'))
            sm_buffer_printf(&contents, "%.*s%s%s%c", (int)prefix.size, prefix.data, leaf,
                             has_stand_in ? EMPTY_DIRECTORY_NAME : "", '\0');
    }
    if (sm_buffer_check(&contents, err) < 0)
        return -1;
    return contents.size
               ? directory_store(directory, index, ENTRY_NAME(directory, CONTENTS_NAME "-", index),
                                 sm_buffer_get_bytes(&contents), err)
               : 0;
}

/* An unfinished stream has not recorded its number of splits. */
static size_t count_streamed_splits(const sm_string_list *leaves, const char *prefix)
{
    struct name_range range = find_names_with_prefix(leaves, prefix);
    size_t count = 0;

    for (size_t number = 0; number < range.count; number++) {
        const char *digits = range.items[number] + strlen(prefix);
        size_t index = strtoul(digits + (*digits >= 'a' && *digits <= 'c'), nullptr, 10);

        /* A stream stops after a few failures, so a far higher number is not one of its own. */
        if (index < range.count + UINT16_MAX)
            count = MAX(count, index + 1);
    }
    return count;
}

static int list_job_parts(struct storage *storage, const struct job *job,
                          const sm_string_list *leaves, sm_string_list *parts, struct sm_error *err)
{
    SM_CLEANUP(snapshot_free) struct directory directory = describe_stored_directory(storage, job);

    directory.has_done_markers = find_names_with_prefix(leaves, DONE_MARKER_PREFIX).count > 0;
    if (job->is_streamed && !job->split_total)
        directory.info.split_total = count_streamed_splits(
            leaves, directory.has_done_markers ? DONE_MARKER_PREFIX : PART_PREFIX);
    if (directory_load_extensions(&directory, err) < 0 ||
        snapshot_load(&directory, nullptr, err) < 0)
        return -1;
    for (size_t index = 0; index < directory.info.split_total; index++)
        if (directory_list_files(&directory, index, parts, err) < 0)
            return -1;
    return 0;
}

/* Returns true if `name` starts with the part-NNNNN of a split whose staged files remain. */
static bool is_from_killed_attempt(const sm_string_list *leaves, const char *name)
{
    char prefix[ENTRY_NAME_BYTES];

    name = basename(name);
    if (!starts_with(name, PART_PREFIX))
        return false;
    size_t size = strlen(PART_PREFIX) + strspn(name + strlen(PART_PREFIX), "0123456789");

    (void)snprintf(prefix, sizeof prefix, STATE_PREFIX "%.*s.", (int)MIN(size, 32), name);
    return find_names_with_prefix(leaves, prefix).count > 0;
}

/* A process that is killed between a split's files and its done marker leaves those unrecorded. */
static int add_unrecorded_leaves(const struct storage *storage, const sm_string_list *leaves,
                                 sm_string_list *owned, struct sm_error *err)
{
    size_t recorded_count = owned->count;

    for (size_t number = 0; number < leaves->count; number++) {
        const char *name = leaves->items[number];
        sm_string_list recorded = {owned->items, recorded_count, recorded_count};

        if (strchr("._", name[0]) || !*basename(name) || sm_string_list_contains(&recorded, name))
            continue;
        if (!is_from_killed_attempt(leaves, name))
            return sm_fail_in(err, EEXIST, storage->path,
                              "its job did not finish, and has no record of %s, which may be one "
                              "of its parts; remove that file, or move it out of the directory",
                              SM_ESCAPED(name));
        if (sm_string_list_add(owned, name, err) < 0)
            return -1;
    }
    sm_string_list_sort(owned);
    return 0;
}

int find_owned_leaves(struct storage *storage, const struct job *job,
                      const struct part_manifest *manifest, const sm_string_list *leaves,
                      sm_string_list *owned, struct sm_error *err)
{
    SM_CLEANUP(sm_string_list_free) sm_string_list parts = {};
    SM_CLEANUP(sm_string_list_free) sm_string_list contents = {};
    struct name_range entries = find_names_with_prefix(leaves, CONTENTS_NAME);

    for (size_t index = 0; index < entries.count; index++)
        if (storage_get_strings(storage, entries.items[index], &contents, err) < 0)
            return -1;
    if (job->kind == JOB_PLAIN && list_job_parts(storage, job, leaves, &parts, err) < 0)
        return -1;
    for (size_t index = 0; index < manifest->records.count; index++)
        if (parse_done_marker(manifest->records.items[index].done_marker, &parts, err) < 0)
            return -1;
    sm_string_list_sort(&contents);
    for (size_t index = 0; index < parts.count; index++) {
        struct name_range range = find_leaves(leaves, parts.items[index]);

        for (size_t number = 0; number < range.count; number++) {
            const char *name = range.items[number];
            bool is_part = strcmp(name, parts.items[index]) == 0;

            if (!is_part && job->version < 3)
                return sm_fail_in(err, EEXIST, storage->path,
                                  "its part %s is a directory, and the version of splitmount that "
                                  "wrote it kept no record of the files inside; remove the parts "
                                  "that are directories, or choose another output directory",
                                  SM_ESCAPED(parts.items[index]));
            if ((is_part || sm_string_list_contains(&contents, name)) &&
                sm_string_list_add(owned, name, err) < 0)
                return -1;
        }
    }
    sm_string_list_sort(owned);
    return job->kind == JOB_PLAIN && !job->is_finished
               ? add_unrecorded_leaves(storage, leaves, owned, err)
               : 0;
}
