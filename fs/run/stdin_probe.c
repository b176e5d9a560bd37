#include "run/stdin_probe.h"

#include "base/buffer.h"
#include "base/writer.h"

#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/stat.h>

enum { MAX_POLL_INTERVAL_MS = 16 };

int stdin_probe_open(int *fd, struct sm_error *err)
{
    static const struct timespec epoch_atime[] = {{.tv_sec = 0}, {.tv_nsec = UTIME_OMIT}};

    *fd = memfd_create("empty", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    if (*fd < 0 || fcntl(*fd, F_ADD_SEALS, F_SEAL_GROW) < 0 || futimens(*fd, epoch_atime) < 0)
        return sm_fail_errno(err, nullptr, "create a memfd for standard input");
    return 0;
}

bool stdin_probe_is_read(int fd)
{
    struct stat status;

    return fstat(fd, &status) == 0 && status.st_atime != 0;
}

/* No poll event reports a partial read, so this polls the byte count. */
static bool wait_for_read(int fd, size_t written_size)
{
    for (int interval_ms = 1;; interval_ms = MIN(2 * interval_ms, MAX_POLL_INTERVAL_MS)) {
        bool is_closed = poll(&(struct pollfd){.fd = fd}, 1, interval_ms) > 0;
        int unread_size = 0;

        if (ioctl(fd, FIONREAD, &unread_size) < 0 || (size_t)unread_size < written_size)
            return true;
        if (is_closed)
            return false;
    }
}

int pipe_probe_write(void *context, struct sm_bytes bytes, struct sm_error *err)
{
    struct pipe_probe *probe = context;

    if (probe->result == PROBE_UNUSED && bytes.size > 0) {
        size_t size = MIN(bytes.size, PIPE_BUF);

        probe->result = PROBE_UNREAD;
        if (sm_write_to_descriptor(&probe->fd, (struct sm_bytes){bytes.data, size}, err) < 0)
            return -1;
        if (wait_for_read(probe->fd, size))
            probe->result = PROBE_READ;
        bytes = (struct sm_bytes){bytes.data + size, bytes.size - size};
    }
    return sm_write_to_descriptor(&probe->fd, bytes, err);
}
