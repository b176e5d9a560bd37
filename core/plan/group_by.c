#include "plan/group_by.h"

#include "format/common/field_accessor.h"

enum { MAX_FILE_SAMPLE = 1000, MAX_TOTAL_SAMPLE = 10000 };

int sm_grouping_read(struct sm_grouping *grouping, const struct sm_settings *settings,
                     struct sm_error *err)
{
    const char *text = settings->group_by;

    *grouping = (struct sm_grouping){.is_off = text && strcmp(text, "none") == 0,
                                     .ignores_overlap = sm_is_copying(settings)};
    if (!text || grouping->is_off)
        return 0;
    grouping->key = sm_key_compile("--group-by", text, err);
    return grouping->key ? 0 : -1;
}

static bool has_sparse_fields(const struct sm_file *file)
{
    return file->format->fields && file->format->fields->has_sparse_fields;
}

int sm_dataset_check_key(const struct sm_dataset *dataset, struct sm_key *key, const char *option,
                         const char *text, struct sm_error *err)
{
    [[gnu::cleanup(sm_grouper_free)]] struct sm_grouper grouper = {
        .grouping = &(struct sm_grouping){.key = key}};
    bool is_found = false;
    uint64_t sampled = 0;
    int result = 0;

    for (size_t i = 0; key && result >= 0 && i < sm_get_row_count(dataset); i++) {
        struct sm_file *file = sm_get_row(dataset, i).files[0];

        if (!sm_file_is_grouped(file, grouper.grouping))
            continue;
        /* A sparse field is sought to the end of the input, which a pipe has not reached. */
        bool is_sparse = has_sparse_fields(file);
        uint64_t max_records = is_sparse                    ? (dataset->remainder ? 0 : UINT64_MAX)
                               : sampled < MAX_TOTAL_SAMPLE ? MAX_FILE_SAMPLE
                                                            : 0;

        result = sm_group_sample(&grouper, file, is_found ? 0 : max_records, &sampled, err);
        is_found |= result > 0;
    }
    if (result >= 0 && sampled && !is_found)
        return sm_fail(err, EINVAL, "%s '%s': none of the first %" PRIu64 " records has that key",
                       option, SM_ESCAPED(text), sampled);
    return MIN(result, 0);
}

int sm_check_key_in_pipe_copy(const struct sm_dataset *copy, const char *text, struct sm_error *err)
{
    if (!text || !copy->files.count || !has_sparse_fields(copy->files.items[0]))
        return 0;
    struct sm_key *key = sm_key_compile("--key", text, err);
    int result = key ? sm_dataset_check_key(copy, key, "--key", text, err) : -1;

    sm_key_free(key);
    return result;
}
