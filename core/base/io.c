#include "base/io.h"

#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <stdio.h>
#include <sys/random.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

void sm_close_indirect(const int *fd)
{
    int saved_errno = errno;

    if (*fd >= 0)
        close(*fd);
    errno = saved_errno;
}

ssize_t sm_read_at(int fd, void *buf, size_t size, uint64_t offset)
{
    size_t done = 0;

    while (done < size) {
        ssize_t count = pread(fd, (char *)buf + done, size - done, (off_t)(offset + done));
        if (count == 0)
            break;
        if (count > 0)
            done += (size_t)count;
        else if (errno != EINTR)
            return -1;
    }
    return (ssize_t)done;
}

/* Returns whether a failed write should be retried. After EAGAIN, waits until `fd` is writable. */
static bool wait_for_retry(int fd)
{
    if (errno == EAGAIN)
        return poll(&(struct pollfd){.fd = fd, .events = POLLOUT}, 1, -1) >= 0 || errno == EINTR;
    return errno == EINTR;
}

int sm_write_all(int fd, const void *data, size_t size)
{
    for (size_t done = 0; done < size;) {
        ssize_t count = write(fd, (const char *)data + done, size - done);
        if (count >= 0)
            done += (size_t)count;
        else if (!wait_for_retry(fd))
            return -1;
    }
    return 0;
}

int sm_write_at(int fd, const void *data, size_t size, uint64_t offset)
{
    struct rlimit limit;

    if (size && getrlimit(RLIMIT_FSIZE, &limit) == 0 && offset + size > limit.rlim_cur) {
        errno = EFBIG;
        return -1;
    }
    /* A short write sets no errno; the next write does. */
    for (size_t done = 0; done < size;) {
        ssize_t count = pwrite(fd, (const char *)data + done, size - done, (off_t)(offset + done));
        if (count >= 0)
            done += (size_t)count;
        else if (errno != EINTR)
            return -1;
    }
    return 0;
}

int sm_read_file_at(int directory_fd, const char *path, struct sm_buffer *out, struct sm_error *err)
{
    const size_t min_chunk_size = 256;
    SM_AUTO_CLOSE int fd = openat(directory_fd, path, O_RDONLY | O_CLOEXEC | O_NOCTTY);

    if (fd < 0)
        return sm_fail_errno(err, path, "open");
    for (ssize_t count = -1; count != 0;) {
        size_t chunk_size = MAX(out->size, min_chunk_size);
        char *destination = sm_buffer_reserve(out, chunk_size);
        if (!destination)
            return sm_fail_memory(err);
        if ((count = read(fd, destination, chunk_size)) >= 0)
            out->data[out->size += (size_t)count] = '\0';
        else if (errno != EINTR)
            return sm_fail_errno(err, path, "read");
    }
    return 0;
}

int sm_read_file(const char *path, struct sm_buffer *out, struct sm_error *err)
{
    return sm_read_file_at(AT_FDCWD, path, out, err);
}

int sm_atomic_file_open(struct sm_atomic_file *file, const char *path, mode_t mode,
                        struct sm_error *err)
{
    const char *name = basename(path);
    uint64_t random_suffix = 0;

    *file = (struct sm_atomic_file){.fd = -1, .path = path};
    if (getrandom(&random_suffix, sizeof random_suffix, 0) < 0)
        return sm_fail_errno(err, path, "name a temporary file");
    sm_buffer_printf(&file->temporary_path, "%.*s.%016" PRIx64 ".smtmp", (int)(name - path), path,
                     random_suffix);
    if (sm_buffer_check(&file->temporary_path, err) < 0)
        return -1;
    file->fd = open(file->temporary_path.data, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
    return file->fd < 0 ? sm_fail_errno(err, path, "create") : 0;
}

int sm_atomic_file_write(struct sm_atomic_file *file, const void *data, size_t size,
                         struct sm_error *err)
{
    return sm_write_all(file->fd, data, size) < 0 ? sm_fail_errno(err, file->path, "write") : 0;
}

int sm_atomic_file_close(struct sm_atomic_file *file, int result, struct sm_error *err)
{
    if (file->fd >= 0) {
        if (close(file->fd) < 0 && result == 0)
            result = sm_fail_errno(err, file->path, "write");
        if (result == 0 && rename(file->temporary_path.data, file->path) < 0)
            result = sm_fail_errno(err, file->path, "create");
        if (result < 0)
            unlink(file->temporary_path.data);
    }
    sm_buffer_free(&file->temporary_path);
    return result;
}

int sm_make_directories(const char *path, mode_t mode)
{
    char prefix[PATH_MAX];

    if (access(path, F_OK) == 0)
        return 0;
    if (snprintf(prefix, sizeof prefix, "%s/", path) >= PATH_MAX) {
        errno = ENAMETOOLONG;
        return -1;
    }
    for (char *slash = strchr(prefix + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        if (mkdir(prefix, mode) < 0 && errno != EEXIST)
            return -1;
        *slash = '/';
    }
    return 0;
}
