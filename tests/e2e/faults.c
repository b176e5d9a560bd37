/* Preloaded into the program, to fail its calls. $FAULTS names a file that holds a struct faults,
 * which the test changes while the program runs. */
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/fuse.h>
#include <pthread.h>
#include <signal.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/signalfd.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <sys/vfs.h>
#include <unistd.h>

static struct faults {
    atomic_long countdown;     /* the call that takes it to 0 fails */
    atomic_long loses_entries; /* no answer to a lookup reaches the kernel */
} *faults;

#define REAL(name) (__extension__(typeof(&(name))) dlsym(RTLD_NEXT, #name))

[[gnu::constructor]] static void attach()
{
    const char *path = getenv("FAULTS");
    int fd = path ? open(path, O_RDWR) : -1;

    faults = mmap(nullptr, sizeof *faults, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    close(fd);
    unsetenv("LD_PRELOAD");
}

static bool fails(int code)
{
    if (!faults || --faults->countdown != 0)
        return false;
    errno = code;
    return true;
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name, bugprone-macro-parentheses) */
#define FAILING(type, name, parameters, arguments, code, failure)                                  \
    type name parameters                                                                           \
    {                                                                                              \
        return fails(code) ? (failure) : REAL(name) arguments;                                     \
    }
#define ALLOCATION(name, parameters, arguments)                                                    \
    FAILING(void *, name, parameters, arguments, ENOMEM, nullptr)
#define CALL(name, parameters, arguments, code) FAILING(int, name, parameters, arguments, code, -1)

/* clang-format off */
ALLOCATION(malloc, (size_t size), (size))
ALLOCATION(calloc, (size_t count, size_t size), (count, size))
ALLOCATION(realloc, (void *old, size_t size), (old, size))
ALLOCATION(aligned_alloc, (size_t alignment, size_t size), (alignment, size))
CALL(epoll_create1, (int flags), (flags), EMFILE)
CALL(eventfd, (unsigned count, int flags), (count, flags), EMFILE)
CALL(fstat64, (int fd, struct stat64 *status), (fd, status), EIO)
CALL(pipe2, (int ends[2], int flags), (ends, flags), EMFILE)
CALL(signalfd, (int fd, const sigset_t *signals, int flags), (fd, signals, flags), EMFILE)
CALL(statfs64, (const char *path, struct statfs64 *volume), (path, volume), EIO)
CALL(statx, (int at, const char *path, int flags, unsigned mask, struct statx *status),
     (at, path, flags, mask, status), ENOMEM)
FAILING(ssize_t, pread64, (int fd, void *buf, size_t size, off_t at), (fd, buf, size, at), EIO, -1)
FAILING(int, pthread_create, (pthread_t *id, const pthread_attr_t *how, void *(*run)(void *), void *on),
        (id, how, run, on), EAGAIN, EAGAIN)
/* clang-format on */

int open64(const char *path, int flags, ...)
{
    va_list rest;

    va_start(rest, flags);
    mode_t mode = flags & O_CREAT ? va_arg(rest, mode_t) : 0;
    va_end(rest);
    return fails(EMFILE) ? -1 : openat(AT_FDCWD, path, flags, mode);
}

/* The kernel answers ENOENT if it has given up on a request. The caller gets EIO in its place. */
ssize_t writev(int fd, const struct iovec *parts, int count)
{
    if (!faults->loses_entries || count != 2 || parts[1].iov_len != sizeof(struct fuse_entry_out))
        return REAL(writev)(fd, parts, count);
    const struct fuse_out_header *reply = parts[0].iov_base;

    if (write(fd, &(struct fuse_out_header){sizeof *reply, -EIO, reply->unique}, sizeof *reply) > 0)
        errno = ENOENT;
    return -1;
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name, bugprone-macro-parentheses) */
