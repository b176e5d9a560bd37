/* The file has the layout of a disk cache entry. Its blobs are the extents, and each of its tables
 * is an item count followed by the items. It is linked into the directory only when complete. There
 * is no fsync: an extent that a crash has lost fails its hash when it is next read. */
#include "partition/partition_file.h"

#include "cache/build_lock.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

enum { FORMAT_VERSION = 2, MAX_TABLES = 2 + 2 * SM_MAX_MATES };

/* One of the metadata arrays stored in the file. */
struct table {
    void *items_address;
    size_t *count;
    size_t item_size;
};

#define TABLE(array) ((struct table){&(array).items, &(array).count, sizeof *(array).items})

static size_t list_tables(struct sm_partition_file *output, struct table tables[MAX_TABLES])
{
    size_t count = 0;

    tables[count++] = (struct table){&output->keys.text.data, &output->keys.text.size, 1};
    tables[count++] = TABLE(output->keys.ends);
    for (size_t i = 0; i < output->mate_count; i++) {
        tables[count++] = TABLE(output->layouts[i].extent_map.extents);
        tables[count++] = TABLE(output->layouts[i].end_offsets);
    }
    return count;
}

int sm_partition_file_init(struct sm_partition_file *output, struct sm_disk_cache *store,
                           uint64_t content_digest, size_t mate_count, struct sm_error *err)
{
    *output = (struct sm_partition_file){.mate_count = mate_count,
                                         .data_file.fd = -1,
                                         .fallback = store,
                                         .key = {.identity.fingerprint = content_digest,
                                                 .suffix = SM_SCRATCH_SUFFIX,
                                                 .variant = FORMAT_VERSION},
                                         .temp_file.fd = -1,
                                         .build_lock = -1};
    return sm_disk_cache_init(
        &output->store, store->runtime,
        store->scratch_directory ? store->scratch_directory : store->directory, err);
}

static void release_build_lock(struct sm_partition_file *output)
{
    if (output->build_lock >= 0)
        sm_build_lock_release(&output->store, output->key, output->build_lock);
    output->build_lock = -1;
}

static void clear_file(struct sm_partition_file *output)
{
    for (size_t i = 0; i < output->mate_count; i++)
        sm_mate_layout_free(&output->layouts[i]);
    sm_buffer_free(&output->keys.text);
    free(output->keys.ends.items);
    output->keys = (struct sm_key_list){};
    sm_close_indirect(&output->data_file.fd);
    output->data_file.fd = -1;
}

void sm_partition_file_free(struct sm_partition_file *output)
{
    struct sm_error ignored;

    clear_file(output);
    (void)!sm_atomic_file_close(&output->temp_file, -1, &ignored);
    release_build_lock(output);
    sm_buffer_free(&output->sources);
    sm_disk_cache_free(&output->store);
}

static void make_readable(struct sm_partition_file *output, const char *path)
{
    /* This keeps `splitmount cache --clear` from removing the copy, which on NFS would break it. */
    if (output->is_cached)
        (void)flock(output->data_file.fd, LOCK_SH | LOCK_NB);
    for (size_t i = 0; i < output->mate_count; i++) {
        output->layouts[i].extent_map.runtime = output->store.runtime;
        output->layouts[i].extent_map.fd = output->data_file.fd;
        output->layouts[i].extent_map.path = path;
    }
}

static bool parse_tables(struct sm_partition_file *output, struct sm_bytes bytes)
{
    struct table tables[MAX_TABLES];

    for (size_t i = 0, table_count = list_tables(output, tables); i < table_count; i++) {
        size_t count = 0;
        if (bytes.size < sizeof count)
            return false;
        memcpy(&count, bytes.data, sizeof count);
        size_t size = count * tables[i].item_size;
        void *items =
            count <= (bytes.size - sizeof count) / tables[i].item_size ? malloc(size + 1) : nullptr;
        if (!items)
            return false;
        memcpy(items, bytes.data + sizeof count, size);
        memcpy(tables[i].items_address, &items, sizeof items);
        *tables[i].count = count;
        bytes.data += sizeof count + size;
        bytes.size -= sizeof count + size;
    }
    return true;
}

static bool load_cached(struct sm_partition_file *output)
{
    [[gnu::cleanup(sm_buffer_free)]] struct sm_buffer tables = {};

    output->data_file.fd =
        sm_disk_cache_open_entry(&output->store, output->key, &tables, &(int64_t){});
    bool is_valid = output->data_file.fd >= 0 && parse_tables(output, sm_buffer_get_bytes(&tables));
    for (size_t i = 0; is_valid && i < output->mate_count; i++) {
        struct sm_extent_map *extent_map = &output->layouts[i].extent_map;
        is_valid =
            (extent_map->checked = calloc(extent_map->extents.count + 1, sizeof(atomic_bool)));
    }
    if (!is_valid) {
        clear_file(output);
        return false;
    }
    output->is_cached = true;
    make_readable(output, output->path);
    return true;
}

bool sm_partition_file_find(struct sm_partition_file *output, uint64_t min_size, bool is_persistent)
{
    if (!sm_disk_cache_get_path(&output->store, output->key, "", false, output->path))
        return false;
    if (load_cached(output))
        return true;
    if (!is_persistent || min_size > output->store.runtime->tuning.cache_size)
        return false;
    atomic_int holder = -1;

    output->build_lock = sm_build_lock_acquire(&output->store, output->key, UINT64_MAX, &holder);
    if (!load_cached(output))
        return false;
    release_build_lock(output);
    return true;
}

/* An O_TMPFILE file leaves nothing behind if the process is killed. Where that is unsupported, as
 * on NFS, a named temporary file is used, which the disk cache deletes once it is abandoned. */
static int open_cacheable(struct sm_partition_file *output)
{
    struct sm_error ignored;

    if (!sm_disk_cache_get_path(&output->store, output->key, "", true, output->path))
        return -1;
    int fd = open(output->store.directory, O_TMPFILE | O_RDWR | O_CLOEXEC, S_IRUSR | S_IWUSR);
    if (fd < 0 &&
        sm_atomic_file_open(&output->temp_file, output->path, S_IRUSR | S_IWUSR, &ignored) == 0)
        fd = open(output->temp_file.temporary_path.data, O_RDWR | O_CLOEXEC | O_NOFOLLOW);
    return fd;
}

int sm_partition_file_begin(struct sm_partition_file *output, uint64_t min_size, bool is_persistent,
                            struct sm_error *err)
{
    struct sm_extent_file *data_file = &output->data_file;
    struct statvfs filesystem;

    data_file->directory = output->store.directory;
    if (is_persistent && min_size <= output->store.runtime->tuning.cache_size)
        data_file->fd = open_cacheable(output);
    output->is_cacheable = data_file->fd >= 0;
    if (!output->is_cacheable) {
        release_build_lock(output);
        if ((data_file->fd =
                 sm_disk_cache_open_scratch(output->fallback, &data_file->directory, err)) < 0)
            return -1;
    }
    if (fstatvfs(data_file->fd, &filesystem) < 0 || !filesystem.f_blocks ||
        filesystem.f_bavail >= min_size / MAX(filesystem.f_frsize, 1))
        return 0;
    return sm_fail_in(err, ENOSPC, data_file->directory,
                      "reordering needs at least %s here for a scratch copy, and %s are free; "
                      "--scratch DIR puts it elsewhere",
                      SM_READABLE_SIZE(min_size),
                      SM_READABLE_SIZE(filesystem.f_bavail * filesystem.f_frsize));
}

void sm_partition_file_keep_alive(void *context)
{
    struct sm_partition_file *output = context;

    if (output->build_lock >= 0)
        sm_build_lock_report(output->build_lock, ++output->heartbeat);
}

static bool write_tables(struct sm_partition_file *output)
{
    struct table tables[MAX_TABLES];
    [[gnu::cleanup(sm_buffer_free)]] struct sm_buffer bytes = {};

    for (size_t i = 0, count = list_tables(output, tables); i < count; i++) {
        const void *items = nullptr;

        memcpy(&items, tables[i].items_address, sizeof items);
        sm_buffer_add(&bytes, tables[i].count, sizeof(size_t));
        sm_buffer_add(&bytes, items, *tables[i].count * tables[i].item_size);
    }
    uint64_t file_size = output->data_file.size + bytes.size + SM_CACHE_TRAILER_SIZE;
    return !bytes.failed && file_size <= output->store.runtime->tuning.cache_size &&
           sm_disk_cache_write_tables(output->data_file.fd, output->data_file.size, output->key,
                                      sm_buffer_get_bytes(&bytes)) == 0;
}

/* Errors are ignored: they only mean that the file must be rebuilt next time. */
void sm_partition_file_finish(struct sm_partition_file *output)
{
    bool is_complete = output->is_cacheable && write_tables(output);
    struct sm_error ignored;
    char link[32];

    (void)snprintf(link, sizeof link, "/proc/self/fd/%d", output->data_file.fd);
    if (is_complete && output->temp_file.fd < 0) {
        unlink(output->path);
        (void)!linkat(AT_FDCWD, link, AT_FDCWD, output->path, AT_SYMLINK_FOLLOW);
    }
    (void)!sm_atomic_file_close(&output->temp_file, is_complete ? 0 : -1, &ignored);
    output->temp_file.fd = -1;
    output->is_cached = is_complete && access(output->path, F_OK) == 0;
    if (output->is_cached)
        sm_source_list_save(output->path, &output->sources);
    release_build_lock(output);
    output->store.has_grown = output->is_cacheable;
    sm_disk_cache_trim(&output->store);
    make_readable(output, output->data_file.directory);
}
