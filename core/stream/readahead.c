/* In a file with restart points, each thread decodes the next batch of whole units. In one with
 * indexed checkpoints, each decodes the range between the next two. Otherwise one thread advances
 * the reader's own decoder. Each thread fills a window of pages, and then waits until the reader
 * has entered it. */
#include "stream/readahead.h"

#include "base/binary_search.h"
#include "base/lock_guard.h"
#include "stream/decoder_pool.h"

enum { MIN_BATCH_PAGES = 8, MAX_BATCH_PAGES = 32, MAX_THREADS = 256 };

struct sm_readahead {
    struct sm_stream *stream;
    const struct sm_context *runtime;
    const atomic_size_t *readers;
    uint64_t stored_end;
    bool has_restarts;
    uint64_t checkpoint_spacing; /* mean, in decoded bytes; 0 if checkpoints are not used */
    atomic_bool is_stopping;
    pthread_t threads[MAX_THREADS]; /* this and the count belong to the reader's thread */
    size_t thread_count;

    pthread_mutex_t lock; /* guards the fields below */
    pthread_cond_t moved;
    struct sm_position reached;
    size_t allowed_count;
    size_t working_count;
    uint64_t next_stored; /* where the next batch starts */
    uint64_t batch_stored_size;
    uint64_t last_checkpoint; /* the offset of the last assigned to a thread */
};

/* Returns the mean checkpoint spacing, or 0 if there is none or it exceeds a window. */
static uint64_t get_checkpoint_spacing(struct sm_stream *stream)
{
    if (stream->codec->find || !sm_stream_is_complete(stream))
        return 0;
    SM_LOCK_GUARD(&stream->blocks->decoders->lock);
    const struct sm_unit *unit = sm_block_index_find_unit(stream->blocks, 0);
    uint64_t spacing = unit->checkpoints.count ? unit->known_size / unit->checkpoints.count : 0;
    return spacing <= stream->blocks->decoders->runtime->tuning.memory / 8 ? spacing : 0;
}

static struct sm_readahead *create_readahead(struct sm_stream *stream, uint64_t stored_end,
                                             const atomic_size_t *readers)
{
    const struct sm_decoder_pool *decoders = stream->blocks->decoders;
    struct sm_readahead *ahead = malloc(sizeof *ahead);

    if (ahead)
        *ahead = (struct sm_readahead){stream,
                                       decoders->runtime,
                                       readers,
                                       stored_end,
                                       sm_stream_has_restarts(stream),
                                       get_checkpoint_spacing(stream),
                                       .lock = PTHREAD_MUTEX_INITIALIZER,
                                       .moved = PTHREAD_COND_INITIALIZER,
                                       .batch_stored_size = decoders->unit_size_bits / 8};
    return ahead;
}

static bool is_parallel(const struct sm_readahead *ahead)
{
    return ahead->has_restarts || ahead->checkpoint_spacing;
}

/* Returns how many pages one reader's threads may fill. All readers together leave a third of the
 * cache. */
static uint64_t get_page_budget(const struct sm_readahead *ahead)
{
    const struct sm_tuning *tuning = &ahead->runtime->tuning;

    return tuning->memory / 2 / tuning->page_size / MAX(*ahead->readers, 1);
}

/* Larger batches need fewer searches, but the batches of all threads must fit in the cache. */
static uint64_t get_batch_pages(const struct sm_readahead *ahead)
{
    const struct sm_tuning *tuning = &ahead->runtime->tuning;
    uint64_t share = tuning->memory / 2 / tuning->page_size / (tuning->threads + 1);

    return is_parallel(ahead) ? MIN(MAX(share, MIN_BATCH_PAGES), MAX_BATCH_PAGES) : MAX_BATCH_PAGES;
}

/* Returns the maximum number of pages between two decoder start points. */
static uint64_t get_unit_pages(const struct sm_readahead *ahead)
{
    uint64_t size = ahead->has_restarts ? ahead->stream->blocks->largest_unit_size
                                        : ahead->checkpoint_spacing / 4 * 5;

    return howmany(size, ahead->runtime->tuning.page_size);
}

/* The reader must itself decode the part of a unit beyond a window. So a window holds any one unit,
 * as long as the budget still allows two threads. */
static uint64_t get_window_pages(const struct sm_readahead *ahead)
{
    uint64_t unit_page_count = MIN(get_unit_pages(ahead), get_page_budget(ahead) / 3);

    return MAX(unit_page_count, get_batch_pages(ahead));
}

/* Advances `position` past what the reader has consumed, and may have dropped, to a unit with bytes
 * left. Returns that unit, or null at `end`. */
static struct sm_unit *skip_consumed(struct sm_readahead *ahead, struct sm_position *position,
                                     struct sm_position end)
{
    struct sm_block_index *blocks = ahead->stream->blocks;
    struct sm_unit *unit = nullptr;
    struct sm_error err;

    pthread_mutex_lock(&ahead->lock);
    if (sm_position_is_before(*position, ahead->reached))
        *position = ahead->reached;
    pthread_mutex_unlock(&ahead->lock);

    SM_LOCK_GUARD(&blocks->decoders->lock);
    while (sm_position_is_before(*position, end) &&
           (unit = sm_block_index_add_unit(blocks, position->unit_bit, &err)) && unit->end_bit &&
           position->offset >= unit->known_size)
        *position = (struct sm_position){unit->end_bit, 0};
    return sm_position_is_before(*position, end) ? unit : nullptr;
}

/* Brings up to a window of pages into the cache, from `position` on and before `end`. Returns how
 * many. */
static size_t fetch_window(struct sm_readahead *ahead, struct sm_position position,
                           struct sm_position end)
{
    uint64_t page_size = ahead->runtime->tuning.page_size;
    uint64_t window = get_window_pages(ahead);
    size_t count = 0;

    for (; count < window && !ahead->is_stopping; count++) {
        struct sm_unit *unit = skip_consumed(ahead, &position, end);
        uint64_t number = position.offset / page_size;
        struct sm_page *page = nullptr;
        struct sm_error err;

        if (!unit || sm_decoder_pool_fetch(ahead->stream->blocks, unit, number, SM_FETCH_READAHEAD,
                                           &page, &err) < 0)
            break;
        sm_page_cache_release(ahead->runtime->cache, page, false);
        position.offset = (number + 1) * page_size;
    }
    return count;
}

/* Called and returns with the lock held, as do the next two functions. Each returns the position
 * that the reader must pass before this thread continues. */
static struct sm_position decode_batch(struct sm_readahead *ahead)
{
    uint64_t reader_bit = ahead->reached.unit_bit;
    uint64_t start = MAX(ahead->next_stored, reader_bit / 8);
    uint64_t size = ahead->batch_stored_size;
    uint64_t end = ahead->next_stored = MIN(start + size, ahead->stored_end);
    size_t page_count = 0;

    pthread_mutex_unlock(&ahead->lock);
    struct sm_position from = sm_stream_find_start_point(ahead->stream, start);
    if (from.unit_bit > reader_bit)
        page_count = fetch_window(ahead, from, sm_stream_find_start_point(ahead->stream, end));
    pthread_mutex_lock(&ahead->lock);

    /* The reader decodes any part of a batch beyond its window, so batches are kept smaller. With
     * large units, most batches are empty and the others hold one. */
    uint64_t limit = get_batch_pages(ahead);
    if (page_count >= limit)
        ahead->batch_stored_size =
            MAX(size / 2, ahead->stream->blocks->decoders->unit_size_bits / 8);
    else if (page_count <= limit / 4 && get_unit_pages(ahead) <= limit / 2)
        ahead->batch_stored_size = MIN(2 * size, ahead->stored_end);
    return page_count ? from : (struct sm_position){};
}

static struct sm_position continue_decoder(struct sm_readahead *ahead)
{
    struct sm_position from = ahead->reached;

    pthread_mutex_unlock(&ahead->lock);
    fetch_window(ahead, from, sm_stream_get_end(ahead->stream));
    pthread_mutex_lock(&ahead->lock);
    return from;
}

static struct sm_position decode_from_checkpoint(struct sm_readahead *ahead)
{
    struct sm_block_index *blocks = ahead->stream->blocks;
    uint64_t covered_offset = MAX(ahead->last_checkpoint, ahead->reached.offset);
    struct sm_block_boundary start = {UINT64_MAX, 0};

    sm_block_index_lock(blocks);
    const struct sm_unit *unit = sm_block_index_find_unit(blocks, 0);
    const struct sm_checkpoint *checkpoints = unit->checkpoints.items;
    SM_PARTITION_POINT(next, unit->checkpoints.count,
                       checkpoints[i].boundary.offset <= covered_offset)
    if (next < unit->checkpoints.count)
        start = checkpoints[next].boundary;
    uint64_t end = next + 1 < unit->checkpoints.count ? checkpoints[next + 1].boundary.offset
                                                      : unit->known_size;
    sm_block_index_unlock(blocks);
    if (start.stored_bit / 8 >= ahead->stored_end)
        return continue_decoder(ahead);

    /* The page that contains a checkpoint is produced by the preceding decoder. */
    struct sm_position from = {0, roundup(start.offset, ahead->runtime->tuning.page_size)};
    ahead->last_checkpoint = start.offset;
    pthread_mutex_unlock(&ahead->lock);
    fetch_window(ahead, from, (struct sm_position){0, end});
    pthread_mutex_lock(&ahead->lock);
    return from;
}

static void *run_thread(void *context)
{
    struct sm_readahead *ahead = context;
    struct sm_position awaited = {};

    SM_LOCK_GUARD(&ahead->lock);
    while (!ahead->is_stopping && ahead->next_stored < ahead->stored_end) {
        if (!sm_position_is_before(awaited, ahead->reached) ||
            ahead->working_count >= ahead->allowed_count) {
            pthread_cond_wait(&ahead->moved, &ahead->lock);
            continue;
        }
        ahead->working_count++;
        awaited = ahead->has_restarts         ? decode_batch(ahead)
                  : ahead->checkpoint_spacing ? decode_from_checkpoint(ahead)
                                              : continue_decoder(ahead);
        ahead->working_count--;
    }
    return nullptr;
}

void sm_readahead_advance(struct sm_readahead **slot, struct sm_stream *stream,
                          struct sm_position reached, uint64_t stored_end,
                          const atomic_size_t *readers, size_t share_count)
{
    if (!stream->codec)
        return;
    size_t share =
        stream->blocks->decoders->runtime->tuning.threads * share_count / MAX(*readers, 1);
    size_t threads = share > 1 ? share : 0;

    if (!*slot && threads)
        *slot = create_readahead(stream, stored_end, readers);
    struct sm_readahead *ahead = *slot;
    if (!ahead)
        return;
    /* One window is reserved for the reader's current position. */
    uint64_t windows = get_page_budget(ahead) / get_window_pages(ahead);
    size_t count = MIN(MIN(threads, MAX(windows, 1) - 1), is_parallel(ahead) ? MAX_THREADS : 1);

    pthread_mutex_lock(&ahead->lock);
    ahead->reached = reached;
    ahead->allowed_count = count;
    if (count)
        pthread_cond_broadcast(&ahead->moved);
    pthread_mutex_unlock(&ahead->lock);
    while (ahead->thread_count < count &&
           pthread_create(&ahead->threads[ahead->thread_count], nullptr, run_thread, ahead) == 0)
        ahead->thread_count++;
}

void sm_readahead_free(struct sm_readahead *ahead)
{
    if (!ahead)
        return;
    pthread_mutex_lock(&ahead->lock);
    ahead->is_stopping = true;
    pthread_cond_broadcast(&ahead->moved);
    pthread_mutex_unlock(&ahead->lock);
    while (ahead->thread_count)
        pthread_join(ahead->threads[--ahead->thread_count], nullptr);
    free(ahead);
}
