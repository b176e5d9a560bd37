#include "output/input_manifest.h"

#include "common/file_util.h"

#include <inttypes.h>

#define MANIFEST_NAME STATE_PREFIX "inputs"

/* Hashing this much takes a few milliseconds. Opening a file is counted as 64 KiB. */
enum { SMALL_INPUT_BYTES = 16 << 20, OPEN_COST_BYTES = 64 << 10 };

struct entry {
    uint64_t size;
    int64_t mtime_ns;
    int64_t ctime_ns;
    uint64_t hash;
    const char *path; /* escaped */
};

static bool is_input_small(const struct directory *directory)
{
    uint64_t cost = 0;

    for (size_t file = 0; file < directory->info.file_count && cost <= SMALL_INPUT_BYTES; file++)
        cost += get_file_info(directory->plan, file).stored_size + OPEN_COST_BYTES;
    return cost <= SMALL_INPUT_BYTES;
}

static void write_manifest(const struct directory *directory, bool with_hashes)
{
    uint64_t split_digest = sm_plan_get_split_digest(directory->plan);
    SM_AUTO_FREE struct sm_buffer text = {};
    struct sm_error err;

    if (directory->settings->job_version < 3)
        return;
    sm_buffer_printf(&text, "%016" PRIx64 "\n", split_digest);
    for (size_t file = 0; file < directory->info.file_count; file++) {
        struct sm_file_info info = get_file_info(directory->plan, file);
        uint64_t hash = 0;

        if (with_hashes && sm_file_hash_content(directory->plan, file, &hash, &err) < 0)
            hash = 0;
        sm_buffer_printf(&text, "%" PRIu64 " %" PRId64 " %" PRId64 " %016" PRIx64 " %s\n",
                         info.stored_size, info.mtime_ns,
                         sm_file_get_ctime_ns(directory->plan, file), hash, SM_ESCAPED(info.path));
    }
    if (!text.failed)
        (void)directory_store(directory, 0, MANIFEST_NAME, sm_buffer_get_bytes(&text), &err);
}

void input_manifest_create(const struct directory *directory)
{
    write_manifest(directory, is_input_small(directory));
}

void input_manifest_add_hashes(const struct directory *directory, size_t done_count)
{
    const struct sm_plan_info *info = &directory->info;

    /* A loaded plan accepts a ctime change on a sample, so its files may not be the job's. */
    if (sm_plan_get_split_digest(directory->plan) != 0 && info->split_count == info->split_total &&
        2 * done_count >= info->split_total && !is_input_small(directory))
        write_manifest(directory, true);
}

/* Consumes a line of `*text`. Returns false at the end. */
static bool parse_entry(char **text, struct entry *entry)
{
    char *line = strsep(text, "\n");

    if (!line || !*line)
        return false;
    entry->size = strtoull(line, &line, 10);
    entry->mtime_ns = strtoll(line, &line, 10);
    entry->ctime_ns = strtoll(line, &line, 10);
    entry->hash = strtoull(line, &line, 16);
    entry->path = line + (*line == ' ');
    return true;
}

/* Returns the file's number at or after `first_file`, or file_count. */
static size_t find_file(const struct directory *directory, size_t first_file,
                        const char *escaped_path)
{
    size_t file = first_file;

    while (file < directory->info.file_count &&
           strcmp(SM_ESCAPED(get_file_info(directory->plan, file).path), escaped_path) != 0)
        file++;
    return file;
}

/* Appends any difference in path, size or mtime. `entry` is null past the manifest's end. */
static void compare_metadata(const struct directory *directory, size_t file,
                             const struct entry *entry, struct sm_buffer *difference)
{
    struct sm_file_info info = file < directory->info.file_count
                                   ? get_file_info(directory->plan, file)
                                   : (struct sm_file_info){.path = ""};
    const char *path = SM_ESCAPED(info.path);
    bool is_same_path = entry && strcmp(path, entry->path) == 0;

    if (entry && !is_same_path &&
        find_file(directory, 0, entry->path) == directory->info.file_count)
        sm_buffer_printf(difference, "%s is no longer in the input", entry->path);
    else if (!is_same_path)
        sm_buffer_printf(difference, "%s has been added to the input, or moved in it", path);
    else if (info.stored_size != entry->size)
        sm_buffer_printf(difference, "input file %s had %" PRIu64 " bytes, and now has %" PRIu64,
                         path, entry->size, info.stored_size);
    else if (info.mtime_ns != entry->mtime_ns)
        sm_buffer_printf(difference, "input file %s has another modification time", path);
}

static int compare_content(const struct directory *directory, size_t file,
                           const struct entry *entry, struct sm_buffer *difference,
                           struct sm_error *err)
{
    uint64_t hash = 0;

    if (sm_file_get_ctime_ns(directory->plan, file) == entry->ctime_ns)
        return 0;
    if (entry->hash == 0)
        sm_buffer_printf(difference,
                         "input file %s has another ctime, as after chmod, chown or an edit, and "
                         "the job has no hash to verify its content by",
                         entry->path);
    else if (sm_file_hash_content(directory->plan, file, &hash, err) < 0)
        return -1;
    else if (hash != entry->hash)
        sm_buffer_printf(difference, "the content of input file %s has changed", entry->path);
    return 0;
}

/* The descriptions of other processes' unchecked splits pin the old ctimes. */
static bool needs_split_descriptions(const struct directory *directory)
{
    if (directory->info.split_count == directory->info.split_total || directory->info.is_reordered)
        return false;
    for (size_t file = 0; file < directory->info.file_count; file++)
        if (get_file_info(directory->plan, file).codec ||
            get_file_info(directory->plan, file).member)
            return true;
    return false;
}

static int compare_entries(const struct directory *directory, char *text,
                           struct sm_buffer *difference, struct sm_error *err)
{
    uint64_t split_digest = strtoull(strsep(&text, "\n"), nullptr, 16);
    bool has_same_splits = split_digest == sm_plan_get_split_digest(directory->plan);
    bool has_new_ctime = false;
    struct entry entry;

    if (split_digest == 0)
        return 0;
    for (size_t file = 0; difference->size == 0; file++) {
        bool has_entry = parse_entry(&text, &entry);

        if (!has_entry && file == directory->info.file_count)
            break;
        compare_metadata(directory, file, has_entry ? &entry : nullptr, difference);
        if (sm_buffer_check(difference, err) < 0)
            return -1;
        if (!has_entry || difference->size > 0)
            return 0;
        has_new_ctime |= sm_file_get_ctime_ns(directory->plan, file) != entry.ctime_ns;
        if (has_same_splits && compare_content(directory, file, &entry, difference, err) < 0)
            return -1;
    }
    if (!has_same_splits && !has_new_ctime)
        sm_buffer_printf(difference, "an option that reads or splits the input has changed");
    if (!has_same_splits || difference->size > 0 || difference->failed)
        return sm_buffer_check(difference, err);
    if (needs_split_descriptions(directory))
        return sm_fail_in(err, EEXIST, directory->path,
                          "the compressed input has the same content but another ctime, so one "
                          "process must finish the job; resume it without --only");
    return 1;
}

/* Appends to `difference` the first file whose content is not what the job hashed. */
static int verify_hashes(const struct directory *directory, char *text,
                         struct sm_buffer *difference, struct sm_error *err)
{
    size_t next_file = 0;

    (void)strsep(&text, "\n");
    for (struct entry entry; difference->size == 0 && parse_entry(&text, &entry);) {
        size_t file = entry.hash ? find_file(directory, next_file, entry.path) : SIZE_MAX;

        if (file >= directory->info.file_count)
            continue;
        next_file = file + 1;
        if (compare_content(directory, file, &entry, difference, err) < 0)
            return -1;
    }
    return sm_buffer_check(difference, err);
}

/* The digest of a loaded plan pins the planned ctimes rather than the current ones, so its files
 * are checked if it is the job's. Those of any other plan are checked if it is not. */
int input_manifest_compare(const struct directory *directory, bool has_other_digest,
                           struct sm_buffer *difference, struct sm_error *err)
{
    bool is_loaded = sm_plan_get_split_digest(directory->plan) == 0;
    SM_AUTO_FREE char *text = nullptr;

    if (is_loaded != has_other_digest &&
        storage_get_text(directory->storage, MANIFEST_NAME, &text, err) < 0)
        return -1;
    if (!text)
        return 0;
    return (is_loaded ? verify_hashes : compare_entries)(directory, text, difference, err);
}
