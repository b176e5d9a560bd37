/* An MSD radix sort. Each batch is ordered by one digit of its tags and written in one piece,
 * adding an extent to each bucket. A bucket with a single tag is then complete, whatever its size:
 * the first few hundred dense tags have dedicated buckets, so their data is written only once. Any
 * other bucket is read back, ordered, and written over its own extents: completely if it fits in
 * memory, and otherwise batch by batch on the next digit. The file is therefore never larger than
 * the records. */
#include "partition/external_sort.h"

#include "base/lock_guard.h"
#include "base/parallel.h"

#include <sys/mman.h>

enum {
    MIN_DIGIT_BITS = 4,
    MAX_DIGIT_BITS = 8,
    MAX_BUCKETS = 2 << MAX_DIGIT_BITS,
    BATCHES_SORTED_AT_ONCE = 4,
    MEMORY_DIGIT_BITS = 13, /* its counts stay in the first-level cache */
    INSERTION_COUNT = 24,
    PREFETCH_DISTANCE = 16,
    CACHE_LINE_SIZE = 64,
};

/* A shorter extent costs more in system calls than in copying. */
constexpr size_t TARGET_EXTENT_SIZE = 16 * SM_KIB;
constexpr size_t SORTED_RUN_SIZE = 128 * SM_KIB;
constexpr size_t HUGE_PAGE_SIZE = 2 * SM_MIB;
constexpr size_t FLUSH_SIZE = 256 * SM_KIB;

struct bucket_stats {
    uint64_t size;
    uint64_t count;
    uint64_t records;
    uint64_t ones;  /* the bits that are set in any tag */
    uint64_t zeros; /* and those that are clear in any */
};

struct bucket {
    struct bucket_stats stats;
    sm_extent_list bytes;
    sm_extent_list entries;
};

/* Maps a tag to a bucket. Tags below `dedicated_count` have dedicated buckets, which store no sort
 * entries. */
struct digit {
    uint64_t dedicated_count;
    unsigned shift;
    unsigned bits;
};

struct sm_sorter {
    struct sm_sorter_setup setup;
    struct digit digit;
    atomic_size_t next_bucket;
    pthread_mutex_t lock; /* guards `buckets` while batches are added, then `sorted` */
    struct bucket buckets[MAX_BUCKETS];
    struct sm_sorted sorted;
};

/* A sort entry's key and location, for sorting a bucket in memory. */
struct item {
    uint64_t tag;
    uint32_t offset;
    uint32_t number;
};

static size_t count_buckets(struct digit digit)
{
    return digit.dedicated_count + ((size_t)1 << digit.bits);
}

static inline size_t get_bucket_index(struct digit digit, uint64_t tag)
{
    if (tag < digit.dedicated_count)
        return tag;
    return digit.dedicated_count + (tag >> digit.shift & (((uint64_t)1 << digit.bits) - 1));
}

static unsigned get_bit_width(uint64_t number)
{
    return number ? 64 - (unsigned)__builtin_clzll(number) : 0;
}

/* Returns the digit of up to `bits` bits that starts at the highest bit set in `differences`. */
static struct digit get_leading_digit(uint64_t differences, unsigned bits)
{
    unsigned width = get_bit_width(differences);

    return (struct digit){0, width - MIN(bits, width), MIN(bits, width)};
}

/* Empties `buffer`, and returns space for `size` bytes or null. A large buffer is accessed at
 * random, and with small pages most accesses would miss the TLB. */
static void *reset_buffer(struct sm_buffer *buffer, size_t size)
{
    buffer->size = 0;
    if (size < MAX(buffer->capacity, 2 * HUGE_PAGE_SIZE))
        return sm_buffer_reserve(buffer, size);
    sm_buffer_free(buffer);

    char *data = sm_buffer_reserve(buffer, size + size / 8);
    size_t padding = -(uintptr_t)data % HUGE_PAGE_SIZE;
    if (data)
        (void)madvise(data + padding, (size - padding) / HUGE_PAGE_SIZE * HUGE_PAGE_SIZE,
                      MADV_HUGEPAGE);
    return data;
}

static void free_channel(struct sm_sort_channel *channel)
{
    sm_buffer_free(&channel->input);
    sm_buffer_free(&channel->output);
    free(channel->targets.items);
}

void sm_sort_buffers_free(struct sm_sort_buffers *buffers)
{
    free_channel(&buffers->bytes);
    free_channel(&buffers->entries);
}

static void clear_bucket(struct bucket *bucket)
{
    free(bucket->bytes.items);
    free(bucket->entries.items);
    *bucket = (struct bucket){};
}

struct sm_sorter *sm_sorter_new(struct sm_sorter_setup setup, struct sm_error *err)
{
    struct sm_sorter *sorter = sm_new(1, sizeof *sorter, err);
    unsigned bits = get_bit_width(setup.batch_size / TARGET_EXTENT_SIZE / 2);

    if (!sorter)
        return nullptr;
    bits = MIN(MAX(bits, MIN_DIGIT_BITS), MAX_DIGIT_BITS);
    sorter->setup = setup;
    sorter->digit = setup.is_dense ? (struct digit){(uint64_t)1 << bits, 0, bits}
                                   : get_leading_digit(UINT64_MAX, bits);
    sorter->lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    return sorter;
}

void sm_sorter_free(struct sm_sorter *sorter)
{
    if (!sorter)
        return;
    for (size_t i = 0; i < MAX_BUCKETS; i++)
        clear_bucket(&sorter->buckets[i]);
    free(sorter->sorted.runs.items);
    free(sorter->sorted.extents.items);
    free(sorter);
}

/* ---- Distributing a batch into buckets --------------------------------------------------- */

/* Copies the batch to the output buffers in bucket order, and fills `batch_stats` for each bucket.
 */
static int scatter_batch(struct digit digit, const sm_sort_entry_list *entries, const char *bytes,
                         struct bucket_stats batch_stats[MAX_BUCKETS],
                         struct sm_sort_buffers *buffers, struct sm_error *err)
{
    const struct sm_sort_entry *end = entries->items + entries->count;
    size_t byte_offsets[MAX_BUCKETS];
    size_t entry_indexes[MAX_BUCKETS];
    size_t size = 0;
    size_t count = 0;

    memset(batch_stats, 0, count_buckets(digit) * sizeof *batch_stats);
    for (const struct sm_sort_entry *entry = entries->items; entry < end; entry++) {
        struct bucket_stats *stats = &batch_stats[get_bucket_index(digit, entry->tag)];
        stats->size += entry->size;
        stats->count++;
        stats->records += entry->records;
        stats->ones |= entry->tag;
        stats->zeros |= ~entry->tag;
    }
    for (size_t i = 0; i < count_buckets(digit); i++) {
        byte_offsets[i] = size;
        entry_indexes[i] = count;
        size += batch_stats[i].size;
        count += i < digit.dedicated_count ? 0 : batch_stats[i].count;
    }

    char *out = reset_buffer(&buffers->bytes.output, size);
    struct sm_sort_entry *entries_out =
        reset_buffer(&buffers->entries.output, count * sizeof *entries_out);
    if (!out || !entries_out)
        return sm_fail_memory(err);
    for (const struct sm_sort_entry *entry = entries->items; entry < end; entry++) {
        size_t bucket = get_bucket_index(digit, entry->tag);
        memcpy(out + byte_offsets[bucket], bytes, entry->size);
        bytes += entry->size;
        byte_offsets[bucket] += entry->size;
        __builtin_prefetch(out + MIN(byte_offsets[bucket] + 128, size), 1);
        if (bucket >= digit.dedicated_count)
            entries_out[entry_indexes[bucket]++] = *entry;
    }
    buffers->bytes.output.size = size;
    buffers->entries.output.size = count * sizeof *entries_out;
    return 0;
}

/* Writes a scattered batch to `targets`, and appends to each bucket its extents. `rank` orders the
 * batches, which may arrive in any order. */
static int write_batch(struct sm_sorter *sorter, struct digit digit,
                       const struct bucket_stats *batch_stats, uint64_t rank,
                       struct bucket *buckets, struct sm_sort_buffers *buffers,
                       struct sm_error *err)
{
    struct sm_extent_cursor byte_cursor = {buffers->bytes.targets.items, .rank = rank};
    struct sm_extent_cursor entry_cursor = {buffers->entries.targets.items, .rank = rank};
    const char *bytes = buffers->bytes.output.data;

    if (sm_extent_file_write(sorter->setup.bytes, &buffers->bytes.targets, bytes, err) < 0 ||
        sm_extent_file_write(sorter->setup.entries, &buffers->entries.targets,
                             buffers->entries.output.data, err) < 0)
        return -1;
    SM_LOCK_GUARD(&sorter->lock);
    for (size_t i = 0; i < count_buckets(digit); bytes += batch_stats[i++].size) {
        struct bucket_stats *sum = &buckets[i].stats;
        struct bucket_stats part = batch_stats[i];

        *sum = (struct bucket_stats){sum->size + part.size, sum->count + part.count,
                                     sum->records + part.records, sum->ones | part.ones,
                                     sum->zeros | part.zeros};
        /* Only a bucket of dense tags can be final already, and so needs hashes now. */
        bool needs_hashes = sorter->setup.is_dense && sorter->setup.hashes_extents;
        if (sm_extent_cursor_take(&byte_cursor, part.size, needs_hashes ? bytes : nullptr,
                                  &buckets[i].bytes, err) < 0)
            return -1;
        if (i >= digit.dedicated_count &&
            sm_extent_cursor_take(&entry_cursor, part.count * sizeof(struct sm_sort_entry), nullptr,
                                  &buckets[i].entries, err) < 0)
            return -1;
    }
    return 0;
}

int sm_sorter_add(struct sm_sorter *sorter, uint64_t number, const sm_sort_entry_list *entries,
                  const char *bytes, struct sm_sort_buffers *buffers, struct sm_error *err)
{
    const struct sm_sorter_setup *setup = &sorter->setup;
    struct bucket_stats batch_stats[MAX_BUCKETS];

    if (!entries->count)
        return 0;
    buffers->bytes.targets.count = buffers->entries.targets.count = 0;
    if (scatter_batch(sorter->digit, entries, bytes, batch_stats, buffers, err) < 0 ||
        SM_PUSH(buffers->bytes.targets, err,
                sm_extent_file_reserve(setup->bytes, buffers->bytes.output.size)) < 0 ||
        SM_PUSH(buffers->entries.targets, err,
                sm_extent_file_reserve(setup->entries, buffers->entries.output.size)) < 0)
        return -1;
    return write_batch(sorter, sorter->digit, batch_stats, number, sorter->buckets, buffers, err);
}

/* ---- Sorting a bucket in memory ---------------------------------------------------------- */

static void sort_by_insertion(struct item *items, size_t count)
{
    for (size_t i = 1; i < count; i++) {
        struct item item = items[i];
        size_t offset = i;
        for (; offset && items[offset - 1].tag > item.tag; offset--)
            items[offset] = items[offset - 1];
        items[offset] = item;
    }
}

/* Radix-sorts `items` until each is within INSERTION_COUNT of its final index. */
static void sort_by_radix(struct item *items, struct item *temporary, size_t count)
{
    uint32_t ends[1 << MEMORY_DIGIT_BITS];
    uint64_t differences = 0;

    for (size_t i = 0; i < count; i++)
        differences |= items[i].tag ^ items->tag;
    if (!differences)
        return;

    struct digit digit =
        get_leading_digit(differences, MIN(get_bit_width(count), MEMORY_DIGIT_BITS));
    memset(ends, 0, count_buckets(digit) * sizeof *ends);
    for (size_t i = 0; i < count; i++)
        ends[get_bucket_index(digit, items[i].tag)]++;
    for (uint32_t i = 0, sum = 0; i < count_buckets(digit); i++) {
        sum += ends[i];
        ends[i] = sum - ends[i];
    }
    for (size_t i = 0; i < count; i++)
        temporary[ends[get_bucket_index(digit, items[i].tag)]++] = items[i];
    memcpy(items, temporary, count * sizeof *items);
    for (uint32_t i = 0, start = 0; i < count_buckets(digit); start = ends[i++])
        if (ends[i] - start > INSERTION_COUNT)
            sort_by_radix(items + start, temporary, ends[i] - start);
}

static int add_run(struct sm_sorter *sorter, struct sm_sorted_run run,
                   const sm_extent_list *extents, struct sm_error *err)
{
    struct sm_sorted *sorted = &sorter->sorted;

    SM_LOCK_GUARD(&sorter->lock);
    run.first_extent = sorted->extents.count;
    run.extent_count = extents->count;
    for (size_t i = 0; i < extents->count; i++)
        if (SM_PUSH(sorted->extents, err, extents->items[i]) < 0)
            return -1;
    return SM_PUSH(sorted->runs, err, run);
}

/* Overwrites the bucket with its groups in the order of `items`, and records the sorted runs. It
 * writes whenever the output buffer has FLUSH_SIZE bytes, so that the buffer stays in the CPU
 * cache. */
static int write_runs(struct sm_sorter *sorter, const struct bucket *bucket,
                      const struct item *items, struct sm_sort_buffers *buffers,
                      struct sm_error *err)
{
    const struct sm_sort_entry *entries = (void *)buffers->entries.input.data;
    const char *bytes = buffers->bytes.input.data;
    struct sm_extent_cursor run_cursor = {.extent = bucket->bytes.items};
    struct sm_extent_cursor write_cursor = run_cursor;
    sm_extent_list *extents = &buffers->bytes.targets;
    char *out = buffers->bytes.output.data;
    size_t count = bucket->stats.count;
    bool is_dense = sorter->setup.is_dense;

    for (size_t i = 0, size = 0; i < count;) {
        struct sm_sorted_run run = {.tag = items[i].tag};
        size_t start = size;

        for (; i < count && (is_dense ? items[i].tag == run.tag : size - start < SORTED_RUN_SIZE);
             i++) {
            const struct sm_sort_entry *entry = &entries[items[i].number];
            const struct item *later = &items[MIN(i + PREFETCH_DISTANCE, count - 1)];

            __builtin_prefetch(bytes + later->offset);
            __builtin_prefetch(bytes + MIN(later->offset + CACHE_LINE_SIZE, bucket->stats.size));
            __builtin_prefetch(&entries[later->number]);
            memcpy(out + size, bytes + items[i].offset, entry->size);
            size += entry->size;
            run.records += entry->records;
        }
        extents->count = 0;
        if (sm_extent_cursor_take(&run_cursor, size - start,
                                  sorter->setup.hashes_extents ? out + start : nullptr, extents,
                                  err) < 0 ||
            add_run(sorter, run, extents, err) < 0)
            return -1;
        if (size < FLUSH_SIZE && i < count)
            continue;
        extents->count = 0;
        if (sm_extent_cursor_take(&write_cursor, size, nullptr, extents, err) < 0 ||
            sm_extent_file_write(sorter->setup.bytes, extents, out, err) < 0)
            return -1;
        size = 0;
    }
    return 0;
}

static int sort_in_memory(struct sm_sorter *sorter, const struct bucket *bucket,
                          struct sm_sort_buffers *buffers, struct sm_error *err)
{
    size_t count = bucket->stats.count;
    char *bytes = reset_buffer(&buffers->bytes.input, bucket->stats.size);
    char *out =
        reset_buffer(&buffers->bytes.output, MAX(bucket->stats.size, count * sizeof(struct item)));
    struct sm_sort_entry *entries = reset_buffer(&buffers->entries.input, count * sizeof *entries);
    struct item *items = reset_buffer(&buffers->entries.output, count * sizeof *items);

    if (!bytes || !out || !entries || !items)
        return sm_fail_memory(err);
    if (sm_extent_file_read(sorter->setup.entries, &bucket->entries, entries, err) < 0)
        return -1;
    for (uint32_t i = 0, offset = 0; i < count; offset += entries[i++].size)
        items[i] = (struct item){entries[i].tag, offset, i};
    sort_by_radix(items, (void *)out, count);
    sort_by_insertion(items, count);
    if (sm_extent_file_read(sorter->setup.bytes, &bucket->bytes, bytes, err) < 0)
        return -1;
    return write_runs(sorter, bucket, items, buffers, err);
}

/* ---- Redistributing a large bucket ------------------------------------------------------- */

enum { BYTES, ENTRIES };

/* Reads the next batch of a bucket into the input buffers, and sets `targets` to the extents
 * that it occupied. */
static int read_batch(const struct sm_sorter *sorter, struct sm_extent_cursor cursors[2],
                      uint64_t count_left, sm_sort_entry_list *entries,
                      struct sm_sort_buffers *buffers, struct sm_error *err)
{
    const struct sm_sorter_setup *setup = &sorter->setup;
    size_t limit = MIN(count_left, entries->capacity);
    struct sm_extent_cursor lookahead = cursors[ENTRIES];
    size_t size = 0;

    buffers->bytes.targets.count = buffers->entries.targets.count = 0;
    entries->items = reset_buffer(&buffers->entries.input, limit * sizeof *entries->items);
    if (!entries->items)
        return sm_fail_memory(err);
    if (sm_extent_cursor_take(&lookahead, limit * sizeof *entries->items, nullptr,
                              &buffers->entries.targets, err) < 0 ||
        sm_extent_file_read(setup->entries, &buffers->entries.targets, entries->items, err) < 0)
        return -1;
    for (entries->count = 0; entries->count < limit && size < setup->batch_size; entries->count++)
        size += entries->items[entries->count].size;

    buffers->entries.targets.count = 0;
    if (!reset_buffer(&buffers->bytes.input, size))
        return sm_fail_memory(err);
    if (sm_extent_cursor_take(&cursors[BYTES], size, nullptr, &buffers->bytes.targets, err) < 0 ||
        sm_extent_cursor_take(&cursors[ENTRIES], entries->count * sizeof *entries->items, nullptr,
                              &buffers->entries.targets, err) < 0)
        return -1;
    return sm_extent_file_read(setup->bytes, &buffers->bytes.targets, buffers->bytes.input.data,
                               err);
}

static uint64_t get_total_size(const struct bucket *bucket)
{
    return bucket->stats.size + bucket->stats.count * sizeof(struct sm_sort_entry);
}

static int redistribute_bucket(struct sm_sorter *sorter, const struct bucket *bucket,
                               struct digit digit, struct bucket *buckets,
                               struct sm_sort_buffers *buffers, struct sm_error *err)
{
    const struct sm_sorter_setup *setup = &sorter->setup;
    struct sm_extent_cursor cursors[] = {[BYTES].extent = bucket->bytes.items,
                                         [ENTRIES].extent = bucket->entries.items};
    sm_sort_entry_list entries = {
        .capacity = setup->batch_size / (get_total_size(bucket) / bucket->stats.count) + 1};
    struct bucket_stats batch_stats[MAX_BUCKETS];

    for (uint64_t left = bucket->stats.count; left; left -= entries.count) {
        setup->keep_alive(setup->context);
        if (sm_check_cancelled(setup->runtime, err) < 0 ||
            read_batch(sorter, cursors, left, &entries, buffers, err) < 0 ||
            scatter_batch(digit, &entries, buffers->bytes.input.data, batch_stats, buffers, err) <
                0 ||
            write_batch(sorter, digit, batch_stats, 0, buckets, buffers, err) < 0)
            return -1;
    }
    return 0;
}

static int sort_bucket(struct sm_sorter *sorter, struct bucket *bucket,
                       struct sm_sort_buffers *buffers, struct sm_error *err)
{
    const struct sm_sorter_setup *setup = &sorter->setup;
    struct bucket_stats stats = bucket->stats;
    uint64_t differences = stats.ones & stats.zeros;

    if (!stats.count)
        return 0;
    if (setup->is_dense && !differences)
        return add_run(sorter, (struct sm_sorted_run){.tag = stats.ones, .records = stats.records},
                       &bucket->bytes, err);
    setup->keep_alive(setup->context);
    if (sm_check_cancelled(setup->runtime, err) < 0)
        return -1;
    if (!differences || get_total_size(bucket) <= BATCHES_SORTED_AT_ONCE * setup->batch_size)
        return sort_in_memory(sorter, bucket, buffers, err);

    unsigned bits =
        MIN(get_bit_width(get_total_size(bucket) / setup->batch_size) + 1, sorter->digit.bits);
    struct digit digit = get_leading_digit(differences, bits);
    SM_AUTO_FREE struct bucket *buckets = sm_new(count_buckets(digit), sizeof *buckets, err);
    int result = buckets ? redistribute_bucket(sorter, bucket, digit, buckets, buffers, err) : -1;

    for (size_t i = 0; buckets && i < count_buckets(digit); i++) {
        if (result == 0)
            result = sort_bucket(sorter, &buckets[i], buffers, err);
        clear_bucket(&buckets[i]);
    }
    return result;
}

static int compare_extents(const void *a, const void *b)
{
    const struct sm_file_extent *x = a;
    const struct sm_file_extent *y = b;

    if (x->start != y->start)
        return x->start < y->start ? -1 : 1;
    return (x->offset > y->offset) - (x->offset < y->offset);
}

static int sort_buckets(void *context, size_t, struct sm_error *err)
{
    struct sm_sorter *sorter = context;
    struct sm_sort_buffers buffers = {};
    int result = 0;

    for (size_t i; result == 0 && (i = sorter->next_bucket++) < count_buckets(sorter->digit);) {
        SM_SORT(sorter->buckets[i].bytes, compare_extents);
        SM_SORT(sorter->buckets[i].entries, compare_extents);
        result = sort_bucket(sorter, &sorter->buckets[i], &buffers, err);
        clear_bucket(&sorter->buckets[i]);
    }
    if (result < 0)
        sorter->next_bucket = MAX_BUCKETS;
    sm_sort_buffers_free(&buffers);
    return result;
}

struct sm_sorted *sm_sorter_finish(struct sm_sorter *sorter, struct sm_error *err)
{
    size_t threads = sorter->setup.threads;

    return sm_parallel_for(threads, threads, sort_buckets, sorter, err) < 0 ? nullptr
                                                                            : &sorter->sorted;
}
