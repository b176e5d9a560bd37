/* Spilling applies to units that can be decoded only from their start.
 *
 * It begins when a page far into a unit is decoded a second time. From then on, every decoded page
 * is written. So the first decoder and the restarted one cover the unit between them, and no page
 * is decoded a third time, whatever is read.
 *
 * For streaming reads after a complete pass, such as a record count, spilling is deferred. They
 * read each page once, so it begins only when they lag behind decoding, with the cached pages that
 * they have yet to read. They share one cache, so it begins for all of them at once.
 *
 * A spill file only saves work: pages are verified when read back, and decoded again if lost. */
#include "stream/spill.h"

#include <sys/statvfs.h>
#include <unistd.h>

/* At least this many spill files are kept, the most recently used. */
enum { MIN_SPILL_FILES = 32 };

/* Spilling stops when free disk space, which the job's output needs, is below the spill file's size
 * divided by FREE_SPACE_DIVISOR. */
enum { FREE_SPACE_DIVISOR = 4, SPACE_CHECK_INTERVAL = 64 };

/* A page's `size` while it is being written. */
constexpr uint32_t PENDING = UINT32_MAX;

struct sm_spill_file {
    struct sm_block_index *blocks;
    struct sm_blob_file blob_file;

    /* Guarded by the lock. */
    size_t user_count;
    bool is_stopped;
    TAILQ_ENTRY(sm_spill_file) lru_link;
};

bool sm_unit_exceeds_rewind_limit(const struct sm_block_index *blocks, const struct sm_unit *unit)
{
    return sm_unit_is_sequential(blocks->codec, unit) &&
           unit->high_water_mark > sm_get_rewind_limit(blocks->decoders);
}

void sm_spill_record_redecode(struct sm_block_index *blocks, struct sm_unit *unit,
                              enum sm_fetch_mode mode, bool is_restarted)
{
    struct sm_decoder_pool *decoders = blocks->decoders;
    struct sm_error err;

    decoders->is_lagging |= unit->is_spill_deferred && is_restarted;
    if (unit->is_spill_deferred || unit->is_spilling || !sm_unit_exceeds_rewind_limit(blocks, unit))
        return;
    bool follows_pass = unit->end_bit && unit->high_water_mark == unit->known_size;
    unit->is_spill_deferred =
        follows_pass && mode == SM_FETCH_STREAM && !decoders->is_lagging &&
        SM_PUSH(decoders->deferred_spills, &err, ((struct sm_deferred_spill){blocks, unit})) == 0;
    unit->is_spilling = !unit->is_spill_deferred;
    decoders->is_lagging |= unit->is_spilling;
}

/* Closing a large file is slow, so the lock is released meanwhile. */
static void close_spill_file(struct sm_spill_file *spill)
{
    struct sm_block_index *blocks = spill->blocks;
    struct sm_decoder_pool *decoders = blocks->decoders;

    for (struct sm_unit *unit = sm_block_index_find_unit(blocks, 0); unit;
         unit = sm_block_index_find_next_unit(blocks, unit)) {
        free(unit->spilled_pages.items);
        memset(&unit->spilled_pages, 0, sizeof unit->spilled_pages);
        unit->is_spilling = false;
    }
    blocks->spill = nullptr;
    TAILQ_REMOVE(&decoders->spills, spill, lru_link);
    decoders->spill_count--;
    pthread_mutex_unlock(&decoders->lock);
    sm_blob_file_free(&spill->blob_file);
    free(spill);
    pthread_mutex_lock(&decoders->lock);
}

void sm_spill_free(struct sm_block_index *blocks)
{
    auto deferred_spills = &blocks->decoders->deferred_spills;

    for (size_t i = deferred_spills->count; i--;)
        if (deferred_spills->items[i].blocks == blocks)
            deferred_spills->items[i] = deferred_spills->items[--deferred_spills->count];
    if (blocks->spill)
        close_spill_file(blocks->spill);
}

static bool evict_oldest_file(struct sm_decoder_pool *decoders)
{
    struct sm_spill_file *spill = TAILQ_FIRST(&decoders->spills);

    /* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): it does not see TAILQ_REMOVE change the head. */
    while (spill && spill->user_count)
        spill = TAILQ_NEXT(spill, lru_link);
    if (spill)
        close_spill_file(spill);
    return spill;
}

static struct sm_spill_file *acquire_spill_file(struct sm_block_index *blocks)
{
    struct sm_decoder_pool *decoders = blocks->decoders;
    struct sm_spill_file *spill = blocks->spill;

    if (spill) {
        TAILQ_REMOVE(&decoders->spills, spill, lru_link);
    } else if ((spill = blocks->spill = malloc(sizeof *spill))) {
        *spill = (struct sm_spill_file){.blocks = blocks,
                                        .blob_file = sm_blob_file_make(decoders->store)};
        decoders->spill_count++;
    } else {
        return nullptr;
    }
    TAILQ_INSERT_TAIL(&decoders->spills, spill, lru_link);
    spill->user_count++;
    return spill;
}

bool sm_spill_contains(const struct sm_unit *unit, uint64_t number)
{
    return number < unit->spilled_pages.count && unit->spilled_pages.items[number].size;
}

int sm_spill_fetch(struct sm_block_index *blocks, struct sm_unit *unit, uint64_t number,
                   struct sm_page **page, struct sm_error *err)
{
    const struct sm_context *runtime = blocks->decoders->runtime;
    struct sm_blob blob = unit->spilled_pages.items[number];

    if (blob.size == PENDING) {
        pthread_cond_wait(&blocks->page_done, &blocks->decoders->lock);
        return 0;
    }
    struct sm_spill_file *spill = acquire_spill_file(blocks);
    sm_block_index_unlock(blocks);
    *page = sm_page_cache_allocate(runtime->cache, runtime->tuning.page_size, err);
    bool is_intact = *page && sm_blob_file_get(&spill->blob_file, blob, (*page)->data);
    sm_block_index_lock(blocks);
    spill->user_count--;

    if (!*page)
        return -1;
    if (is_intact) {
        (*page)->size = blob.size;
        sm_page_cache_publish(runtime->cache, *page, unit->page_owner, number);
        return 1;
    }
    unit->spilled_pages.items[number].size = 0;
    sm_page_cache_release(runtime->cache, *page, true);
    *page = nullptr;
    return 0;
}

static int check_free_space(const struct sm_blob_file *blob_file, struct sm_error *err)
{
    struct statvfs disk;

    /* Some file systems give no sizes. */
    if (!blob_file->opened.done || fstatvfs(blob_file->fd, &disk) < 0 || !disk.f_blocks ||
        (uint64_t)disk.f_bavail * disk.f_frsize >= blob_file->size / FREE_SPACE_DIVISOR)
        return 0;
    return sm_fail_in(err, EAGAIN, blob_file->directory, "the disk is nearly full");
}

static int write_page(struct sm_spill_file *spill, const struct sm_page *page, uint64_t number,
                      struct sm_blob *blob, struct sm_error *err)
{
    struct sm_block_index *blocks = spill->blocks;
    struct sm_decoder_pool *decoders = blocks->decoders;

    sm_block_index_unlock(blocks);
    int result = number % SPACE_CHECK_INTERVAL ? 0 : check_free_space(&spill->blob_file, err);
    if (result == 0)
        result = sm_blob_file_put(&spill->blob_file, (struct sm_bytes){page->data, page->size},
                                  blob, err);
    if (result == 0 && !atomic_exchange(&decoders->has_reported_spill, true))
        sm_notice(
            decoders->runtime,
            "%s: this %s cannot be entered in the middle and is being read more than once, so a "
            "decoded copy is kept until exit, in a nameless file in %s (--scratch)",
            SM_ESCAPED(blocks->source->path), blocks->codec->name,
            SM_ESCAPED(spill->blob_file.directory));
    sm_block_index_lock(blocks);
    return result;
}

/* A failed write means a full disk or quota, which the job's output may share, so the file is
 * truncated. After the free-space check fails (EAGAIN), it keeps its pages. */
static void stop_spilling(struct sm_spill_file *spill, const struct sm_error *err)
{
    struct sm_block_index *blocks = spill->blocks;

    spill->is_stopped = true;
    sm_block_index_unlock(blocks);
    if (err->code != EAGAIN && spill->blob_file.opened.done)
        (void)!ftruncate(spill->blob_file.fd, 0);
    if (!atomic_exchange(&blocks->decoders->has_reported_disk_full, true))
        sm_notice(blocks->decoders->runtime,
                  "%s, so %s is decoded again where it is read out of order, which costs only "
                  "speed; name a directory with free space with --scratch",
                  err->message, SM_ESCAPED(blocks->source->path));
    sm_block_index_lock(blocks);
}

static void spill_page(struct sm_block_index *blocks, struct sm_unit *unit, uint64_t number,
                       const struct sm_page *page)
{
    struct sm_decoder_pool *decoders = blocks->decoders;
    struct sm_spill_file *spill =
        sm_spill_contains(unit, number) ? nullptr : acquire_spill_file(blocks);
    struct sm_blob blob = {};
    struct sm_error err;

    if (!spill)
        return;
    while (!spill->is_stopped && unit->spilled_pages.count <= number &&
           SM_PUSH(unit->spilled_pages, &err, blob) == 0)
        continue;
    if (!spill->is_stopped && number < unit->spilled_pages.count) {
        unit->spilled_pages.items[number].size = PENDING;
        if (decoders->spill_count > MAX(MIN_SPILL_FILES, 2 * decoders->runtime->tuning.threads))
            evict_oldest_file(decoders);
        int result = write_page(spill, page, number, &blob, &err);
        while (result < 0 && evict_oldest_file(decoders))
            result = write_page(spill, page, number, &blob, &err);
        unit->spilled_pages.items[number] = result < 0 ? (struct sm_blob){} : blob;
        pthread_cond_broadcast(&blocks->page_done);
        if (result < 0)
            stop_spilling(spill, &err);
    }
    spill->user_count--;
}

static void start_deferred_spill(struct sm_deferred_spill deferred)
{
    const struct sm_context *runtime = deferred.blocks->decoders->runtime;
    struct sm_unit *unit = deferred.unit;

    unit->is_spill_deferred = false;
    unit->is_spilling = true;
    for (uint64_t i = 0; i * runtime->tuning.page_size < unit->high_water_mark; i++) {
        struct sm_page *cached = sm_page_cache_find(runtime->cache, unit->page_owner, i);
        if (cached)
            spill_page(deferred.blocks, unit, i, cached);
        sm_page_cache_release(runtime->cache, cached, false);
    }
}

void sm_spill_add_page(struct sm_block_index *blocks, struct sm_unit *unit, uint64_t number,
                       const struct sm_page *page)
{
    struct sm_decoder_pool *decoders = blocks->decoders;
    int64_t limit = (int64_t)(decoders->runtime->tuning.memory / 2);

    if (unit->is_spill_deferred && (decoders->backlog += (int64_t)page->size) > limit)
        decoders->is_lagging = true;
    while (decoders->is_lagging && decoders->deferred_spills.count)
        start_deferred_spill(decoders->deferred_spills.items[--decoders->deferred_spills.count]);
    if (unit->is_spilling)
        spill_page(blocks, unit, number, page);
}
