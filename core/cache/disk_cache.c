#include "cache/disk_cache.h"

#include "base/compare.h"
#include "base/io.h"
#include "base/temp_file.h"
#include "base/url.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>
#include <xxhash.h>

/* "SMINDEX" and the format version. It does not match on a machine of the other byte order. */
constexpr uint64_t MAGIC = 0x015845444e494d53;

enum { ABANDONED_AFTER_SECONDS = 3600, REMOTE_TAIL_BYTES = 128 << 10, ENTRY_NAME_BYTES = 32 };

struct entry_id {
    uint64_t magic;
    struct sm_identity identity;
    uint64_t variant;
};

struct trailer {
    struct entry_id entry_id;
    int64_t ctime_ns;
    uint64_t tables_size;
    uint64_t tables_hash;
};

static_assert(sizeof(struct trailer) == SM_CACHE_TRAILER_SIZE);

static struct entry_id make_entry_id(struct sm_cache_key key)
{
    return (struct entry_id){MAGIC, key.identity, key.variant};
}

/* Appends `directory` as an absolute path, since a daemon changes its working directory. */
static void append_absolute_path(struct sm_buffer *path, const char *directory)
{
    char current[PATH_MAX];

    if (directory[0] != '/' && getcwd(current, sizeof current))
        sm_buffer_printf(path, "%s/", current);
    sm_buffer_printf(path, "%s", directory);
}

int sm_disk_cache_init(struct sm_disk_cache *cache, struct sm_context *runtime,
                       const char *directory, struct sm_error *err)
{
    const char *cache_home = getenv("XDG_CACHE_HOME");
    const char *home = getenv("HOME");
    struct sm_buffer path = {};
    struct sm_buffer scratch = {};
    bool is_remote = directory && sm_url_get_scheme(directory) == SM_URL_S3;

    if (directory && !is_remote)
        append_absolute_path(&path, directory);
    else if (cache_home && cache_home[0] == '/')
        sm_buffer_printf(&path, "%s/splitmount", cache_home);
    else if (home && home[0] == '/')
        sm_buffer_printf(&path, "%s/.cache/splitmount", home);
    if (runtime->tuning.scratch)
        append_absolute_path(&scratch, runtime->tuning.scratch);
    *cache = (struct sm_disk_cache){.runtime = runtime,
                                    .directory = path.data,
                                    .scratch_directory = scratch.data,
                                    .unsaved = sm_blob_file_make(cache)};
    if (is_remote && !(cache->remote = sm_remote_index_new(directory, &runtime->cancelled, err)))
        return -1;
    return sm_buffer_check(&path, err) < 0 ? -1 : sm_buffer_check(&scratch, err);
}

void sm_disk_cache_free(struct sm_disk_cache *cache)
{
    sm_blob_file_free(&cache->unsaved);
    sm_remote_index_free(cache->remote);
    free(cache->scratch_directory);
    free(cache->directory);
}

#define ENTRY_NAME(key) format_entry_name(key, (char[ENTRY_NAME_BYTES]){})

static const char *format_entry_name(struct sm_cache_key key, char name[ENTRY_NAME_BYTES])
{
    struct entry_id entry_id = make_entry_id(key);

    (void)snprintf(name, ENTRY_NAME_BYTES, "%016" PRIx64 "%s",
                   XXH3_64bits(&entry_id, sizeof entry_id), key.suffix);
    return name;
}

/* A record of corruption stays local: it would outlive a transient fault on other machines. */
static bool is_shared(const struct sm_disk_cache *cache, struct sm_cache_key key)
{
    return cache->remote && !key.source->is_transient &&
           strcmp(key.suffix, SM_CORRUPTION_SUFFIX) != 0;
}

bool sm_disk_cache_get_path(struct sm_disk_cache *cache, struct sm_cache_key key, const char *extra,
                            bool create, char path[PATH_MAX])
{
    if (!cache->directory || (key.source && key.source->is_transient))
        return false;
    if (create)
        sm_make_directories(cache->directory, S_IRWXU);
    return snprintf(path, PATH_MAX, "%s/%s%s", cache->directory, ENTRY_NAME(key), extra) < PATH_MAX;
}

int sm_disk_cache_open_scratch(struct sm_disk_cache *cache, const char **directory,
                               struct sm_error *err)
{
    int fd = -1;

    *directory = cache->scratch_directory ? cache->scratch_directory : cache->directory;
    if (*directory && sm_make_directories(*directory, S_IRWXU) == 0)
        fd = sm_temp_file_open(*directory);
    if (fd < 0 && !cache->scratch_directory)
        fd = sm_temp_file_open(*directory = sm_get_temporary_directory());
    return fd < 0 ? sm_fail_errno(err, *directory, "create a scratch file") : fd;
}

struct sm_blob_file sm_blob_file_make(struct sm_disk_cache *cache)
{
    return (struct sm_blob_file){.cache = cache, .opened = SM_ONCE_INIT, .fd = -1};
}

void sm_blob_file_free(struct sm_blob_file *blob_file)
{
    if (blob_file->opened.done)
        close(blob_file->fd);
}

static int open_blob_file(void *context, struct sm_error *err)
{
    struct sm_blob_file *blob_file = context;

    blob_file->fd = sm_disk_cache_open_scratch(blob_file->cache, &blob_file->directory, err);
    return MIN(blob_file->fd, 0);
}

int sm_blob_file_put(struct sm_blob_file *blob_file, struct sm_bytes bytes, struct sm_blob *blob,
                     struct sm_error *err)
{
    if (sm_once(&blob_file->opened, open_blob_file, blob_file, err) < 0)
        return -1;
    *blob = (struct sm_blob){atomic_fetch_add(&blob_file->size, bytes.size),
                             XXH3_64bits(bytes.data, bytes.size), (uint32_t)bytes.size, false};
    if (sm_write_at(blob_file->fd, bytes.data, bytes.size, blob->offset) == 0)
        return 0;
    if (errno == EFBIG)
        return sm_fail_in(err, EAGAIN, blob_file->directory,
                          "a scratch file has reached `ulimit -f`");
    return sm_fail_errno(err, blob_file->directory, "write a scratch file");
}

/* Rejects an entry owned by a user other than this one or root: in a shared directory, it could
 * supply arbitrary bytes. */
static int open_entry_file(struct sm_disk_cache *cache, struct sm_cache_key key,
                           struct stat *status)
{
    char path[PATH_MAX];

    if (!sm_disk_cache_get_path(cache, key, "", false, path))
        return -1;
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOFOLLOW);
    if (fd < 0 || (fstat(fd, status) == 0 && S_ISREG(status->st_mode) &&
                   (status->st_uid == geteuid() || status->st_uid == 0)))
        return fd;
    close(fd);
    return -1;
}

static bool read_exactly(int fd, void *buf, size_t size, uint64_t offset)
{
    return sm_read_at(fd, buf, size, offset) == (ssize_t)size;
}

static bool read_blob(int fd, struct sm_blob blob, void *out)
{
    return read_exactly(fd, out, blob.size, blob.offset) &&
           XXH3_64bits(out, blob.size) == blob.hash;
}

bool sm_blob_file_get(const struct sm_blob_file *blob_file, struct sm_blob blob, void *out)
{
    return read_blob(blob_file->fd, blob, out);
}

bool sm_disk_cache_get_blob(struct sm_disk_cache *cache, struct sm_cache_key key,
                            struct sm_blob blob, void *out)
{
    struct stat status;

    if (!blob.in_entry)
        return sm_blob_file_get(&cache->unsaved, blob, out);
    SM_AUTO_CLOSE int fd = open_entry_file(cache, key, &status);

    return (fd >= 0 && read_blob(fd, blob, out)) ||
           (is_shared(cache, key) &&
            sm_remote_index_read(cache->remote, ENTRY_NAME(key), out, blob.size, blob.offset) &&
            XXH3_64bits(out, blob.size) == blob.hash);
}

/* Returns true if `trailer` is that of the entry of `key`, and its tables fit in `file_size`. */
static bool is_valid_trailer(const struct trailer *trailer, struct sm_cache_key key,
                             uint64_t file_size)
{
    struct entry_id entry_id = make_entry_id(key);

    return memcmp(&trailer->entry_id, &entry_id, sizeof entry_id) == 0 &&
           trailer->tables_size <= file_size - sizeof *trailer;
}

static bool read_tables(int fd, uint64_t file_size, struct sm_cache_key key,
                        struct trailer *trailer, struct sm_buffer *tables)
{
    uint64_t end = file_size - sizeof *trailer;

    if (file_size < sizeof *trailer || !read_exactly(fd, trailer, sizeof *trailer, end) ||
        !is_valid_trailer(trailer, key, file_size) ||
        !sm_buffer_reserve(tables, trailer->tables_size))
        return false;
    tables->size = trailer->tables_size;
    return read_exactly(fd, tables->data, tables->size, end - tables->size) &&
           XXH3_64bits(tables->data, tables->size) == trailer->tables_hash;
}

int sm_disk_cache_open_entry(struct sm_disk_cache *cache, struct sm_cache_key key,
                             struct sm_buffer *tables, int64_t *ctime_ns)
{
    struct trailer trailer;
    struct stat status;
    int fd = open_entry_file(cache, key, &status);

    if (fd < 0)
        return -1;
    if (!read_tables(fd, (uint64_t)status.st_size, key, &trailer, tables)) {
        close(fd);
        return -1;
    }
    *ctime_ns = trailer.ctime_ns;
    /* Trimming orders entries by atime, which a noatime mount would not update. */
    futimens(fd, (struct timespec[]){{.tv_nsec = UTIME_NOW}, {.tv_nsec = UTIME_OMIT}});
    return fd;
}

int sm_disk_cache_write_tables(int fd, uint64_t offset, struct sm_cache_key key,
                               struct sm_bytes tables)
{
    struct trailer trailer = {make_entry_id(key), key.source ? key.source->ctime_ns : 0,
                              tables.size, XXH3_64bits(tables.data, tables.size)};

    if (sm_write_at(fd, tables.data, tables.size, offset) < 0)
        return -1;
    return sm_write_at(fd, &trailer, sizeof trailer, offset + tables.size);
}

/* Reads the tables of the remote entry, if that is larger than the local one and so covers more of
 * the source. */
static bool load_remote_tables(struct sm_disk_cache *cache, struct sm_cache_key key,
                               struct sm_buffer *tables, int64_t *ctime_ns)
{
    [[gnu::cleanup(sm_buffer_free)]] struct sm_buffer tail = {};
    const char *name = ENTRY_NAME(key);
    uint64_t size = sm_remote_index_read_tail(cache->remote, name, REMOTE_TAIL_BYTES, &tail);
    struct trailer trailer;
    struct stat status;
    SM_AUTO_CLOSE int local_fd = open_entry_file(cache, key, &status);

    if (size < sizeof trailer || tail.size < sizeof trailer ||
        (local_fd >= 0 && (uint64_t)status.st_size >= size))
        return false;
    size_t available_size = tail.size - sizeof trailer;

    memcpy(&trailer, tail.data + available_size, sizeof trailer);
    if (!is_valid_trailer(&trailer, key, size) || !sm_buffer_reserve(tables, trailer.tables_size))
        return false;
    if (trailer.tables_size <= available_size)
        memcpy(tables->data, tail.data + available_size - trailer.tables_size, trailer.tables_size);
    else if (!sm_remote_index_read(cache->remote, name, tables->data, trailer.tables_size,
                                   size - sizeof trailer - trailer.tables_size))
        return false;
    if (XXH3_64bits(tables->data, trailer.tables_size) != trailer.tables_hash)
        return false;
    tables->size = trailer.tables_size;
    *ctime_ns = trailer.ctime_ns;
    return true;
}

/* Saves the source list of the local entry, and adds the entry to those to be uploaded. */
static int register_entry(struct sm_disk_cache *cache, struct sm_cache_key key,
                          struct sm_error *err)
{
    SM_AUTO_FREE struct sm_buffer list = {};
    char path[PATH_MAX];

    if (!sm_disk_cache_get_path(cache, key, "", false, path))
        return 0;
    sm_source_list_add(&list, key.source);
    sm_source_list_save(path, &list);
    return is_shared(cache, key) ? sm_remote_index_add(cache->remote, path, err) : 0;
}

enum sm_cache_validity sm_disk_cache_load(struct sm_disk_cache *cache, struct sm_cache_key key,
                                          struct sm_buffer *tables)
{
    int64_t ctime_ns = 0;
    struct sm_error ignored;

    if (!is_shared(cache, key) || !load_remote_tables(cache, key, tables, &ctime_ns)) {
        int fd = sm_disk_cache_open_entry(cache, key, tables, &ctime_ns);

        if (fd < 0)
            return SM_CACHE_ABSENT;
        close(fd);
        /* The source may have been moved, and entries of 0.1.0 and 0.2.0 have no list. */
        (void)register_entry(cache, key, &ignored);
    }
    return ctime_ns == key.source->ctime_ns ? SM_CACHE_VALID : SM_CACHE_UNVERIFIED;
}

int sm_disk_cache_save(struct sm_disk_cache *cache, struct sm_cache_key key,
                       const struct sm_blob *blobs, size_t blob_count, struct sm_bytes tables,
                       struct sm_error *err)
{
    struct sm_atomic_file file;
    SM_AUTO_FREE struct sm_buffer bytes = {};
    uint64_t offset = 0;
    char path[PATH_MAX];

    if (!sm_disk_cache_get_path(cache, key, "", true, path))
        return sm_fail(err, ENOENT, "there is no cache directory; name one with --cache-dir");
    cache->has_grown = cache->has_saved_entry = true;
    /* No fsync: an entry that a crash leaves incomplete fails its checksums. */
    int result = sm_atomic_file_open(&file, path, 0600, err);
    for (size_t i = 0; result == 0 && i < blob_count; i++) {
        if (!sm_buffer_reserve(&bytes, blobs[i].size))
            result = sm_fail_memory(err);
        else if (!sm_disk_cache_get_blob(cache, key, blobs[i], bytes.data))
            result = sm_fail_in(err, EIO, path, "cannot read a checkpoint back");
        else
            result = sm_atomic_file_write(&file, bytes.data, blobs[i].size, err);
        offset += blobs[i].size;
    }
    if (result == 0 && sm_disk_cache_write_tables(file.fd, offset, key, tables) < 0)
        result = sm_fail_errno(err, path, "write");
    return sm_atomic_file_close(&file, result, err) < 0 ? -1 : register_entry(cache, key, err);
}

void sm_disk_cache_remove(struct sm_disk_cache *cache, struct sm_cache_key key)
{
    char path[PATH_MAX];

    if (sm_disk_cache_get_path(cache, key, "", false, path))
        sm_cache_remove_entry(AT_FDCWD, path);
}

void sm_disk_cache_remove_stale_entries(struct sm_disk_cache *cache)
{
    sm_cache_remove_stale_entries(cache->directory, cache->has_saved_entry);
    sm_cache_remove_stale_entries(cache->scratch_directory, true);
}

struct cache_file {
    uint64_t sort_key; /* smallest for the most recently used */
    char name[ENTRY_NAME_BYTES];
    uint64_t size;
};

void sm_disk_cache_trim(struct sm_disk_cache *cache)
{
    DIR *directory =
        atomic_exchange(&cache->has_grown, false) ? opendir(cache->directory) : nullptr;
    SM_AUTO_FREE SM_ARRAY(struct cache_file) entries = {};
    uint64_t total = 0;
    struct sm_error err;

    if (!directory)
        return;
    /* The directory may hold unrelated files, so only known suffixes are removed. */
    for (const struct dirent *found = readdir(directory); found; found = readdir(directory)) {
        struct sm_bytes name = sm_bytes_of(found->d_name);
        struct cache_file file = {};
        struct stat status;
        if (fstatat(dirfd(directory), name.data, &status, AT_SYMLINK_NOFOLLOW) < 0)
            continue;
        if (sm_match_extension(name, ".smtmp " SM_LOCK_SUFFIX) &&
            status.st_mtime + ABANDONED_AFTER_SECONDS < time(nullptr))
            unlinkat(dirfd(directory), name.data, 0);
        if (name.size >= sizeof file.name || !sm_match_extension(name, SM_ENTRY_SUFFIXES))
            continue;
        memcpy(file.name, name.data, name.size);
        struct timespec last_use =
            status.st_atime > status.st_mtime ? status.st_atim : status.st_mtim;
        file.sort_key = INT64_MAX - (uint64_t)sm_timespec_to_ns(last_use);
        file.size = (uint64_t)status.st_size;
        if (SM_PUSH(entries, &err, file) < 0)
            break;
    }
    SM_SORT(entries, sm_compare_leading_uint64);
    for (size_t i = 0; i < entries.count; i++) {
        if (total + entries.items[i].size > cache->runtime->tuning.cache_size)
            sm_cache_remove_entry(dirfd(directory), entries.items[i].name);
        else
            total += entries.items[i].size;
    }
    closedir(directory);
}
