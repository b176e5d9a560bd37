#include "dataset/hive_partitions.h"

#include "format/builtin_hooks.h"
#include "listing/hive_path.h"

/* Extensions of table formats that are not split. */
static const char table_extensions[] = ".orc .arrow .arrows .feather .ipc .parquet";

static bool is_table(const struct sm_file *file)
{
    if (sm_get_builtin_hooks(file->format->name)->has_columns)
        return true;
    return file->layout.whole && sm_match_extension(sm_bytes_of(file->extension), table_extensions);
}

/* Returns the size of the directory path that all inputs have in common. */
static size_t measure_common_root(const struct sm_dataset *dataset)
{
    const char *first_path = dataset->files.items[0]->source.path;
    size_t root_size = SIZE_MAX;

    for (size_t i = 0; i < dataset->files.count; i++) {
        const struct sm_file *file = dataset->files.items[i];

        root_size = MIN(root_size, file->input_size);
        while (root_size && (first_path[root_size - 1] != '/' ||
                             strncmp(first_path, file->source.path, root_size) != 0))
            root_size--;
    }
    return root_size;
}

int sm_dataset_assign_partitions(struct sm_dataset *dataset, struct sm_error *err)
{
    const struct sm_settings *settings = &dataset->settings;
    [[gnu::cleanup(sm_buffer_free)]] struct sm_buffer buffer = {};
    struct sm_bytes last_directory = {};
    struct sm_bytes partition = {};

    if (!settings->rules.reads_hive_partitions || settings->listing.drop_partitions ||
        !dataset->files.count)
        return 0;
    size_t root_size = measure_common_root(dataset);
    for (size_t i = 0; i < dataset->files.count; i++) {
        struct sm_file *file = dataset->files.items[i];
        const char *path = file->source.path;
        struct sm_bytes directory = {path, (size_t)(basename(path) - path)};

        if (!memchr(directory.data, '=', directory.size) || !is_table(file))
            continue;
        if (!sm_bytes_equal(directory, last_directory)) {
            last_directory = directory;
            sm_extract_partition(directory, root_size, &buffer);
            partition = sm_buffer_get_bytes(&buffer);
            if (sm_buffer_check(&buffer, err) < 0 ||
                sm_string_pool_intern(&dataset->pool, &partition, err) < 0)
                return -1;
        }
        if (partition.size) {
            file->partition = partition.data;
            dataset->is_partitioned = true;
        }
    }
    return 0;
}
