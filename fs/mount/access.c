/* Each open resolves the path of every input file of the node, one component at a time and without
 * following symbolic links, and must reach the inode that was planned.
 *
 * A root daemon does so with the caller's credentials, so the kernel or the file server decides.
 * Any other daemon can only evaluate mode bits, and denies access where an ACL or a remote
 * filesystem could override them. */
#include "mount/access.h"

#include "base/clock.h"
#include "base/filesystem_type.h"
#include "base/io.h"
#include "base/lock_guard.h"
#include "common/split_iterator.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/fsuid.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/xattr.h>
#include <unistd.h>
#include <xxhash.h>

enum {
    PERMISSION_CACHE_SIZE = 64,
    TTL_PER_CHECK_TIME = 10,
};

/* Every path resolution through a directory repeats its check, which covers the whole input. A
 * success is therefore cached, for a time proportional to its cost. Opens are never cached. */
struct cached_permission {
    uint64_t key; /* hash of the credentials and the kind of access */
    int64_t expiry_us;
};

struct access {
    char directory[PATH_MAX]; /* where relative input paths start */
    const char *source;
    pthread_mutex_t lock; /* guards `permissions` */
    struct cached_permission permissions[PERMISSION_CACHE_SIZE];
    uid_t owners[]; /* by input file; detects an inode number reused for another user's file */
};

struct check {
    const struct access *access;
    const struct tree *tree;
    const struct caller *caller;
    bool as_caller;  /* this thread has the caller's credentials */
    bool names_only; /* requires permission to list the files, not to read them */
};

static bool is_planned_file(const struct stat *status, const struct sm_file_info *info)
{
    return status->st_dev == info->device && status->st_ino == info->inode;
}

struct access *access_new(const struct tree *tree, const char *source, struct sm_error *err)
{
    size_t file_count = tree->info.file_count;
    struct access *access = calloc(1, sizeof *access + file_count * sizeof access->owners[0]);
    if (!access || !getcwd(access->directory, sizeof access->directory)) {
        sm_error_from_errno(err, nullptr, "prepare for allow_other");
        free(access);
        return nullptr;
    }
    pthread_mutex_init(&access->lock, nullptr);
    access->source = source;
    for (size_t file = 0; file < file_count; file++) {
        struct sm_file_info info = get_file_info(tree->plan, file);
        struct stat status;
        bool exists = lstat(info.real_path, &status) == 0 && is_planned_file(&status, &info);
        access->owners[file] = exists ? status.st_uid : (uid_t)-1;
    }
    return access;
}

/* The names in parts/ carry the extensions of the input's. */
bool access_is_open_restricted(struct node node)
{
    return !node_is_directory(node) || node.type == NODE_PARTS;
}

/* Choosing the split options discloses the length and the key of any record. Names under files/,
 * and partition directories under parts/, come from the input. */
bool access_is_entry_restricted(const struct tree *tree, struct node node)
{
    return node.type == NODE_BY || node.type == NODE_KEYS || node.type == NODE_FILES ||
           (node.type == NODE_PARTS && tree_is_part_hierarchy(tree, node));
}

/* ---- Mode bits --------------------------------------------------------------------------- */

static bool is_mode_authoritative(int fd)
{
    char path[32];
    snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
    if (getxattr(path, "system.posix_acl_access", nullptr, 0) >= 0 ||
        (errno != ENODATA && errno != ENOTSUP))
        return false;
    return sm_is_local_filesystem(fd);
}

/* `required` is a mask of R_OK and X_OK, which equal the mode bits for others. */
static bool is_allowed_by_mode(const struct caller *caller, int fd, mode_t required)
{
    struct stat status;
    if (fstat(fd, &status) < 0 || !is_mode_authoritative(fd))
        return false;
    if (status.st_uid == caller->user)
        required <<= 6;
    else if (caller_is_in_group(caller, status.st_gid))
        required <<= 3;
    return (status.st_mode & required) == required;
}

/* Opens `name` in `parent`, and closes `parent`. Returns the descriptor, or -1 if the caller lacks
 * the `required` permissions. The kernel checks a directory's X_OK when the next component is
 * opened. */
static int open_component(const struct check *check, int parent, const char *name, mode_t required)
{
    int flags = (required & R_OK ? O_RDONLY : O_PATH) | (required & X_OK ? O_DIRECTORY : 0);
    int fd = openat(parent, name, flags | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    if (parent >= 0)
        close(parent);
    if (fd < 0 || check->as_caller || is_allowed_by_mode(check->caller, fd, required))
        return fd;
    close(fd);
    return -1;
}

/* ---- Path resolution --------------------------------------------------------------------- */

/* Returns how many leading bytes of `real_path` anyone can read in the mount table. */
static size_t get_public_length(const struct access *access, const char *real_path)
{
    size_t length = strlen(access->source);
    if (strncmp(real_path, access->source, length) != 0)
        return 0;
    return real_path[length] == '/' || real_path[length] == '\0' ? length : 0;
}

/* Returns a descriptor of `real_path`, or -1. The caller must be able to list each component that
 * the mount table does not show. */
static int open_checked_path(const struct check *check, const char *real_path,
                             mode_t required_for_last)
{
    char path[PATH_MAX];
    if (snprintf(path, sizeof path, "%s", real_path) >= (int)sizeof path)
        return -1;
    const char *public_end = path + get_public_length(check->access, path);
    const char *name = "/";
    char *rest = path + 1;
    int fd = AT_FDCWD;
    while (rest && *rest) {
        fd = open_component(check, fd, name, rest < public_end ? X_OK : R_OK | X_OK);
        if (fd < 0)
            return -1;
        name = strsep(&rest, "/");
    }
    return open_component(check, fd, name, required_for_last);
}

/* A zip member's name is stored in the archive, so even listing it requires read permission. */
static bool can_access_file(const struct check *check, size_t file, const struct sm_file_info *info)
{
    SM_AUTO_CLOSE int fd =
        open_checked_path(check, info->real_path, check->names_only && !info->member ? 0 : R_OK);
    if (fd < 0)
        return false;
    struct stat status;
    return fstat(fd, &status) == 0 && is_planned_file(&status, info) &&
           status.st_uid == check->access->owners[file];
}

/* Returns whether the caller could list the last component of `path`, which may contain symbolic
 * links. */
static bool can_list_name(const struct check *check, char *path)
{
    char *slash = strrchr(path, '/');
    const char *name = slash + 1;
    if (strcmp(name, "") == 0 || strcmp(name, ".") == 0 || strcmp(name, "..") == 0)
        return true;
    char real_path[PATH_MAX];
    if (!realpath(path, real_path))
        return false;
    const char *source = check->access->source;
    size_t length = strlen(real_path);
    if (strncmp(source, real_path, length) == 0 && strchr("/", source[length]) &&
        strcmp(strrchr(real_path, '/') + 1, name) == 0)
        return true;

    *slash = '\0';
    bool found = realpath(slash == path ? "/" : path, real_path) != nullptr;
    *slash = '/';
    SM_AUTO_CLOSE int fd = found ? open_checked_path(check, real_path, R_OK | X_OK) : -1;
    return fd >= 0;
}

/* The manifest and info.json show a file's path as it was listed. */
static bool can_list_path(const struct check *check, const struct sm_file_info *info)
{
    char path[PATH_MAX];
    const char *start = info->path[0] == '/' ? "" : check->access->directory;
    if (snprintf(path, sizeof path, "%s%s%s", start, *start ? "/" : "", info->path) >=
        (int)sizeof path)
        return false;
    if (info->member)
        path[strlen(path) - strlen(info->member) - 1] = '\0';
    if (strcmp(path, info->real_path) == 0)
        return true;
    while (strlen(path) > strlen(start)) {
        if (!can_list_name(check, path))
            return false;
        *strrchr(path, '/') = '\0';
    }
    return true;
}

static int check_node(const struct check *check, struct node node, struct sm_error *err)
{
    size_t count = tree_count_sources(check->tree, node);
    for (size_t i = 0; i < count; i++) {
        size_t file = tree_get_source(check->tree, node, i);
        struct sm_file_info info = get_file_info(check->tree->plan, file);
        if (!can_access_file(check, file, &info) || !can_list_path(check, &info))
            return sm_fail(err, EACCES, "%s: user %u is not known to be allowed to %s it",
                           SM_ESCAPED(info.path), check->caller->user,
                           check->names_only ? "list" : "read");
    }
    return 0;
}

/* ---- Credentials ------------------------------------------------------------------------ */

/* Sets the credentials of this thread only; glibc's setgroups() would change every thread.
 * setfsuid() and setfsgid() report failure only through the return value of a second call. */
static bool set_thread_credentials(const struct caller *caller)
{
    bool has_groups = syscall(SYS_setgroups, caller->group_count, caller->groups) == 0;
    setfsgid(caller->group);
    setfsuid(caller->user);
    return has_groups && (gid_t)setfsgid(caller->group) == caller->group &&
           (uid_t)setfsuid(caller->user) == caller->user;
}

static int check_as_caller(struct check *check, struct node node, struct sm_error *err)
{
    int count = getgroups(0, nullptr);
    SM_AUTO_FREE struct caller *saved = caller_new(geteuid(), getegid(), (size_t)count, err);
    if (!saved)
        return -1;
    saved->group_count = (size_t)getgroups(count, saved->groups);
    check->as_caller = set_thread_credentials(check->caller);
    int result = check_node(check, node, err);
    set_thread_credentials(saved);
    return result;
}

static uint64_t hash_credentials(const struct check *check)
{
    const struct caller *caller = check->caller;
    uint64_t fields[] = {caller->user, caller->group, check->names_only,
                         XXH3_64bits(caller->groups, caller->group_count * sizeof(gid_t))};
    return XXH3_64bits(fields, sizeof fields);
}

int access_check(struct access *access, const struct caller *caller, const struct tree *tree,
                 struct node node, struct sm_error *err)
{
    struct check check = {access, tree, caller,
                          .names_only = node.type == NODE_PARTS || node.type == NODE_FILES};
    uint64_t key = hash_credentials(&check);
    struct cached_permission *permission = access_is_entry_restricted(tree, node)
                                               ? &access->permissions[key % PERMISSION_CACHE_SIZE]
                                               : nullptr;
    int64_t start_us = sm_get_monotonic_us();
    pthread_mutex_lock(&access->lock);
    bool is_cached = permission && permission->key == key && start_us < permission->expiry_us;
    pthread_mutex_unlock(&access->lock);
    if (is_cached)
        return 0;

    if ((geteuid() == 0 ? check_as_caller(&check, node, err) : check_node(&check, node, err)) < 0)
        return -1;
    int64_t end_us = sm_get_monotonic_us();
    SM_LOCK_GUARD(&access->lock);
    if (permission)
        *permission =
            (struct cached_permission){key, end_us + (end_us - start_us) * TTL_PER_CHECK_TIME};
    return 0;
}
