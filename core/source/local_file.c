/* Every read is followed by fstat(2). A write updates the file's timestamps before its data, so if
 * the stat signature is unchanged after a read, the read returned the planned bytes. */
#include "source/local_file.h"

#include "base/filesystem_type.h"
#include "base/io.h"
#include "base/lock_guard.h"
#include "source/descriptor_cache.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>
#include <xxhash.h>

enum {
    /* An append updates mtime before the size. This bounds the wait for the size. */
    APPEND_TIMEOUT_MS = 250,
    /* The kernel breaks an F_SETLEASE lease after 45 seconds by default. */
    LEASE_TIMEOUT_MS = 60 * 1000,
    LEASE_POLL_MS = 10,
    SAMPLE_COUNT = 16,
    SAMPLE_SIZE = 4096,
    /* A smaller file rarely has several readers. */
    MIN_PREFETCHED_SIZE = 1024 * 1024,
};

/* The fields of `struct stat` that show a change. */
struct stat_signature {
    uint64_t size;
    int64_t mtime_ns;
    int64_t ctime_ns;
    uint64_t attributes; /* as in struct sm_file_metadata */
};

struct sm_local_file {
    struct sm_descriptor_cache *descriptors;
    bool must_keep_last_line;    /* an append must not extend it */
    bool has_reader_descriptors; /* see descriptor_cache.h */
    const char *_Atomic change;  /* the detected change, such as "truncated"; or null */

    /* Guarded by descriptors->lock. `fd` is constant while `user_count` is positive. */
    int fd;
    unsigned user_count;
    struct stat_signature accepted; /* the latest state known to hold the planned bytes */
    TAILQ_ENTRY(sm_local_file) in_idle;
};

/* Changes with their own error message. They are compared by address. */
static const char CHANGE_APPENDED[] = "appended";
static const char CHANGE_LAST_LINE[] =
    "the file's last line was still being written when it was planned; plan it again";

static struct stat_signature get_signature(const struct stat *status)
{
    uint64_t attributes[] = {status->st_mode, status->st_nlink, status->st_uid, status->st_gid};

    return (struct stat_signature){(uint64_t)status->st_size, sm_timespec_to_ns(status->st_mtim),
                                   sm_timespec_to_ns(status->st_ctim),
                                   XXH3_64bits(attributes, sizeof attributes)};
}

static int fail_changed(const struct sm_source *source, const char *change, struct sm_error *err)
{
    if (change == CHANGE_APPENDED)
        return sm_source_fail_unfinished(source, true, err);
    if (change == CHANGE_LAST_LINE)
        return sm_fail_in(err, ESTALE, source->path, "%s", change);
    return sm_fail_in(err, ESTALE, source->path, "the file was %s after it was planned", change);
}

/* Records `change` and fails. Otherwise a later append would hide the change. */
static int record_change(struct sm_source *source, const char *change, struct sm_error *err)
{
    struct sm_local_file *file = source->state;

    file->change = change;
    return fail_changed(source, change, err);
}

static int read_from_descriptor(struct sm_source *source, int fd, void *buf, size_t size,
                                uint64_t stored_offset, struct sm_error *err)
{
    ssize_t count = sm_read_at(fd, buf, size, stored_offset);

    if (count < 0)
        return sm_fail_errno(err, source->path, "read");
    return (size_t)count < size ? record_change(source, "truncated", err) : 0;
}

static int read_exactly(struct sm_source *source, void *buf, size_t size, uint64_t stored_offset,
                        struct sm_error *err)
{
    const struct sm_local_file *file = source->state;

    return read_from_descriptor(source, file->fd, buf, size, stored_offset, err);
}

static int read_fingerprint(struct sm_source *source, struct sm_head_tail *ends,
                            uint64_t *fingerprint, struct sm_error *err)
{
    if (sm_read_head_tail(source, read_exactly, ends, err) < 0)
        return -1;
    *fingerprint = sm_compute_fingerprint(ends, 0);
    return 0;
}

/* Hashes up to SAMPLE_COUNT evenly spaced blocks, which cover a small file completely. */
static int read_samples(struct sm_source *source, uint64_t *digest, struct sm_error *err)
{
    uint64_t size = source->identity.size;
    uint64_t stride = MAX(size / SAMPLE_COUNT, SAMPLE_SIZE);
    char block[SAMPLE_SIZE];

    *digest = 1;
    for (uint64_t offset = stride; offset + SM_TAIL_SIZE < size; offset += stride) {
        if (read_exactly(source, block, sizeof block, offset, err) < 0)
            return -1;
        *digest = XXH3_64bits_withSeed(block, sizeof block, *digest);
    }
    return 0;
}

static uint64_t hash_origin(int fd, const struct stat *status)
{
    struct statx extended;
    uint64_t fields[3] = {status->st_ino};

    if (statx(fd, "", AT_EMPTY_PATH, STATX_BTIME, &extended) == 0 &&
        extended.stx_mask & STATX_BTIME) {
        fields[1] = (uint64_t)extended.stx_btime.tv_sec;
        fields[2] = extended.stx_btime.tv_nsec;
    }
    return XXH3_64bits(fields, sizeof fields);
}

/* The path may now name a FIFO or a symbolic link, so open(2) must not block or follow links. That
 * fails with EWOULDBLOCK while a server such as Samba holds a lease, so it is retried. */
static int open_after_lease(const struct sm_source *source)
{
    struct sm_local_file *file = source->state;

    for (int waited_ms = 0;; waited_ms += LEASE_POLL_MS) {
        int fd = open(source->real_path, O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK | O_NOFOLLOW);
        if (fd >= 0 || errno != EWOULDBLOCK || waited_ms >= LEASE_TIMEOUT_MS ||
            file->descriptors->runtime->cancelled)
            return fd;
        (void)poll(nullptr, 0, LEASE_POLL_MS);
    }
}

static int open_regular_file(const struct sm_source *source, struct stat *status,
                             struct sm_error *err)
{
    int fd = open_after_lease(source);

    if (fd < 0)
        return sm_fail_errno(err, source->path, "open");
    if (fstat(fd, status) < 0)
        (void)sm_fail_errno(err, source->path, "stat");
    else if (!S_ISREG(status->st_mode))
        (void)sm_fail_in(err, ENOENT, source->path, "no longer a regular file");
    else
        return fd;
    close(fd);
    return -1;
}

/* Opens a file that existed at planning time, so a missing file fails with ESTALE. */
static int reopen_file(const struct sm_source *source, struct stat *status, struct sm_error *err)
{
    int fd = open_regular_file(source, status, err);

    if (fd < 0 && (err->code == ENOENT || err->code == ENOTDIR || err->code == ELOOP))
        return fail_changed(source, "removed or renamed", err);
    return fd;
}

/* Ignores st_dev, which automounts and overlays renumber. A different file with the same inode
 * number has a different stat signature. */
static bool is_same_file(const struct sm_source *source, const struct stat *status)
{
    return status->st_ino == source->inode;
}

/* Returns the change between two different signatures, or null if the content must be checked. */
static const char *classify_change(const struct sm_source *source, struct stat_signature before,
                                   struct stat_signature now)
{
    struct stat path_status;

    if (now.size != before.size)
        return now.size < before.size ? "truncated" : nullptr;
    if (now.mtime_ns != before.mtime_ns)
        return "modified";
    /* Only ctime changed: chmod, ln and mv do that, but so does an edit that restores mtime. */
    bool renamed = stat(source->real_path, &path_status) < 0 || !is_same_file(source, &path_status);
    return renamed || now.attributes != before.attributes ? nullptr : "modified";
}

/* Compares a file whose current size is `size` with its planned fingerprint and samples. */
static int check_content(struct sm_source *source, uint64_t size, struct sm_error *err)
{
    struct sm_local_file *file = source->state;
    bool has_grown = size > source->identity.size;
    uint64_t samples = source->metadata.samples;
    uint64_t fingerprint = 0;
    struct sm_head_tail ends;
    char next = '\n';

    if (read_fingerprint(source, &ends, &fingerprint, err) < 0 ||
        (samples && read_samples(source, &samples, err) < 0))
        return -1;
    if (fingerprint != source->identity.fingerprint || samples != source->metadata.samples)
        return record_change(source, "rewritten", err);
    if (has_grown && source->growth == SM_GROWTH_REFUSED)
        return record_change(source, CHANGE_APPENDED, err);
    if (has_grown && file->must_keep_last_line &&
        read_exactly(source, &next, 1, source->identity.size, err) < 0)
        return -1;
    return next == '\n' || next == '\r' ? 0 : record_change(source, CHANGE_LAST_LINE, err);
}

static int check_signature(struct sm_source *source, struct sm_error *err)
{
    struct sm_local_file *file = source->state;
    struct sm_descriptor_cache *descriptors = file->descriptors;
    struct stat_signature now;

    pthread_mutex_lock(&descriptors->lock);
    struct stat_signature before = file->accepted;
    pthread_mutex_unlock(&descriptors->lock);

    for (int waited_ms = 0;; waited_ms++) {
        struct stat status;
        if (fstat(file->fd, &status) < 0)
            return sm_fail_errno(err, source->path, "stat");
        now = get_signature(&status);
        if (memcmp(&now, &before, sizeof now) == 0)
            return 0;
        const char *change = classify_change(source, before, now);
        if (!change)
            break;
        if (now.size < before.size || waited_ms == APPEND_TIMEOUT_MS)
            return record_change(source, change, err);
        /* On local file systems this waits for a write that is under way. */
        (void)lseek(file->fd, 0, SEEK_DATA);
        nanosleep(&(struct timespec){.tv_nsec = waited_ms ? 1000000 : 0}, nullptr);
    }

    if (check_content(source, now.size, err) < 0)
        return -1;
    SM_LOCK_GUARD(&descriptors->lock);
    if (now.size >= file->accepted.size)
        file->accepted = now;
    return 0;
}

/* As reopen_file, for the very file that was opened first. */
static int reopen_same_file(const struct sm_source *source, struct sm_error *err)
{
    struct stat status;
    int fd = reopen_file(source, &status, err);

    if (fd < 0 || is_same_file(source, &status))
        return fd;
    close(fd);
    return fail_changed(source, "replaced", err);
}

/* Adds a user to the shared descriptor, and returns it. If it is closed, it becomes `new_fd`, which
 * may be -1. */
static int add_user(struct sm_local_file *file, int new_fd)
{
    SM_LOCK_GUARD(&file->descriptors->lock);
    if (file->fd < 0) {
        file->fd = new_fd;
        file->user_count = new_fd >= 0;
    } else if (file->user_count++ == 0) {
        TAILQ_REMOVE(&file->descriptors->idle, file, in_idle);
        file->descriptors->idle_count--;
    }
    return file->fd;
}

/* Returns the file of `source`, with its `fd` open until release_file; or null with `err` filled.
 */
static struct sm_local_file *acquire_file(struct sm_source *source, struct sm_error *err)
{
    struct sm_local_file *file = source->state;
    const char *change = file->change;

    if (sm_check_cancelled(file->descriptors->runtime, err) < 0 ||
        (change && fail_changed(source, change, err) < 0))
        return nullptr;
    if (add_user(file, -1) >= 0)
        return file;

    int fd = reopen_same_file(source, err);
    if (fd < 0)
        return nullptr;
    /* Another thread may have opened it meanwhile. */
    if (add_user(file, fd) != fd)
        close(fd);
    return file;
}

/* For SM_CLEANUP. `*acquired` may be null. */
static void release_file(struct sm_local_file *const *acquired)
{
    struct sm_local_file *file = *acquired;

    if (!file)
        return;
    struct sm_descriptor_cache *descriptors = file->descriptors;
    int evicted_fd = -1;

    pthread_mutex_lock(&descriptors->lock);
    if (--file->user_count == 0) {
        TAILQ_INSERT_TAIL(&descriptors->idle, file, in_idle);
        if (++descriptors->idle_count + descriptors->reader_count > descriptors->idle_limit) {
            struct sm_local_file *oldest = TAILQ_FIRST(&descriptors->idle);
            TAILQ_REMOVE(&descriptors->idle, oldest, in_idle);
            descriptors->idle_count--;
            evicted_fd = oldest->fd;
            oldest->fd = -1;
        }
    }
    pthread_mutex_unlock(&descriptors->lock);
    if (evicted_fd >= 0)
        close(evicted_fd);
}

/* Returns the descriptor for a read of `size` bytes at `stored_offset`, and sets `*reader` if that
 * must be released. The file must be acquired: its shared descriptor serves if another cannot. */
static int acquire_reader_descriptor(struct sm_source *source, size_t size, uint64_t stored_offset,
                                     struct sm_reader_descriptor **reader)
{
    struct sm_local_file *file = source->state;
    struct sm_interval range = {stored_offset, stored_offset + size};
    struct sm_error ignored;

    if (!file->has_reader_descriptors || !size ||
        !(*reader = sm_reader_descriptor_acquire(file->descriptors, file, range)))
        return file->fd;
    if ((*reader)->fd < 0)
        (*reader)->fd = reopen_same_file(source, &ignored);
    return (*reader)->fd >= 0 ? (*reader)->fd : file->fd;
}

/* Returns the change to a pinned file whose fingerprint matches, or null if there is none. */
static const char *classify_pinned_change(const struct sm_source *source, struct stat_signature now,
                                          uint64_t origin)
{
    const struct sm_file_metadata *planned = &source->metadata;

    if (now.size > source->identity.size)
        return planned->origin && origin != planned->origin ? "replaced" : nullptr;
    if (now.mtime_ns != source->identity.mtime_ns)
        return "modified";
    /* A copy on another machine has a different ctime. */
    return origin == planned->origin && now.ctime_ns != planned->ctime_ns &&
                   now.attributes == planned->attributes
               ? "modified"
               : nullptr;
}

static bool find_file_size(struct sm_source *source)
{
    struct stat status;

    if (stat(source->real_path, &status) < 0)
        return false;
    source->identity.size = (uint64_t)status.st_size;
    return true;
}

static int open_file(struct sm_source *source, struct sm_descriptor_cache *descriptors, bool pinned,
                     struct sm_head_tail *ends, struct sm_error *err)
{
    struct sm_identity *identity = &source->identity;
    uint64_t fingerprint = 0;
    struct stat status;

    struct sm_local_file *file = source->state ? source->state : sm_new(1, sizeof *file, err);
    if (!file)
        return -1;
    *file = (struct sm_local_file){.descriptors = descriptors, .fd = -1};
    source->state = file;
    /* The descriptor is not cached, as planning may not read the file again. */
    SM_AUTO_CLOSE int fd =
        pinned ? reopen_file(source, &status, err) : open_regular_file(source, &status, err);
    if (fd < 0)
        return -1;
    uint64_t origin = hash_origin(fd, &status);
    struct stat_signature now = file->accepted = get_signature(&status);
    source->device = status.st_dev;
    source->inode = status.st_ino;
    source->ctime_ns = now.ctime_ns;
    file->has_reader_descriptors = now.size >= MIN_PREFETCHED_SIZE && !sm_is_local_filesystem(fd);
    if (!pinned) {
        *identity = (struct sm_identity){now.size, now.mtime_ns, 0};
        source->metadata = (struct sm_file_metadata){origin, now.ctime_ns, now.attributes, 0};
        source->writing = sm_detect_write_activity(source->path, fd, &status);
    }
    file->fd = fd;
    int result =
        read_fingerprint(source, ends, pinned ? &fingerprint : &identity->fingerprint, err);
    file->fd = -1;
    char last_byte = result == 0 && ends->tail_size ? ends->tail[ends->tail_size - 1] : '\n';
    source->ends_in_mid_line = last_byte != '\n' && last_byte != '\r';
    if (result < 0 || !pinned)
        return result;
    const char *change = fingerprint != identity->fingerprint
                             ? "rewritten"
                             : classify_pinned_change(source, now, origin);
    return change ? fail_changed(source, change, err) : 0;
}

static int shorten_file(struct sm_source *source, uint64_t size, struct sm_head_tail *ends,
                        struct sm_error *err)
{
    SM_CLEANUP(release_file) struct sm_local_file *file = acquire_file(source, err);

    if (!file)
        return -1;
    source->identity.size = size;
    source->ends_in_mid_line = false;
    return read_fingerprint(source, ends, &source->identity.fingerprint, err);
}

static int decide_growth(struct sm_source *source, bool is_allowed, bool is_line_based,
                         struct sm_error *err)
{
    struct sm_local_file *file = source->state;
    uint64_t size = file->accepted.size;
    uint64_t *samples = &source->metadata.samples;
    bool has_grown = size > source->identity.size;

    source->growth = is_allowed ? SM_GROWTH_ALLOWED : SM_GROWTH_REFUSED;
    file->must_keep_last_line = is_line_based && source->ends_in_mid_line;
    if (!has_grown && (!is_allowed || source->identity.size <= 2 * SM_TAIL_SIZE))
        return 0;

    SM_CLEANUP(release_file) struct sm_local_file *acquired = acquire_file(source, err);
    if (!acquired || ((has_grown || *samples) && check_content(source, size, err) < 0))
        return -1;
    /* A FUSE file system may start a download for each sample. */
    if (*samples || (file->has_reader_descriptors && sm_is_fuse_filesystem(file->fd)))
        return 0;
    return read_samples(source, samples, err);
}

static void close_file(struct sm_source *source)
{
    struct sm_local_file *file = source->state;

    /* Adding a user removes it from the idle list. */
    if (add_user(file, -1) >= 0)
        close(file->fd);
    if (file->has_reader_descriptors)
        sm_reader_descriptors_close(file->descriptors, file);
    free(file);
}

static int read_file(struct sm_source *source, void *buf, size_t size, uint64_t stored_offset,
                     struct sm_error *err)
{
    SM_CLEANUP(release_file) struct sm_local_file *file = acquire_file(source, err);
    struct sm_reader_descriptor *reader = nullptr;

    if (!file)
        return -1;
    int fd = acquire_reader_descriptor(source, size, stored_offset, &reader);
    int result = read_from_descriptor(source, fd, buf, size, stored_offset, err);
    sm_reader_descriptor_release(file->descriptors, reader, stored_offset + size);
    return result < 0 ? -1 : check_signature(source, err);
}

static ssize_t send_file(struct sm_source *source, int fd, size_t size, uint64_t stored_offset,
                         struct sm_error *err)
{
    SM_CLEANUP(release_file) struct sm_local_file *file = acquire_file(source, err);
    struct sm_reader_descriptor *reader = nullptr;
    off_t offset = (off_t)stored_offset;

    if (!file || check_signature(source, err) < 0)
        return -1;
    int source_fd = acquire_reader_descriptor(source, size, stored_offset, &reader);
    ssize_t count = sendfile(fd, source_fd, &offset, size);
    sm_reader_descriptor_release(file->descriptors, reader, (uint64_t)offset);
    /* If sendfile fails, the caller reads and writes, which shows which descriptor failed. */
    return MAX(count, 0);
}

const struct sm_source_ops sm_local_file_ops = {
    .find_size = find_file_size,
    .open = open_file,
    .read = read_file,
    .send = send_file,
    .shorten = shorten_file,
    .decide_growth = decide_growth,
    .close = close_file,
};
