/* Creates, summarizes, saves and destroys a dataset. */
#include "dataset/dataset.h"

#include "base/hash.h"
#include "base/io.h"
#include "base/parallel.h"
#include "boundary/key_group.h"
#include "boundary/record_index.h"
#include "dataset/hive_partitions.h"
#include "dataset/sample.h"
#include "remote_source/block_cache.h"

#include <xxhash.h>

/* Starting a thread costs about as much as opening this many files. */
enum { FILES_PER_THREAD = 4 };
/* Opening a remote file mostly waits for a response. */
enum { REMOTE_OPEN_THREADS = 96 };

/* Returns the part of an index's cache key that covers the parsing options and the plug-in's code.
 * Five words are hashed, for compatibility with version 1 indexes. */
static uint64_t compute_parsing_digest(const struct sm_dataset *dataset)
{
    uint64_t words[5] = {sm_options_compute_digest(dataset->options, SM_SCOPE_RECORDS),
                         dataset->settings.parsing.delimiter.size, dataset->plugin_digest};

    return XXH3_64bits(words, sizeof words);
}

static int configure_dataset(struct sm_dataset *dataset, struct sm_error *err)
{
    struct sm_settings *settings = &dataset->settings;
    struct sm_io_context *io = &dataset->io;
    [[gnu::cleanup(sm_buffer_free)]] struct sm_buffer plugin_code = {};

    if (sm_settings_read(settings, dataset->options, err) < 0)
        return -1;
    io->runtime.tuning = settings->tuning;
    io->runtime.hooks = dataset->options->hooks;
    if (sm_io_context_init(io, settings->unit_size, settings->cache_dir, err) < 0 ||
        !(io->block_cache =
              sm_block_cache_new(&io->runtime, &io->store, settings->no_sign_request, err)))
        return -1;
    dataset->formats = sm_formats_open(settings->format, settings->plugin, settings->record_start,
                                       &settings->parsing, err);
    if (!dataset->formats ||
        (settings->plugin && sm_read_file(settings->plugin, &plugin_code, err) < 0))
        return -1;
    dataset->plugin_digest = settings->plugin ? XXH3_64bits(plugin_code.data, plugin_code.size) : 0;
    dataset->opener = (struct sm_open_context){io,
                                               dataset->formats,
                                               &dataset->pool,
                                               compute_parsing_digest(dataset),
                                               settings->growing,
                                               dataset->options->defers_header_errors};
    dataset->mate_count = settings->parsing.paired ? 2 : 1;
    dataset->mates[0] = settings->parsing.paired ? SM_R1 : SM_ALL;
    dataset->mates[1] = SM_R2;
    return 0;
}

struct sm_dataset *sm_dataset_new(const struct sm_options *options, struct sm_error *err)
{
    struct sm_dataset *dataset = sm_new(1, sizeof *dataset, err);

    if (!dataset)
        return nullptr;
    dataset->pool = SM_STRING_POOL_INIT;
    dataset->columns_sampled = SM_ONCE_INIT;
    dataset->sample_drawn = SM_ONCE_INIT;
    dataset->options = sm_options_copy(options, err);
    if (dataset->options && configure_dataset(dataset, err) == 0)
        return dataset;
    sm_dataset_close(dataset);
    return nullptr;
}

int sm_dataset_for_each_file(const struct sm_dataset *dataset,
                             int (*task)(void *context, size_t number, struct sm_error *err),
                             void *context, struct sm_error *err)
{
    size_t count = dataset->files.count;
    size_t threads = sm_block_cache_has_objects(dataset->io.block_cache)
                         ? REMOTE_OPEN_THREADS
                         : MIN(dataset->settings.tuning.threads, count / FILES_PER_THREAD + 1);

    return sm_parallel_for(threads, count, task, context, err);
}

static void add_kind(struct sm_totals *totals, const struct sm_file *file)
{
    for (size_t i = 0; i < totals->kind_count; i++)
        if (totals->kinds[i]->format == file->format &&
            totals->kinds[i]->stream.codec == file->stream.codec)
            return;
    if (totals->kind_count < SM_COUNT(totals->kinds))
        totals->kinds[totals->kind_count++] = file;
}

static void add_summary(struct sm_dataset *dataset, size_t number, const struct sm_file **last)
{
    const struct sm_file *file = dataset->files.items[number];
    struct sm_file_summary *summary = &dataset->summaries[number];

    summary->is_empty = file->is_empty;
    summary->is_whole = file->layout.whole;
    summary->is_cut_by_size = sm_file_is_split_by_size(file);
    if (*last && sm_files_share_partition(*last, file)) {
        summary->is_like_previous = sm_files_are_compatible(*last, file);
    } else if (*last && !file->is_empty && !dataset->totals.partition_boundary[0]) {
        dataset->totals.partition_boundary[0] = *last;
        dataset->totals.partition_boundary[1] = file;
    }
    summary[dataset->mate_count].offset = summary->offset + file->source.identity.size;
    summary[1].nonempty_count = summary->nonempty_count + !file->is_empty;
    *last = file->is_empty ? *last : file;
}

int sm_dataset_compute_totals(struct sm_dataset *dataset, struct sm_error *err)
{
    struct sm_totals *totals = &dataset->totals;
    const struct sm_file *last[SM_MAX_MATES] = {};

    dataset->summaries =
        sm_new(dataset->files.count + dataset->mate_count, sizeof(struct sm_file_summary), err);
    if (!dataset->summaries)
        return -1;
    for (size_t i = 0; i < dataset->files.count; i++) {
        const struct sm_file *file = dataset->files.items[i];

        add_summary(dataset, i, &last[sm_get_column(dataset, i)]);
        totals->stored_size += file->source.identity.size;
        totals->largest_size = MAX(totals->largest_size, file->source.identity.size);
        totals->digest = sm_file_compute_digest(file, totals->digest);
        if (file->partition)
            totals->digest = sm_hash_string(totals->digest, file->partition);
        totals->headerless_count += file->layout.lacks_header;
        add_kind(totals, file);
        if (!totals->failed_file && file->error)
            totals->failed_file = file;
        if (!totals->grouped_file && file->layout.key_reason &&
            sm_file_is_grouped(file, &(struct sm_grouping){}))
            totals->grouped_file = file;
        if (!totals->header_file && sm_file_get_columns(file).size && file->layout.terminator.size)
            totals->header_file = file;
    }
    return 0;
}

int sm_dataset_save(struct sm_dataset *dataset, bool is_forced, struct sm_error *err)
{
    int result = 0;

    for (size_t i = 0; result == 0 && i < dataset->files.count; i++)
        result = sm_file_save(dataset->files.items[i], is_forced, err);
    sm_disk_cache_trim(&dataset->io.store);
    return result;
}

void sm_dataset_try_saving(struct sm_dataset *dataset)
{
    struct sm_error err;

    if (!dataset->cannot_save && sm_dataset_save(dataset, false, &err) < 0 &&
        !atomic_exchange(&dataset->cannot_save, true))
        sm_notice(&dataset->io.runtime, "the index was not saved, which costs only speed: %s",
                  err.message);
}

void sm_dataset_close(struct sm_dataset *dataset)
{
    if (!dataset)
        return;
    sm_dataset_try_saving(dataset);
    sm_disk_cache_remove_stale_entries(&dataset->io.store);
    sm_sample_free(dataset->sample);
    sm_dataset_free_files(dataset);
    for (size_t i = 0; i < dataset->represented.count; i++)
        free(dataset->represented.items[i].path);
    free(dataset->represented.items);
    sm_buffer_free(&dataset->columns);
    sm_string_pool_free(&dataset->pool);
    sm_formats_close(dataset->formats);
    sm_io_context_free(&dataset->io);
    sm_settings_free(&dataset->settings);
    sm_options_free(dataset->options);
    free(dataset);
}
