#include "common/terminal.h"

#include "base/lock_guard.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

#define ERASE_REST_OF_LINE "\033[K"

enum { DEFAULT_COLUMNS = 80 };

static struct {
    pthread_mutex_t lock; /* guards the fields below, and is held while writing */
    bool shows_status;
    bool in_mid_line;
} screen = {.lock = PTHREAD_MUTEX_INITIALIZER};

void enlarge_pipe(int fd, int bytes)
{
    (void)fcntl(fd, F_SETPIPE_SZ, bytes);
}

static void erase_status()
{
    static const char erase[] = "\r" ERASE_REST_OF_LINE;

    if (screen.shows_status)
        (void)!sm_write_all(STDERR_FILENO, erase, strlen(erase));
    screen.shows_status = false;
}

int terminal_write(int fd, const void *data, size_t size)
{
    if (size == 0)
        return 0;
    SM_LOCK_GUARD(&screen.lock);
    erase_status();
    screen.in_mid_line = ((const char *)data)[size - 1] != '\n';
    return sm_write_all(fd, data, size);
}

bool terminal_is_capable(int fd)
{
    const char *type = getenv("TERM");

    return isatty(fd) && !(type && strcmp(type, "dumb") == 0);
}

int terminal_get_column_count(int fd)
{
    struct winsize size;

    return ioctl(fd, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : DEFAULT_COLUMNS;
}

bool is_pipe_or_socket(int fd)
{
    struct stat status;

    return fstat(fd, &status) == 0 && (S_ISFIFO(status.st_mode) || S_ISSOCK(status.st_mode));
}

static bool is_in_background()
{
    pid_t foreground = tcgetpgrp(STDERR_FILENO);

    return foreground > 0 && foreground != getpgrp();
}

void terminal_show_status(const char *text)
{
    /* Skip the update rather than wait for a blocked write. */
    if (pthread_mutex_trylock(&screen.lock) != 0)
        return;
    if (!screen.in_mid_line && !is_in_background()) {
        (void)dprintf(STDERR_FILENO, "\r%.*s" ERASE_REST_OF_LINE,
                      terminal_get_column_count(STDERR_FILENO) - 1, text);
        screen.shows_status = true;
    }
    pthread_mutex_unlock(&screen.lock);
}

void terminal_clear_status()
{
    SM_LOCK_GUARD(&screen.lock);
    erase_status();
}
