/* The storage back end for a filesystem. Files are staged in the state directory and committed by
 * rename. No locks are used, since cluster filesystems often have none. */
#include "base/filesystem_type.h"
#include "base/io.h"
#include "common/file_util.h"
#include "output/storage.h"

#include <fcntl.h>
#include <limits.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MAX_PUT_ATTEMPTS = 8, MIN_BATCH_CHANGES = 1000 };

struct local_storage {
    struct storage storage;
    int fd;
};

static int get_root_fd(const struct storage *storage)
{
    return ((const struct local_storage *)storage)->fd;
}

static int fail_on_entry(const struct storage *storage, const char *action, const char *name,
                         struct sm_error *err)
{
    int code = errno;

    return sm_fail_in(err, code, storage->path, "cannot %s %s: %s", action, SM_ESCAPED(name),
                      strerror(code));
}

/* Creates `name` with O_EXCL, writes `bytes` and calls fdatasync. Returns 0, or -1 with errno. */
static int write_new_file(int directory_fd, const char *name, struct sm_bytes bytes)
{
    SM_AUTO_CLOSE int fd = create_file(directory_fd, name);

    return fd < 0 || sm_write_all(fd, bytes.data, bytes.size) < 0 ? -1 : fdatasync(fd);
}

/* Removes a temporary state directory whose process lost the race or was killed. Preserves
 * errno. */
static void remove_temporary_state(int fd, const char *name)
{
    int code = errno;
    SM_AUTO_CLOSE int temporary_fd = open_directory(fd, name);

    unlinkat(temporary_fd, JOB_NAME, 0);
    unlinkat(fd, name, AT_REMOVEDIR);
    errno = code;
}

/* On every filesystem, rename fails if the target directory is not empty, so exactly one process
 * succeeds. Returns 1 if this one did, 0 if another did, or -1 with errno set. */
static int create_state_directory(int fd, struct sm_bytes job)
{
    char name[ENTRY_NAME_BYTES];

    if (make_unique_name(name, sizeof name, STATE_DIRECTORY) < 0 ||
        mkdirat(fd, name, ACCESSPERMS) < 0)
        return -1;
    SM_AUTO_CLOSE int temporary_fd = open_directory(fd, name);

    if (temporary_fd >= 0 && write_new_file(temporary_fd, JOB_NAME, job) == 0 &&
        sync_directory(temporary_fd) == 0 && renameat(fd, name, fd, STATE_DIRECTORY) == 0)
        return sync_directory(fd) < 0 ? -1 : 1;
    remove_temporary_state(fd, name);
    /* ENOENT or ESTALE means that the successful process removed this temporary directory. */
    return errno == EEXIST || errno == ENOTEMPTY || is_missing_errno(errno) ? 0 : -1;
}

static int create_if_absent(struct storage *storage, struct sm_bytes job, struct sm_error *err)
{
    int is_created = create_state_directory(get_root_fd(storage), job);

    return is_created < 0 ? sm_fail_errno(err, storage->path, "start a job there") : is_created;
}

static int open_staging(struct storage *storage, struct sm_error *err)
{
    int fd = get_root_fd(storage);
    struct sm_buffer staging_path = {};
    char real_path[PATH_MAX];

    storage->staging_fd = open_directory(fd, STATE_DIRECTORY);
    if (storage->staging_fd < 0 || !realpath(storage->path, real_path))
        return fail_on_entry(storage, "open", STATE_DIRECTORY, err);
    DIR *listing = open_listing(fd, ".");

    for (const char *name; (name = read_entry(listing));)
        if (starts_with(name, STATE_DIRECTORY "."))
            remove_temporary_state(fd, name);
    (void)close_listing(listing);
    sm_buffer_printf(&staging_path, "%s/" STATE_DIRECTORY, real_path);
    storage->staging_path = staging_path.data;
    return sm_buffer_check(&staging_path, err);
}

/* As renameat, but replaces a non-empty directory left by a killed attempt. */
static int move_file(int from_fd, const char *from, int to_fd, const char *to)
{
    if (renameat(from_fd, from, to_fd, to) == 0)
        return 0;
    if ((errno != ENOTEMPTY && errno != EEXIST) || remove_tree(to_fd, to) < 0)
        return -1;
    return renameat(from_fd, from, to_fd, to);
}

/* The root is not synced here, but once at the end of the job. */
static int commit_file(struct storage *storage, int parent_fd, const char *staged_name,
                       const char *path, struct sm_error *err)
{
    int root_fd = get_root_fd(storage);
    const char *name = basename(path);

    /* The state directory exists, and a batch syncs it. */
    if (name == path || (storage->is_batched && starts_with(path, STATE_PREFIX)))
        return move_file(parent_fd, staged_name, root_fd, path) < 0
                   ? fail_on_entry(storage, "write", path, err)
                   : 0;
    SM_AUTO_FREE char *directory = format_string("%.*s", (int)(name - path - 1), path);
    SM_AUTO_CLOSE int to_fd =
        directory ? create_directories(root_fd, directory, !storage->is_batched) : -1;

    if (to_fd >= 0 && move_file(parent_fd, staged_name, to_fd, name) < 0)
        return fail_on_entry(storage, "write", name, err);
    if (to_fd < 0 || (!storage->is_batched && sync_directory(to_fd) < 0))
        return fail_on_entry(storage, "write", directory ? directory : path, err);
    return 0;
}

static int put_file(struct storage *storage, const char *name, struct sm_bytes bytes,
                    const char *temporary_stem, struct sm_error *err)
{
    char temporary[ENTRY_NAME_BYTES];

    if (bytes.size == 0)
        return touch_file(get_root_fd(storage), name) < 0
                   ? fail_on_entry(storage, "write", name, err)
                   : 0;
    /* Another process may remove the temporary file as stale, so retry. */
    for (int attempt_count = 1;; attempt_count++) {
        if (make_unique_name(temporary, sizeof temporary, temporary_stem) == 0 &&
            write_new_file(storage->staging_fd, temporary, bytes) == 0 &&
            renameat(storage->staging_fd, temporary, get_root_fd(storage), name) == 0)
            return 0;
        if (!is_missing_errno(errno) || attempt_count == MAX_PUT_ATTEMPTS)
            return fail_on_entry(storage, "write", name, err);
    }
}

static int get_file(struct storage *storage, const char *name, struct sm_buffer *out,
                    struct sm_error *err)
{
    if (sm_read_file_at(get_root_fd(storage), name, out, err) == 0)
        return 1;
    errno = err->code;
    return is_missing_errno(errno) ? 0 : fail_on_entry(storage, "read", name, err);
}

static int open_file(struct storage *storage, const char *name, struct sm_error *err)
{
    int fd = openat(get_root_fd(storage), name, O_RDONLY | O_CLOEXEC | O_NOCTTY);

    return fd < 0 ? fail_on_entry(storage, "open", name, err) : fd;
}

static int find_entry(struct storage *storage, const char *name, struct sm_error *err)
{
    if (entry_exists(get_root_fd(storage), name))
        return 1;
    return is_missing_errno(errno) || errno == ENOTDIR ? 0
                                                       : fail_on_entry(storage, "check", name, err);
}

static int list_entries(struct storage *storage, const char *prefix, storage_visitor *visit,
                        void *context, struct sm_error *err)
{
    const char *name_prefix = basename(prefix);
    size_t directory_size = (size_t)(name_prefix - prefix);
    char path[ENTRY_NAME_BYTES + NAME_MAX];
    int result = 0;

    (void)snprintf(path, sizeof path, "%.*s.", (int)directory_size, prefix);
    DIR *listing = open_listing(get_root_fd(storage), path);

    for (const char *name; result == 0 && (name = read_entry(listing));) {
        if (!starts_with(name, name_prefix))
            continue;
        memcpy(path + directory_size, name, strlen(name) + 1);
        result = visit(context, path, err);
    }
    if (close_listing(listing) < 0 && result == 0)
        return sm_fail_errno(err, storage->path, "list");
    return result;
}

static int remove_entry(struct storage *storage, const char *name, bool is_recursive,
                        struct sm_error *err)
{
    if ((is_recursive ? remove_tree : remove_file)(get_root_fd(storage), name) < 0)
        return fail_on_entry(storage, "remove", name, err);
    return 0;
}

struct tree_walk {
    struct storage *storage;
    storage_visitor *visit;
    void *context;
    char path[PATH_MAX];
};

static bool is_directory_entry(DIR *listing, const struct dirent *entry)
{
    struct stat status;

    if (entry->d_type != DT_UNKNOWN)
        return entry->d_type == DT_DIR;
    return fstatat(dirfd(listing), entry->d_name, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
           S_ISDIR(status.st_mode);
}

/* Visits the leaves below the first `size` bytes of `walk->path`. A directory that may not be
 * listed, such as lost+found, counts as empty. */
static int walk_directory(struct tree_walk *walk, size_t size, struct sm_error *err)
{
    DIR *listing = open_listing(get_root_fd(walk->storage), size ? walk->path : ".");
    bool is_empty = true;
    int result = 0;

    if (!listing && size && (errno == EACCES || is_missing_errno(errno)))
        return errno == EACCES ? walk->visit(walk->context, walk->path, err) : 0;
    for (const struct dirent *entry;
         listing && result == 0 && (errno = 0, entry = readdir(listing));) {
        if (strcmp(entry->d_name, ".") == 0 || strcmp(entry->d_name, "..") == 0)
            continue;
        bool is_directory = is_directory_entry(listing, entry);
        size_t end = size + (size_t)snprintf(walk->path + size, PATH_MAX - size, "%s%s",
                                             entry->d_name, is_directory ? "/" : "");

        is_empty = false;
        if (end >= PATH_MAX)
            result = sm_fail_in(err, ENAMETOOLONG, walk->storage->path, "has too long a path");
        else
            result = is_directory ? walk_directory(walk, end, err)
                                  : walk->visit(walk->context, walk->path, err);
    }
    walk->path[size] = '\0';
    if (close_listing(listing) < 0 && result == 0)
        return fail_on_entry(walk->storage, "list", size ? walk->path : ".", err);
    return is_empty && size ? walk->visit(walk->context, walk->path, err) : result;
}

static int list_leaves(struct storage *storage, storage_visitor *visit, void *context,
                       struct sm_error *err)
{
    return walk_directory(&(struct tree_walk){storage, visit, context, ""}, 0, err);
}

/* The root and the state directory are synced once, by the caller. */
static int remove_empty_parents(struct storage *storage, const char *name, struct sm_error *err)
{
    char path[PATH_MAX];

    (void)snprintf(path, sizeof path, "%.*s", (int)strlen(name) - (*name && !*basename(name)),
                   name);
    for (char *slash; (slash = strrchr(path, '/'));) {
        *slash = '\0';
        if (strcmp(path, STATE_DIRECTORY) == 0)
            break;
        if (unlinkat(get_root_fd(storage), path, AT_REMOVEDIR) == 0 || is_missing_errno(errno))
            continue;
        if (errno != ENOTEMPTY && errno != EEXIST && errno != EBUSY && errno != EACCES)
            return fail_on_entry(storage, "remove", path, err);
        SM_AUTO_CLOSE int fd =
            storage->is_batched ? -1 : open_directory(get_root_fd(storage), path);

        return fd >= 0 && sync_directory(fd) < 0 ? fail_on_entry(storage, "sync", path, err) : 0;
    }
    return 0;
}

static int remove_leaf(struct storage *storage, const char *name, struct sm_error *err)
{
    if (unlinkat(get_root_fd(storage), name, *basename(name) ? 0 : AT_REMOVEDIR) < 0 &&
        !is_missing_errno(errno) && errno != ENOTEMPTY)
        return fail_on_entry(storage, "remove", name, err);
    return remove_empty_parents(storage, name, err);
}

static int move_leaf(struct storage *storage, const char *from, const char *to,
                     struct sm_error *err)
{
    int is_found = find_entry(storage, from, err);

    /* A directory at `to` may hold other files, so it is never replaced. */
    if (is_found > 0 && !*basename(to)) {
        SM_AUTO_CLOSE int fd = create_directories(get_root_fd(storage), to, !storage->is_batched);

        if (fd < 0)
            return fail_on_entry(storage, "create", to, err);
        return remove_leaf(storage, from, err) < 0 ? -1 : 1;
    }
    if (is_found < 0 ||
        (is_found && commit_file(storage, get_root_fd(storage), from, to, err) < 0) ||
        remove_empty_parents(storage, from, err) < 0)
        return -1;
    return is_found;
}

static int sync_entries(struct storage *storage, const char *directory, struct sm_error *err)
{
    bool is_root = strcmp(directory, STATE_DIRECTORY) != 0;
    int fd = is_root ? get_root_fd(storage) : storage->staging_fd;
    int result = is_root && storage->is_batched ? syncfs(fd) : sync_directory(fd);

    return result < 0 ? sm_fail_errno(err, storage->path, "sync") : 0;
}

/* On a network or FUSE file system, syncfs may not reach the server. */
bool storage_should_batch(const struct storage *storage, size_t change_count)
{
    return change_count >= MIN_BATCH_CHANGES && !storage->is_remote &&
           sm_is_local_filesystem(storage->staging_fd);
}

static void close_storage(struct storage *storage)
{
    close_if_open(&((struct local_storage *)storage)->fd);
    close_if_open(&storage->staging_fd);
    free(storage->staging_path);
    free(storage);
}

struct storage *local_storage_open(const char *path, enum storage_mode mode, struct sm_error *err)
{
    struct local_storage *local = sm_new(1, sizeof *local, err);

    if (!local)
        return nullptr;
    local->storage = (struct storage){.path = path,
                                      .request_concurrency = 1,
                                      .staging_fd = -1,
                                      .create_if_absent = create_if_absent,
                                      .open_staging = open_staging,
                                      .commit_file = commit_file,
                                      .put = put_file,
                                      .get = get_file,
                                      .open_file = open_file,
                                      .exists = find_entry,
                                      .list = list_entries,
                                      .remove = remove_entry,
                                      .list_all = list_leaves,
                                      .remove_leaf = remove_leaf,
                                      .move_leaf = move_leaf,
                                      .sync = sync_entries,
                                      .close = close_storage};
    if (mode == STORAGE_WRITE && sm_make_directories(path, ACCESSPERMS) < 0)
        sm_error_from_errno(err, path, "create");
    else if ((local->fd = open_directory(AT_FDCWD, path)) < 0)
        sm_error_from_errno(err, path, "open");
    else
        return &local->storage;
    free(local);
    return nullptr;
}
