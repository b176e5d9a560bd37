#include "partition/validate.h"

#include "boundary/gene_regions.h"
#include "boundary/header_text.h"
#include "boundary/key_group.h"
#include "dataset/pairing.h"
#include "partition/partitioner.h"

struct sm_file *const *sm_find_header_sources(const struct sm_dataset *dataset)
{
    struct sm_file *const *sources = dataset->files.items;

    for (size_t row = 0; row < sm_get_row_count(dataset) && !sources[0]->has_body; row++)
        if (sources[0]->is_empty || sm_get_row(dataset, row).files[0]->has_body)
            sources = sm_get_row(dataset, row).files;
    return sources;
}

static int check_file(const struct sm_file *file, const char *option, const char *participle,
                      struct sm_error *err)
{
    if (sm_file_check_error(file, err) < 0)
        return -1;
    if (file->is_empty)
        return 0;
    if (file->layout.whole)
        return sm_fail_in(err, ENOTSUP, file->source.path, "it cannot be %s, as %s; leave %s out%s",
                          participle, sm_file_get_unsplittable_reason(file), option,
                          file->layout.binary ? "" : ", or name its --format");
    if (!file->traits.can_reorder)
        return sm_fail_in(err, ENOTSUP, file->source.path,
                          "format %s cannot be %s, as its records are stored in blocks; "
                          "leave %s out, or convert the file to text",
                          file->format->name, participle, option);
    return 0;
}

/* Fails unless `option` can take each group of `dataset` by itself. */
static int check_files(const struct sm_dataset *dataset, const struct sm_settings *settings,
                       const char *option, const char *participle, struct sm_error *err)
{
    struct sm_file *const *files = dataset->files.items;

    if (!dataset->files.count)
        return sm_fail(err, ENOENT, "the input has no files to divide");
    for (size_t i = 0; i < dataset->files.count; i++)
        if (check_file(files[i], option, participle, err) < 0 ||
            (!settings->group_by && sm_check_genes_are_contiguous(files[i], option, err) < 0))
            return -1;
    return 0;
}

int sm_sample_validate(struct sm_dataset *dataset, struct sm_error *err)
{
    if (check_files(dataset, &dataset->settings, "--sample", "sampled", err) < 0)
        return -1;
    return sm_dataset_check_mates(dataset, 1, err);
}

static bool can_share_header(const struct sm_file *header_source, const struct sm_file *file)
{
    return file == header_source || file->is_empty || header_source->is_empty ||
           sm_files_are_compatible(header_source, file);
}

static void append_header_difference(const struct sm_file *a, const struct sm_file *b,
                                     struct sm_buffer *out)
{
    enum { EXCERPT_SIZE = 60 };
    struct sm_bytes headers[] = {sm_file_get_columns(a), sm_file_get_columns(b)};
    struct sm_bytes lines[2];

    do {
        lines[0] = sm_take_header_line(a->format, &headers[0]);
        lines[1] = sm_take_header_line(b->format, &headers[1]);
    } while (lines[0].size && sm_bytes_equal(lines[0], lines[1]));
    sm_buffer_printf(out, "their headers differ");
    if (!lines[0].size && !lines[1].size)
        return;
    size_t start = sm_find_excerpt_start(lines[0], lines[1], EXCERPT_SIZE / 2);
    sm_buffer_printf(out, ": the first has ");
    sm_append_excerpt(lines[0], start, EXCERPT_SIZE, '\'', out);
    sm_buffer_printf(out, " and the second ");
    sm_append_excerpt(lines[1], start, EXCERPT_SIZE, '\'', out);
}

static int fail_incompatible(const struct sm_file *a, const struct sm_file *b, const char *option,
                             struct sm_error *err)
{
    const char *remedy = "name only files of one kind, or select them with --include";
    [[gnu::cleanup(sm_buffer_free)]] struct sm_buffer reason = {};

    if (a->format != b->format) {
        sm_buffer_printf(&reason, "their formats differ: %s and %s", a->format->name,
                         b->format->name);
    } else if (!sm_files_have_same_dialect(a, b)) {
        sm_buffer_printf(&reason, "their separators, encodings or line terminators differ");
    } else if (a->layout.schema != b->layout.schema) {
        sm_buffer_printf(&reason, "their schemas or quoting differ");
    } else if (sm_file_is_uncombinable(a) || sm_file_is_uncombinable(b)) {
        sm_buffer_printf(&reason, "one has more than its records, such as a ##FASTA section");
        remedy = "reorder one file at a time";
    } else {
        append_header_difference(a, b, &reason);
    }
    if (sm_buffer_check(&reason, err) < 0)
        return -1;
    return sm_fail(err, ENOTSUP, "%s would mix the records of %s and %s, but %s; %s", option,
                   SM_ESCAPED(a->source.path), SM_ESCAPED(b->source.path), reason.data, remedy);
}

int sm_check_key_in_each_file(const struct sm_dataset *dataset, const struct sm_settings *settings,
                              const struct sm_key *key, struct sm_error *err)
{
    SM_CLEANUP(sm_grouper_free)
    struct sm_grouper grouper = {.grouping = &(struct sm_grouping){.key = (struct sm_key *)key}};

    /* A regular expression may well match nothing in one log of many. Of a pipe, only the first
     * bytes have arrived. */
    if (!key || !settings->key || !settings->rules.validates_keys || dataset->remainder ||
        (settings->key[0] == '~' && !settings->weights.count))
        return 0;
    for (size_t i = 0; i < sm_get_row_count(dataset); i++) {
        struct sm_file *file = sm_get_row(dataset, i).files[0];
        uint64_t record_count = 0;
        int is_found = sm_file_is_grouped(file, grouper.grouping)
                           ? sm_group_sample(&grouper, file, UINT64_MAX, &record_count, err)
                           : 0;

        if (is_found < 0)
            return -1;
        if (!is_found && record_count)
            return sm_fail_in(err, ENOTSUP, file->source.path,
                              "none of its %" PRIu64 " records has --key '%s', so all would go "
                              "to one split; add that field to them, or leave the file out",
                              record_count, SM_ESCAPED(settings->key));
    }
    return 0;
}

int sm_reorder_validate(struct sm_dataset *dataset, const struct sm_settings *settings,
                        struct sm_error *err)
{
    struct sm_file *const *files = dataset->files.items;
    const char *option = sm_partitioner_next(settings, nullptr)->option;

    if (settings->weights.count == 1 && settings->rules.validates_keys)
        return sm_fail(err, EINVAL,
                       "--weights has one weight, so its one split would get every record; give a "
                       "weight for each split, as in --weights 1,99, and --only 0 for the first");
    if (check_files(dataset, settings, option, "reordered", err) < 0)
        return -1;

    struct sm_file *const *header_sources = sm_find_header_sources(dataset);
    for (size_t i = 0; i < dataset->files.count; i++) {
        const struct sm_file *header_source = header_sources[sm_get_column(dataset, i)];

        if (!can_share_header(header_source, files[i]))
            return fail_incompatible(header_source, files[i], option, err);
    }
    if (dataset->mate_count > 1 && sm_get_row_count(dataset) > 1 && !settings->combine)
        return sm_fail(err, ENOTSUP,
                       "%s would mix the reads of %s and %s, which are of different samples; give "
                       "--combine to allow that, or take one sample at a time",
                       option, SM_ESCAPED(files[0]->source.path),
                       SM_ESCAPED(sm_get_row(dataset, 1).files[0]->source.path));
    return sm_dataset_check_mates(dataset, 1, err);
}
