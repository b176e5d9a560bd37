/* Wrong guesses cost little. No thread starts until a trial guess has led to the verified scanner's
 * boundary; two useless chunks in a row stop the threads; and after either failure, the distance to
 * the next trial doubles. */
#include "boundary/first_pass.h"

#include "base/ordered_pipeline.h"
#include "boundary/scan_chunk.h"
#include "remote_source/remote_file.h"
#include "stream/readahead.h"

/* Sizes, in multiples of unit_size. */
enum {
    /* The share of a pass that pays for starting a thread. A chunk is at least half of that. */
    THREAD_DECODED_UNITS = 8,
    THREAD_COMPRESSED_UNITS = 2,
    MAX_CHUNK_UNITS = 32,
    /* The distances above which read-ahead threads are used. A stream's own steps are shorter than
     * LONG_SCAN_UNITS. */
    SHORT_SCAN_UNITS = 2,
    LONG_SCAN_UNITS = 12,
};

enum { CHUNKS_PER_THREAD = 8, MAX_MISS_COUNT = 2 };

/* The windows of all speculative scanners share an eighth of --memory. */
constexpr uint64_t MIN_WINDOW_SIZE = 256 * SM_KIB;
constexpr uint64_t MAX_WINDOW_SIZE = 2 * SM_MIB;

struct pass {
    struct sm_first_pass request;
    struct sm_file *file;
    struct sm_speculation speculation;
    bool has_checked_parallel;
    bool is_parallel; /* sm_file_scans_in_parallel, once the pass is known to be long */
    bool has_checked_readahead;
    bool uses_readahead;
    bool is_open_scan; /* it is counted in open_scan_count */
    struct sm_readahead *readahead;
    uint64_t backoff_size;
    uint64_t trial_offset; /* no guess is tried before this decoded offset */

    /* Guarded by the pipeline's task lock. */
    size_t allowed_thread_count; /* at the pipeline's start */
    struct sm_position next_start;
    uint64_t next_stored;
    uint64_t stored_end;
    uint64_t chunk_size;

    /* Used in the pipeline's ordered section, like the verified scanner. */
    bool has_arrived;
    bool has_skipped_steps;
    size_t miss_count;
};

struct worker {
    struct pass *pass;
    struct sm_scan_chunk chunk;
};

static sm_sync_fn *get_guess_function(const struct sm_file *file)
{
    return sm_file_needs_sequential_scan(file)
               ? sm_get_builtin_hooks(file->format->name)->guess_boundary
               : file->format->sync;
}

bool sm_file_scans_in_parallel(struct sm_file *file)
{
    /* An accumulator depends on all earlier records. With a small --max-record-size, whether a
     * record is rejected depends on where the scan started. */
    return !file->layout.whole && !file->accumulate && get_guess_function(file) &&
           !(file->layout.aligned && file->stream.codec) &&
           sm_formats_get_options(file->formats)->max_record_size >= SM_COUNTED_RECORD_SIZE &&
           sm_stream_has_restarts(&file->stream);
}

/* In a compressed file, this is the start of the unit. */
static uint64_t get_stored_offset(const struct pass *pass, struct sm_position position)
{
    return pass->file->stream.codec ? position.unit_bit / 8 : position.offset;
}

/* Returns about how many stored bytes are left, from the mean record size and compression ratio. */
static uint64_t estimate_distance(const struct pass *pass)
{
    struct sm_boundary now = pass->request.scanner->now;
    struct sm_scan_limit limit = pass->request.limit;
    uint64_t stored = get_stored_offset(pass, now.position);
    uint64_t end = MIN(pass->request.unit_bit / 8 + 1, pass->file->source.identity.size);
    double ratio = MIN((double)limit.offset / (double)MAX(now.offset, 1),
                       (double)limit.records / (double)MAX(now.records, 1));

    if (ratio * (double)MAX(stored, 1) < (double)end)
        end = (uint64_t)(ratio * (double)stored);
    return end - MIN(end, stored);
}

static uint64_t get_thread_units(const struct pass *pass)
{
    return pass->file->stream.codec ? THREAD_COMPRESSED_UNITS : THREAD_DECODED_UNITS;
}

/* Returns how many threads the rest of the pass is long enough for. */
static uint64_t get_useful_thread_count(const struct pass *pass)
{
    uint64_t decoded_distance = pass->request.limit.offset - pass->request.scanner->now.offset;

    return MIN(estimate_distance(pass) / get_thread_units(pass),
               decoded_distance / THREAD_DECODED_UNITS) /
           pass->file->io->unit_size;
}

/* Returns this pass's share of the threads. Each has a window, and a decoder whose size the file
 * determines. The decoders together may take --memory. */
static size_t get_allowed_thread_count(const struct pass *pass)
{
    const struct sm_context *runtime = &pass->file->io->runtime;
    size_t thread_memory =
        MAX(8 * MIN_WINDOW_SIZE, sm_stream_get_decoder_memory(&pass->file->stream));
    size_t count = MIN(runtime->tuning.threads, MAX(runtime->tuning.memory / thread_memory, 2));
    size_t scan_count = runtime->open_scan_count;

    return howmany(count, scan_count);
}

/* Publishes the verified scanner's boundary after a step that returned `result`. Returns 0 or -1.
 */
static int finish_step(struct pass *pass, int result, struct sm_error *err)
{
    struct sm_error publish_error;

    pass->has_arrived = result > 0;
    /* Boundaries before an error are still valid. */
    if (pass->request.publish(pass->request.context, pass->request.scanner, &publish_error) < 0)
        return sm_fail_with(err, &publish_error);
    return MIN(result, 0);
}

/* Corrupt compressed data can cause a parse error before its checksum is reached. Which of the two
 * the scanner meets first depends on the size of its last read, and so on the steps that it has
 * skipped. This replaces `err` with any decoding error that a read could have met. */
static void prefer_decoding_error(const struct pass *pass, struct sm_error *err)
{
    struct sm_stream *stream = &pass->file->stream;
    struct sm_range range = {pass->request.scanner->now.position, sm_stream_get_end(stream), false};
    struct sm_error read_error;
    SM_AUTO_FREE char *buffer = sm_new(MIN_WINDOW_SIZE, 1, &read_error);

    if (buffer && sm_stream_read(stream, &range, buffer, MIN_WINDOW_SIZE, &read_error) < 0)
        *err = read_error;
}

static int scan_step(struct pass *pass, struct sm_error *err)
{
    bool has_unit_grid = pass->is_parallel && pass->file->stream.codec;
    int result = sm_scanner_step(pass->request.scanner, pass->request.limit, has_unit_grid, err);

    result = finish_step(pass, result, err);
    if (result < 0 && err->code == EBADMSG && has_unit_grid)
        prefer_decoding_error(pass, err);
    return result;
}

/* Moves the verified scanner over the step that `chunk` took from the same boundary. Returns false
 * if there is none, or if it ends beyond the limit. */
static bool skip_step(struct pass *pass, const struct sm_scan_chunk *chunk)
{
    struct sm_scanner *scanner = pass->request.scanner;
    const struct sm_chunk_boundary *from = sm_scan_chunk_find(chunk, scanner->now.position);

    if (!from || from + 1 == chunk->boundaries.items + chunk->boundaries.count || from[1].is_guess)
        return false;
    struct sm_boundary to = from[1].boundary;
    to.offset += scanner->now.offset - from->boundary.offset;
    to.records += scanner->now.records - from->boundary.records;
    if (!sm_scan_limit_allows(pass->request.limit, &to))
        return false;
    sm_scanner_start(scanner, pass->file, to, scanner->unread.to, scanner->unread.drop_behind);
    return true;
}

/* Advances the verified scanner to the end of `chunk`. */
static int verify_chunk(struct pass *pass, const struct sm_scan_chunk *chunk, struct sm_error *err)
{
    bool has_skipped = false;
    bool has_scanned = false;

    while (!pass->has_arrived &&
           sm_position_is_before(pass->request.scanner->now.position, chunk->end)) {
        bool is_skipped = skip_step(pass, chunk);

        if ((is_skipped ? finish_step(pass, 0, err) : scan_step(pass, err)) < 0)
            return -1;
        has_skipped |= is_skipped;
        has_scanned |= !is_skipped;
    }
    pass->has_skipped_steps |= has_skipped;
    pass->miss_count = has_skipped ? 0 : pass->miss_count + has_scanned;
    return 0;
}

/* Returns the start of the chunk near `stored_offset`. If a search fails, that is the file's start,
 * and the verified scanner reports the error. */
static struct sm_position find_chunk_start(struct sm_file *file, uint64_t stored_offset)
{
    if (file->stream.codec)
        return sm_stream_find_start_point(&file->stream, stored_offset);
    if (stored_offset >= file->source.identity.size)
        return sm_stream_get_end(&file->stream);
    return (struct sm_position){0, stored_offset - stored_offset % file->io->unit_size};
}

/* Returns how far ahead of the chunks an object is fetched. */
static uint64_t get_prefetch_size(const struct pass *pass)
{
    return sm_block_cache_get_budget(&pass->file->io->runtime.tuning) / 4 * 3;
}

static int take_chunk(void *context, struct sm_error *)
{
    struct worker *worker = context;
    struct pass *pass = worker->pass;
    struct sm_scan_chunk *chunk = &worker->chunk;
    size_t thread_count = get_allowed_thread_count(pass);

    /* The pipeline restarts when passes over other files have changed this one's share. */
    if (pass->speculation.is_stopped || thread_count >= 2 * pass->allowed_thread_count ||
        2 * thread_count <= pass->allowed_thread_count)
        return 0;
    chunk->start = pass->next_start;
    while (!sm_position_is_before(chunk->start, pass->next_start)) {
        if (pass->next_stored >= pass->stored_end)
            return 0;
        uint64_t prefetch_end = MIN(pass->next_stored + get_prefetch_size(pass), pass->stored_end);
        sm_source_advise(&pass->file->source, SM_ADVICE_PREFETCH,
                         (struct sm_interval){pass->next_stored, prefetch_end});
        pass->next_stored = MIN(pass->next_stored + pass->chunk_size, pass->stored_end);
        struct sm_position start = find_chunk_start(pass->file, pass->next_stored);
        if (sm_position_is_before(chunk->start, start))
            pass->next_start = start;
    }
    chunk->end = pass->next_start;
    chunk->end.offset += sm_get_warm_up_size(pass->file) + 1;
    chunk->search_limit = pass->next_stored;
    chunk->limit = SM_SCAN_TO_END;
    return 1;
}

static int process_chunk(void *context, struct sm_pipeline_task task, struct sm_error *err)
{
    struct worker *worker = context;
    struct pass *pass = worker->pass;

    /* The first chunk starts at the verified scanner, whose steps other threads may be awaiting. */
    if (task.index)
        sm_scan_chunk_speculate(&worker->chunk, &pass->speculation);
    if (!sm_pipeline_await_turn(task))
        return 0;
    int result = pass->speculation.is_stopped ? 0 : verify_chunk(pass, &worker->chunk, err);
    if (!task.index)
        pass->miss_count = 0;
    if (result < 0 || pass->has_arrived || pass->miss_count >= MAX_MISS_COUNT)
        pass->speculation.is_stopped = true;
    if (result == 0)
        sm_pipeline_end_turn(task);
    return result;
}

static void free_worker(void *worker)
{
    sm_scan_chunk_free(&((struct worker *)worker)->chunk);
}

/* Postpones the next trial by at least `wasted_size` bytes. */
static void back_off(struct pass *pass, uint64_t wasted_size)
{
    pass->backoff_size = MAX(2 * pass->backoff_size, wasted_size);
    pass->trial_offset = pass->request.scanner->now.offset + pass->backoff_size;
}

/* Returns whether a speculative scan from before the last grid point reaches the verified scanner.
 */
static bool try_guess(struct pass *pass)
{
    struct sm_boundary now = pass->request.scanner->now;
    uint64_t spacing = pass->file->io->unit_size;
    uint64_t warm_up_size = sm_get_warm_up_size(pass->file);

    if (now.position.offset <= warm_up_size)
        return false;
    uint64_t size = (now.position.offset - warm_up_size - 1) % spacing + warm_up_size + 1;
    if (now.offset - size < pass->file->preamble.size)
        return false;

    SM_CLEANUP(sm_scan_chunk_free)
    struct sm_scan_chunk chunk = {.start = {now.position.unit_bit, now.position.offset - size},
                                  .end = now.position,
                                  .search_limit = get_stored_offset(pass, now.position) + spacing,
                                  .limit = {now.position.offset - 1, UINT64_MAX, true}};
    sm_scan_chunk_speculate(&chunk, &pass->speculation);
    if (sm_scan_chunk_find(&chunk, now.position))
        return true;
    back_off(pass, spacing);
    return false;
}

/* Advances the verified scanner on several threads, if that is likely to be faster. */
static int scan_in_parallel(struct pass *pass, struct sm_error *err)
{
    static const struct sm_pipeline_ops ops = {sizeof(struct worker), take_chunk, process_chunk,
                                               free_worker};
    const struct sm_boundary *now = &pass->request.scanner->now;
    uint64_t unit_size = pass->file->io->unit_size;
    uint64_t distance = estimate_distance(pass);

    pass->allowed_thread_count = get_allowed_thread_count(pass);
    pass->speculation.is_stopped = false;
    size_t thread_count = MIN(pass->allowed_thread_count, get_useful_thread_count(pass));
    /* Decoding is most of the work, and read-ahead can divide it more finely. */
    size_t min_thread_count = pass->uses_readahead ? MAX(pass->allowed_thread_count, 2) : 2;
    if (thread_count < min_thread_count || now->offset < pass->trial_offset ||
        !(pass->speculation.is_certain || try_guess(pass)))
        return 0;

    uint64_t concurrent_size = distance / CHUNKS_PER_THREAD;
    if (sm_source_get_remote_object(&pass->file->source))
        concurrent_size = MIN(concurrent_size, get_prefetch_size(pass) / 4);
    uint64_t unit_count = concurrent_size / thread_count / unit_size;
    pass->chunk_size =
        unit_size * MAX(MIN(unit_count, MAX_CHUNK_UNITS), get_thread_units(pass) / 2);
    pass->next_start = now->position;
    pass->next_stored = get_stored_offset(pass, now->position);
    pass->stored_end = pass->next_stored + distance;
    pass->has_skipped_steps = false;
    sm_readahead_free(pass->readahead);
    pass->readahead = nullptr;
    if (sm_pipeline_run(thread_count, &ops, &(struct worker){.pass = pass}, err) < 0)
        return -1;
    if (!pass->has_skipped_steps || pass->miss_count >= MAX_MISS_COUNT) {
        pass->backoff_size = pass->has_skipped_steps ? 0 : pass->backoff_size;
        back_off(pass, thread_count * pass->chunk_size);
    }
    return 0;
}

/* Enables chunks and read-ahead once the pass is long enough, as the checks may read the file.
 * Other threads wait for this pass, so their cores can decode ahead for it. */
static void choose_methods(struct pass *pass)
{
    struct sm_file *file = pass->file;
    struct sm_context *runtime = &file->io->runtime;
    uint64_t unit_size = file->io->unit_size;
    uint64_t stored = get_stored_offset(pass, pass->request.scanner->now.position);
    /* With spare cores, a stream has its own read-ahead threads. */
    uint64_t unit_count = runtime->tuning.threads >= 2 * runtime->open_stream_count
                              ? LONG_SCAN_UNITS
                              : SHORT_SCAN_UNITS;

    if (!pass->has_checked_parallel && get_useful_thread_count(pass) >= 2) {
        pass->has_checked_parallel = true;
        pass->is_parallel = sm_file_scans_in_parallel(file);
        pass->speculation.guess_boundary = get_guess_function(file);
    }
    if (!pass->has_checked_readahead && file->stream.codec && runtime->tuning.threads > 1 &&
        *pass->request.requested_stored > stored + unit_count * unit_size) {
        pass->has_checked_readahead = true;
        pass->uses_readahead = sm_stream_has_restarts(&file->stream) ||
                               sm_stream_can_inflate_in_parallel(&file->stream);
    }
    if (!pass->is_open_scan && (pass->is_parallel || pass->uses_readahead)) {
        pass->is_open_scan = true;
        runtime->open_scan_count++;
    }
}

static bool is_finished(const struct pass *pass)
{
    return pass->has_arrived ||
           pass->request.scanner->now.position.unit_bit >= pass->request.unit_bit;
}

int sm_first_pass_run(const struct sm_first_pass *request, struct sm_error *err)
{
    struct sm_scanner *scanner = request->scanner;
    struct sm_file *file = scanner->file;
    struct sm_context *runtime = &file->io->runtime;
    uint64_t window_size = runtime->tuning.memory / 8 / runtime->tuning.threads;
    struct pass pass = {
        .request = *request,
        .file = file,
        .speculation = {.file = file,
                        .is_certain = !sm_file_needs_sequential_scan(file),
                        .validates = scanner->validates,
                        .drop_behind = scanner->unread.drop_behind,
                        .max_window_size = MIN(MAX(window_size, MIN_WINDOW_SIZE), MAX_WINDOW_SIZE)},
    };
    int result = 0;

    while (result == 0 && !is_finished(&pass)) {
        choose_methods(&pass);
        if (pass.uses_readahead)
            sm_readahead_advance(&pass.readahead, &file->stream, scanner->now.position,
                                 file->source.identity.size, &runtime->open_scan_count, 1);
        result = scan_step(&pass, err);
        if (result == 0 && pass.is_parallel && !is_finished(&pass))
            result = scan_in_parallel(&pass, err);
    }
    sm_readahead_free(pass.readahead);
    runtime->open_scan_count -= pass.is_open_scan;
    return result;
}
