#include "cache/build_lock.h"

#include <fcntl.h>
#include <sys/file.h>
#include <time.h>
#include <unistd.h>

enum {
    MAX_BUILD_LOCKS = 32, /* each costs a descriptor */
    POLL_MS = 10,
    STALL_TIMEOUT_MS = 2000,
    /* Wait only if the builder's remaining bytes are at most this many times `required_bytes`. */
    MAX_REMAINING_WORK_RATIO = 4,
};

static bool wait_for_lock(struct sm_disk_cache *cache, int fd, uint64_t stored_size,
                          uint64_t required_bytes, const atomic_int *holder_fd)
{
    uint64_t last_progress = 0;

    for (int stalled_ms = 0; flock(fd, LOCK_EX | LOCK_NB) < 0; stalled_ms += POLL_MS) {
        uint64_t progress = 0;
        if (errno != EWOULDBLOCK || sm_read_at(fd, &progress, sizeof progress, 0) < 0)
            return false;
        if (progress != last_progress)
            stalled_ms = 0;
        last_progress = progress;
        if (stalled_ms >= STALL_TIMEOUT_MS || *holder_fd >= 0 || cache->runtime->cancelled ||
            (stored_size - MIN(progress, stored_size)) / MAX_REMAINING_WORK_RATIO > required_bytes)
            return false;
        nanosleep(&(struct timespec){.tv_nsec = POLL_MS * 1000000L}, nullptr);
    }
    return true;
}

int sm_build_lock_acquire(struct sm_disk_cache *cache, struct sm_cache_key key,
                          uint64_t required_bytes, const atomic_int *holder_fd)
{
    char path[PATH_MAX];

    if (cache->build_locks_held >= MAX_BUILD_LOCKS ||
        !sm_disk_cache_get_path(cache, key, SM_LOCK_SUFFIX, true, path))
        return -1;
    int fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK, 0600);
    if (fd < 0)
        return -1;
    if (!wait_for_lock(cache, fd, key.identity.size, required_bytes, holder_fd)) {
        close(fd);
        return -1;
    }
    cache->build_locks_held++;
    return fd;
}

void sm_build_lock_report(int fd, uint64_t stored_offset)
{
    /* If this fails, waiting processes detect a stall and proceed without the lock. */
    (void)!pwrite(fd, &stored_offset, sizeof stored_offset, 0);
}

void sm_build_lock_release(struct sm_disk_cache *cache, struct sm_cache_key key, int fd)
{
    char path[PATH_MAX];

    /* Processes waiting on the unlinked file still exclude each other, but not a new process. */
    if (sm_disk_cache_get_path(cache, key, SM_LOCK_SUFFIX, false, path))
        unlink(path);
    close(fd);
    cache->build_locks_held--;
}
