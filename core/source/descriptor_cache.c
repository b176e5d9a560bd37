#include "source/descriptor_cache.h"

#include "base/lock_guard.h"

#include <unistd.h>

/* A smaller read is a probe, such as the search for a record boundary. Sequential reads often
 * follow it; but if they do not, the file system should stop prefetching for it soon. */
constexpr size_t MAX_PROBE_DESCRIPTORS = 2;
constexpr uint64_t MIN_SEQUENTIAL_READ_SIZE = 64 * SM_KIB;
/* Bytes just behind a reader are in the page cache, and those just ahead are being prefetched. */
constexpr uint64_t MAX_BACKWARD_DISTANCE = 8 * SM_MIB;
constexpr uint64_t MAX_FORWARD_DISTANCE = SM_MIB;

void sm_descriptor_cache_init(struct sm_descriptor_cache *descriptors, struct sm_context *runtime)
{
    size_t idle_limit = MIN(SM_MAX_IDLE_DESCRIPTORS, (size_t)sysconf(_SC_OPEN_MAX) / 8);

    *descriptors =
        (struct sm_descriptor_cache){runtime, idle_limit, .lock = PTHREAD_MUTEX_INITIALIZER};
    TAILQ_INIT(&descriptors->idle);
}

static size_t get_slot_count(const struct sm_descriptor_cache *descriptors)
{
    return descriptors->idle_limit / 2;
}

static uint64_t get_distance(const struct sm_reader_descriptor *reader, uint64_t offset)
{
    return MAX(offset, reader->next_offset) - MIN(offset, reader->next_offset);
}

/* Returns the open descriptor of `file` that a read at `offset` continues, or null. */
static struct sm_reader_descriptor *find_nearest(struct sm_descriptor_cache *descriptors,
                                                 const void *file, uint64_t offset)
{
    struct sm_reader_descriptor *nearest = nullptr;

    for (size_t i = 0; i < get_slot_count(descriptors); i++) {
        struct sm_reader_descriptor *reader = &descriptors->readers[i];

        if (reader->file == file && reader->fd >= 0 &&
            offset + MIN_SEQUENTIAL_READ_SIZE >= reader->start_offset &&
            offset + MAX_BACKWARD_DISTANCE >= reader->next_offset &&
            offset <= reader->next_offset + MAX_FORWARD_DISTANCE &&
            (!nearest || get_distance(reader, offset) < get_distance(nearest, offset)))
            nearest = reader;
    }
    return nearest;
}

/* Returns the least recently used slot that has no user, or null. It is one that has served only
 * probes, if there are enough of those. */
static struct sm_reader_descriptor *find_unused(struct sm_descriptor_cache *descriptors)
{
    struct sm_reader_descriptor *oldest = nullptr;
    struct sm_reader_descriptor *oldest_probe = nullptr;
    size_t probe_count = 0;

    for (size_t i = 0; i < get_slot_count(descriptors); i++) {
        struct sm_reader_descriptor *reader = &descriptors->readers[i];

        if (reader->user_count)
            continue;
        if (!oldest || reader->last_use < oldest->last_use)
            oldest = reader;
        if (!reader->file || reader->is_sequential)
            continue;
        probe_count++;
        if (!oldest_probe || reader->last_use < oldest_probe->last_use)
            oldest_probe = reader;
    }
    return probe_count >= MAX_PROBE_DESCRIPTORS ? oldest_probe : oldest;
}

struct sm_reader_descriptor *sm_reader_descriptor_acquire(struct sm_descriptor_cache *descriptors,
                                                          const void *file,
                                                          struct sm_interval range)
{
    int evicted_fd = -1;

    pthread_mutex_lock(&descriptors->lock);
    struct sm_reader_descriptor *reader = find_nearest(descriptors, file, range.start);
    if (!reader && (reader = find_unused(descriptors))) {
        evicted_fd = reader->file ? reader->fd : -1;
        descriptors->reader_count += !reader->file;
        *reader = (struct sm_reader_descriptor){file, -1, .start_offset = range.start,
                                                .next_offset = range.start};
    }
    if (reader) {
        reader->user_count++;
        reader->is_sequential |= range.end - range.start >= MIN_SEQUENTIAL_READ_SIZE;
        reader->last_use = ++descriptors->reader_use_count;
    }
    pthread_mutex_unlock(&descriptors->lock);
    if (evicted_fd >= 0)
        close(evicted_fd);
    return reader;
}

void sm_reader_descriptor_release(struct sm_descriptor_cache *descriptors,
                                  struct sm_reader_descriptor *reader, uint64_t end)
{
    if (!reader)
        return;
    SM_LOCK_GUARD(&descriptors->lock);
    reader->user_count--;
    reader->next_offset = MAX(reader->next_offset, end);
}

void sm_reader_descriptors_close(struct sm_descriptor_cache *descriptors, const void *file)
{
    SM_LOCK_GUARD(&descriptors->lock);
    for (size_t i = 0; descriptors->reader_count && i < get_slot_count(descriptors); i++) {
        struct sm_reader_descriptor *reader = &descriptors->readers[i];

        if (reader->file != file)
            continue;
        if (reader->fd >= 0)
            close(reader->fd);
        *reader = (struct sm_reader_descriptor){};
        descriptors->reader_count--;
    }
}
