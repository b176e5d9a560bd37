/* All of a user's mounts share one log file, so its size is bounded regardless of their number. The
 * daemon that finds it full rotates it, and the others reopen it before their next line. */
#include "mount/log.h"

#include "base/io.h"
#include "base/lock_guard.h"
#include "mount/state_directory.h"

#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

enum { LOG_LIMIT_BYTES = 1 << 20 };

/* Process-wide, like the standard error descriptor that it replaces. */
static struct {
    char path[PATH_MAX]; /* empty if the log cannot be written */
    char mountpoint[512];
    atomic_bool redirected; /* no other thread reads the fields above until it is set */
    pthread_mutex_t lock;   /* held while writing a line */
} logger = {.lock = PTHREAD_MUTEX_INITIALIZER};

static int open_log(const char *path)
{
    return open(path, O_WRONLY | O_APPEND | O_CREAT | O_NOCTTY | O_NONBLOCK | O_CLOEXEC, 0600);
}

int log_prepare(const char *path, const char *mountpoint, struct sm_error *err)
{
    char default_path[PATH_MAX];
    if (!path) {
        get_state_path("mount.log", default_path);
        path = default_path;
    }
    sm_escape(logger.mountpoint, sizeof logger.mountpoint, mountpoint);
    SM_AUTO_CLOSE int fd = open_log(path);
    if (fd >= 0 && realpath(path, logger.path))
        return 0;
    logger.path[0] = '\0';
    return sm_fail_errno(err, path, "write the log");
}

static bool redirect_stderr(const char *path)
{
    SM_AUTO_CLOSE int fd = open_log(path);
    if (fd < 0)
        return false;
    dup2(fd, STDERR_FILENO);
    return true;
}

void log_redirect()
{
    if (!redirect_stderr(logger.path))
        redirect_stderr("/dev/null");
    logger.redirected = true;
}

/* Reopens the log file if another daemon has rotated it, and rotates it if it is full. */
static void rotate_log()
{
    struct stat opened;
    struct stat on_disk;
    if (fstat(STDERR_FILENO, &opened) < 0 || !S_ISREG(opened.st_mode))
        return;
    if ((stat(logger.path, &on_disk) < 0 || on_disk.st_ino != opened.st_ino) &&
        redirect_stderr(logger.path))
        fstat(STDERR_FILENO, &opened);
    if (opened.st_size < LOG_LIMIT_BYTES)
        return;
    char old_path[PATH_MAX + sizeof ".old"];
    snprintf(old_path, sizeof old_path, "%s.old", logger.path);
    if (rename(logger.path, old_path) == 0 && redirect_stderr(logger.path))
        return;
    if (ftruncate(STDERR_FILENO, 0) < 0)
        redirect_stderr("/dev/null");
}

void log_line(const char *format, ...)
{
    char text[4096];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    if (!logger.redirected) {
        print_message("%s", text);
        return;
    }

    char timestamp[32];
    time_t now = time(nullptr);
    strftime(timestamp, sizeof timestamp, "%Y-%m-%dT%H:%M:%SZ", gmtime_r(&now, &(struct tm){}));
    SM_LOCK_GUARD(&logger.lock);
    rotate_log();
    fprintf(stderr, "%s %s: %s\n", timestamp, logger.mountpoint, text);
}
