/* Threads read and parse batches concurrently. Each then waits for its turn, in which it knows the
 * index of its first group and may write. A file whose records need no parsing is read in chunks
 * instead, which the record picker scans during their turns. */
#include "partition/sampler.h"

#include "base/ordered_pipeline.h"
#include "partition/batch_parser.h"
#include "partition/record_picker.h"
#include "partition/reservoir.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

/* A batch is parsed while it is still in the CPU cache. */
constexpr size_t MAX_BATCH_SIZE = 512 * SM_KIB;
constexpr size_t MIN_BATCH_SIZE = 4 * SM_KIB;

/* The batches of all threads together take 1/MEMORY_SHARE of --memory. */
enum { MEMORY_SHARE = 16 };

/* The most indexes that one search for a low draw tries. */
enum { MAX_LOOKAHEAD = 4096 };

struct sampling_pass {
    struct sm_sampler *sampler;
    /* `seed` is derived from the user's, so that the draws are independent of those of --weights.
     * `weights` are the shares that are and are not sampled. */
    struct sm_settings draw_settings;
    struct sm_partitioner_context tag_context;
    struct sm_tar_members tar_members;
    size_t batch_size;

    /* Used only in take_task. */
    struct sm_batch_reader reader; /* its `row_count` ends the current row */
    uint64_t chunked_size;         /* of the current row's body */

    /* Used only during a task's turn. */
    uint64_t group_count; /* in earlier batches */
    struct sm_record_picker picker;
    struct sm_reservoir reservoir; /* for a percentage, only its `max_draw` is used */
};

struct worker {
    struct sampling_pass *pass;
    struct sm_chunk chunk; /* the task, if it has a file; otherwise the parser's batches are */
    struct sm_batch_parser parser;
};

static int draw_key(const struct sm_partitioner_context *tag_context, struct sm_bytes key,
                    uint64_t *tag, struct sm_error *)
{
    *tag = XXH3_64bits_withSeed(key.data, key.size, tag_context->settings->seed);
    if (tag_context->draw_sample)
        sm_draw_sample_add(tag_context->draw_sample, *tag);
    return 0;
}

static const struct sm_partitioner by_key = {.tag_by_key = draw_key};
static const struct sm_partitioner by_index = {};

/* For eight bytes XXH3 is a bijection, so these draws are distinct. */
static inline uint64_t draw_index(uint64_t seed, uint64_t index)
{
    return XXH3_64bits_withSeed(&index, sizeof index, seed);
}

static bool can_read_chunks(const struct sm_sampler *sampler, const struct sm_file *file)
{
    return !sampler->draws_keys && sampler->input->mate_count == 1 && !sampler->input->remainder &&
           sm_can_pick_records(file, sampler->grouping);
}

/* Sets `chunk` to the next range of `file`. At its end, returns false and ends the reader's row. */
static bool take_chunk(struct sampling_pass *pass, struct sm_file *file, struct sm_chunk *chunk)
{
    uint64_t offset = file->preamble.size + pass->chunked_size;

    if (offset < file->source.identity.size) {
        *chunk = (struct sm_chunk){file, offset,
                                   MIN(file->source.identity.size - offset, pass->batch_size),
                                   chunk->buffer};
        pass->chunked_size += chunk->size;
        pass->reader.stored_done += chunk->size;
        return true;
    }
    pass->chunked_size = 0;
    pass->reader.row++;
    pass->reader.stored_done += file->preamble.size;
    return false;
}

/* A task has records of only one row of files. */
static int take_task(void *context, struct sm_error *err)
{
    struct worker *worker = context;
    struct sampling_pass *pass = worker->pass;
    struct sm_batch_reader *reader = &pass->reader;

    sm_batch_reader_report_progress(reader);
    for (; reader->row_count <= sm_get_row_count(reader->input); reader->row_count++) {
        struct sm_file *file = sm_get_row(reader->input, reader->row_count - 1).files[0];

        worker->chunk.file = nullptr;
        int result =
            can_read_chunks(pass->sampler, file)
                ? take_chunk(pass, file, &worker->chunk)
                : sm_batch_reader_next(reader, pass->batch_size, worker->parser.batches, err);
        if (result != 0)
            return result;
    }
    return 0;
}

static int write_group(struct sampling_pass *pass, struct sm_reservoir_entry group,
                       const char *data, struct sm_error *err)
{
    struct sm_sampler *sampler = pass->sampler;

    if (sm_get_column(sampler->input, group.file_number) == 0)
        sampler->counts.sampled += group.record_count;
    return sampler->write(sampler->context, group.file_number, (struct sm_bytes){data, group.size},
                          err);
}

static inline int offer_group(struct sampling_pass *pass, struct sm_reservoir_entry group,
                              const char *data, struct sm_error *err)
{
    if (group.draw > pass->reservoir.max_draw)
        return 0;
    return pass->reservoir.capacity ? sm_reservoir_add(&pass->reservoir, group, data, err)
                                    : write_group(pass, group, data, err);
}

static uint64_t find_candidate(void *context, uint64_t index)
{
    const struct sampling_pass *pass = context;
    uint64_t seed = pass->draw_settings.seed;
    uint64_t max_draw = pass->reservoir.max_draw;

    for (uint64_t end = index + MAX_LOOKAHEAD; index < end && draw_index(seed, index) > max_draw;)
        index++;
    return index;
}

static int offer_record(void *context, const struct sm_file *file, uint64_t index,
                        struct sm_bytes record, struct sm_error *err)
{
    struct sampling_pass *pass = context;
    struct sm_reservoir_entry group = {draw_index(pass->draw_settings.seed, index),
                                       (uint32_t)file->number, (uint32_t)record.size, 1};

    return offer_group(pass, group, record.data, err);
}

static int sample_chunk(struct sampling_pass *pass, struct sm_chunk *chunk,
                        struct sm_pipeline_task task, struct sm_error *err)
{
    struct sm_file *file = chunk->file;

    if (sm_chunk_read(chunk, err) < 0)
        return -1;
    if (!sm_pipeline_await_turn(task))
        return sm_fail(err, ECANCELED, "an earlier chunk has failed");
    uint64_t first_index = pass->group_count;

    if (sm_record_picker_scan(&pass->picker, chunk, &pass->group_count, err) < 0 ||
        (chunk->offset + chunk->size == file->source.identity.size &&
         (sm_source_verify(&file->source, err) < 0 || sm_file_check(file, err) < 0)))
        return -1;
    pass->sampler->counts.input += pass->group_count - first_index;
    sm_pipeline_end_turn(task);
    return 0;
}

static int offer_groups(struct sampling_pass *pass, const struct sm_batch *batch,
                        const sm_sort_entry_list *entries, struct sm_error *err)
{
    uint32_t file_number = (uint32_t)batch->segments.items->file->number;
    uint64_t seed = pass->draw_settings.seed;
    uint64_t index = pass->group_count;
    bool draws_keys = pass->sampler->draws_keys;
    const char *data = batch->bytes.data;

    for (size_t i = 0; i < entries->count; data += entries->items[i++].size, index++) {
        const struct sm_sort_entry *entry = &entries->items[i];
        uint64_t draw = draws_keys ? entry->tag : draw_index(seed, index);
        struct sm_reservoir_entry group = {draw, file_number, entry->size, entry->records};

        if (offer_group(pass, group, data, err) < 0)
            return -1;
    }
    return 0;
}

static int sample_batch(struct sampling_pass *pass, struct sm_batch_parser *parser,
                        struct sm_pipeline_task task, struct sm_error *err)
{
    size_t mate_count = pass->sampler->input->mate_count;
    uint64_t record_count = 0;

    for (size_t mate = 0; mate < mate_count; mate++)
        if (sm_batch_parser_parse(parser, mate, err) < 0)
            return -1;
    for (size_t i = 0; i < parser->entries->count; i++)
        record_count += parser->entries->items[i].records;
    if (!sm_pipeline_await_turn(task))
        return sm_fail(err, ECANCELED, "an earlier batch has failed");
    for (size_t mate = 0; mate < mate_count; mate++)
        if (offer_groups(pass, &parser->batches[mate], &parser->entries[mate], err) < 0)
            return -1;
    pass->group_count += parser->entries->count;
    pass->sampler->counts.input += record_count;
    sm_pipeline_end_turn(task);
    return 0;
}

static int process_task(void *context, struct sm_pipeline_task task, struct sm_error *err)
{
    struct worker *worker = context;

    return worker->chunk.file ? sample_chunk(worker->pass, &worker->chunk, task, err)
                              : sample_batch(worker->pass, &worker->parser, task, err);
}

static void free_worker(void *context)
{
    struct worker *worker = context;

    sm_buffer_free(&worker->chunk.buffer);
    sm_batch_parser_free(&worker->parser);
}

static int write_reservoir(struct sampling_pass *pass, struct sm_error *err)
{
    struct sm_reservoir *reservoir = &pass->reservoir;

    if (sm_reservoir_prune(reservoir, err) < 0)
        return -1;
    for (size_t i = 0, offset = 0; i < reservoir->entries.count; i++) {
        if (write_group(pass, reservoir->entries.items[i], reservoir->bytes.data + offset, err) < 0)
            return -1;
        offset += reservoir->entries.items[i].size;
    }
    return 0;
}

/* The keys of an input that is itself a sample with this seed all have low draws. */
static int check_draws(const struct sampling_pass *pass, struct sm_error *err)
{
    uint64_t seed = pass->sampler->input->settings.seed;

    if (!pass->tag_context.draw_sample ||
        sm_draw_sample_check(pass->tag_context.draw_sample, &pass->draw_settings, err) == 0)
        return 0;
    if (err->code != EINVAL)
        return -1;
    return sm_fail(err, EINVAL,
                   "--sample would take the wrong share of the %s, because the input was already "
                   "selected by --sample with seed %" PRIu64
                   "; give another --seed, such as --seed %" PRIu64,
                   pass->sampler->key ? "keys" : "read names", seed, seed + 1);
}

static int run_pass(struct sampling_pass *pass, struct sm_error *err)
{
    const struct sm_sampler *sampler = pass->sampler;
    const struct sm_tuning *tuning = &sampler->input->io.runtime.tuning;
    struct sm_pipeline_ops ops = {sizeof(struct worker), take_task, process_task, free_worker};
    struct worker worker = {.pass = pass,
                            .parser = {.partitioner = sampler->draws_keys ? &by_key : &by_index,
                                       .tag_context = &pass->tag_context,
                                       .key = sampler->key,
                                       .grouping = sampler->grouping,
                                       .tar_members = &pass->tar_members}};

    pass->batch_size =
        MIN(MAX(tuning->memory / MEMORY_SHARE / tuning->threads, MIN_BATCH_SIZE), MAX_BATCH_SIZE);
    if (sampler->draws_keys && !pass->reservoir.capacity &&
        !(pass->tag_context.draw_sample = sm_new(1, sizeof *pass->tag_context.draw_sample, err)))
        return -1;
    if (sm_pipeline_run(tuning->threads, &ops, &worker, err) < 0 || check_draws(pass, err) < 0)
        return -1;
    return write_reservoir(pass, err);
}

/* Returns the highest draw of the lowest `share`, which is above 0, of all draws. */
static uint64_t compute_max_draw(uint64_t share)
{
    return __extension__(uint64_t)(((unsigned __int128)share << 64) / SM_WHOLE_SHARE - 1);
}

int sm_sampler_run(struct sm_sampler *sampler, struct sm_error *err)
{
    const struct sm_dataset *input = sampler->input;
    struct sm_sample_size size = input->settings.sample;
    uint64_t shares[] = {size.share, SM_WHOLE_SHARE};
    struct sampling_pass pass = {
        .sampler = sampler,
        .draw_settings = {.seed = XXH3_64bits_withSeed("sample", 6, input->settings.seed),
                          .weights = {.items = shares, .count = SM_COUNT(shares)}},
        .tag_context.settings = &pass.draw_settings,
        .tar_members = {"--sample", .allows_equal_names = true, .lock = PTHREAD_MUTEX_INITIALIZER},
        .reader = {.input = input, .row_count = 1, .grouping = sampler->grouping},
        .picker = {.find_candidate = find_candidate, .offer = offer_record, .context = &pass},
        .reservoir = {.capacity = size.count,
                      .max_draw = size.count ? UINT64_MAX : compute_max_draw(size.share)}};
    int result = run_pass(&pass, err);

    sm_batch_reader_free(&pass.reader);
    sm_tar_members_free(&pass.tar_members);
    sm_record_picker_free(&pass.picker);
    sm_reservoir_free(&pass.reservoir);
    free(pass.tag_context.draw_sample);
    return result;
}
