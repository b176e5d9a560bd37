#include "partition/partition.h"

#include "base/hash.h"
#include "boundary/derived_file.h"
#include "boundary/record_index.h"
#include "dataset/sample.h"
#include "partition/pipeline.h"
#include "partition/validate.h"

/* ---- Cache key --------------------------------------------------------------------------- */

/* Saved plans and job files store digests that include this, so it must never change. */
#define DIGEST_SALT "0.2.0"

uint64_t sm_reordering_digest_settings(const struct sm_dataset *dataset,
                                       const struct sm_settings *settings)
{
    uint64_t numbers[] = {dataset->opener.parsing_digest, settings->parsing.rules, settings->seed,
                          sm_is_partitioning(settings) ? settings->splits : 0};
    uint64_t digest = sm_hash_string(XXH3_64bits(numbers, sizeof numbers), DIGEST_SALT);

    for (const struct sm_partitioner *partitioner = nullptr;
         (partitioner = sm_partitioner_next(settings, partitioner));)
        digest = sm_hash_string(digest, partitioner->name);
    digest = sm_hash_string(sm_hash_string(digest, settings->key), settings->group_by);
    if (settings->partition_by)
        digest = sm_hash_string(digest, settings->partition_by);
    if (dataset->sample)
        digest += dataset->sample->rows.files.items[0]->source.identity.fingerprint;
    return XXH3_64bits_withSeed(settings->weights.items, settings->weights.count * sizeof(uint64_t),
                                digest);
}

static uint64_t compute_cache_key(const struct sm_dataset *dataset,
                                  const struct sm_settings *settings)
{
    uint64_t digest = sm_reordering_digest_settings(dataset, settings);

    for (size_t i = 0; i < dataset->files.count; i++) {
        const struct sm_file *file = dataset->files.items[i];

        digest = sm_hash_string(sm_file_compute_digest(file, digest), file->source.real_path);
        digest = XXH3_64bits_withSeed(&file->source.identity, sizeof(struct sm_identity), digest);
        if (settings->partition_by)
            digest = sm_hash_string(digest, file->partition);
    }
    return digest;
}

/* Returns a lower bound on the output size. A compressed file counts as its stored size, unless its
 * index has the decoded size. */
static uint64_t get_min_size(const struct sm_dataset *dataset)
{
    uint64_t sum = 0;

    for (size_t i = 0; i < dataset->files.count; i++) {
        struct sm_file *file = dataset->files.items[i];
        struct sm_error ignored;
        int64_t size =
            sm_stream_is_complete(&file->stream)
                ? sm_stream_tell(&file->stream, sm_stream_get_end(&file->stream), &ignored)
                : -1;
        uint64_t known = size < 0 ? file->source.identity.size : (uint64_t)size;

        sum += known - MIN(known, file->preamble.size);
    }
    return sum;
}

/* ---- Opening the result as an input file ------------------------------------------------- */

struct sm_boundary sm_reordering_get_start(const struct sm_reordering *reordering, size_t mate,
                                           size_t partition)
{
    struct sm_split_offset start = {reordering->copy.files.items[mate]->preamble.size, 0};

    if (partition)
        start = reordering->output.layouts[mate].end_offsets.items[partition - 1];
    return (struct sm_boundary){{0, start.offset}, start.offset, start.records, 0};
}

/* Builds the record index of an unpaired copy from its layout, which avoids a scan. The result must
 * equal what a scan would find. */
static int build_record_index(const struct sm_reordering *reordering, struct sm_error *err)
{
    SM_AUTO_FREE sm_boundary_list list = {};

    for (size_t i = 0; i <= reordering->output.layouts->end_offsets.count; i++) {
        struct sm_boundary start = sm_reordering_get_start(reordering, 0, i);

        if ((i == 0 || start.offset > list.items[list.count - 1].offset) &&
            SM_PUSH(list, err, start) < 0)
            return -1;
    }
    return sm_record_index_replace(reordering->copy.files.items[0], &list, err);
}

static int open_mate(struct sm_reordering *reordering, const struct sm_partition_request *request,
                     size_t mate, struct sm_error *err)
{
    struct sm_extent_map *extent_map = &reordering->output.layouts[mate].extent_map;
    struct sm_source source = {.ops = &sm_extent_map_ops,
                               .state = extent_map,
                               .identity = {sm_extent_map_get_size(extent_map), 0,
                                            reordering->output.key.identity.fingerprint + mate}};
    struct sm_file *file = sm_file_new_derived(source, request->header_sources[mate], err);

    if (sm_dataset_push_file(&reordering->copy, file, err) < 0)
        return -1;
    if (!request->input->totals.partition_boundary[0])
        file->partition = request->header_sources[0]->partition;
    for (size_t row = 0; row < sm_get_row_count(request->input); row++)
        file->layout.walk |= sm_get_row(request->input, row).files[mate]->layout.walk;
    /* A scan of paired files also hashes the read names, which the layout does not store. */
    if (request->input->mate_count > 1 ||
        (reordering->has_partitions && !sm_has_two_levels(request->settings) &&
         !sm_file_has_trailer(file)))
        return 0;
    return build_record_index(reordering, err);
}

static int open_mates(struct sm_reordering *reordering, const struct sm_partition_request *request,
                      struct sm_error *err)
{
    for (size_t i = 0; i < request->input->mate_count; i++)
        if (open_mate(reordering, request, i, err) < 0)
            return -1;
    return sm_dataset_compute_totals(&reordering->copy, err);
}

/* ---- Construction ------------------------------------------------------------------------ */

static struct sm_reordering *create_reordering(struct sm_dataset *dataset, uint64_t content_digest,
                                               struct sm_error *err)
{
    struct sm_reordering *reordering = sm_new(1, sizeof *reordering, err);

    if (!reordering)
        return nullptr;
    reordering->copy.is_reordered = true;
    reordering->copy.mate_count = dataset->mate_count;
    if (sm_partition_file_init(&reordering->output, &dataset->io.store, content_digest,
                               dataset->mate_count, err) == 0)
        return reordering;
    sm_reordering_free(reordering);
    return nullptr;
}

/* Applies the request's partitioner and each later one. All but the last write an intermediate
 * partition file, which is the input of the next. */
static int apply_partitioners(struct sm_reordering *reordering, struct sm_dataset *dataset,
                              struct sm_partition_request request, struct sm_error *err)
{
    const struct sm_partitioner *next = sm_partitioner_next(request.settings, request.partitioner);

    if (!next)
        return sm_partition_run_pipeline(&request, &reordering->output, err);

    struct sm_reordering *intermediate = create_reordering(dataset, 0, err);
    int result = -1;
    if (intermediate && sm_partition_file_begin(&intermediate->output, 0, false, err) == 0 &&
        sm_partition_run_pipeline(&request, &intermediate->output, err) == 0 &&
        open_mates(intermediate, &request, err) == 0) {
        request.input = &intermediate->copy;
        request.header_sources = intermediate->copy.files.items;
        request.partitioner = next;
        result = apply_partitioners(reordering, dataset, request, err);
    }
    sm_reordering_free(intermediate);
    return result;
}

static int load_or_build(struct sm_reordering *reordering, struct sm_dataset *dataset,
                         struct sm_partition_request request, bool is_persistent,
                         struct sm_error *err)
{
    uint64_t size = get_min_size(request.input);

    if (!sm_partition_file_find(&reordering->output, size, is_persistent)) {
        for (size_t i = 0; is_persistent && i < dataset->files.count; i++)
            sm_source_list_add(&reordering->output.sources, &dataset->files.items[i]->source);
        if (sm_check_key_in_each_file(dataset, request.settings, request.key, err) < 0 ||
            sm_partition_file_begin(&reordering->output, size, is_persistent, err) < 0 ||
            apply_partitioners(reordering, dataset, request, err) < 0)
            return -1;
    }
    reordering->is_persistent = is_persistent;
    reordering->has_partitions = sm_is_partitioning(request.settings);
    /* Partitions are mixed only once their columns have been found in the records. */
    reordering->copy.is_partitioned =
        dataset->is_partitioned && !dataset->totals.partition_boundary[0];
    reordering->copy.first_file_number = request.header_sources[0]->number;
    for (size_t row = 0; row < sm_get_row_count(dataset); row++) {
        const struct sm_file *file = sm_get_row(dataset, row).files[0];
        reordering->copy.mixes_names |=
            !file->is_empty && strcmp(file->name, request.header_sources[0]->name) != 0;
    }
    return open_mates(reordering, &request, err);
}

/* Mates are not adjacent in sorted SAM, so --weights draws by the format's own key. */
static bool draws_by_read_name(const struct sm_settings *settings,
                               const struct sm_file *header_source)
{
    return settings->rules.draws_by_read_name && settings->weights.count && !settings->key &&
           !settings->group_by && header_source->layout.has_sam_header &&
           header_source->layout.grouped;
}

struct sm_reordering *sm_reordering_open(struct sm_dataset *dataset,
                                         const struct sm_settings *settings,
                                         const struct sm_grouping *grouping,
                                         const struct sm_key *key, bool is_persistent,
                                         struct sm_error *err)
{
    struct sm_settings keyed_settings = *settings;

    for (size_t i = 0; i < dataset->files.count; i++)
        is_persistent &= !dataset->files.items[i]->source.is_transient;
    /* The string only selects the partitioner: a null `key` means the format's default key. */
    keyed_settings.key = "the read name";
    if (draws_by_read_name(settings, sm_find_header_sources(dataset)[0]))
        settings = &keyed_settings;

    struct sm_reordering *reordering =
        create_reordering(dataset, compute_cache_key(dataset, settings), err);
    if (!reordering)
        return nullptr;

    const struct sm_dataset *input = sm_dataset_get_sampled(dataset);
    struct sm_partition_request request = {input,
                                           grouping,
                                           sm_find_header_sources(input),
                                           settings,
                                           sm_partitioner_next(settings, nullptr),
                                           key,
                                           &reordering->output};
    if (load_or_build(reordering, dataset, request, is_persistent, err) == 0)
        return reordering;
    sm_reordering_free(reordering);
    return nullptr;
}

void sm_reordering_free(struct sm_reordering *reordering)
{
    if (!reordering)
        return;
    sm_dataset_free_files(&reordering->copy);
    sm_partition_file_free(&reordering->output);
    free(reordering);
}

struct sm_bytes sm_reordering_get_key(const struct sm_reordering *reordering, size_t index)
{
    const struct sm_key_list *keys = &reordering->output.keys;

    if (!keys->ends.count)
        return (struct sm_bytes){};
    uint64_t start = index ? keys->ends.items[index - 1] : 0;
    uint64_t size = keys->ends.items[index] - start;

    return (struct sm_bytes){size ? keys->text.data + start : "", size};
}

/* One key can hold most of the input, and its split then takes most of the job's time. */
static void add_skew(const struct sm_reordering *reordering, struct sm_buffer *out)
{
    auto ends = &reordering->output.layouts->end_offsets;
    uint64_t total = 0;
    uint64_t max_count = 0;

    for (size_t i = 0; i < ends->count; i++) {
        max_count = MAX(max_count, ends->items[i].records - total);
        total = ends->items[i].records;
    }
    if (max_count > 2 * (total / MAX(ends->count, 1) + 1) && max_count >= total / 10)
        sm_buffer_printf(out, ", where one split has %" PRIu64 "%% of the records",
                         sm_scale(100, max_count, total));
}

void sm_reordering_summarize(const struct sm_reordering *reordering,
                             const struct sm_settings *settings, bool is_partial,
                             struct sm_buffer *out)
{
    if (!reordering)
        return;
    sm_buffer_printf(out, "; reordered in a scratch copy of %s",
                     SM_READABLE_SIZE(sm_dataset_get_size(&reordering->copy)));
    if ((settings->key || settings->partition_by) && !settings->weights.count &&
        !sm_has_two_levels(settings))
        add_skew(reordering, out);
    if (reordering->output.is_cached)
        sm_buffer_printf(out, "; the copy is kept in %s",
                         SM_ESCAPED(reordering->output.store.directory));
    else if (reordering->is_persistent)
        sm_buffer_printf(out, "; the copy could not be kept (see --cache-size and --scratch)");
    else if (is_partial)
        sm_buffer_printf(out, "; each process makes its own copy, unless given --keep-scratch");
}

size_t sm_reordering_get_memory_size(const struct sm_reordering *reordering)
{
    if (!reordering)
        return 0;
    const struct sm_partition_file *output = &reordering->output;
    size_t size =
        sizeof *reordering + output->keys.text.size + output->keys.ends.count * sizeof(uint64_t);

    for (size_t i = 0; i < output->mate_count; i++)
        size += output->layouts[i].extent_map.extents.count * sizeof(struct sm_file_extent) +
                output->layouts[i].end_offsets.count * sizeof(struct sm_split_offset);
    return size;
}
