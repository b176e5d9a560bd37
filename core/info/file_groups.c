#include "info/file_groups.h"

#include "base/hash.h"
#include "base/parallel.h"
#include "base/sorted_strings.h"
#include "dataset/strata.h"
#include "format/builtin_hooks.h"
#include "format/common/field_accessor.h"
#include "format/common/string_util.h"
#include "format/csv/dialect.h"
#include "info/previewers.h"

#include <ctype.h>

enum {
    /* This many JSON files are probed, and then as many whose names start a new series. */
    MAX_JSON_PROBES = 128,
    JSON_PROBE_SIZE = 64 << 10,
    NAME_SET_WORDS = 16,
};

/* A JSON file has no header, so it is compared by the member names of its first records. */
struct json_probe {
    struct sm_file *file;
    uint64_t series;                /* from sm_hash_series */
    uint64_t names[NAME_SET_WORDS]; /* a bit for the hash of each */
    size_t cluster;                 /* the index of the first probe that is similar */
};

typedef SM_ARRAY(struct json_probe) json_probe_list;

static bool has_json_records(const struct sm_file *file)
{
    return file->format->fields == &sm_json_fields && file->has_body && !file->layout.whole;
}

/* Returns the last of the first `count` `probes` that is of `series`, or null. */
static const struct json_probe *find_probe(const struct json_probe *probes, size_t count,
                                           uint64_t series)
{
    while (count--)
        if (probes[count].series == series)
            return &probes[count];
    return nullptr;
}

/* A file that cannot be read has no names; its error is reported if it is sampled. */
static int probe_json_file(void *probes, size_t index, struct sm_error *err)
{
    struct json_probe *probe = (struct json_probe *)probes + index;
    SM_CLEANUP(sm_preview_free) struct sm_preview preview = SM_PREVIEW_INIT;

    (void)!sm_preview_file(&preview, probe->file, probe->file->source.identity.size,
                           JSON_PROBE_SIZE, err);
    for (size_t i = 0; i < preview.columns.count; i++) {
        struct sm_bytes name = preview.columns.items[i].name;
        uint64_t hash = XXH3_64bits(name.data, name.size);

        probe->names[hash / 64 % NAME_SET_WORDS] |= UINT64_C(1) << hash % 64;
    }
    return 0;
}

/* Whether more than half of the names of either file are in both. */
static bool have_similar_names(const struct json_probe *a, const struct json_probe *b)
{
    int shared_count = 0;
    int total_count = 0;

    for (size_t i = 0; i < NAME_SET_WORDS; i++) {
        shared_count += __builtin_popcountll(a->names[i] & b->names[i]);
        total_count += __builtin_popcountll(a->names[i] | b->names[i]);
    }
    return 2 * shared_count > total_count || total_count == 0;
}

static int probe_json_files(const struct sm_dataset *dataset, json_probe_list *probes,
                            struct sm_error *err)
{
    for (size_t i = 0; i < dataset->files.count && probes->count < (size_t)2 * MAX_JSON_PROBES;
         i++) {
        struct sm_file *file = dataset->files.items[i];

        if (!has_json_records(file))
            continue;
        uint64_t series = sm_hash_series(file->source.path);
        if ((probes->count < MAX_JSON_PROBES ||
             !find_probe(probes->items, probes->count, series)) &&
            SM_PUSH(*probes, err, (struct json_probe){.file = file, .series = series}) < 0)
            return -1;
    }
    if (probes->count < 2)
        return 0;
    if (sm_parallel_for(sm_get_sampling_thread_count(probes->items->file), probes->count,
                        probe_json_file, probes->items, err) < 0)
        return -1;
    for (struct json_probe *probe = probes->items; probe < probes->items + probes->count; probe++) {
        while (!have_similar_names(probe, &probes->items[probe->cluster]))
            probe->cluster++;
        if (&probes->items[probe->cluster] != probe)
            probe->cluster = probes->items[probe->cluster].cluster;
    }
    return 0;
}

/* Returns what files must share besides their format: the part of the header that names columns, or
 * a digest of their schema. Dates and command lines in a header are left out. */
static uint64_t hash_columns(const struct sm_file *file)
{
    const struct sm_builtin_hooks *hooks = sm_get_builtin_hooks(file->format->name);
    struct sm_bytes columns = sm_find_column_line(file);
    uint64_t seed = hooks->has_columns ? file->layout.schema : 0;

    if (hooks->has_columns || hooks->has_record_path)
        columns = sm_file_get_columns(file);
    if (hooks->is_delimited && file->layout.lacks_header)
        seed += sm_csv_get_dialect(file->keyed.options, &file->layout).width;
    /* Only their extensions tell a README from a log. Rotated logs end in numbers. */
    if ((file->layout.whole || strcmp(file->format->name, "text") == 0) && *file->extension &&
        !isdigit((unsigned char)file->extension[1]))
        columns = sm_bytes_of(file->extension);
    return XXH3_64bits_withSeed(columns.data, columns.size, seed);
}

uint64_t sm_info_classify_file(const struct sm_file *file)
{
    if (file->is_empty && !file->error)
        return 0;
    uint64_t words[] = {(uintptr_t)file->format, (uintptr_t)file->layout.whole_reason,
                        file->layout.dialect & ~file->format->incidental_bits,
                        file->error ? 1 : hash_columns(file)};

    return sm_hash_string(XXH3_64bits(words, sizeof words),
                          file->stream.codec ? file->stream.codec->name : nullptr);
}

static int compare_groups(const void *left, const void *right)
{
    const struct sm_info_group *a = left;
    const struct sm_info_group *b = right;

    if (a->stored_size.value != b->stored_size.value)
        return a->stored_size.value > b->stored_size.value ? -1 : 1;
    return a->files[0]->number < b->files[0]->number ? -1 : 1;
}

/* A JSON file that was not probed joins the last one of its series that was, or else the last of
 * all. */
static int compute_keys(const struct sm_dataset *dataset, struct sm_keyed_file *keyed,
                        struct sm_error *err)
{
    SM_AUTO_FREE json_probe_list probes = {};

    if (probe_json_files(dataset, &probes, err) < 0)
        return -1;
    for (size_t i = 0, next_probe = 0, last_cluster = 0; i < dataset->files.count; i++) {
        struct sm_file *file = dataset->files.items[i];

        keyed[i] = (struct sm_keyed_file){sm_info_classify_file(file), file};
        if (!has_json_records(file))
            continue;
        if (next_probe < probes.count && probes.items[next_probe].file == file)
            last_cluster = probes.items[next_probe++].cluster;
        const struct json_probe *probe =
            find_probe(probes.items, next_probe, sm_hash_series(file->source.path));

        keyed[i].key += probe ? probe->cluster : last_cluster;
    }
    return 0;
}

/* `group_indexes` has the index in groups->list of each opened file, by its number. */
static int add_represented_paths(struct sm_info_groups *groups, const struct sm_dataset *dataset,
                                 const size_t *group_indexes, struct sm_error *err)
{
    for (size_t i = 0; i < dataset->represented.count; i++) {
        const struct sm_represented_file *file = &dataset->represented.items[i];
        struct sm_info_group *group =
            &groups->list.items[group_indexes[file->representative->number]];

        if (SM_PUSH(group->paths, err, file->path) < 0)
            return -1;
    }
    for (size_t i = 0; i < groups->list.count; i++) {
        struct sm_info_group *group = &groups->list.items[i];

        if (group->paths.count > group->file_count)
            SM_SORT(group->paths, sm_compare_string_pointers);
    }
    return 0;
}

int sm_info_groups_init(struct sm_info_groups *groups, const struct sm_dataset *dataset,
                        struct sm_error *err)
{
    size_t count = dataset->files.count;
    SM_AUTO_FREE struct sm_keyed_file *keyed = sm_new(count + 1, sizeof *keyed, err);
    SM_AUTO_FREE size_t *group_indexes = sm_new(count, sizeof *group_indexes, err);

    groups->files = (struct sm_file **)sm_new(count + 1, sizeof(struct sm_file *), err);
    if (!keyed || !group_indexes || !groups->files || compute_keys(dataset, keyed, err) < 0)
        return -1;
    sm_sort_keyed_files(keyed, count);
    for (size_t i = 0; i < count; i++) {
        if ((i == 0 || keyed[i].key != keyed[i - 1].key) &&
            SM_PUSH(
                groups->list, err,
                (struct sm_info_group){.files = groups->files + i, .preview = SM_PREVIEW_INIT}) < 0)
            return -1;
        struct sm_info_group *group = &groups->list.items[groups->list.count - 1];
        struct sm_file *file = groups->files[i] = keyed[i].file;

        group_indexes[file->number] = groups->list.count - 1;
        group->file_count++;
        group->stored_size.value += file->source.identity.size + file->represented_size;
        if (SM_PUSH(group->paths, err, file->source.path) < 0)
            return -1;
    }
    if (add_represented_paths(groups, dataset, group_indexes, err) < 0)
        return -1;
    SM_SORT(groups->list, compare_groups);
    return 0;
}

void sm_info_groups_free(struct sm_info_groups *groups)
{
    for (size_t i = 0; i < groups->list.count; i++) {
        sm_preview_free(&groups->list.items[i].preview);
        free(groups->list.items[i].error);
        free((void *)groups->list.items[i].paths.items);
    }
    free(groups->list.items);
    free((void *)groups->files);
}
