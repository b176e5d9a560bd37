#include "common/file_util.h"

#include "base/io.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <paths.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

char *format_string(const char *format, ...)
{
    va_list arguments;
    char *text;

    va_start(arguments, format);
    int size = vasprintf(&text, format, arguments);

    va_end(arguments);
    return size < 0 ? nullptr : text;
}

bool is_word_in_list(const char *word, const char *words)
{
    for (size_t size = 0; words && *words; words += size + (words[size] == ' ')) {
        size = strcspn(words, " ");
        if (size == strlen(word) && strncmp(words, word, size) == 0)
            return true;
    }
    return false;
}

void close_if_open(int *fd)
{
    sm_close_indirect(fd);
    *fd = -1;
}

bool entry_exists(int directory_fd, const char *name)
{
    return fstatat(directory_fd, name, &(struct stat){}, AT_SYMLINK_NOFOLLOW) == 0;
}

bool find_program(const char *name, char path[PATH_MAX])
{
    const char *directories = strchr(name, '/') ? "" : getenv("PATH");
    struct stat status;

    if (!directories)
        directories = _PATH_DEFPATH;
    do {
        int size = (int)strcspn(directories, ":");

        if (snprintf(path, PATH_MAX, "%.*s%s%s", size, directories, size ? "/" : "", name) <
                PATH_MAX &&
            stat(path, &status) == 0 && S_ISREG(status.st_mode) && access(path, X_OK) == 0)
            return true;
        directories += size;
    } while (*directories++);
    return false;
}

int make_unique_name(char *name, size_t name_size, const char *stem)
{
    uint64_t random;

    if (getentropy(&random, sizeof random) < 0)
        return -1;
    (void)snprintf(name, name_size, "%s.%016" PRIx64, stem, random);
    return 0;
}

int open_directory(int parent_fd, const char *name)
{
    return openat(parent_fd, name, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
}

int sync_directory(int fd)
{
    /* EINVAL comes from filesystems, such as SMB, whose directories need no syncing. */
    return fsync(fd) < 0 && errno != EINVAL ? -1 : 0;
}

int create_directories(int parent_fd, const char *path, bool should_sync)
{
    int fd = open_directory(parent_fd, ".");

    for (size_t size; fd >= 0 && *path; path += size + (path[size] == '/')) {
        char name[NAME_MAX + 2]; /* a truncated name is still ENAMETOOLONG */
        int child_fd = -1;

        size = strcspn(path, "/");
        (void)snprintf(name, sizeof name, "%.*s", (int)size, path);
        if (mkdirat(fd, name, ACCESSPERMS) == 0 ? !should_sync || sync_directory(fd) == 0
                                                : errno == EEXIST)
            child_fd = openat(fd, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
        close_if_open(&fd);
        fd = child_fd;
    }
    return fd;
}

int create_file(int directory_fd, const char *name)
{
    return openat(directory_fd, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, DEFFILEMODE);
}

int touch_file(int directory_fd, const char *name)
{
    int fd = create_file(directory_fd, name);

    if (fd < 0)
        return errno == EEXIST ? 0 : -1;
    return close(fd);
}

int remove_file(int directory_fd, const char *name)
{
    return unlinkat(directory_fd, name, 0) < 0 && !is_missing_errno(errno) ? -1 : 0;
}

/* Calls `visit` on each entry of the directory `name`, until one fails. Follows no symbolic
 * link. */
static int for_each_entry(int parent_fd, const char *name, int (*visit)(int fd, const char *name))
{
    SM_AUTO_CLOSE int fd = openat(parent_fd, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    DIR *listing = fd < 0 ? nullptr : open_listing(fd, ".");

    for (const char *entry; (entry = read_entry(listing));)
        if (visit(fd, entry) < 0)
            break;
    return close_listing(listing);
}

int remove_tree(int directory_fd, const char *name)
{
    if (remove_file(directory_fd, name) == 0)
        return 0;
    if (errno != EISDIR)
        return -1;
    if (for_each_entry(directory_fd, name, remove_tree) == 0 &&
        unlinkat(directory_fd, name, AT_REMOVEDIR) == 0)
        return 0;
    return is_missing_errno(errno) ? 0 : -1;
}

int sync_tree(int directory_fd, const char *name)
{
    struct stat status;

    if (fstatat(directory_fd, name, &status, AT_SYMLINK_NOFOLLOW) < 0)
        return -1;
    bool is_directory = S_ISDIR(status.st_mode);

    if (!is_directory && !S_ISREG(status.st_mode))
        return 0;
    if (is_directory && for_each_entry(directory_fd, name, sync_tree) < 0)
        return -1;
    SM_AUTO_CLOSE int fd = openat(directory_fd, name, O_RDONLY | O_CLOEXEC);

    return fd < 0 ? -1 : is_directory ? sync_directory(fd) : fdatasync(fd);
}

DIR *open_listing(int parent_fd, const char *name)
{
    int fd = open_directory(parent_fd, name);
    DIR *listing = fd < 0 ? nullptr : fdopendir(fd);

    if (!listing)
        close_if_open(&fd);
    return listing;
}

const char *read_entry(DIR *listing)
{
    const struct dirent *entry;

    if (!listing)
        return nullptr;
    errno = 0;
    do
        entry = readdir(listing);
    while (entry && (strcmp(entry->d_name, ".") == 0 || strcmp(entry->d_name, "..") == 0));
    return entry ? entry->d_name : nullptr;
}

int close_listing(DIR *listing)
{
    int code = errno;

    if (listing)
        closedir(listing);
    errno = code;
    return code == 0 ? 0 : -1;
}
