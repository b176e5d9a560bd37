#include "plan/sample.h"

#include "base/hash.h"
#include "base/writer.h"
#include "dataset/sample.h"
#include "partition/sampler.h"
#include "partition/validate.h"
#include "plan/group_by.h"

/* Mates are not adjacent in sorted SAM, so it is drawn by the format's own key. */
static bool draws_by_read_name(const struct sm_dataset *dataset)
{
    bool has_mates = false;

    for (size_t i = 0; i < dataset->files.count; i++) {
        const struct sm_file *file = dataset->files.items[i];

        if (file->has_body && !(file->layout.has_sam_header && file->layout.grouped))
            return false;
        has_mates |= file->has_body;
    }
    return has_mates && !dataset->settings.group_by;
}

/* Completes `sampler`, whose `input`, `write` and `context` are set, and runs it. Without `write`,
 * only checks the keys. */
static int run_sampler(struct sm_sampler *sampler, struct sm_error *err)
{
    const struct sm_dataset *dataset = sampler->input;
    const struct sm_settings *settings = &dataset->settings;
    struct sm_grouping grouping = {};
    struct sm_key *key = nullptr;
    int result = -1;

    if (sm_grouping_read(&grouping, settings, err) == 0 &&
        (!settings->key || (key = sm_key_compile("--key", settings->key, err))) &&
        sm_dataset_check_key(dataset, key, "--key", settings->key, err) == 0 &&
        sm_dataset_check_key(dataset, grouping.key, "--group-by", settings->group_by, err) == 0) {
        sampler->grouping = &grouping;
        sampler->key = key;
        sampler->draws_keys = key || draws_by_read_name(dataset);
        result = sampler->write ? sm_sampler_run(sampler, err) : 0;
        sampler->grouping = nullptr;
    }
    sm_key_free(key);
    sm_key_free(grouping.key);
    return result;
}

/* Whether one header followed by the sampled records of all files is the plan's whole output. */
static bool can_defer(const struct sm_plan *plan)
{
    const struct sm_settings *settings = &plan->settings;
    const struct sm_dataset *dataset = plan->dataset;
    const struct sm_file *first = nullptr;

    if (!plan->is_sent_once || !settings->sample.share || sm_is_reordering(settings) ||
        !sm_is_split_by_size(settings) || sm_index_set_is_given(&settings->only) ||
        dataset->mate_count > 1)
        return false;
    for (size_t i = 0; i < dataset->files.count; i++) {
        const struct sm_file *file = dataset->files.items[i];

        if (file->is_empty)
            continue;
        if (sm_file_has_trailer(file) || file->layout.between.size ||
            (first && !(dataset->summaries[i].is_like_previous &&
                        sm_bytes_equal(file->preamble, first->preamble))))
            return false;
        first = first ? first : file;
    }
    return true;
}

/* Covers all that decides the sample's content, but no ctime, which differs in a copy. */
static uint64_t compute_fingerprint(const struct sm_dataset *dataset)
{
    const struct sm_settings *settings = &dataset->settings;
    uint64_t numbers[] = {dataset->opener.parsing_digest, settings->seed, settings->sample.count,
                          settings->sample.share};
    uint64_t digest = XXH3_64bits(numbers, sizeof numbers);

    for (size_t i = 0; i < dataset->files.count; i++)
        digest = XXH3_64bits_withSeed(&dataset->files.items[i]->source.identity,
                                      sizeof(struct sm_identity), digest);
    return sm_hash_string(sm_hash_string(digest, settings->key), settings->group_by);
}

static int draw_sample(void *context, struct sm_error *err)
{
    struct sm_plan *plan = context;
    struct sm_dataset *dataset = plan->dataset;
    struct sm_sample *sample =
        sm_sample_validate(dataset, err) < 0 ? nullptr : sm_sample_new(dataset, err);

    if (!sample)
        return -1;
    plan->defers_sample = can_defer(plan);

    struct sm_sampler sampler = {.input = dataset,
                                 .write = plan->defers_sample ? nullptr : sm_sample_append,
                                 .context = sample};
    if (run_sampler(&sampler, err) < 0 ||
        sm_sample_open_files(sample, compute_fingerprint(dataset), err) < 0 ||
        sm_dataset_compute_totals(&sample->rows, err) < 0) {
        sm_sample_free(sample);
        return -1;
    }
    sample->counts = sampler.counts;
    dataset->sample = sample;
    return 0;
}

int sm_plan_sample(struct sm_plan *plan, struct sm_error *err)
{
    if (!plan->settings.sample.text)
        return 0;
    if (sm_once(&plan->dataset->sample_drawn, draw_sample, plan, err) < 0)
        return -1;
    plan->divided = sm_dataset_get_sampled(plan->dataset);
    /* Overlapping reads were drawn separately, but those of the sample share a split. */
    plan->grouping.ignores_overlap = plan->defers_sample || sm_is_reordering(&plan->settings);
    return 0;
}

static int write_records(void *writer, size_t, struct sm_bytes records, struct sm_error *err)
{
    return sm_write(*(const struct sm_writer *)writer, records, err);
}

int sm_plan_send_sample(struct sm_plan *plan, struct sm_writer writer, struct sm_error *err)
{
    return run_sampler(
        &(struct sm_sampler){.input = plan->dataset, .write = write_records, .context = &writer},
        err);
}
