#include "cache/source_list.h"

#include "base/io.h"
#include "base/url.h"

#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <unistd.h>

/* Holds the telldir position at which a bounded scan stopped. */
#define CURSOR_NAME ".smcursor"

enum {
    /* About 16 entries and their lists. */
    BOUNDED_SCAN_NAME_COUNT = 32,
    /* Of a scratch copy's sources, for each list in a bounded scan. */
    BOUNDED_SCAN_SOURCE_COUNT = 64,
    OPEN_FLAGS = O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK,
};

void sm_source_list_add(struct sm_buffer *list, const struct sm_source *source)
{
    int64_t append_offset =
        source->growth == SM_GROWTH_ALLOWED ? (int64_t)source->identity.size : -1;

    sm_buffer_printf(list, "%" PRId64 " %" PRId64 " %s%c", source->identity.mtime_ns, append_offset,
                     source->real_path, '\0');
}

/* Fails for a file of another user, whose paths this one may resolve differently. */
static bool read_list(int directory_fd, const char *name, struct sm_buffer *list)
{
    SM_AUTO_CLOSE int fd = openat(directory_fd, name, O_RDONLY | OPEN_FLAGS);
    struct stat status;

    if (fd < 0 || fstat(fd, &status) < 0 || status.st_uid != geteuid() ||
        !sm_buffer_reserve(list, (size_t)status.st_size + 1) ||
        sm_read_at(fd, list->data, (size_t)status.st_size, 0) != status.st_size)
        return false;
    list->size = (size_t)status.st_size;
    list->data[list->size] = '\0';
    return true;
}

void sm_source_list_save(const char *entry_path, const struct sm_buffer *list)
{
    SM_AUTO_FREE struct sm_buffer saved = {};
    struct sm_error ignored;
    struct sm_atomic_file file;
    char path[PATH_MAX];

    if (list->failed || snprintf(path, sizeof path, "%s" SM_SOURCES_SUFFIX, entry_path) >= PATH_MAX)
        return;
    if (read_list(AT_FDCWD, path, &saved) &&
        sm_bytes_equal(sm_buffer_get_bytes(&saved), sm_buffer_get_bytes(list)))
        return;
    int result = sm_atomic_file_open(&file, path, S_IRUSR | S_IWUSR, &ignored);

    if (result == 0)
        result = sm_atomic_file_write(&file, list->data, list->size, &ignored);
    (void)!sm_atomic_file_close(&file, result, &ignored);
}

void sm_cache_remove_entry(int directory_fd, const char *name)
{
    char list_name[PATH_MAX];

    unlinkat(directory_fd, name, 0);
    if (snprintf(list_name, sizeof list_name, "%s" SM_SOURCES_SUFFIX, name) < PATH_MAX)
        unlinkat(directory_fd, list_name, 0);
}

/* A source that cannot be examined, as after EACCES or EIO or if it is remote, is not stale. */
static bool is_source_stale(const char *record)
{
    char *end = nullptr;
    int64_t mtime_ns = strtoll(record, &end, 10);
    int64_t append_offset = strtoll(end, &end, 10);
    struct stat status;

    if (*end != ' ' || sm_url_get_scheme(end + 1) != SM_URL_NONE)
        return false;
    if (stat(end + 1, &status) < 0)
        return errno == ENOENT || errno == ENOTDIR;
    return sm_timespec_to_ns(status.st_mtim) != mtime_ns &&
           (append_offset < 0 || status.st_size <= append_offset);
}

static void remove_if_stale(int directory_fd, const char *list_name, size_t max_source_count)
{
    SM_AUTO_FREE struct sm_buffer list = {};
    char name[NAME_MAX + 1];

    (void)snprintf(name, sizeof name, "%.*s", (int)(strlen(list_name) - strlen(SM_SOURCES_SUFFIX)),
                   list_name);
    if (!read_list(directory_fd, list_name, &list))
        return;
    bool is_stale = faccessat(directory_fd, name, F_OK, 0) < 0 && errno == ENOENT;

    for (size_t offset = 0; !is_stale && offset < list.size && max_source_count;
         offset += strlen(list.data + offset) + 1, max_source_count--)
        is_stale = is_source_stale(list.data + offset);
    if (is_stale)
        sm_cache_remove_entry(directory_fd, name);
}

/* Returns whether there was a saved position. */
static bool restore_cursor(DIR *stream)
{
    SM_AUTO_CLOSE int fd = openat(dirfd(stream), CURSOR_NAME, O_RDONLY | OPEN_FLAGS);
    long position = 0;

    if (fd < 0)
        return false;
    if (sm_read_at(fd, &position, sizeof position, 0) == sizeof position)
        seekdir(stream, position);
    return true;
}

static void save_cursor(DIR *stream)
{
    SM_AUTO_CLOSE int fd =
        openat(dirfd(stream), CURSOR_NAME, O_WRONLY | O_CREAT | OPEN_FLAGS, S_IRUSR | S_IWUSR);
    long position = telldir(stream);

    if (fd >= 0)
        (void)!sm_write_at(fd, &position, sizeof position, 0);
}

void sm_cache_remove_stale_entries(const char *directory, bool is_exhaustive)
{
    DIR *stream = directory ? opendir(directory) : nullptr;
    size_t remaining_count = is_exhaustive ? SIZE_MAX : BOUNDED_SCAN_NAME_COUNT;

    if (!stream)
        return;
    bool has_cursor = !is_exhaustive && restore_cursor(stream);
    for (const struct dirent *entry; remaining_count && (entry = readdir(stream));) {
        struct sm_bytes name = sm_bytes_of(entry->d_name);

        if (!sm_is_cache_file_name(name.data))
            continue;
        remaining_count--;
        if (sm_match_extension(name, SM_OBSOLETE_SCRATCH_SUFFIX))
            unlinkat(dirfd(stream), name.data, 0);
        else if (sm_match_extension(name, SM_SOURCES_SUFFIX))
            remove_if_stale(dirfd(stream), name.data,
                            is_exhaustive ? SIZE_MAX : BOUNDED_SCAN_SOURCE_COUNT);
    }
    if (!remaining_count)
        save_cursor(stream);
    else if (has_cursor)
        unlinkat(dirfd(stream), CURSOR_NAME, 0);
    closedir(stream);
}
