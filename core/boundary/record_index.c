#include "boundary/record_index.h"

#include "base/binary_search.h"
#include "base/hash.h"
#include "base/lock_guard.h"
#include "boundary/first_pass.h"
#include "stream/readahead.h"

/* An index that ends before this offset is not worth a file in the cache. */
constexpr size_t MIN_SAVED_OFFSET = 4 * SM_MIB;

/* Past this many boundaries the spacing grows, so the index size is logarithmic in the file
 * size. */
enum { DENSE_BOUNDARIES = 16384 };

enum { RECENT_SCAN_COUNT = 64 };

constexpr uint64_t ANY_UNIT = UINT64_MAX;

struct scan {
    struct sm_scan_limit limit;
    struct sm_boundary end;
};

struct sm_record_index {
    struct sm_file *file;
    struct sm_once loaded;
    _Atomic uint64_t requested_stored; /* the largest stored offset requested */
    uint64_t reported_stored;          /* progress so far; owned by the scanning thread */
    atomic_bool is_unsaved;

    pthread_mutex_t lock; /* guards the fields below */
    pthread_cond_t moved;
    sm_boundary_list list; /* the first is the body's start */
    uint64_t is_complete;  /* the last is the file's end; 64 bits, as it is saved */
    bool is_scanning;
    struct sm_error *error; /* of scanning past the high-water mark */
    /* A cache of recent scan results. One split's end is the next one's start, and one long
     * record can end many splits. Repeating the scan could need evicted pages to be decoded
     * again. */
    SM_ARRAY(struct scan) recent; /* a ring */
    size_t scan_count;
};

/* Two files can agree in size, times and fingerprint, as `touch *` shows, and nothing checks saved
 * boundaries against the bytes. So the path is part of the entry. */
static struct sm_cache_key make_cache_key(const struct sm_file *file)
{
    uint64_t fields[] = {file->parsing_digest,
                         sm_hash_string(0, file->source.real_path),
                         file->io->unit_size,
                         sm_hash_string(0, file->stream.codec ? file->stream.codec->name : ""),
                         sm_hash_string(0, file->format->name),
                         file->preamble.size,
                         XXH3_64bits(file->layout.state, sizeof file->layout.state)};

    return sm_cache_key_make(&file->source, SM_RECORDS_SUFFIX, XXH3_64bits(fields, sizeof fields));
}

static bool is_valid_index(const struct sm_file *file, const struct sm_boundary *list, size_t count)
{
    struct sm_position end = sm_stream_get_end(&file->stream);
    bool is_valid = count && list[0].offset == file->preamble.size && list[0].records == 0;

    for (size_t i = 0; is_valid && i < count; i++) {
        const struct sm_boundary *at = &list[i];
        is_valid = !sm_position_is_before(end, at->position) && at->offset < INT64_MAX / 2 &&
                   at->position.offset <= at->offset &&
                   (at->position.unit_bit || at->position.offset == at->offset) &&
                   (i == 0 || (at->offset > at[-1].offset && at->records >= at[-1].records));
    }
    return is_valid;
}

/* The saved form is the list, then the word `is_complete`. */
static int load_index(void *context, struct sm_error *)
{
    struct sm_record_index *index = context;
    struct sm_file *file = index->file;
    SM_AUTO_FREE struct sm_buffer saved = {};

    if (sm_disk_cache_load(&file->io->store, make_cache_key(file), &saved) != SM_CACHE_VALID ||
        saved.size % sizeof(struct sm_boundary) != sizeof index->is_complete)
        return 0;
    size_t count = saved.size / sizeof(struct sm_boundary);
    struct sm_boundary *list = (void *)saved.data;
    if (is_valid_index(file, list, count)) {
        memcpy(&index->is_complete, list + count, sizeof index->is_complete);
        index->list = (sm_boundary_list){list, count, count};
        saved.data = nullptr;
    }
    return 0;
}

static struct sm_record_index *get_index(struct sm_file *file, struct sm_error *err)
{
    struct sm_record_index *index = file->boundaries;

    if (!index) {
        struct sm_record_index *created = sm_new(1, sizeof *created, err);
        if (!created)
            return nullptr;
        *created = (struct sm_record_index){file, SM_ONCE_INIT, .lock = PTHREAD_MUTEX_INITIALIZER,
                                            .moved = PTHREAD_COND_INITIALIZER};
        if (atomic_compare_exchange_strong(&file->boundaries, &index, created))
            index = created;
        else
            free(created);
    }
    return sm_once(&index->loaded, load_index, index, err) < 0 ? nullptr : index;
}

void sm_record_index_free(struct sm_record_index *index)
{
    if (!index)
        return;
    free(index->list.items);
    free(index->recent.items);
    free(index->error);
    free(index);
}

/* Returns the least distance between indexed boundaries around `decoded_offset`. The steps of a
 * pass are about unit_size long, some of them shorter. */
static uint64_t get_min_spacing(const struct sm_file *file, uint64_t decoded_offset)
{
    return MAX(file->io->unit_size, decoded_offset / DENSE_BOUNDARIES) * 3 / 4;
}

static void report_progress(struct sm_record_index *index, struct sm_position position)
{
    struct sm_context *runtime = &index->file->io->runtime;
    struct sm_offset_estimate estimate;
    struct sm_error err;

    if (runtime->progress_total_bytes && runtime->hooks.progress &&
        sm_stream_estimate_offset(&index->file->stream, position, &estimate, &err) == 0 &&
        estimate.estimate > index->reported_stored) {
        sm_progress_advance(runtime, estimate.estimate - index->reported_stored);
        index->reported_stored = estimate.estimate;
    }
}

/* The high-water mark is always stored, however near the previous boundary, as the pages behind
 * it may have been evicted. It overwrites the previous mark until the spacing is reached. */
static int set_high_water_mark(struct sm_record_index *index, struct sm_boundary now,
                               struct sm_error *err)
{
    struct sm_boundary *list = index->list.items;
    size_t count = index->list.count;

    if (count && now.offset <= list[count - 1].offset)
        return 0;
    if (count < 2 || list[count - 1].offset - list[count - 2].offset >=
                         get_min_spacing(index->file, list[count - 2].offset))
        return SM_PUSH(index->list, err, now);
    list[count - 1] = now;
    return 0;
}

static int publish_boundary(void *context, struct sm_scanner *scanner, struct sm_error *err)
{
    struct sm_record_index *index = context;
    bool is_at_end = scanner->window.last && !scanner->window.size;

    if (is_at_end && sm_file_has_trailer(index->file) && !scanner->has_met_trailer)
        return sm_file_fail(index->file, EBADMSG, scanner->now.offset,
                            "the file is truncated: it ends among its records", err);
    if (sm_scanner_update_position(scanner, err) < 0)
        return -1;
    pthread_mutex_lock(&index->lock);
    int result = set_high_water_mark(index, scanner->now, err);
    index->is_complete = result == 0 && is_at_end;
    index->is_unsaved = !index->file->format->has_contents;
    pthread_cond_broadcast(&index->moved);
    pthread_mutex_unlock(&index->lock);
    report_progress(index, scanner->now.position);
    return result;
}

/* Lets another thread extend the index. A data `error` is cached, as finding it may have taken a
 * long read. */
static void end_index_scan(struct sm_record_index *index, const struct sm_error *error)
{
    SM_LOCK_GUARD(&index->lock);
    index->is_scanning = false;
    if (error && (error->code == EBADMSG || error->code == E2BIG) && !index->error)
        index->error = sm_error_copy(error);
    pthread_cond_broadcast(&index->moved);
}

enum scan_start { START_FAILED = -1, START_INSIDE, START_AT_MARK, START_UNINDEXED };

/* Sets `*from` to the last indexed boundary within `limit` and before `unit_bit`. If that is the
 * high-water mark, the caller gains the exclusive right to extend the index, until
 * end_index_scan. */
static enum scan_start find_scan_start(struct sm_record_index *index, struct sm_scan_limit limit,
                                       uint64_t unit_bit, struct sm_boundary *from,
                                       struct sm_error *err)
{
    SM_LOCK_GUARD(&index->lock);
    if (limit.offset == UINT64_MAX && limit.records == UINT64_MAX)
        index->requested_stored =
            MAX(index->requested_stored, MIN(unit_bit / 8, index->file->source.identity.size));
    for (;;) {
        SM_PARTITION_POINT(allowed, index->list.count,
                           sm_scan_limit_allows(limit, &index->list.items[i]) &&
                               index->list.items[i].position.unit_bit < unit_bit)
        if (allowed)
            *from = index->list.items[allowed - 1];
        if (allowed < index->list.count || index->is_complete)
            return START_INSIDE;
        if (index->error)
            return sm_fail_with(err, index->error);
        if (!index->is_scanning) {
            index->is_scanning = true;
            return allowed ? START_AT_MARK : START_UNINDEXED;
        }
        pthread_cond_wait(&index->moved, &index->lock);
    }
}

static int scan_from(struct sm_record_index *index, enum scan_start kind, struct sm_boundary from,
                     struct sm_scanner *scanner, struct sm_scan_limit limit, uint64_t unit_bit,
                     struct sm_error *err)
{
    struct sm_file *file = index->file;
    struct sm_first_pass pass = {.scanner = scanner,
                                 .limit = limit,
                                 .unit_bit = unit_bit,
                                 .requested_stored = &index->requested_stored,
                                 .publish = publish_boundary,
                                 .context = index};
    bool drop_behind = scanner->unread.drop_behind;

    if (kind == START_UNINDEXED) {
        if (sm_scanner_start_on_body(scanner, file, drop_behind, err) < 0 ||
            publish_boundary(index, scanner, err) < 0)
            return -1;
    } else if (scanner->file != file || scanner->now.offset < from.offset ||
               !sm_scan_limit_allows(limit, &scanner->now)) {
        sm_scanner_start(scanner, file, from, sm_stream_get_end(&file->stream), drop_behind);
    }
    if ((kind == START_INSIDE && sm_scanner_count(scanner, limit, UINT64_MAX, err) < 0) ||
        sm_scanner_update_position(scanner, err) < 0)
        return -1;
    return kind == START_INSIDE ? 0 : sm_first_pass_run(&pass, err);
}

/* Whether a scan to `limit` would end at `scan->end`. */
static bool has_same_end(const struct scan *scan, struct sm_scan_limit limit)
{
    if (!limit.pass && limit.offset == scan->end.offset)
        return limit.records >= scan->end.records;
    if (limit.pass != scan->limit.pass || limit.records != scan->limit.records)
        return false;
    return limit.offset == scan->limit.offset ||
           (limit.pass && limit.offset > scan->limit.offset && limit.offset < scan->end.offset);
}

static bool find_recent_scan(struct sm_record_index *index, struct sm_scan_limit limit,
                             struct sm_boundary *end)
{
    SM_LOCK_GUARD(&index->lock);
    for (size_t i = 0; i < index->recent.count; i++) {
        if (has_same_end(&index->recent.items[i], limit)) {
            *end = index->recent.items[i].end;
            return true;
        }
    }
    return false;
}

static int add_recent_scan(struct sm_record_index *index, struct scan scan, struct sm_error *err)
{
    SM_LOCK_GUARD(&index->lock);
    if (index->recent.count < RECENT_SCAN_COUNT)
        return SM_PUSH(index->recent, err, scan);
    index->recent.items[index->scan_count++ % RECENT_SCAN_COUNT] = scan;
    return 0;
}

/* Scans to `limit` or into the unit at `unit_bit`. Unless `must_arrive`, it does nothing if the
 * high-water mark is there already. */
static int scan_with_index(struct sm_scanner *scanner, struct sm_file *file,
                           struct sm_scan_limit limit, uint64_t unit_bit, bool must_arrive,
                           struct sm_error *err)
{
    struct sm_record_index *index = get_index(file, err);
    struct sm_boundary from = {.offset = file->preamble.size};
    enum scan_start kind =
        index ? find_scan_start(index, limit, unit_bit, &from, err) : START_FAILED;

    if (kind == START_FAILED || (kind == START_INSIDE && !must_arrive))
        return kind == START_FAILED ? -1 : 0;
    int result = scan_from(index, kind, from, scanner, limit, unit_bit, err);
    if (kind != START_INSIDE)
        end_index_scan(index, result < 0 ? err : nullptr);
    if (result < 0)
        sm_scanner_free(scanner);
    return result;
}

int sm_scan_to_limit(struct sm_scanner *scanner, struct sm_file *file, struct sm_scan_limit limit,
                     struct sm_error *err)
{
    struct sm_record_index *index = get_index(file, err);
    struct sm_boundary end;

    if (index && find_recent_scan(index, limit, &end)) {
        if (scanner->file != file || scanner->now.offset != end.offset)
            sm_scanner_start_at(scanner, file, end);
        return 0;
    }
    if (!index || scan_with_index(scanner, file, limit, ANY_UNIT, true, err) < 0)
        return -1;
    return add_recent_scan(index, (struct scan){limit, scanner->now}, err);
}

void sm_scan_to_unit(struct sm_scanner *scanner, struct sm_file *file, uint64_t unit_bit)
{
    struct sm_error ignored;

    if (unit_bit)
        (void)scan_with_index(scanner, file, SM_SCAN_TO_END, unit_bit, false, &ignored);
}

/* The high-water mark may lag by a quarter of the cache, so that another thread can scan
 * meanwhile. Parallel gzip takes half of the cache and is faster than the scan, so there the lag is
 * short, and over a long distance a read-ahead thread runs the decoder. */
void sm_scan_towards_offset(struct sm_scanner *scanner, struct sm_file *file,
                            uint64_t stored_offset)
{
    constexpr uint64_t MIN_READAHEAD_UNITS = 12;
    struct sm_context *runtime = &file->io->runtime;
    bool is_parallel = sm_stream_can_inflate_in_parallel(&file->stream);
    uint64_t lag = runtime->tuning.memory / (is_parallel ? 64 : 4);
    struct sm_readahead *readahead = nullptr;
    struct sm_position reached;
    struct sm_error err;
    int64_t left = 0;

    while ((left = sm_stream_get_undecoded_size(&file->stream, stored_offset, &reached, &err)) >
           0) {
        if (is_parallel &&
            (readahead || (uint64_t)left > MIN_READAHEAD_UNITS * file->io->unit_size))
            sm_readahead_advance(&readahead, &file->stream, reached, stored_offset,
                                 &runtime->open_stream_count, 1);
        sm_scan_to_unit(scanner, file, reached.unit_bit);
        int64_t offset = sm_stream_tell(&file->stream, reached, &err);
        if (offset < 0)
            break;
        struct sm_scan_limit limit = {(uint64_t)offset - lag, UINT64_MAX, true};
        if (((uint64_t)offset > file->preamble.size + lag &&
             scan_with_index(scanner, file, limit, ANY_UNIT, false, &err) < 0) ||
            sm_stream_advance(&file->stream, &reached, MIN((uint64_t)left, lag / 4 + 1), &err) <= 0)
            break;
    }
    sm_readahead_free(readahead);
}

bool sm_record_index_get_end(struct sm_file *file, struct sm_boundary *end)
{
    struct sm_error err;
    struct sm_record_index *index = get_index(file, &err);

    if (!index)
        return false;
    SM_LOCK_GUARD(&index->lock);
    if (index->is_complete)
        *end = index->list.items[index->list.count - 1];
    return index->is_complete;
}

struct sm_position sm_record_index_round_down(struct sm_file *file, struct sm_position position)
{
    struct sm_error err;
    struct sm_record_index *index = get_index(file, &err);

    if (!index)
        return position;
    SM_LOCK_GUARD(&index->lock);
    SM_PARTITION_POINT(count, index->list.count,
                       !sm_position_is_before(position, index->list.items[i].position))
    return count && count < index->list.count ? index->list.items[count - 1].position : position;
}

int sm_record_index_rebuild(struct sm_scanner *scanner, struct sm_file *file, struct sm_error *err)
{
    struct sm_record_index index = {file, .requested_stored = file->source.identity.size,
                                    .lock = PTHREAD_MUTEX_INITIALIZER,
                                    .moved = PTHREAD_COND_INITIALIZER};
    struct sm_boundary start = {.offset = file->preamble.size};

    int result = scan_from(&index, START_UNINDEXED, start, scanner, SM_SCAN_TO_END, ANY_UNIT, err);
    if (result == 0)
        result = sm_record_index_replace(file, &index.list, err);
    free(index.list.items);
    return result;
}

int sm_record_index_replace(struct sm_file *file, sm_boundary_list *list, struct sm_error *err)
{
    struct sm_record_index *index = get_index(file, err);

    if (!index)
        return -1;
    SM_LOCK_GUARD(&index->lock);
    while (index->is_scanning)
        pthread_cond_wait(&index->moved, &index->lock);
    free(index->list.items);
    index->list = *list;
    index->is_complete = index->is_unsaved = true;
    *list = (sm_boundary_list){};
    return 0;
}

static int save_boundaries(struct sm_file *file, bool is_forced, struct sm_error *err)
{
    struct sm_record_index *index = file->boundaries;
    [[gnu::cleanup(sm_buffer_free)]] struct sm_buffer saved = {};

    if (!index || !index->loaded.done || sm_stream_is_corrupt(&file->stream))
        return 0;
    pthread_mutex_lock(&index->lock);
    size_t count = index->list.count;
    if (index->is_unsaved && count &&
        (is_forced || index->list.items[count - 1].offset >= MIN_SAVED_OFFSET)) {
        sm_buffer_add(&saved, index->list.items, count * sizeof(struct sm_boundary));
        sm_buffer_add(&saved, &index->is_complete, sizeof index->is_complete);
        index->is_unsaved = false;
    }
    pthread_mutex_unlock(&index->lock);

    int result = sm_buffer_check(&saved, err);
    if (result == 0 && saved.size)
        result = sm_disk_cache_save(&file->io->store, make_cache_key(file), nullptr, 0,
                                    sm_buffer_get_bytes(&saved), err);
    if (result < 0)
        index->is_unsaved = true;
    return result;
}

int sm_file_save(struct sm_file *file, bool is_forced, struct sm_error *err)
{
    if (file->source.is_transient)
        return 0;
    if (sm_stream_save(&file->stream, is_forced, err) < 0 ||
        sm_stream_save(&file->suspect, false, err) < 0)
        return -1;
    return save_boundaries(file, is_forced, err);
}
