/* Each thread takes a batch from the shared batch reader, then reads, parses, tags and writes it
 * independently. A tag computed from a group's index waits only until earlier batches have been
 * counted. */
#include "partition/pipeline.h"

#include "base/io.h"
#include "base/ordered_pipeline.h"
#include "partition/batch_parser.h"

/* A larger batch exceeds the CPU cache. Below MIN_PARALLEL_BATCH_SIZE, extents are so small that
 * another thread does not help. */
constexpr size_t MAX_BATCH_SIZE = 8 * SM_MIB;
constexpr size_t MIN_PARALLEL_BATCH_SIZE = 2 * SM_MIB;
constexpr size_t MIN_BATCH_SIZE = 4 * SM_KIB;

/* The batches of all threads together take 1/MEMORY_SHARE of --memory. */
enum { MEMORY_SHARE = 12 };

struct pipeline {
    const struct sm_partition_request *request;
    struct sm_partition_file *output;
    struct sm_partitioner_context tag_context;
    struct sm_tar_members tar_members;
    struct sm_extent_file entries;
    struct sm_sorter_setup setup;
    struct sm_sorter *sorters[SM_MAX_MATES];
    atomic_size_t read_size; /* `batch_size` less the sort entries and other mates */

    struct sm_batch_reader reader; /* used only in take_batch */
    uint64_t groups_counted;       /* used only during a task's turn */
};

struct worker {
    struct pipeline *pipeline;
    struct sm_batch_parser parser;
    struct sm_sort_buffers buffers;
};

static int take_batch(void *context, struct sm_error *err)
{
    struct worker *worker = context;
    struct pipeline *pipeline = worker->pipeline;
    int result =
        sm_batch_reader_next(&pipeline->reader, pipeline->read_size, worker->parser.batches, err);

    sm_partition_file_keep_alive(pipeline->request->awaited);
    sm_batch_reader_report_progress(&pipeline->reader);
    return result;
}

static int tag_by_number(struct worker *worker, struct sm_pipeline_task task, struct sm_error *err)
{
    struct pipeline *pipeline = worker->pipeline;
    sm_sort_entry_list *entries = &worker->parser.entries[0];

    if (!sm_pipeline_await_turn(task))
        return sm_fail(err, ECANCELED, "an earlier batch has failed");
    uint64_t first = pipeline->groups_counted;
    pipeline->groups_counted += entries->count;
    sm_pipeline_end_turn(task);

    for (size_t i = 0; i < entries->count; i++)
        entries->items[i].tag =
            pipeline->request->partitioner->tag_by_number(pipeline->request->settings, first + i);
    return 0;
}

/* Scales the next read so that data and sort entries together fill `batch_size`. The entries of
 * short records are larger than the records. */
static void adjust_read_size(struct pipeline *pipeline, const struct sm_batch_parser *parser)
{
    uint64_t total_size = parser->entries->count * sizeof(struct sm_sort_entry) + 1;

    for (size_t i = 0; i < pipeline->request->input->mate_count; i++)
        total_size += parser->batches[i].bytes.size;
    pipeline->read_size =
        sm_scale(pipeline->setup.batch_size, parser->batches->bytes.size, total_size) + 1;
}

static int partition_batch(void *context, struct sm_pipeline_task task, struct sm_error *err)
{
    struct worker *worker = context;
    struct pipeline *pipeline = worker->pipeline;
    struct sm_batch_parser *parser = &worker->parser;

    for (size_t i = 0; i < pipeline->request->input->mate_count; i++)
        if (sm_batch_parser_parse(parser, i, err) < 0 ||
            (i == 0 && parser->partitioner->tag_by_number &&
             tag_by_number(worker, task, err) < 0) ||
            sm_sorter_add(pipeline->sorters[i], task.index, &parser->entries[i],
                          parser->batches[i].bytes.data, &worker->buffers, err) < 0)
            return -1;
    adjust_read_size(pipeline, parser);
    return 0;
}

static void free_worker(void *context)
{
    struct worker *worker = context;

    sm_batch_parser_free(&worker->parser);
    sm_sort_buffers_free(&worker->buffers);
}

static int init_tag_context(struct sm_partitioner_context *tag_context,
                            const struct sm_partitioner *partitioner, struct sm_error *err)
{
    const struct sm_settings *settings = tag_context->settings;

    if (settings->rules.validates_keys && settings->weights.count && partitioner->tag_by_key &&
        !(tag_context->draw_sample = sm_new(1, sizeof *tag_context->draw_sample, err)))
        return -1;
    if (partitioner->lists_keys && !(tag_context->dictionary = sm_key_dictionary_new(err)))
        return -1;
    return 0;
}

static int init_pipeline(struct pipeline *pipeline, struct sm_error *err)
{
    const struct sm_partition_request *request = pipeline->request;
    struct sm_io_context *io = request->header_sources[0]->io;
    const struct sm_tuning *tuning = &io->runtime.tuning;
    uint64_t budget = tuning->memory / MEMORY_SHARE;
    size_t threads = MIN(tuning->threads, MAX(budget / MIN_PARALLEL_BATCH_SIZE, 2));
    size_t batch_size = MIN(MAX(budget / threads, MIN_BATCH_SIZE), MAX_BATCH_SIZE);

    pipeline->setup = (struct sm_sorter_setup){.runtime = &io->runtime,
                                               .bytes = &pipeline->output->data_file,
                                               .entries = &pipeline->entries,
                                               .is_dense = request->partitioner->is_dense,
                                               .batch_size = batch_size,
                                               .threads = threads,
                                               .keep_alive = sm_partition_file_keep_alive,
                                               .context = request->awaited,
                                               .hashes_extents = pipeline->output->is_cacheable};
    pipeline->read_size = batch_size / sizeof(struct sm_sort_entry);
    pipeline->entries.fd =
        sm_disk_cache_open_scratch(&io->store, &pipeline->entries.directory, err);
    if (pipeline->entries.fd < 0 ||
        init_tag_context(&pipeline->tag_context, request->partitioner, err) < 0)
        return -1;
    for (size_t i = 0; i < request->input->mate_count; i++)
        if (!(pipeline->sorters[i] = sm_sorter_new(pipeline->setup, err)))
            return -1;
    return 0;
}

static int partition_input(struct pipeline *pipeline, struct sm_error *err)
{
    const struct sm_partition_request *request = pipeline->request;
    struct worker worker = {pipeline,
                            .parser = {request->partitioner, &pipeline->tag_context, request->key,
                                       request->grouping, .tar_members = &pipeline->tar_members}};
    struct sm_pipeline_ops ops = {sizeof worker, take_batch, partition_batch, free_worker};
    int result = sm_pipeline_run(pipeline->setup.threads, &ops, &worker, err);

    sm_batch_reader_free(&pipeline->reader);
    if (result < 0 || !pipeline->tag_context.draw_sample)
        return result;
    return sm_draw_sample_check(pipeline->tag_context.draw_sample, request->settings, err);
}

static int lay_out_mates(struct pipeline *pipeline, struct sm_error *err)
{
    const struct sm_partition_request *request = pipeline->request;
    struct sm_partition_file *output = pipeline->output;
    size_t split_count = MAX(request->settings->splits, request->settings->weights.count);
    SM_AUTO_FREE uint32_t *ranks = nullptr;

    if (pipeline->tag_context.dictionary) {
        if (!(ranks = sm_key_dictionary_rank(pipeline->tag_context.dictionary, &output->keys, err)))
            return -1;
        split_count = output->keys.ends.count;
        sm_key_dictionary_free(pipeline->tag_context.dictionary);
        pipeline->tag_context.dictionary = nullptr;
    }
    for (size_t i = 0; i < request->input->mate_count; i++) {
        struct sm_sorted *sorted = sm_sorter_finish(pipeline->sorters[i], err);

        for (size_t k = 0; sorted && ranks && k < sorted->runs.count; k++)
            sorted->runs.items[k].tag = ranks[sorted->runs.items[k].tag];
        if (!sorted ||
            sm_mate_layout_build(sorted, request->partitioner->is_dense ? split_count : 0,
                                 request->header_sources[i], &output->data_file,
                                 &output->layouts[i], err) < 0)
            return -1;
    }
    return 0;
}

int sm_partition_run_pipeline(const struct sm_partition_request *request,
                              struct sm_partition_file *output, struct sm_error *err)
{
    const struct sm_settings *settings = request->settings;
    /* --key by itself asks for equal keys together, and keeps their order. */
    bool allows_equal_names =
        (settings->key || settings->partition_by) && !settings->shuffle && !settings->weights.count;
    struct pipeline pipeline = {.request = request,
                                .output = output,
                                .tag_context.settings = settings,
                                .tar_members = {request->partitioner->option, allows_equal_names,
                                                .lock = PTHREAD_MUTEX_INITIALIZER},
                                .reader = {request->input, sm_get_row_count(request->input),
                                           .grouping = request->grouping}};

    int result = init_pipeline(&pipeline, err) < 0 || partition_input(&pipeline, err) < 0
                     ? -1
                     : lay_out_mates(&pipeline, err);
    for (size_t i = 0; i < SM_MAX_MATES; i++)
        sm_sorter_free(pipeline.sorters[i]);
    sm_key_dictionary_free(pipeline.tag_context.dictionary);
    free(pipeline.tag_context.draw_sample);
    sm_tar_members_free(&pipeline.tar_members);
    sm_close_indirect(&pipeline.entries.fd);
    if (result == 0)
        sm_partition_file_finish(output);
    return result;
}
