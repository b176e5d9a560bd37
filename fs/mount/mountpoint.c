#include "mount/mountpoint.h"

#include "base/io.h"
#include "common/file_util.h"
#include "common/message.h"
#include "mount/mount.h"

#include <dirent.h>
#include <fcntl.h>
#include <mntent.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <sys/vfs.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum {
    POLL_INTERVAL_NS = 1000 * 1000,
    /* A daemon still serving after this many polls has another mount, such as in a container. */
    SERVING_POLL_LIMIT = 2000,
    MAX_EXTENSION_LENGTH = 8, /* "tfrecord"; what mktemp puts after a dot is longer */
};

#define NO_FUSERMOUNT "fusermount3 cannot be run; install the fuse3 package"

/* Resolves `path` without a FUSE request, which realpath() would send if it ends in a slash. */
static int resolve_path(const char *path, char real_path[PATH_MAX], struct sm_error *err)
{
    SM_AUTO_CLOSE int fd = open(path, O_PATH | O_CLOEXEC);
    if (fd < 0)
        return sm_fail_errno(err, path, "find the mountpoint");
    char link[32];
    snprintf(link, sizeof link, "/proc/self/fd/%d", fd);
    ssize_t length = readlink(link, real_path, PATH_MAX - 1);
    int result = length < 0 ? sm_fail_errno(err, path, "resolve the mountpoint through /proc") : 0;
    real_path[MAX(length, 0)] = '\0';
    return result;
}

static bool stat_cached(const char *path, struct statx *status)
{
    return statx(AT_FDCWD, path, AT_STATX_DONT_SYNC | AT_NO_AUTOMOUNT, 0, status) == 0;
}

dev_t mountpoint_get_device(const char *path)
{
    struct statx status;
    return stat_cached(path, &status) ? makedev(status.stx_dev_major, status.stx_dev_minor) : 0;
}

static bool is_dead(const char *path)
{
    struct statfs status;
    return statfs(path, &status) < 0 && (errno == ENOTCONN || errno == ECONNABORTED);
}

bool is_splitmount_root(const char *real_path)
{
    struct statx status;
    if (stat_cached(real_path, &status) &&
        (status.stx_attributes_mask & ~status.stx_attributes & STATX_ATTR_MOUNT_ROOT))
        return false;
    FILE *table = setmntent("/proc/self/mounts", "re");
    if (!table)
        return false;
    bool is_splitmount = false;
    struct mntent entry;
    char line[4 * PATH_MAX];
    while (getmntent_r(table, &entry, line, sizeof line)) /* the last one listed is on top */
        if (strcmp(entry.mnt_dir, real_path) == 0)
            is_splitmount = strcmp(entry.mnt_type, "fuse.splitmount") == 0;
    endmntent(table);
    return is_splitmount;
}

/* ---- Before mounting -------------------------------------------------------------------- */

static int check_empty(const char *path, struct sm_error *err)
{
    DIR *directory = opendir(path);
    if (!directory && errno == ENOTDIR)
        return sm_fail_in(err, ENOTDIR, path,
                          "the mountpoint is a file; name a directory after the inputs");
    if (!directory)
        return sm_fail_errno(err, path, "use it as a mountpoint");
    bool empty = !read_entry(directory);
    closedir(directory);
    if (empty)
        return 0;
    return sm_fail_in(err, ENOTEMPTY, path,
                      "the mountpoint is not empty; name an empty directory after the inputs");
}

static int check_device(struct sm_error *err)
{
    SM_AUTO_CLOSE int fd = open("/dev/fuse", O_RDWR | O_CLOEXEC);
    if (fd >= 0)
        return 0;
    int code = errno;
    return sm_fail(err, code,
                   "cannot open /dev/fuse: %s; %s, or use `splitmount cat` or `splitmount run`, "
                   "which need no FUSE",
                   strerror(code),
                   code == EACCES ? "ask an administrator for access to it (its usual mode is 0666)"
                                  : "load it with `modprobe fuse` (a container needs `--device "
                                    "/dev/fuse --cap-add SYS_ADMIN`)");
}

/* True for a glob, and for a name with what may be an extension. */
static bool is_input_like(const char *path)
{
    const char *name = basename(path); /* empty after a final slash */
    const char *dot = strrchr(name, '.');
    return strpbrk(path, "*?[") || strstr(path, "://") || strcmp(path, "-") == 0 ||
           (dot && dot > name && strlen(dot + 1) <= MAX_EXTENSION_LENGTH);
}

int mountpoint_is_missing(const char *path, struct sm_error *err)
{
    struct statx status;
    if (stat_cached(path, &status) || errno != ENOENT)
        return 0;
    if (!is_input_like(path))
        return check_device(err) < 0 ? -1 : 1;
    return sm_fail_in(err, ENOENT, path,
                      "there is no such file, and it looks more like an input than a mountpoint; "
                      "name a directory after the inputs, or make this one with mkdir");
}

int mountpoint_check(const char *path, char real_path[PATH_MAX], struct sm_error *err)
{
    const char *escaped = SM_ESCAPED(path);
    if (resolve_path(path, real_path, err) < 0)
        return -1;
    bool is_splitmount = is_splitmount_root(real_path);
    if (is_dead(real_path))
        return sm_fail(err, ENOTCONN, "%s: a dead mount is in the way; clear it with `%s %s`",
                       escaped, is_splitmount ? "splitmount unmount" : "fusermount3 -u", escaped);
    if (is_splitmount)
        return sm_fail(err, EBUSY, "%s: already mounted; first run `splitmount unmount %s`",
                       escaped, escaped);
    return check_empty(path, err) < 0 ? -1 : check_device(err);
}

/* Returns whether fusermount3 succeeded, or -1 with errno set if it could not be started. */
static int run_fusermount(const char *flags, const char *path)
{
    char *arguments[] = {(char *)"fusermount3", (char *)flags, (char *)"--", (char *)path, nullptr};
    pid_t child;
    errno = posix_spawnp(&child, arguments[0], nullptr, nullptr, arguments, environ);
    int status;
    if (errno != 0 || waitpid(child, &status, 0) < 0)
        return -1;
    return WIFEXITED(status) && WEXITSTATUS(status) == 0;
}

/* libfuse returns no cause, though it or fusermount3 has printed one. */
void mountpoint_explain_failure(const char *real_path, bool allow_other, struct sm_error *err)
{
    const char *cause = "mounting is not permitted here; a container needs `--cap-add SYS_ADMIN`";
    if (geteuid() != 0 && run_fusermount("-qu", "/") < 0)
        cause = NO_FUSERMOUNT;
    else if (access(real_path, W_OK) < 0)
        cause = "the mountpoint must be a directory that you can write to";
    else if (geteuid() != 0 && allow_other)
        cause = "allow_other needs the line `user_allow_other` in /etc/fuse.conf, or root";
    sm_error_set(err, EPERM, nullptr, "%s: cannot mount: %s", SM_ESCAPED(real_path), cause);
}

/* ---- Unmounting ------------------------------------------------------------------------- */

/* The byte offset depends on `device`, since an older daemon may outlive its mount at the same
 * path. */
static struct flock make_state_lock(dev_t device, enum daemon_state state, short type)
{
    off_t start = (off_t)minor(device) * DAEMON_STATE_COUNT + state;
    return (struct flock){.l_type = type, .l_whence = SEEK_SET, .l_start = start, .l_len = 1};
}

void mountpoint_set_state(int directory, dev_t device, enum daemon_state state, bool is_set)
{
    struct flock lock = make_state_lock(device, state, is_set ? F_RDLCK : F_UNLCK);
    fcntl(directory, F_OFD_SETLK, &lock);
}

/* Returns false if `directory` is -1. */
static bool has_state(int directory, dev_t device, enum daemon_state state)
{
    struct flock lock = make_state_lock(device, state, F_WRLCK);
    return fcntl(directory, F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
}

/* Polls, because a blocking wait needs a write lock, which cannot be taken on a directory. */
static void wait_for_daemon(const char *real_path, dev_t device)
{
    SM_AUTO_CLOSE int directory = open(real_path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    int serving_polls = 0;
    while (has_state(directory, device, DAEMON_ALIVE) && serving_polls < SERVING_POLL_LIMIT) {
        serving_polls += has_state(directory, device, DAEMON_SERVING);
        nanosleep(&(struct timespec){.tv_nsec = POLL_INTERVAL_NS}, nullptr);
    }
}

/* Without allow_other, statx() fails on another user's mount. */
static bool is_own_mount(const char *real_path)
{
    struct statx status;
    return statx(AT_FDCWD, real_path, AT_STATX_DONT_SYNC, STATX_UID, &status) == 0 &&
           status.stx_uid == geteuid();
}

/* `flags` are fusermount3's: z for a lazy unmount, q to suppress its error message. */
static int try_unmount(const char *real_path, const char *flags, struct sm_error *err)
{
    const char *escaped = SM_ESCAPED(real_path);
    if (umount2(real_path, UMOUNT_NOFOLLOW | (strchr(flags, 'z') ? MNT_DETACH : 0)) == 0)
        return 0;
    if (errno != EBUSY && errno != EPERM)
        return sm_fail_errno(err, real_path, "unmount");
    if (errno == EPERM) {
        int succeeded = run_fusermount(flags, real_path);
        if (succeeded > 0)
            return 0;
        if (succeeded < 0)
            return sm_fail(err, ENOENT, "%s: cannot unmount: " NO_FUSERMOUNT, escaped);
        if (!is_own_mount(real_path))
            return sm_fail(err, EPERM, "%s: only root or the user who mounted it can unmount it",
                           escaped);
    }
    return sm_fail(err, EBUSY,
                   "%s: cannot unmount; if it is busy, close its files and leave its directories "
                   "(`fuser -vm %s` shows who uses it), or detach it with `fusermount3 -uz %s`",
                   escaped, escaped, escaped);
}

static int unmount_and_wait(const char *path, struct sm_error *err)
{
    char real_path[PATH_MAX];
    if (resolve_path(path, real_path, err) < 0)
        return -1;
    if (!is_splitmount_root(real_path))
        return sm_fail(err, EINVAL, "%s: no splitmount is mounted there", SM_ESCAPED(path));
    dev_t device = mountpoint_get_device(real_path);
    /* A dead mount is detached even if busy, as its open files are already unusable. is_dead() is
     * called only after the first attempt, because it blocks on a stopped daemon. */
    if (try_unmount(real_path, "-qu", err) < 0 &&
        try_unmount(real_path, is_dead(real_path) ? "-uz" : "-u", err) < 0)
        return -1;
    wait_for_daemon(real_path, device);
    return 0;
}

int unmount_command(const char *mountpoint)
{
    struct sm_error err;
    if (unmount_and_wait(mountpoint, &err) == 0)
        return EXIT_SUCCESS;
    print_message("%s", err.message);
    return EXIT_FAILURE;
}
