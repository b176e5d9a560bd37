#include "output/output_directory.h"

#include "base/decimal.h"
#include "base/parallel.h"
#include "base/sorted_strings.h"
#include "common/file_util.h"

#include <ctype.h>

struct entry_search {
    const struct directory *directory;
    const char *prefix;
    bool *flags;
    ssize_t count;
};

struct entry_reader {
    const struct directory *directory;
    const char *prefix;
    const bool *flags;
    char **texts;
};

struct directory describe_stored_directory(struct storage *storage, const struct job *job)
{
    return (struct directory){
        .path = storage->path,
        .info = {.split_total = job->split_total,
                 .index_width = sm_get_index_width(job->is_streamed ? 0 : job->split_total)},
        .storage = storage,
    };
}

int directory_has_file(const struct directory *directory, const char *name, struct sm_error *err)
{
    return directory->has_snapshot ? sm_string_list_contains(&directory->cached_names, name)
                                   : directory->storage->exists(directory->storage, name, err);
}

const char *directory_format_entry_name(const struct directory *directory, const char *prefix,
                                        size_t index, char name[ENTRY_NAME_BYTES])
{
    (void)snprintf(name, ENTRY_NAME_BYTES, "%s%s", prefix,
                   PAD_INDEX(index, directory->info.index_width));
    return name;
}

const char *format_numbered_name(const char *name, size_t number, char out[2 * ENTRY_NAME_BYTES])
{
    (void)snprintf(out, 2 * (size_t)ENTRY_NAME_BYTES, "%s-%zu", name, number);
    return out;
}

/* If `name` starts with the entry name of one of the job's splits, returns what follows. */
static const char *parse_entry_name(const struct directory *directory, const char *prefix,
                                    const char *name, size_t *index)
{
    if (!starts_with(name, prefix) || !isdigit((unsigned char)name[strlen(prefix)]))
        return nullptr;
    const char *digits = name + strlen(prefix);
    char *end;

    *index = strtoull(digits, &end, 10);
    return end - digits == directory->info.index_width && *index < directory->info.split_total
               ? end
               : nullptr;
}

static int add_extension(void *context, const char *name, struct sm_error *)
{
    struct directory *directory = context;

    (void)snprintf(directory->extensions[directory->extension_count++], EXTENSION_BYTES, ".%s",
                   name + strlen(EXTENSION_PREFIX));
    return directory->extension_count == MAX_EXTENSIONS;
}

int directory_load_extensions(struct directory *directory, struct sm_error *err)
{
    struct storage *storage = directory->storage;

    directory->extension_count = 0;
    if (directory->has_done_markers)
        return 0;
    return storage->list(storage, EXTENSION_PREFIX, add_extension, directory, err) < 0 ? -1 : 0;
}

static bool is_part_extension(const struct directory *directory, const char *extension)
{
    for (size_t number = 0; number < directory->extension_count; number++)
        if (strcmp(directory->extensions[number], extension) == 0)
            return true;
    return !*extension;
}

/* For a job with no done markers. Returns 1 and sets `name` if the part of split `index` exists.
 * Otherwise returns 0 and sets `name` to a name that it could have, or returns -1. */
static int find_part(const struct directory *directory, size_t index,
                     char name[ENTRY_NAME_BYTES + EXTENSION_BYTES], struct sm_error *err)
{
    int is_found = 0;

    for (size_t number = 0; is_found == 0 && number <= directory->extension_count; number++) {
        stpcpy(stpcpy(name, ENTRY_NAME(directory, PART_PREFIX, index)),
               number < directory->extension_count ? directory->extensions[number] : "");
        is_found = directory_has_file(directory, name, err);
    }
    if (is_found == 0 && directory->extension_count == 1)
        stpcpy(name + strlen(name), directory->extensions[0]);
    return is_found;
}

bool directory_is_committed(const struct directory *directory, size_t index)
{
    struct directory current = *directory;
    char name[ENTRY_NAME_BYTES + EXTENSION_BYTES];
    struct sm_error ignored;

    if (directory->is_replacing)
        return false;
    if (directory->has_done_markers)
        return directory->storage->exists(directory->storage,
                                          ENTRY_NAME(directory, DONE_MARKER_PREFIX, index),
                                          &ignored) > 0;
    return directory_load_extensions(&current, &ignored) == 0 &&
           find_part(&current, index, name, &ignored) > 0;
}

int directory_check_commit_error(const struct directory *directory, size_t index,
                                 struct sm_error *err)
{
    if (directory_is_committed(directory, index))
        return 0;
    err->code = EIO;
    return -1;
}

static int flag_entry(void *context, const char *name, struct sm_error *)
{
    struct entry_search *search = context;
    size_t index;
    const char *rest = parse_entry_name(search->directory, search->prefix, name, &index);

    if (rest && is_part_extension(search->directory, rest) && !search->flags[index]) {
        search->flags[index] = true;
        search->count++;
    }
    return 0;
}

ssize_t directory_find_entries(const struct directory *directory, const char *prefix, bool *flags,
                               struct sm_error *err)
{
    struct storage *storage = directory->storage;
    struct entry_search search = {directory, prefix, flags, 0};

    memset(flags, 0, directory->info.split_total * sizeof *flags);
    return storage->list(storage, prefix, flag_entry, &search, err) < 0 ? -1 : search.count;
}

ssize_t directory_find_done(const struct directory *directory, bool *flags, struct sm_error *err)
{
    struct directory current = *directory;

    if (directory_load_extensions(&current, err) < 0)
        return -1;
    return directory_find_entries(
        &current, directory->has_done_markers ? DONE_MARKER_PREFIX : PART_PREFIX, flags, err);
}

static int read_split_entry(void *context, size_t index, struct sm_error *err)
{
    const struct entry_reader *reader = context;

    if (reader->texts[index] || (reader->flags && !reader->flags[index]))
        return 0;
    return storage_get_text(reader->directory->storage,
                            ENTRY_NAME(reader->directory, reader->prefix, index),
                            &reader->texts[index], err);
}

int directory_read_entries(const struct directory *directory, const char *prefix, const bool *flags,
                           sm_string_list *texts, struct sm_error *err)
{
    while (texts->count < directory->info.split_total)
        if (SM_PUSH(*texts, err, nullptr) < 0)
            return -1;
    return sm_parallel_for(directory->storage->request_concurrency, directory->info.split_total,
                           read_split_entry,
                           &(struct entry_reader){directory, prefix, flags, texts->items}, err);
}

struct sm_bytes get_marker_directory(const char *done_marker)
{
    const char *separator = done_marker[0] == '/' ? nullptr : strstr(done_marker, "//");

    return (struct sm_bytes){done_marker, separator ? (size_t)(separator + 1 - done_marker) : 0};
}

/* Ignores path components that start with a dot: no part has one, and .. must never be removed. */
int parse_done_marker(const char *done_marker, sm_string_list *paths, struct sm_error *err)
{
    int directory_size = (int)get_marker_directory(done_marker).size;
    const char *name = done_marker + directory_size;
    SM_AUTO_FREE struct sm_buffer path = {};

    for (int size; *name; name += size + (name[size] == '/')) {
        size = (int)strcspn(name, "/");
        path.size = 0;
        sm_buffer_printf(&path, "%.*s%.*s", directory_size, done_marker, size, name);
        if (sm_buffer_check(&path, err) < 0 ||
            (size && path.data[0] != '.' && !strstr(path.data, "/.") &&
             sm_string_list_add(paths, path.data, err) < 0))
            return -1;
    }
    return 0;
}

int directory_list_files(const struct directory *directory, size_t index, sm_string_list *names,
                         struct sm_error *err)
{
    char name[ENTRY_NAME_BYTES + EXTENSION_BYTES];

    if (directory->manifest)
        return parse_done_marker(directory->manifest->records.items[index].done_marker, names, err);
    if (directory->cached_markers.count && directory->cached_markers.items[index])
        return parse_done_marker(directory->cached_markers.items[index], names, err);
    if (!directory->has_done_markers && !directory->extension_count)
        return sm_string_list_add(names, ENTRY_NAME(directory, PART_PREFIX, index), err);
    if (!directory->has_done_markers)
        return find_part(directory, index, name, err) < 0 ? -1
                                                          : sm_string_list_add(names, name, err);

    SM_AUTO_FREE char *done_marker = nullptr;

    if (storage_get_text(directory->storage, ENTRY_NAME(directory, DONE_MARKER_PREFIX, index),
                         &done_marker, err) < 0)
        return -1;
    return done_marker ? parse_done_marker(done_marker, names, err) : 0;
}

static int remove_done_marker(const struct directory *directory, size_t index, struct sm_error *err)
{
    struct storage *storage = directory->storage;

    if (storage->remove(storage, SUCCESS_NAME, false, err) < 0)
        return -1;
    return storage->remove(storage, ENTRY_NAME(directory, DONE_MARKER_PREFIX, index), false, err);
}

int directory_check_done_marker(const struct directory *directory, size_t index,
                                sm_string_list *names, struct sm_error *err)
{
    size_t number = names->count;
    int is_found = directory_list_files(directory, index, names, err) < 0 ? -1 : 1;

    for (; is_found > 0 && number < names->count; number++)
        is_found = directory_has_file(directory, names->items[number], err);
    return is_found == 0 ? remove_done_marker(directory, index, err) : is_found;
}

int directory_remove_split(const struct directory *directory, size_t index, struct sm_error *err)
{
    struct storage *storage = directory->storage;
    SM_CLEANUP(sm_string_list_free) sm_string_list names = {};
    struct directory current = *directory;

    if (directory_load_extensions(&current, err) < 0 ||
        directory_list_files(&current, index, &names, err) < 0)
        return -1;
    int was_done = names.count ? storage->exists(storage, names.items[0], err) : 0;

    if (was_done < 0 || remove_done_marker(directory, index, err) < 0)
        return -1;
    for (size_t number = 0; number < names.count; number++)
        if (storage->remove(storage, names.items[number], true, err) < 0)
            return -1;
    return was_done;
}

int directory_store(const struct directory *directory, size_t index, const char *name,
                    struct sm_bytes bytes, struct sm_error *err)
{
    struct storage *storage = directory->storage;

    return storage->put(storage, name, bytes, ENTRY_NAME(directory, PART_PREFIX, index), err);
}

int directory_store_job(const struct directory *directory, size_t split_count, struct sm_error *err)
{
    SM_AUTO_FREE struct sm_buffer job = {};

    job_describe(directory->settings, directory->plan, split_count, &job);
    if (sm_buffer_check(&job, err) < 0)
        return -1;
    return directory_store(directory, 0, STATE_PREFIX JOB_NAME, sm_bytes_of(job.data), err);
}

void directory_remove_stale_parts(const struct directory *directory, const bool *is_done)
{
    DIR *listing = open_listing(directory->storage->staging_fd, ".");
    size_t index;

    for (const char *name; (name = read_entry(listing));)
        if (parse_entry_name(directory, PART_PREFIX, name, &index) && is_done[index])
            (void)remove_tree(directory->storage->staging_fd, name);
    (void)close_listing(listing);
}
