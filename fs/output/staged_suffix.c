#include "output/staged_suffix.h"

#include "base/io.h"
#include "common/file_util.h"

#include <fcntl.h>
#include <limits.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

static int copy_file(int from_fd, const char *from, int to_fd, const char *to,
                     const struct stat *status)
{
    SM_AUTO_CLOSE int source_fd = openat(from_fd, from, O_RDONLY | O_CLOEXEC);
    int fd = source_fd < 0 ? -1 : create_file(to_fd, to);
    ssize_t count = fd < 0 ? -1 : 1;

    while (count > 0)
        count = sendfile(fd, source_fd, nullptr, SM_GIB);
    if (count < 0) {
        close_if_open(&fd);
        return -1;
    }
    /* Some filesystems have no modes or times. */
    (void)fchmod(fd, status->st_mode & ACCESSPERMS);
    (void)futimens(fd, (struct timespec[]){status->st_atim, status->st_mtim});
    return close(fd);
}

static int copy_link(int from_fd, const char *from, int to_fd, const char *to)
{
    char target[PATH_MAX + 1] = "";

    return readlinkat(from_fd, from, target, PATH_MAX) < 0 ? -1 : symlinkat(target, to_fd, to);
}

static int copy_directory(int from_fd, const char *from, int to_fd, const char *to,
                          bool follows_links)
{
    SM_AUTO_CLOSE int fd = create_directories(to_fd, to, false);
    DIR *listing = fd < 0 ? nullptr : open_listing(from_fd, from);

    for (const char *entry; listing && (entry = read_entry(listing));)
        if (copy_with_staged_suffix(dirfd(listing), entry, fd, follows_links) < 0)
            break;
    return close_listing(listing);
}

int copy_with_staged_suffix(int from_fd, const char *name, int to_fd, bool follows_links)
{
    char to[NAME_MAX + sizeof STAGED_SUFFIX];
    struct stat status;

    (void)snprintf(to, sizeof to, "%s" STAGED_SUFFIX, name);
    if (fstatat(from_fd, name, &status, follows_links ? 0 : AT_SYMLINK_NOFOLLOW) == 0 &&
        S_ISREG(status.st_mode))
        return copy_file(from_fd, name, to_fd, to, &status);
    if (fstatat(from_fd, name, &status, AT_SYMLINK_NOFOLLOW) < 0)
        return -1;
    if (S_ISDIR(status.st_mode))
        return copy_directory(from_fd, name, to_fd, to, follows_links);
    return S_ISLNK(status.st_mode) ? copy_link(from_fd, name, to_fd, to)
                                   : mknodat(to_fd, to, status.st_mode, status.st_rdev);
}

void append_without_staged_suffix(struct sm_buffer *out, const char *path)
{
    for (; *path; path++)
        if (*path != STAGED_SUFFIX[0] || (path[1] && path[1] != '/'))
            sm_buffer_add(out, path, 1);
    sm_buffer_printf(out, "%s", "");
}
