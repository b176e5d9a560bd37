/* Scans a plan's files in full to verify them and to build and save their indexes. */
#include "base/parallel.h"
#include "boundary/record_count.h"
#include "boundary/record_index.h"
#include "dataset/pairing.h"
#include "plan/plan.h"

/* With more files than this, indexes of files too small to benefit are not saved. */
enum { MAX_SMALL_INDEXES = 256 };

static int get_counts(struct sm_file *file, struct sm_counts *counts, struct sm_error *err)
{
    struct sm_boundary end = {.records = !file->is_empty};
    int64_t size = sm_stream_tell(&file->stream, sm_stream_get_end(&file->stream), err);

    (void)sm_record_index_get_end(file, &end);
    *counts = (struct sm_counts){end.records, (uint64_t)size};
    return size < 0 ? -1 : 0;
}

int sm_plan_index(struct sm_plan *plan, struct sm_counts *counts, struct sm_error *err)
{
    struct sm_context *runtime = plan->runtime;

    sm_progress_begin(runtime, sm_dataset_get_size(plan->dataset));
    int result =
        sm_count_records(plan->dataset->files.items, plan->dataset->files.count, true, err);
    sm_progress_end(runtime);
    if (result < 0 || sm_dataset_check_mates(plan->dataset, UINT64_MAX, err) < 0)
        return -1;
    for (size_t i = 0; i < plan->dataset->files.count; i++)
        if (sm_file_verify(plan, i, err) < 0 ||
            (counts && get_counts(plan->dataset->files.items[i], &counts[i], err) < 0))
            return -1;
    if (sm_dataset_save(plan->dataset, plan->dataset->files.count <= MAX_SMALL_INDEXES, err) == 0 &&
        sm_remote_index_upload(plan->dataset->io.store.remote, err) == 0)
        return 0;
    plan->dataset->cannot_save = true;
    return sm_fail(err, err->code,
                   "the input is valid, but its index was not saved (see --cache-dir): %s",
                   err->message);
}

/* Whether reading from the middle of `file` first requires a scan from its start. */
static bool needs_scan(struct sm_file *file)
{
    struct sm_boundary end;

    if (file->error)
        return false;
    if (sm_file_needs_sequential_scan(file) && !file->format->has_contents)
        return !sm_record_index_get_end(file, &end) || !sm_stream_is_complete(&file->stream);
    return !sm_stream_is_complete(&file->stream) && !sm_stream_has_restarts(&file->stream);
}

/* Iterates over the first row of each split, as only those pieces can start inside a file. */
struct row_iterator {
    size_t next_split;
    struct sm_file *files[SM_MAX_MATES]; /* the current row */
};

/* Advances to the next row in which a file needs a scan. Returns false at the end. */
static bool find_unindexed_row(const struct sm_plan *plan, struct row_iterator *row_iterator)
{
    bool is_needed = false;

    while (!is_needed && row_iterator->next_split < plan->split_count) {
        auto split = sm_plan_get_split(plan, row_iterator->next_split++);
        auto piece = sm_split_get_piece(&split, 0);
        if (piece.file == row_iterator->files[0] || !piece.start ||
            piece.decoded_start != SM_NOT_EXACT)
            continue;
        for (size_t mate = 0; mate < sm_plan_get_mate_count(plan); mate++)
            is_needed |=
                needs_scan(row_iterator->files[mate] = sm_split_get_piece(&split, mate).file);
    }
    return is_needed;
}

size_t sm_plan_unindexed(struct sm_plan *plan)
{
    size_t count = 0;

    for (struct row_iterator row_iterator = {}; find_unindexed_row(plan, &row_iterator);)
        count += sm_plan_get_mate_count(plan);
    return count;
}

/* Decoded pages stay cached, since a sequential reader of the mount needs them next. */
static int index_file(void *row_iterator, size_t mate, struct sm_error *err)
{
    struct sm_file *file = ((struct row_iterator *)row_iterator)->files[mate];
    struct sm_scanner scanner = {};
    struct sm_error ignored;

    sm_stream_acquire_build_lock(&file->stream);
    int result = sm_file_needs_sequential_scan(file)
                     ? sm_scan_to_limit(&scanner, file, SM_SCAN_TO_END, err)
                     : 0;
    sm_scanner_free(&scanner);
    if (result == 0)
        result = sm_stream_complete(&file->stream, false, err);
    /* sm_plan_prepare retries a failed save after all scans, and reports it then. */
    (void)!sm_file_save(file, false, &ignored);
    return result;
}

int sm_plan_prepare(struct sm_plan *plan, struct sm_error *err)
{
    size_t mates = sm_plan_get_mate_count(plan);
    struct sm_error later_err;
    int result = 0;

    SM_DECODER_THREAD_SCOPE(plan->dataset->io.decoders);
    for (struct row_iterator row_iterator = {}; find_unindexed_row(plan, &row_iterator);) {
        if (sm_parallel_for(mates, mates, index_file, &row_iterator, result ? &later_err : err) < 0)
            result = -1;
        if (sm_check_cancelled(plan->runtime, err) < 0)
            return -1;
    }
    sm_dataset_try_saving(plan->dataset);
    return result;
}

int sm_file_verify(struct sm_plan *plan, size_t file, struct sm_error *err)
{
    struct sm_file *it = plan->dataset->files.items[file];

    if (sm_file_check_error(it, err) < 0 || sm_stream_complete(&it->suspect, true, err) < 0 ||
        sm_stream_complete(&it->stream, true, err) < 0)
        return -1;
    return sm_source_verify(&it->source, err);
}

bool sm_file_is_damaged(struct sm_plan *plan, size_t file)
{
    struct sm_file *it = plan->dataset->files.items[file];

    return it->error || sm_source_is_corrupt(&it->source) || sm_stream_is_corrupt(&it->stream) ||
           sm_stream_is_corrupt(&it->suspect);
}
