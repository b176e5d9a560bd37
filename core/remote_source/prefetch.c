#include "remote_source/prefetch.h"

#include "base/binary_search.h"
#include "base/clock.h"

#include <time.h>

/* FUSE reorders a reader's requests, and a scanner runs one step ahead of the sender. */
constexpr uint64_t MAX_BACKWARD_DISTANCE = 4 * SM_MIB;
constexpr uint64_t MAX_FORWARD_DISTANCE = SM_MIB;
/* Detecting a format or finding a record boundary rarely reads this much. */
constexpr uint64_t MIN_SEQUENTIAL_SIZE = 128 * SM_KIB;
constexpr uint64_t WINDOW_GROWTH_FACTOR = 4;
constexpr int64_t IDLE_TIMEOUT_MS = 2000;

/* Returns the reader that is nearest to `offset`, or else replaces the least recently used one. */
static struct sm_sequential_reader *find_reader(struct sm_prefetcher *prefetcher,
                                                const struct sm_remote_object *object,
                                                uint64_t offset)
{
    struct sm_sequential_reader *oldest = prefetcher->readers;
    struct sm_sequential_reader *found = nullptr;

    for (size_t i = 0; i < SM_MAX_SEQUENTIAL_READERS; i++) {
        struct sm_sequential_reader *reader = &prefetcher->readers[i];

        if (reader->last_read_ms < oldest->last_read_ms)
            oldest = reader;
        if (reader->object == object && offset >= reader->start &&
            offset + MAX_BACKWARD_DISTANCE >= reader->position &&
            offset <= reader->position + MAX_FORWARD_DISTANCE &&
            (!found || reader->start < found->start))
            found = reader;
    }
    if (!found) {
        found = oldest;
        *found = (struct sm_sequential_reader){object, offset, .position = offset};
    }
    found->last_read_ms = sm_get_clock_ns(CLOCK_MONOTONIC_COARSE) / 1000000;
    return found;
}

/* Returns the number of piece ends at or before `offset`. */
static size_t count_piece_ends(const struct sm_remote_object *object, uint64_t offset)
{
    SM_PARTITION_POINT(count, object->piece_ends.count, object->piece_ends.items[i] <= offset)
    return count;
}

static bool is_active(const struct sm_sequential_reader *reader, int64_t now_ms)
{
    if (!reader->object || now_ms - reader->last_read_ms > IDLE_TIMEOUT_MS)
        return false;
    if (reader->position < reader->announced_end)
        return true;
    /* One that stands at the end of its piece has finished. */
    size_t index = count_piece_ends(reader->object, reader->position);
    uint64_t piece_start = index ? reader->object->piece_ends.items[index - 1] : 0;
    return reader->position < reader->object->size &&
           reader->position - MAX(reader->start, piece_start) >= MIN_SEQUENTIAL_SIZE;
}

static uint64_t get_max_window_size(const struct sm_prefetcher *prefetcher,
                                    const struct sm_sequential_reader *reader)
{
    size_t active_count = 1;

    for (size_t i = 0; i < SM_MAX_SEQUENTIAL_READERS; i++)
        active_count += &prefetcher->readers[i] != reader &&
                        is_active(&prefetcher->readers[i], reader->last_read_ms);
    return prefetcher->budget_bytes / active_count;
}

static struct sm_prefetch_window get_window(const struct sm_prefetcher *prefetcher,
                                            const struct sm_sequential_reader *reader,
                                            struct sm_interval read)
{
    const struct sm_remote_object *object = reader->object;
    size_t first = count_piece_ends(object, reader->start + MIN_SEQUENTIAL_SIZE);
    size_t next = count_piece_ends(object, read.start);
    uint64_t start = reader->start;
    uint64_t limit = object->size;

    /* Finishing a piece's last record passes one end. */
    if (next < first + 2) {
        start = next ? MAX(start, object->piece_ends.items[next - 1]) : start;
        limit = next < object->piece_ends.count ? object->piece_ends.items[next] : limit;
    }
    uint64_t size =
        read.end - start < MIN_SEQUENTIAL_SIZE ? 0 : (read.end - start) * WINDOW_GROWTH_FACTOR;
    if (read.end < reader->announced_end) {
        size = MAX(size, reader->announced_end - read.end);
        limit = MAX(limit, reader->announced_end);
    }
    if (size)
        size = MIN(size, get_max_window_size(prefetcher, reader));
    return (struct sm_prefetch_window){{read.end, MIN(read.end + size, MAX(limit, read.end))},
                                       read.end + size >= limit};
}

struct sm_prefetch_window sm_prefetcher_record_read(struct sm_prefetcher *prefetcher,
                                                    const struct sm_remote_object *object,
                                                    struct sm_interval range)
{
    struct sm_sequential_reader *reader = find_reader(prefetcher, object, range.start);

    reader->position = MAX(reader->position, range.end);
    return get_window(prefetcher, reader, range);
}

struct sm_prefetch_window sm_prefetcher_announce(struct sm_prefetcher *prefetcher,
                                                 const struct sm_remote_object *object,
                                                 struct sm_interval range)
{
    struct sm_sequential_reader *reader = find_reader(prefetcher, object, range.start);

    reader->announced_end = MAX(reader->announced_end, range.end);
    return get_window(prefetcher, reader, (struct sm_interval){range.start, range.start});
}
