/* Adds, drops and frees the files of a dataset. */
#include "dataset/dataset.h"

int sm_dataset_push_file(struct sm_dataset *dataset, struct sm_file *file, struct sm_error *err)
{
    if (!file)
        return -1;
    file->number = dataset->files.count;
    if (SM_PUSH(dataset->files, err, file) == 0)
        return 0;
    sm_file_free(file);
    return -1;
}

void sm_dataset_free_files(struct sm_dataset *dataset)
{
    for (size_t i = 0; i < dataset->files.count; i++)
        sm_file_free(dataset->files.items[i]);
    free(dataset->files.items);
    free(dataset->summaries);
    dataset->files = (typeof(dataset->files)){};
    dataset->summaries = nullptr;
}

struct sm_file *sm_dataset_add_file(struct sm_dataset *dataset, struct sm_listing_entry *names,
                                    struct sm_error *err)
{
    struct sm_file *file = sm_new(1, sizeof *file, err);

    if (sm_dataset_push_file(dataset, file, err) < 0) {
        sm_listing_entry_free(names);
        return nullptr;
    }
    file->input_size = names->input_size;
    sm_listing_entry_to_source(names, &file->source);
    return file;
}

void sm_dataset_drop_files(struct sm_dataset *dataset,
                           bool (*is_excluded)(const struct sm_file *file))
{
    size_t kept = 0;

    for (size_t i = 0; i < dataset->files.count; i++) {
        struct sm_file *file = dataset->files.items[i];
        if (is_excluded(file)) {
            sm_file_free(file);
        } else {
            file->number = kept;
            dataset->files.items[kept++] = file;
        }
    }
    dataset->files.count = kept;
}
