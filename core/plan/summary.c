#include "plan/summary.h"

#include "base/sorted_strings.h"
#include "dataset/sample.h"
#include "format/builtin_hooks.h"
#include "partition/partition.h"
#include "plan/streamed.h"

static void add_kinds(const struct sm_totals *totals, struct sm_buffer *out)
{
    for (size_t i = 0; i < totals->kind_count; i++) {
        const struct sm_file *file = totals->kinds[i];

        sm_buffer_printf(out, "%s%s", i ? ", " : " (", SM_ESCAPED(file->format->name));
        if (file->stream.codec)
            sm_buffer_printf(out, " in %s", file->stream.codec->name);
    }
    sm_buffer_printf(out, "%s", totals->kind_count ? ")" : "");
}

static void add_header(const struct sm_file *file, struct sm_buffer *out)
{
    struct sm_bytes columns = sm_file_get_columns(file);
    char start[64] = "";
    char shown[56];
    size_t size = 0;

    /* Dropping NULs keeps UTF-16 legible. */
    for (size_t k = 0; k < columns.size && size + 1 < sizeof start; k++)
        if (columns.data[k])
            start[size++] = columns.data[k];
    sm_buffer_printf(out, "; header \"%s\"", sm_escape(shown, sizeof shown, start));
}

/* Names the metadata, such as XML elements, that every split of the first such file repeats. */
static void add_metadata(const struct sm_dataset *dataset, struct sm_buffer *out)
{
    [[gnu::cleanup(sm_buffer_free)]] struct sm_buffer names = {};

    for (size_t kind = 0; kind < dataset->totals.kind_count; kind++) {
        const struct sm_format *format = dataset->totals.kinds[kind]->format;
        auto list_metadata = sm_get_builtin_hooks(format->name)->list_metadata;

        for (size_t i = 0; list_metadata && !names.size && i < dataset->files.count; i++)
            if (dataset->files.items[i]->format == format)
                list_metadata(dataset->files.items[i]->preamble, &names);
    }
    if (names.size)
        sm_buffer_printf(out, "; header %.*s", (int)names.size, names.data);
    out->failed |= names.failed;
}

static void add_headerless(const struct sm_dataset *dataset, struct sm_buffer *out)
{
    size_t count = dataset->totals.headerless_count;
    if (count)
        sm_buffer_printf(out, "; no header");
    if (count && count < dataset->files.count)
        sm_buffer_printf(out, " in %zu file%s", count, count == 1 ? "" : "s");
}

/* Names the first unsplittable file that is large enough for several splits to be expected. */
static void add_unsplittable(const struct sm_plan *plan, struct sm_buffer *out)
{
    const struct sm_settings *settings = &plan->settings;
    const struct sm_dataset *dataset = plan->dataset;
    bool is_by_size = sm_is_split_by_size(settings);
    size_t count = 0;
    uint64_t notable_size = MIN(settings->split_size, 4 * SM_MIB);

    if (settings->whole_files || dataset->totals.largest_size < notable_size)
        return;
    for (size_t i = 0; i < dataset->files.count; i++) {
        const struct sm_file_summary *summary = &dataset->summaries[i];
        uint64_t size =
            sm_get_stored_size(dataset, sm_get_row_index(dataset, i), sm_get_column(dataset, i));

        if (summary->is_cut_by_size ||
            (summary->is_whole ? size < notable_size
                               : !is_by_size || size <= settings->split_size) ||
            count++)
            continue;
        const struct sm_file *file = dataset->files.items[i];
        sm_buffer_printf(out, "; %s stays whole, as ", SM_ESCAPED(file->source.path));
        sm_file_add_unsplit_reason(file, out);
    }
    if (count > 1)
        sm_buffer_printf(out, ", and so do%s %zu more", count == 2 ? "es" : "", count - 1);
}

static void add_wide_groups(const struct sm_plan *plan, struct sm_buffer *out)
{
    const struct sm_file *file = plan->dataset->totals.grouped_file;

    if (file && !plan->grouping.key && !plan->grouping.is_off &&
        !(file->layout.track_overlap && plan->grouping.ignores_overlap))
        sm_buffer_printf(out, "; %s %s (see --group-by)", SM_ESCAPED(file->source.path),
                         file->layout.key_reason);
}

/* Counts the distinct values of {#name} among paired files. */
static void add_samples(const struct sm_dataset *dataset, struct sm_buffer *out)
{
    size_t row_count = sm_get_row_count(dataset);
    SM_AUTO_FREE const char **names = (const char **)calloc(row_count + 1, sizeof *names);
    size_t count = 0;

    if (!names) {
        out->failed = true;
        return;
    }
    for (size_t row = 0; row < row_count; row++)
        names[row] = sm_get_row(dataset, row).files[0]->name;
    qsort((void *)names, row_count, sizeof *names, sm_compare_string_pointers);
    for (size_t row = 0; row < row_count; row++)
        count += !row || strcmp(names[row - 1], names[row]) != 0;
    sm_buffer_printf(out, "; %zu sample%s", count, count == 1 ? "" : "s");
}

static bool has_row_groups(const struct sm_totals *totals)
{
    for (size_t i = 0; i < totals->kind_count; i++)
        if (totals->kinds[i]->format->has_contents)
            return true;
    return false;
}

static uint64_t get_max_row_count(const struct sm_file *file)
{
    uint64_t row_count = 0;

    for (size_t i = 0; i < file->row_groups.count; i++)
        row_count = MAX(row_count, file->row_groups.items[i].records);
    return row_count;
}

static const struct sm_file *find_oversized_file(const struct sm_plan *plan)
{
    for (size_t i = 0; i < plan->dataset->files.count; i++)
        if (get_max_row_count(plan->dataset->files.items[i]) > plan->settings.records)
            return plan->dataset->files.items[i];
    return nullptr;
}

/* Returns a file with row groups that has a piece in a split of size 0, or null. */
static const struct sm_file *find_file_of_empty_split(const struct sm_plan *plan)
{
    for (size_t position = 0; position < plan->split_count; position++) {
        struct sm_split split = sm_plan_get_split(plan, position);
        const struct sm_file *file = nullptr;
        bool is_empty = true;

        for (size_t i = 0; i < split.piece_count && is_empty; i++) {
            struct sm_piece piece = sm_split_get_piece(&split, i);

            is_empty = !piece.length;
            file = piece.file->row_groups.count ? piece.file : file;
        }
        if (is_empty && file)
            return file;
    }
    return nullptr;
}

/* Explains why splits are empty or exceed -l, if row groups are the cause. */
static void add_row_groups(const struct sm_plan *plan, struct sm_buffer *out)
{
    if (!has_row_groups(&plan->dataset->totals))
        return;

    bool limits_records = plan->settings.records > 0;
    const struct sm_file *file =
        limits_records ? find_oversized_file(plan) : find_file_of_empty_split(plan);
    if (!file)
        return;

    bool is_plural = file->row_groups.count > 1;
    sm_buffer_printf(out,
                     "; %s has %zu row group%s %" PRIu64 " rows, and a row group is never cut, so "
                     "some splits %s (rewrite it with smaller row groups)",
                     SM_ESCAPED(file->source.path), file->row_groups.count,
                     is_plural ? "s of up to" : " of", get_max_row_count(file),
                     limits_records ? "exceed -l" : "are empty");
}

static void add_sample(const struct sm_plan *plan, struct sm_buffer *out)
{
    const struct sm_sample *sample = plan->dataset->sample;

    if (plan->defers_sample)
        sm_buffer_printf(out, "; sampling %s", plan->settings.sample.text);
    else
        sm_buffer_printf(out, "; sampled %" PRIu64 " of %" PRIu64 " records",
                         sample->counts.sampled, sample->counts.input);
    if (sm_sample_get_spilled_size(sample))
        sm_buffer_printf(out, ", which exceed --memory and take %s in a scratch file",
                         SM_READABLE_SIZE(sm_sample_get_spilled_size(sample)));
}

void sm_plan_summarize(const struct sm_plan *plan, struct sm_buffer *out)
{
    size_t hidden_count = plan->dataset->hidden_count;

    if (plan->segmenter)
        sm_buffer_printf(out, "1 pipe");
    else
        sm_buffer_printf(out, "%zu file%s, %s", plan->dataset->files.count,
                         plan->dataset->files.count == 1 ? "" : "s",
                         SM_READABLE_SIZE(sm_dataset_get_size(plan->dataset)));
    add_kinds(&plan->dataset->totals, out);
    if (plan->dataset->mate_count > 1)
        add_samples(plan->dataset, out);
    if (plan->dataset->totals.header_file)
        add_header(plan->dataset->totals.header_file, out);
    add_metadata(plan->dataset, out);
    add_headerless(plan->dataset, out);
    if (plan->dataset->is_partitioned)
        sm_buffer_printf(out, "; Hive partitions (see --drop-partitions)");
    add_wide_groups(plan, out);
    add_row_groups(plan, out);
    if (plan->dataset->sample)
        add_sample(plan, out);
    sm_reordering_summarize(plan->reordering, &plan->settings,
                            plan->split_count != plan->split_total, out);
    if (plan->divided == plan->dataset)
        add_unsplittable(plan, out);
    if (hidden_count)
        sm_buffer_printf(out, "; skipped %zu name%s starting with _ or . (see --hidden)",
                         hidden_count, hidden_count == 1 ? "" : "s");
    sm_buffer_printf(out, "; %s", sm_plan_is_streamed(plan) ? "streaming" : "");
    if (sm_plan_is_streamed(plan))
        return;
    if (plan->split_count != plan->split_total)
        sm_buffer_printf(out, "%zu of ", plan->split_count);
    sm_buffer_printf(out, "%zu split%s", plan->split_total, plan->split_total == 1 ? "" : "s");
    if (plan->directories.count)
        sm_buffer_printf(out, " in %zu director%s", plan->directories.count,
                         plan->directories.count == 1 ? "y" : "ies");
}
