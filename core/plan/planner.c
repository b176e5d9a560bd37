/* Forms file groups, counts their records if the mode requires it, and divides each group. */
#include "plan/planner.h"

#include "base/parallel.h"
#include "boundary/gene_regions.h"
#include "boundary/header_text.h"
#include "boundary/record_count.h"
#include "boundary/record_index.h"
#include "dataset/pairing.h"
#include "format/schema_difference.h"
#include "plan/by_records.h"
#include "plan/group_by.h"

enum { GROUPS_PER_BATCH = 1024 };

/* Estimates that affect only speed. */
enum { LIKELY_RATIO = 8, LIKELY_RECORD_SIZE = 128 };

static bool is_whole(const struct sm_plan *plan, const struct sm_file_group *file_group)
{
    return sm_file_group_is_whole(plan->divided, file_group);
}

static struct sm_file *get_header_source(const struct sm_plan *plan,
                                         const struct sm_file_group *file_group)
{
    return sm_get_row(plan->divided, file_group->header_row).files[0];
}

static bool can_share_split(const struct sm_settings *settings,
                            const struct sm_file_summary *header_source,
                            const struct sm_file_summary *file)
{
    if (settings->per_file || sm_must_separate_samples(settings))
        return false;
    /* With -n, an empty file must not use up one of the N splits. */
    if (settings->splits && (file->is_empty || header_source->is_empty))
        return true;
    if (!(settings->combine || settings->splits) || file->is_whole || header_source->is_whole)
        return false;
    return file->is_empty || header_source->is_empty || file->is_like_previous;
}

/* A split that mixes coordinate-sorted files is unsorted, so -n mixes them only if it must. */
static bool must_separate_sorted(const struct sm_plan *plan, struct sm_file_row row)
{
    return !plan->settings.combine && plan->settings.splits >= plan->divided->files.count &&
           row.files[0]->layout.track_overlap;
}

/* Returns 1 if `row` joins the file group whose header comes from `head`, 0 if not, or -1. */
static int can_join_group(const struct sm_plan *plan, struct sm_file_row head,
                          struct sm_file_row row, struct sm_error *err)
{
    if (!can_share_split(&plan->settings, head.summaries, row.summaries))
        return 0;
    if (row.summaries->is_empty || head.summaries->is_empty)
        return 1;
    if (must_separate_sorted(plan, row) || must_separate_sorted(plan, head))
        return 0;
    if (!sm_may_have_gene_regions(head.files[0]))
        return 1;

    int has_sequences = sm_has_hidden_sequences(head.files[0], err);
    if (!has_sequences)
        has_sequences = sm_has_hidden_sequences(row.files[0], err);
    return has_sequences < 0 ? -1 : !has_sequences;
}

static void add_records(struct sm_file_group *file_group, struct sm_file *file)
{
    struct sm_boundary end = {.records = file->layout.whole && !file->is_empty};

    if (file->boundaries)
        (void)sm_record_index_get_end(file, &end);
    file_group->records += end.records;
    file_group->body_size += end.offset - MIN(end.offset, file->preamble.size);
}

static int find_file_groups(const struct sm_plan *plan, sm_file_group_list *file_groups,
                            struct sm_error *err)
{
    const struct sm_settings *settings = &plan->settings;
    size_t count = sm_get_row_count(plan->divided);

    /* Files share no splits in this mode, so one group of all rows is enough. */
    if (sm_is_split_by_size(settings) && !sm_can_pack_files(settings))
        return SM_PUSH(*file_groups, err, (struct sm_file_group){.end_row = count});
    for (size_t i = 0; i < count; i++) {
        struct sm_file_row row = sm_get_row(plan->divided, i);
        struct sm_file_group *last = i ? &file_groups->items[file_groups->count - 1] : nullptr;
        struct sm_file_row head = last ? sm_get_row(plan->divided, last->header_row) : row;
        int joins = last ? can_join_group(plan, head, row, err) : 0;

        if (joins < 0 ||
            (!joins && SM_PUSH(*file_groups, err, (struct sm_file_group){.first_row = i}) < 0))
            return -1;
        last = &file_groups->items[file_groups->count - 1];
        last->end_row = i + 1;
        if (!joins || (head.summaries->is_empty && !row.summaries->is_empty))
            last->header_row = i;
        if (sm_is_split_by_scan(settings))
            add_records(last, row.files[0]);
    }
    return 0;
}

/* Whether to count the records of `file` before dividing. -l and -C find split points while
 * scanning, with one thread per file group. Counting first is faster only if it can use more
 * threads and seeking back to a split point is cheap. */
static bool should_count_first(const struct sm_plan *plan, struct sm_file *file)
{
    const struct sm_settings *settings = &plan->settings;
    uint64_t size = file->source.identity.size;
    bool is_small = size <= file->io->unit_size;

    if (file->layout.whole)
        return false;
    if (settings->splits || sm_plan_get_mate_count(plan) > 1)
        return true;
    if (!settings->combine || plan->divided->files.count == 1)
        return !is_small && sm_file_counts_in_parts(file);

    uint64_t likely_split_size = settings->max_bytes + settings->records * LIKELY_RECORD_SIZE;
    return is_small || size * LIKELY_RATIO < likely_split_size ||
           !sm_stream_is_sequential(&file->stream);
}

static int count_files(struct sm_plan *plan, struct sm_error *err)
{
    SM_AUTO_FREE SM_ARRAY(struct sm_file *) to_count = {};

    for (size_t i = 0; i < plan->divided->files.count; i++) {
        struct sm_file *file = plan->divided->files.items[i];
        if (should_count_first(plan, file) && SM_PUSH(to_count, err, file) < 0)
            return -1;
    }
    return sm_count_records(to_count.items, to_count.count, false, err);
}

static void append_header_difference(const struct sm_file *a, const struct sm_file *b,
                                     struct sm_buffer *out)
{
    enum { CONTEXT_SIZE = 24, EXCERPT_SIZE = 71 };
    size_t start =
        sm_find_excerpt_start(sm_file_get_columns(a), sm_file_get_columns(b), CONTEXT_SIZE);

    sm_buffer_printf(out, "their headers differ: ");
    sm_append_excerpt(sm_file_get_columns(a), start, EXCERPT_SIZE, '"', out);
    sm_buffer_printf(out, " and ");
    sm_append_excerpt(sm_file_get_columns(b), start, EXCERPT_SIZE, '"', out);
}

/* Appends why `a` and `b` cannot share a split. */
static void append_difference(const struct sm_plan *plan, const struct sm_file *a,
                              const struct sm_file *b, struct sm_buffer *out)
{
    if (a->layout.whole || b->layout.whole)
        sm_buffer_printf(out, "a file that stays whole needs a split of its own");
    else if (a->format != b->format)
        sm_buffer_printf(out, "their formats differ: %s and %s", SM_ESCAPED(a->format->name),
                         SM_ESCAPED(b->format->name));
    else if (!sm_files_have_same_dialect(a, b))
        sm_buffer_printf(out, "their formats differ in encoding, separator, quoting or line ends");
    else if (a->layout.schema != b->layout.schema && a->layout.terminator.size)
        sm_buffer_printf(out, "their schemas or quoting differ");
    else if (a->layout.schema != b->layout.schema)
        sm_append_schema_difference(a->format, sm_formats_get_options(a->formats),
                                    sm_file_get_excerpt(a), sm_file_get_excerpt(b), out);
    else if (sm_file_is_uncombinable(a) || sm_file_is_uncombinable(b) ||
             (sm_may_have_gene_regions(a) && sm_files_are_compatible(a, b)))
        sm_buffer_printf(out,
                         "one has more than its records, such as a trailer or a ##FASTA section");
    else if (sm_must_separate_samples(&plan->settings))
        sm_buffer_printf(out, "they are of different samples, which only --combine mixes");
    else
        append_header_difference(a, b, out);
}

static int fail_too_few_splits(const struct sm_plan *plan, const sm_file_group_list *file_groups,
                               struct sm_error *err)
{
    const struct sm_file *a = get_header_source(plan, &file_groups->items[0]);
    const struct sm_file *b = get_header_source(plan, &file_groups->items[1]);
    [[gnu::cleanup(sm_buffer_free)]] struct sm_buffer reason = {};
    bool can_split = false;

    for (size_t i = 0; i < file_groups->count; i++)
        can_split |= !is_whole(plan, &file_groups->items[i]);
    append_difference(plan, a, b, &reason);
    if (sm_buffer_check(&reason, err) < 0)
        return -1;
    return sm_fail(err, ENOTSUP,
                   "%s and %s cannot share a split, as %s; this input needs -n %zu%s, not "
                   "%" PRIu64,
                   SM_ESCAPED(a->source.path), SM_ESCAPED(b->source.path), reason.data,
                   file_groups->count, can_split ? " or more" : "", plan->settings.splits);
}

static uint64_t get_weight(const struct sm_plan *plan, const struct sm_file_group *file_group)
{
    return sm_is_split_by_scan(&plan->settings) ? file_group->records
                                                : sm_file_group_get_size(plan->divided, file_group);
}

/* Fails because an unsplittable file would need empty splits, which are invalid in its format. */
static int fail_unsplittable(const struct sm_plan *plan, const struct sm_file_group *file_group,
                             struct sm_error *err)
{
    const struct sm_file *header_source = get_header_source(plan, file_group);

    return sm_fail_in(err, ENOTSUP, header_source->source.path,
                      "-n %" PRIu64 " cannot be met: it cannot be cut, as %s; leave -n out%s",
                      plan->settings.splits, sm_file_get_unsplittable_reason(header_source),
                      header_source->format->opaque || header_source->layout.binary ||
                              !header_source->source.identity.size
                          ? ""
                          : ", or name its --format");
}

static int allocate_per_file(const struct sm_plan *plan, sm_file_group_list *file_groups,
                             struct sm_error *err)
{
    uint64_t count = plan->settings.splits;

    for (size_t i = 0; i < file_groups->count; i++) {
        if (is_whole(plan, &file_groups->items[i]) && count > 1)
            return fail_unsplittable(plan, &file_groups->items[i], err);
        file_groups->items[i].split_count = count;
    }
    return sm_plan_check_split_count(file_groups->count * count, err);
}

/* Partitions never share a split, so -n rises to `group_count`. With --only that is an error, since
 * tasks numbered below N would omit the other splits. */
static int raise_split_count(struct sm_plan *plan, size_t group_count, struct sm_error *err)
{
    const struct sm_file *const *boundary = plan->divided->totals.partition_boundary;

    if (sm_index_set_is_given(&plan->settings.only))
        return sm_fail(err, ENOTSUP,
                       "%s and %s cannot share a split, as their partitions differ; with --only, "
                       "this input needs -n %zu or more, not %" PRIu64,
                       SM_ESCAPED(boundary[0]->source.path), SM_ESCAPED(boundary[1]->source.path),
                       group_count, plan->settings.splits);
    sm_notice(plan->runtime,
              "making %zu splits, not %" PRIu64 ", as partitions never share a split; "
              "--drop-partitions mixes them",
              group_count, plan->settings.splits);
    plan->settings.splits = group_count;
    return 0;
}

/* Distributes exactly N splits: one to each unsplittable file, the rest by weight. */
static int allocate_splits(struct sm_plan *plan, sm_file_group_list *file_groups,
                           struct sm_error *err)
{
    if (plan->divided->totals.partition_boundary[0] && !plan->settings.per_file &&
        file_groups->count > plan->settings.splits &&
        raise_split_count(plan, file_groups->count, err) < 0)
        return -1;

    uint64_t available = plan->settings.splits; /* splits for the splittable groups */
    uint64_t pending = 0;                       /* splittable groups that have none yet */
    uint64_t total = 0;

    if (!file_groups->count)
        return sm_fail(err, ENOENT, "the input has no files to divide");
    if (plan->settings.per_file)
        return allocate_per_file(plan, file_groups, err);
    if (file_groups->count > available)
        return fail_too_few_splits(plan, file_groups, err);
    for (size_t i = 0; i < file_groups->count; i++) {
        struct sm_file_group *file_group = &file_groups->items[i];
        file_group->split_count = is_whole(plan, file_group);
        available -= is_whole(plan, file_group);
        pending += !is_whole(plan, file_group);
        total += is_whole(plan, file_group) ? 0 : get_weight(plan, file_group);
    }
    if (!pending && available && plan->settings.rules.rejects_empty_splits)
        return fail_unsplittable(plan, &file_groups->items[file_groups->count - 1], err);
    if (!pending)
        file_groups->items[file_groups->count - 1].split_count += available;

    uint64_t allocated = 0;
    uint64_t weight = 0;
    for (struct sm_file_group *file_group = file_groups->items; pending; file_group++) {
        if (is_whole(plan, file_group))
            continue;
        weight += get_weight(plan, file_group);
        uint64_t target = total ? (sm_scale(2 * available, weight, total) + 1) / 2 : available;
        pending--;
        target = MIN(MAX(target, allocated + 1), available - pending);
        file_group->split_count = target - allocated;
        allocated = target;
    }
    return 0;
}

/* Sets the split counts that are known before scanning, and fails early if there are too many. */
static int precompute_counts(struct sm_plan *plan, sm_file_group_list *file_groups,
                             struct sm_error *err)
{
    const struct sm_settings *settings = &plan->settings;
    uint64_t total = 0;

    if (settings->splits)
        return allocate_splits(plan, file_groups, err);
    for (size_t i = 0; i < file_groups->count; i++) {
        struct sm_file_group *file_group = &file_groups->items[i];
        if (is_whole(plan, file_group))
            total += file_group->split_count = 1;
        else if (settings->records)
            total += file_group->records / settings->records;
        else
            total += MIN(file_group->records, file_group->body_size / settings->max_bytes);
    }
    return sm_plan_check_split_count(total, err);
}

/* Adds one split for an unsplittable file, then empty splits up to the group's `split_count`. */
static int divide_whole(struct sm_plan *plan, const struct sm_file_group *file_group,
                        struct sm_error *err)
{
    struct sm_file *file = get_header_source(plan, file_group);
    uint64_t limit = plan->settings.max_bytes;
    int64_t decoded_size =
        limit ? sm_stream_tell(&file->stream, sm_stream_get_end(&file->stream), err) : 0;

    if (decoded_size < 0)
        return -1;
    if ((uint64_t)decoded_size > limit)
        return sm_fail_in(err, E2BIG, file->source.path,
                          "the file must stay whole, and its %" PRId64
                          " bytes do not fit in -C %" PRIu64 "; raise -C to that size",
                          decoded_size, limit);
    for (uint64_t i = 0; i < file_group->split_count; i++)
        if (sm_plan_add_split(plan, err) < 0 ||
            sm_plan_add_span(plan, sm_file_get_span(plan->divided, file_group->header_row, !i),
                             err) < 0)
            return -1;
    return 0;
}

/* File groups that are divided in parallel, each into its own partial plan. */
struct batch {
    const struct sm_file_group *file_groups;
    struct sm_plan *partial_plans;
    atomic_size_t split_total;
};

static int divide_file_group(void *context, size_t number, struct sm_error *err)
{
    struct batch *batch = context;
    const struct sm_file_group *file_group = &batch->file_groups[number];
    struct sm_plan *partial = &batch->partial_plans[number];

    return is_whole(partial, file_group)
               ? divide_whole(partial, file_group, err)
               : sm_divide_by_records(partial, file_group, &batch->split_total, err);
}

static int divide_batch(struct sm_plan *plan, const struct sm_file_group *file_groups, size_t count,
                        struct sm_error *err)
{
    struct batch batch = {file_groups, plan, plan->split_count};

    if (count == 1)
        return divide_file_group(&batch, 0, err);
    if (!(batch.partial_plans = sm_new(count, sizeof *plan, err)))
        return -1;
    for (size_t i = 0; i < count; i++)
        batch.partial_plans[i] = (struct sm_plan){.settings = plan->settings,
                                                  .dataset = plan->dataset,
                                                  .divided = plan->divided,
                                                  .runtime = plan->runtime,
                                                  .grouping = plan->grouping};
    int result =
        sm_parallel_for(plan->runtime->tuning.threads, count, divide_file_group, &batch, err);
    for (struct sm_plan *partial = batch.partial_plans; partial < batch.partial_plans + count;
         partial++) {
        result = result < 0 ? -1 : sm_plan_append(plan, partial, err);
        free(partial->splits.items);
        free(partial->pieces.items);
    }
    free(batch.partial_plans);
    return result;
}

static int divide_by_scan(struct sm_plan *plan, sm_file_group_list *file_groups,
                          struct sm_error *err)
{
    int result = precompute_counts(plan, file_groups, err);

    for (size_t i = 0; result == 0 && i < file_groups->count; i += GROUPS_PER_BATCH)
        result = divide_batch(plan, file_groups->items + i,
                              MIN(file_groups->count - i, GROUPS_PER_BATCH), err);
    return result;
}

static int divide_by_formula(struct sm_plan *plan, sm_file_group_list *file_groups,
                             struct sm_error *err)
{
    plan->calculator.dataset = plan->divided;
    plan->calculator.settings = &plan->settings;
    plan->stored_size = sm_dataset_get_size(plan->divided);
    if (sm_is_split_by_size(&plan->settings)) {
        int64_t count = sm_split_calculator_divide_by_size(&plan->calculator, err);
        plan->split_count = (size_t)count;
        return count < 0 ? -1 : sm_plan_check_split_count(plan->split_count, err);
    }
    if (allocate_splits(plan, file_groups, err) < 0)
        return -1;
    for (size_t i = 0; i < file_groups->count; i++) {
        struct sm_file_group *file_group = &file_groups->items[i];
        file_group->first_split = plan->split_count;
        plan->split_count += file_group->split_count;
        /* The empty files beside it are in no split. */
        if (is_whole(plan, file_group))
            plan->stored_size -= get_weight(plan, file_group) -
                                 sm_get_stored_size(plan->divided, file_group->header_row, 0);
    }
    return 0;
}

int sm_plan_divide(struct sm_plan *plan, struct sm_error *err)
{
    bool by_size = sm_is_split_by_size(&plan->settings);
    bool is_scanned = sm_is_split_by_scan(&plan->settings);
    sm_file_group_list *file_groups = &plan->calculator.file_groups;

    /* Only unpaired splitting by size tolerates a file with an error. Otherwise a file's splits
     * depend on the other files. */
    if ((!by_size || sm_plan_get_mate_count(plan) > 1) && plan->divided->totals.failed_file)
        return sm_file_check_error(plan->divided->totals.failed_file, err);
    if (sm_dataset_check_key(plan->divided, plan->grouping.key, "--group-by",
                             plan->settings.group_by, err) < 0)
        return -1;
    sm_progress_begin(plan->runtime, is_scanned ? sm_dataset_get_size(plan->divided) : 0);
    int result = is_scanned ? count_files(plan, err) : 0;
    /* Reject unrelated mates now. Without a scan, later records are verified as they are read. */
    if (result == 0)
        result = sm_dataset_check_mates(plan->divided, is_scanned ? UINT64_MAX : 1, err);
    if (result == 0)
        result = find_file_groups(plan, file_groups, err);
    if (result == 0)
        result = (is_scanned ? divide_by_scan : divide_by_formula)(plan, file_groups, err);
    sm_progress_end(plan->runtime);
    return result;
}
