#include "dataset/representatives.h"

#include "base/hash.h"
#include "dataset/strata.h"

/* A stratum's sample is its first and last file, and on average one in MAX_SAMPLING_INTERVAL or
 * MIN_SAMPLE_COUNT of the others, whichever is more. */
enum { MAX_SAMPLING_INTERVAL = 64, MIN_SAMPLE_COUNT = 4 };

enum file_state { SELECTED, SKIPPED, VISITED };

struct selection {
    struct sm_dataset *dataset;
    int (*open_file)(void *context, size_t number, struct sm_error *err);
    void *context;
    enum file_state *states; /* by file number */
};

/* A file without a size is opened, which reports the cause. */
static int find_size(void *context, size_t number, struct sm_error *)
{
    const struct selection *selection = context;
    struct sm_source *source = &selection->dataset->files.items[number]->source;

    selection->states[number] = sm_source_find_size(source) ? SKIPPED : SELECTED;
    return 0;
}

static int open_if_selected(void *context, size_t number, struct sm_error *err)
{
    const struct selection *selection = context;

    if (selection->states[number] != SELECTED)
        return 0;
    selection->states[number] = VISITED;
    return selection->open_file(selection->context, number, err);
}

static void select_file(struct selection *selection, const struct sm_file *file)
{
    if (selection->states[file->number] == SKIPPED)
        selection->states[file->number] = SELECTED;
}

/* A hash of the path is repeatable, and cannot fall into step with a period in the listing. */
static void select_sample(struct selection *selection, const struct sm_keyed_file *stratum,
                          size_t size)
{
    size_t interval = MIN(MAX(size / MIN_SAMPLE_COUNT, 1), MAX_SAMPLING_INTERVAL);

    for (size_t i = 0; i < size; i++)
        if (i == 0 || i == size - 1 ||
            sm_hash_string(0, stratum[i].file->source.path) % interval == 0)
            select_file(selection, stratum[i].file);
}

static bool is_sample_uniform(const struct selection *selection,
                              const struct sm_keyed_file *stratum, size_t size)
{
    uint64_t (*classify_file)(const struct sm_file *) = selection->dataset->options->classify_file;

    for (size_t i = 0; i < size; i++) {
        const struct sm_file *file = stratum[i].file;

        if (selection->states[file->number] == VISITED &&
            (!file->format || file->error || classify_file(file) != classify_file(stratum->file)))
            return false;
    }
    return true;
}

/* Assigns each skipped file of a stratum to the sampled file before it, and takes its path. */
static int assign_representatives(struct selection *selection, const struct sm_keyed_file *stratum,
                                  size_t size, struct sm_error *err)
{
    struct sm_file *representative = stratum->file;

    for (size_t i = 1; i < size; i++) {
        struct sm_file *file = stratum[i].file;

        if (selection->states[file->number] == VISITED) {
            representative = file;
            continue;
        }
        if (SM_PUSH(selection->dataset->represented, err,
                    (struct sm_represented_file){file->source.path, representative}) < 0)
            return -1;
        file->source.path = nullptr;
        representative->represented_count++;
        representative->represented_size += file->source.identity.size;
    }
    return 0;
}

int sm_dataset_open_representatives(struct sm_dataset *dataset,
                                    int (*open_file)(void *context, size_t number,
                                                     struct sm_error *err),
                                    void *context, struct sm_error *err)
{
    size_t count = dataset->files.count;

    if (count <= SM_MAX_UNSTRATIFIED_FILES)
        return sm_dataset_for_each_file(dataset, open_file, context, err);
    SM_AUTO_FREE enum file_state *states = sm_new(count, sizeof *states, err);
    SM_AUTO_FREE struct sm_keyed_file *members = sm_new(count, sizeof *members, err);
    struct selection selection = {dataset, open_file, context, states};

    if (!states || !members || sm_dataset_for_each_file(dataset, find_size, &selection, err) < 0)
        return -1;
    for (size_t i = 0; i < count; i++)
        members[i].file = dataset->files.items[i];
    size_t stratified_count = sm_form_strata(members, count);

    for (size_t i = stratified_count; i < count; i++)
        select_file(&selection, members[i].file);
    for (size_t first = 0, size = 0; first < stratified_count; first += size) {
        size = sm_measure_stratum(members + first, stratified_count - first);
        select_sample(&selection, members + first, size);
    }
    if (sm_dataset_for_each_file(dataset, open_if_selected, &selection, err) < 0)
        return -1;

    for (size_t first = 0, size = 0; first < stratified_count; first += size) {
        size = sm_measure_stratum(members + first, stratified_count - first);
        if (!is_sample_uniform(&selection, members + first, size))
            for (size_t i = first; i < first + size; i++)
                select_file(&selection, members[i].file);
        else if (assign_representatives(&selection, members + first, size, err) < 0)
            return -1;
    }
    return sm_dataset_for_each_file(dataset, open_if_selected, &selection, err);
}
