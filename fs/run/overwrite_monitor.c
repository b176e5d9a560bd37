#include "run/overwrite_monitor.h"

#include "base/io.h"
#include "common/file_util.h"

#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/stat.h>
#include <unistd.h>
#include <xxhash.h>

enum { SAMPLE_BYTES = 4096, STAGGER_TIMEOUT_MS = 200, STAGGER_POLL_MS = 2 };

struct file_state {
    struct stat status; /* zeroed if the path is not a regular file */
    uint64_t hash;      /* of the first and last SAMPLE_BYTES; valid if `was_written` */
    bool was_written;   /* during this run */
};

struct overwrite_monitor {
    const sm_string_list *paths;
    bool has_output_argument;
    atomic_bool has_sample; /* of bytes that a command wrote */
    atomic_size_t check_count;
    pthread_mutex_t lock;       /* guards `states` */
    struct file_state states[]; /* by index in `paths` */
};

static struct stat stat_regular_file(const char *path)
{
    struct stat status;

    return stat(path, &status) == 0 && S_ISREG(status.st_mode) ? status : (struct stat){};
}

struct overwrite_monitor *overwrite_monitor_open(char *const *command, const sm_string_list *paths,
                                                 struct sm_error *err)
{
    struct overwrite_monitor *monitor =
        sm_new(1, sizeof *monitor + paths->count * sizeof monitor->states[0], err);

    if (!monitor)
        return nullptr;
    monitor->paths = paths;
    pthread_mutex_init(&monitor->lock, nullptr);
    for (size_t index = 0; index < paths->count; index++) {
        const char *path = paths->items[index];

        monitor->states[index].status = stat_regular_file(path);
        monitor->has_output_argument |= !starts_with(path, "/dev/") && !strpbrk(path, "$[{*\\") &&
                                        !strchr("0123456789", path[0]) &&
                                        is_output_argument(command, path);
    }
    return monitor;
}

/* Hashes both ends of the file's first `size` bytes. */
static uint64_t hash_prefix(int fd, off_t size)
{
    size_t sample_size = MIN((size_t)size, SAMPLE_BYTES);
    char samples[2 * SAMPLE_BYTES] = {};

    if (sm_read_at(fd, samples, sample_size, 0) < 0 ||
        sm_read_at(fd, samples + SAMPLE_BYTES, sample_size, (uint64_t)size - sample_size) < 0)
        return 0;
    return XXH3_64bits(samples, sizeof samples);
}

/* SQLite and DuckDB. A new SQLite file can have later pages before it has its header. */
static bool is_database(int fd)
{
    char head[16];

    return sm_read_at(fd, head, sizeof head, 0) == sizeof head &&
           (memcmp(head, "SQLite format 3", sizeof head) == 0 || memcmp(head + 8, "DUCK", 4) == 0 ||
            memcmp(head, (char[sizeof head]){}, sizeof head) == 0);
}

/* Returns true if bytes that an earlier sample saw written have been replaced. */
static bool update_state(struct file_state *state, const char *path)
{
    struct stat status = stat_regular_file(path);

    if (status.st_ino == state->status.st_ino && status.st_size == state->status.st_size &&
        memcmp(&status.st_mtim, &state->status.st_mtim, sizeof status.st_mtim) == 0)
        return false;
    SM_AUTO_CLOSE int fd = status.st_mode ? open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC) : -1;
    bool is_overwritten = false;

    if (fd < 0) {
        *state = (struct file_state){.status = status};
    } else if (!is_database(fd)) {
        is_overwritten =
            state->was_written && (status.st_size < state->status.st_size ||
                                   hash_prefix(fd, state->status.st_size) != state->hash);
        *state = (struct file_state){status, hash_prefix(fd, status.st_size), true};
    }
    return is_overwritten;
}

int overwrite_monitor_check(struct overwrite_monitor *monitor, struct sm_error *err)
{
    const char *overwritten_path = nullptr;

    pthread_mutex_lock(&monitor->lock);
    for (size_t index = 0; index < monitor->paths->count; index++) {
        struct file_state *state = &monitor->states[index];

        if (update_state(state, monitor->paths->items[index]))
            overwritten_path = monitor->paths->items[index];
        if (state->was_written && state->status.st_size > 0)
            monitor->has_sample = true;
    }
    pthread_mutex_unlock(&monitor->lock);
    monitor->check_count++;
    if (!overwritten_path)
        return 0;
    const char *extension = strchrnul(basename(overwritten_path), '.');

    return sm_fail_in(err, EEXIST, overwritten_path,
                      "the commands of several splits overwrite this file; write {#out}%s in its "
                      "place and give --output DIR, or have the command write to standard output",
                      SM_ESCAPED(*extension ? extension : ".out"));
}

int overwrite_monitor_stagger(struct overwrite_monitor *monitor, size_t earlier_count,
                              struct sm_error *err)
{
    if (!monitor->has_output_argument)
        return 0;
    for (int waited_ms = 0; !monitor->has_sample && monitor->check_count < earlier_count &&
                            waited_ms < STAGGER_TIMEOUT_MS;
         waited_ms += STAGGER_POLL_MS)
        (void)poll(nullptr, 0, STAGGER_POLL_MS);
    return overwrite_monitor_check(monitor, err);
}
