#include "boundary/record_count.h"

#include "base/parallel.h"
#include "boundary/first_pass.h"
#include "boundary/record_index.h"

struct count {
    struct sm_file *const *files;
    bool must_verify;
};

bool sm_file_counts_in_parts(struct sm_file *file)
{
    return !sm_file_needs_sequential_scan(file) && sm_file_scans_in_parallel(file);
}

/* For an uncompressed file whose index was saved: only read errors are left to check. */
static int read_whole_file(struct sm_file *file, struct sm_error *err)
{
    struct sm_range range = {.to = sm_stream_get_end(&file->stream)};
    SM_AUTO_FREE char *buffer = sm_new(SM_MIB, 1, err);
    ssize_t count = buffer ? 1 : -1;

    while (count > 0) {
        count = sm_stream_read(&file->stream, &range, buffer, SM_MIB, err);
        sm_progress_advance(&file->io->runtime, (uint64_t)MAX(count, 0));
    }
    return (int)count;
}

static int count_file(void *context, size_t index, struct sm_error *err)
{
    const struct count *count = context;
    struct sm_file *file = count->files[index];
    SM_CLEANUP(sm_scanner_free)
    struct sm_scanner scanner = {.validates = count->must_verify, .unread.drop_behind = true};
    struct sm_boundary end;

    if (count->must_verify)
        sm_stream_require_verification(&file->stream);
    bool is_counted = sm_record_index_get_end(file, &end);
    if (is_counted && !count->must_verify) {
        sm_progress_advance(&file->io->runtime, file->source.identity.size);
        return 0;
    }
    if (sm_file_check_error(file, err) < 0 || sm_stream_complete(&file->suspect, true, err) < 0)
        return -1;
    sm_stream_acquire_build_lock(&file->stream);
    if (!is_counted && (!file->layout.whole || file->format->unsplittable))
        return sm_scan_to_limit(&scanner, file, SM_SCAN_TO_END, err);
    /* The scan that built the saved index may not have validated the records. */
    if (file->format->checked && !file->layout.whole)
        return sm_record_index_rebuild(&scanner, file, err);
    return file->stream.codec ? sm_stream_complete(&file->stream, true, err)
                              : read_whole_file(file, err);
}

int sm_count_records(struct sm_file *const *files, size_t file_count, bool must_verify,
                     struct sm_error *err)
{
    if (!file_count)
        return 0;
    SM_DECODER_THREAD_SCOPE(files[0]->io->decoders);
    return sm_parallel_for(files[0]->io->runtime.tuning.threads, file_count, count_file,
                           &(struct count){files, must_verify}, err);
}
