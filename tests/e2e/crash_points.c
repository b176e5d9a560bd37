/* Preloaded into the program. $CRASH_POINT is the number of the change to a directory before which
 * the program is killed; if it is negative, that change fails with EIO instead. */
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

static long crash_point;
static atomic_long change_count;

[[gnu::constructor]] static void read_crash_point()
{
    const char *text = getenv("CRASH_POINT");

    crash_point = text ? strtol(text, nullptr, 10) : 0;
    unsetenv("LD_PRELOAD");
}

static bool must_fail()
{
    if (++change_count != labs(crash_point))
        return false;
    if (crash_point > 0)
        kill(getpid(), SIGKILL);
    errno = EIO;
    return true;
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name) */
int renameat(int from_fd, const char *from, int to_fd, const char *to)
{
    return must_fail() ? -1 : (int)syscall(SYS_renameat2, from_fd, from, to_fd, to, 0);
}

int unlinkat(int fd, const char *name, int flags)
{
    return must_fail() ? -1 : (int)syscall(SYS_unlinkat, fd, name, flags);
}

int mkdirat(int fd, const char *name, mode_t mode)
{
    return must_fail() ? -1 : (int)syscall(SYS_mkdirat, fd, name, mode);
}

/* A sync follows each creation of a file. Skipping it makes the tests faster. */
int fsync(int)
{
    return must_fail() ? -1 : 0;
}

int fdatasync(int)
{
    return must_fail() ? -1 : 0;
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
