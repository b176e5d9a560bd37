#include "output/staging_directory.h"

#include "base/buffer.h"
#include "base/io.h"
#include "base/temp_file.h"
#include "common/file_util.h"

#include <fcntl.h>
#include <limits.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <unistd.h>

/* Returns a descriptor that holds the lock on the directory `name`, or -1 with errno set. */
static int lock_directory(int parent_fd, const char *name)
{
    int fd = openat(parent_fd, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);

    if (fd >= 0 && flock(fd, LOCK_EX | LOCK_NB) < 0)
        close_if_open(&fd);
    return fd;
}

static void remove_abandoned_directories(int parent_fd, const char *stem)
{
    DIR *listing = open_listing(parent_fd, ".");
    struct stat status;

    for (const char *name; (name = read_entry(listing));) {
        if (!starts_with(name, stem) || name[strlen(stem)] != '.')
            continue;
        SM_AUTO_CLOSE int fd = lock_directory(parent_fd, name);

        if (fd >= 0 && fstat(fd, &status) == 0 && status.st_uid == geteuid())
            (void)remove_tree(parent_fd, name);
    }
    (void)close_listing(listing);
}

/* The directory has a hidden name until it is locked, so it is never taken for abandoned. */
static int create_locked_directory(int parent_fd, const char *name)
{
    char hidden_name[NAME_MAX + 2];

    (void)snprintf(hidden_name, sizeof hidden_name, ".%s", name);
    if (mkdirat(parent_fd, hidden_name, S_IRWXU) < 0)
        return -1;
    int fd = lock_directory(parent_fd, hidden_name);

    if (fd >= 0 && renameat(parent_fd, hidden_name, parent_fd, name) == 0)
        return fd;
    int code = errno;

    close_if_open(&fd);
    unlinkat(parent_fd, hidden_name, AT_REMOVEDIR);
    errno = code;
    return -1;
}

int staging_directory_create(char **path, struct sm_error *err)
{
    const char *parent = sm_get_temporary_directory();
    char real_parent[PATH_MAX];
    struct utsname host = {};
    char stem[sizeof host.nodename + 32];
    char name[NAME_MAX + 1];
    SM_AUTO_CLOSE int parent_fd =
        realpath(parent, real_parent) ? open_directory(AT_FDCWD, real_parent) : -1;
    int fd = -1;

    /* On a network filesystem, the lock of another host is not visible. */
    (void)uname(&host);
    (void)snprintf(stem, sizeof stem, "splitmount-staging@%s@", host.nodename);
    if (parent_fd >= 0 && make_unique_name(name, sizeof name, stem) == 0) {
        remove_abandoned_directories(parent_fd, stem);
        fd = create_locked_directory(parent_fd, name);
    }
    if (fd < 0)
        return sm_fail_errno(err, parent, "create a staging directory there (see $TMPDIR)");
    if ((*path = format_string("%s/%s", real_parent, name)))
        return fd;
    close(fd);
    return sm_fail_memory(err);
}
