/* Lists and removes the entries of the cache and scratch directories.
 *
 * A file counts as an entry only if its name, its owner and its trailer all say so. A process that
 * builds an entry holds its lock file, and one that reads a scratch copy holds a shared flock(2) on
 * the copy. Readers of an index need no lock, since they rebuild what has gone. */
#include "cache/disk_cache.h"
#include "options/options.h"
#include "splitmount_info.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/file.h>
#include <unistd.h>

#define TRAILER_MAGIC "SMINDEX"

enum { OPEN_FLAGS = O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK };

static const struct {
    const char *suffix;
    const char *name;
} kinds[] = {
    {SM_BLOCKS_SUFFIX, "block index"},
    {SM_RECORDS_SUFFIX, "record index"},
    {SM_CORRUPTION_SUFFIX, "corruption record"},
    {SM_SCRATCH_SUFFIX, "scratch copy"},
    {SM_OBSOLETE_SCRATCH_SUFFIX, "scratch copy"},
};

typedef SM_ARRAY(struct sm_cache_entry) entry_list;

static void free_entries(entry_list *entries)
{
    for (size_t i = 0; i < entries->count; i++)
        free((void *)entries->items[i].path);
    free(entries->items);
}

/* Opens the file `path` + `suffix` if it is a regular file of this user, and otherwise returns -1.
 */
static int open_own_file(const char *path, const char *suffix, int flags, struct stat *status)
{
    char name[PATH_MAX];

    if (snprintf(name, sizeof name, "%s%s", path, suffix) >= PATH_MAX || lstat(name, status) < 0 ||
        !S_ISREG(status->st_mode) || status->st_uid != geteuid())
        return -1;
    return open(name, flags | OPEN_FLAGS);
}

static bool has_trailer(int fd, uint64_t size)
{
    char magic[sizeof TRAILER_MAGIC - 1];

    return size >= SM_CACHE_TRAILER_SIZE &&
           sm_read_at(fd, magic, sizeof magic, size - SM_CACHE_TRAILER_SIZE) == sizeof magic &&
           memcmp(magic, TRAILER_MAGIC, sizeof magic) == 0;
}

/* NFS grants an exclusive lock only on a descriptor that is open for writing. */
static bool is_locked(const char *path, const char *suffix)
{
    SM_AUTO_CLOSE int fd = open_own_file(path, suffix, O_RDWR, &(struct stat){});

    return fd >= 0 && flock(fd, LOCK_EX | LOCK_NB) < 0 && errno == EWOULDBLOCK;
}

static int add_entry(entry_list *entries, const char *path, const char *kind, struct sm_error *err)
{
    struct stat status;
    SM_AUTO_CLOSE int fd = open_own_file(path, "", O_RDONLY, &status);

    if (fd < 0 || !has_trailer(fd, (uint64_t)status.st_size))
        return 0;
    char *copy = sm_copy_string(path, err);
    struct sm_cache_entry entry = {.path = copy,
                                   .kind = kind,
                                   .size = (uint64_t)status.st_size,
                                   .mtime_ns = sm_timespec_to_ns(status.st_mtim)};

    if (copy && SM_PUSH(*entries, err, entry) == 0)
        return 0;
    free(copy);
    return -1;
}

static int list_directory(const char *directory, entry_list *entries, struct sm_error *err)
{
    DIR *stream = opendir(directory);
    int result = 0;

    if (!stream)
        return errno == ENOENT ? 0 : sm_fail_errno(err, directory, "list the cache");
    for (const struct dirent *found; result == 0 && (found = readdir(stream));) {
        char path[PATH_MAX];

        if (!sm_is_cache_file_name(found->d_name) ||
            snprintf(path, sizeof path, "%s/%s", directory, found->d_name) >= PATH_MAX)
            continue;
        for (size_t i = 0; i < SM_COUNT(kinds); i++)
            if (strcmp(strchr(found->d_name, '.'), kinds[i].suffix) == 0)
                result = add_entry(entries, path, kinds[i].name, err);
    }
    closedir(stream);
    return result;
}

static bool is_same_directory(const char *a, const char *b)
{
    struct stat first;
    struct stat second;

    return a && stat(a, &first) == 0 && stat(b, &second) == 0 && first.st_dev == second.st_dev &&
           first.st_ino == second.st_ino;
}

static int list_entries(const struct sm_options *options, entry_list *entries, struct sm_error *err)
{
    SM_CLEANUP(sm_settings_free) struct sm_settings settings = {};

    if (sm_settings_read(&settings, options, err) < 0)
        return -1;
    struct sm_context runtime = {.tuning = settings.tuning};
    SM_CLEANUP(sm_disk_cache_free) struct sm_disk_cache cache = {};

    if (sm_disk_cache_init(&cache, &runtime, settings.cache_dir, err) < 0)
        return -1;
    if (cache.remote)
        return sm_fail(err, EINVAL,
                       "--cache-dir: only a local cache can be listed or cleared; use `aws s3 ls` "
                       "or `aws s3 rm` on that prefix");
    if (cache.directory && list_directory(cache.directory, entries, err) < 0)
        return -1;
    if (!cache.scratch_directory || is_same_directory(cache.directory, cache.scratch_directory))
        return 0;
    return list_directory(cache.scratch_directory, entries, err);
}

/* Reads the source list of `entry` into `list`, in which entry->source then points. */
static void read_sources(struct sm_cache_entry *entry, struct sm_buffer *list)
{
    struct stat status;
    SM_AUTO_CLOSE int fd = open_own_file(entry->path, SM_SOURCES_SUFFIX, O_RDONLY, &status);
    size_t size = fd < 0 ? 0 : (size_t)status.st_size;
    char *text = size ? sm_buffer_reserve(list, size) : nullptr;

    if (!text || sm_read_at(fd, text, size, 0) != (ssize_t)size || text[size - 1])
        return;
    const char *space = strchr(text, ' ');

    space = space ? strchr(space + 1, ' ') : nullptr;
    entry->source = space ? space + 1 : nullptr;
    for (size_t i = 0; entry->source && i < size; i++)
        entry->source_count += !text[i];
}

/* A list that could not be parsed may be another program's file, so it stays. */
static int remove_entry(const struct sm_cache_entry *entry, struct sm_error *err)
{
    if (unlink(entry->path) < 0 && errno != ENOENT)
        return sm_fail_errno(err, entry->path, "remove");
    if (entry->source)
        sm_cache_remove_entry(AT_FDCWD, entry->path);
    return 0;
}

static int compare_newest_first(const void *left, const void *right)
{
    const struct sm_cache_entry *a = left;
    const struct sm_cache_entry *b = right;

    if (a->mtime_ns != b->mtime_ns)
        return a->mtime_ns > b->mtime_ns ? -1 : 1;
    return strcmp(a->path, b->path);
}

int sm_cache_visit(const struct sm_options *options, bool removes,
                   void (*visit)(void *context, const struct sm_cache_entry *entry), void *context,
                   struct sm_error *err)
{
    SM_CLEANUP(free_entries) entry_list entries = {};

    if (list_entries(options, &entries, err) < 0)
        return -1;
    SM_SORT(entries, compare_newest_first);
    for (size_t i = 0; i < entries.count; i++) {
        struct sm_cache_entry entry = entries.items[i];
        SM_AUTO_FREE struct sm_buffer list = {};

        read_sources(&entry, &list);
        entry.is_in_use = is_locked(entry.path, "") || is_locked(entry.path, SM_LOCK_SUFFIX);
        if (removes && !entry.is_in_use && remove_entry(&entry, err) < 0)
            return -1;
        visit(context, &entry);
    }
    return 0;
}
