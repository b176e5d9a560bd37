#include "source/write_detection.h"

#include "base/buffer.h"
#include "base/filesystem_type.h"

#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <poll.h>
#include <signal.h>
#include <time.h>

/* An editor may keep a finished file open for days. */
constexpr int RECENT_MS = 10 * 60 * 1000;
constexpr int POLL_TIMEOUT_MS = 250;
constexpr int POLL_INTERVAL_MS = 5;
/* stdio writes to a file, and NFS sends it, in multiples of this. */
constexpr int BUFFER_SIZE = 4096;

/* Temporary names of Firefox, rclone, Chrome, WinSCP and Hadoop. */
static const char *const download_names[] = {
    "*.*.part", "*.*.partial", "*.crdownload", "*.filepart", "*._COPYING_",
};

static bool is_download_name(const char *name)
{
    /* fnmatch is slow, and every input file comes here, so the suffix is tested first. */
    for (size_t i = 0; i < SM_COUNT(download_names); i++)
        if (strstr(name, strrchr(download_names[i], '.')) &&
            fnmatch(download_names[i], name, 0) == 0)
            return true;
    return false;
}

static double get_age_ms(struct timespec time)
{
    struct timespec now;

    clock_gettime(CLOCK_REALTIME, &now);
    return ((double)now.tv_sec - (double)time.tv_sec) * 1e3 +
           (double)(now.tv_nsec - time.tv_nsec) / 1e6;
}

/* The kernel refuses a read lease while anyone has the file open for writing. Only the owner may
 * take a lease, and a network filesystem refuses one for other reasons. Returns 1 if there is a
 * writer, 0 if not, or -1 if unknown. */
static int detect_open_writer(int fd)
{
    /* An open for writing during the lease signals this process. SIGURG is ignored by default. */
    if (!sm_is_local_filesystem(fd) || fcntl(fd, F_SETSIG, SIGURG) < 0)
        return -1;
    if (fcntl(fd, F_SETLEASE, F_RDLCK) < 0)
        return errno == EAGAIN ? 1 : -1;
    (void)fcntl(fd, F_SETLEASE, F_UNLCK);
    return 0;
}

/* A writer may reopen the file for each append. Returns mtime minus birth time, which bounds its
 * pauses so far, so a file that was written at once causes no wait. */
static double get_max_pause_ms(int fd, double age)
{
    struct statx extended;

    if (statx(fd, "", AT_EMPTY_PATH, STATX_BTIME, &extended) < 0 ||
        !(extended.stx_mask & STATX_BTIME))
        return 0;
    return get_age_ms((struct timespec){extended.stx_btime.tv_sec, extended.stx_btime.tv_nsec}) -
           age;
}

static bool poll_for_growth(int fd, const struct stat *status, bool is_closed)
{
    double age = get_age_ms(status->st_mtim);

    if (age <= -POLL_TIMEOUT_MS || age >= POLL_TIMEOUT_MS)
        return false;
    double limit_ms = is_closed ? get_max_pause_ms(fd, age) : POLL_TIMEOUT_MS;
    for (int elapsed_ms = (int)age + 1; elapsed_ms < MIN(limit_ms, POLL_TIMEOUT_MS);
         elapsed_ms += POLL_INTERVAL_MS) {
        struct stat now;

        (void)poll(nullptr, 0, POLL_INTERVAL_MS);
        if (fstat(fd, &now) == 0 && now.st_size > status->st_size)
            return true;
    }
    return false;
}

enum sm_write_activity sm_detect_write_activity(const char *path, int fd, const struct stat *status)
{
    bool may_be_buffered = status->st_size % BUFFER_SIZE == 0;

    if (is_download_name(basename(path)))
        return SM_WRITING_DOWNLOAD_NAME;
    if (get_age_ms(status->st_mtim) > RECENT_MS)
        return may_be_buffered && detect_open_writer(fd) > 0 ? SM_WRITING_BUFFERED
                                                             : SM_WRITING_NONE;
    int has_writer = detect_open_writer(fd);
    if (has_writer > 0 || poll_for_growth(fd, status, has_writer == 0))
        return SM_WRITING_CONFIRMED;
    return may_be_buffered && has_writer < 0 ? SM_WRITING_BUFFERED : SM_WRITING_RECENT;
}
