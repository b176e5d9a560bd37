#include "plan/by_bytes.h"

#include "base/binary_search.h"
#include "format/common/rules.h"
#include "format/registry.h"

/* Hadoop lets the last split be this much larger than the others. */
constexpr double SPLIT_SLOP = 1.1;

/* Returns the offset of `row` in the concatenation of the first mate's files. */
static uint64_t get_offset(const struct sm_dataset *dataset, size_t row)
{
    return sm_get_row(dataset, row).summaries->offset;
}

/* Scales `offset` from a file of `size` to its mate. Rounds up, so that the piece with the first
 * byte of R1 also has the first byte of R2. */
static uint64_t scale_to_mate(uint64_t offset, uint64_t size, uint64_t mate_size)
{
    return size ? mate_size - sm_scale(mate_size, size - offset, size) : 0;
}

/* Aligning moves no record. It makes a piece's start and length those of its row groups. */
static bool must_align_to_row_groups(const struct sm_file *file)
{
    const struct sm_format_options *options = sm_formats_get_options(file->formats);

    return file->row_groups.count && sm_get_rules(options).aligns_to_row_groups;
}

struct sm_piece sm_input_span_get_piece(const struct sm_dataset *dataset,
                                        const struct sm_input_span *span, size_t number)
{
    size_t mate = sm_get_column(dataset, number);
    size_t row = span->first_row + sm_get_row_index(dataset, number);

    if (row >= span->end_row)
        return (struct sm_piece){span->header_files[mate], .decoded_start = SM_NOT_EXACT};
    uint64_t offset = get_offset(dataset, row);
    uint64_t size = sm_get_stored_size(dataset, row, 0);
    uint64_t start = MAX(span->from, offset) - offset;
    uint64_t end = MIN(span->to - offset, size);
    if (mate) {
        start = scale_to_mate(start, size, sm_get_stored_size(dataset, row, mate));
        end = scale_to_mate(end, size, sm_get_stored_size(dataset, row, mate));
    }

    struct sm_file *input = sm_get_row(dataset, row).files[mate];
    if (end - start < size && must_align_to_row_groups(input)) {
        start = sm_align_to_row_group(input, start);
        end = sm_align_to_row_group(input, end);
    }
    return (struct sm_piece){input, start, end - start, SM_NOT_EXACT, 0};
}

struct sm_input_span sm_file_get_span(const struct sm_dataset *dataset, size_t row, bool is_all)
{
    return (struct sm_input_span){row, row + 1, get_offset(dataset, is_all ? row : row + 1),
                                  .to = get_offset(dataset, row + 1)};
}

/* ---- By size ---------------------------------------------------------------------------- */

/* Hadoop's formula, before any format's own minimum. */
static uint64_t choose_split_size(const struct sm_split_calculator *calculator)
{
    const struct sm_settings *settings = calculator->settings;

    if (!settings->maps)
        return settings->bounded_split_size;
    uint64_t goal_size = sm_dataset_get_size(calculator->dataset) / settings->maps;
    return MAX(MAX(settings->min_split_size, 1), MIN(goal_size, settings->split_size));
}

/* A file has `count` pieces, all of size `step` but the last. */
struct steps {
    uint64_t count;
    uint64_t step;
};

/* Divides the first file of `row` as Hadoop's FileInputFormat does. */
static inline struct steps divide_file(const struct sm_split_calculator *calculator, size_t row)
{
    const struct sm_dataset *dataset = calculator->dataset;
    uint64_t size = sm_get_stored_size(dataset, row, 0);
    uint64_t step = calculator->split_size;

    if (size <= step || calculator->settings->whole_files ||
        !sm_get_row(dataset, row).summaries->is_cut_by_size)
        return (struct steps){1, size};
    if (calculator->settings->rules.sizes_like_hadoop)
        step = MAX(step, sm_get_row(dataset, row).files[0]->format->hadoop_min_split_size);

    uint64_t count = MAX(size / step, 1);
    /* In doubles, as Hadoop does it. */
    bool has_remainder = (double)(size - (count - 1) * step) / (double)step > SPLIT_SLOP;
    return (struct steps){count + has_remainder, step};
}

/* Under --combine, a file group's pieces are packed in order while they fit. */
int64_t sm_split_calculator_divide_by_size(struct sm_split_calculator *calculator,
                                           struct sm_error *err)
{
    uint64_t count = 0;
    uint64_t packed = 0;
    bool packs = sm_can_pack_files(calculator->settings);

    calculator->split_size = choose_split_size(calculator);
    uint32_t *first_split = calculator->first_splits =
        sm_new(sm_get_row_count(calculator->dataset), sizeof *first_split, err);
    if (!first_split)
        return -1;
    for (size_t number = 0; number < calculator->file_groups.count; number++) {
        const struct sm_file_group *file_group = &calculator->file_groups.items[number];

        for (size_t i = file_group->first_row; i < file_group->end_row && count <= SM_MAX_SPLITS;
             i++) {
            auto steps = divide_file(calculator, i);
            uint64_t last =
                sm_get_stored_size(calculator->dataset, i, 0) - (steps.count - 1) * steps.step;
            uint64_t first = steps.count > 1 ? steps.step : last;
            bool fits = packs && i > file_group->first_row &&
                        (!first || packed + first <= calculator->split_size);

            *first_split++ = (uint32_t)(count - fits);
            count += steps.count - fits;
            packed = (fits && steps.count == 1 ? packed : 0) + last;
        }
    }
    return (int64_t)MIN(count, SM_MAX_SPLITS + 1);
}

static struct sm_input_span get_span_by_size(const struct sm_split_calculator *calculator,
                                             size_t split)
{
    const struct sm_dataset *dataset = calculator->dataset;
    const uint32_t *first_splits = calculator->first_splits;

    SM_PARTITION_POINT(end, sm_get_row_count(dataset), first_splits[i] <= split)
    SM_PARTITION_POINT(first, end, first_splits[i] < split)
    if (first && first_splits[first - 1] + divide_file(calculator, first - 1).count > split)
        first--;

    uint64_t skipped = (split - first_splits[first]) * divide_file(calculator, first).step;
    auto last = divide_file(calculator, end - 1);
    uint64_t taken = split - first_splits[end - 1] + 1;
    return (struct sm_input_span){first, end, get_offset(dataset, first) + skipped,
                                  .to = taken < last.count
                                            ? get_offset(dataset, end - 1) + taken * last.step
                                            : get_offset(dataset, end)};
}

/* ---- Evenly ----------------------------------------------------------------------------- */

/* Returns the first row of `file_group` that ends after `offset`, or else its `end_row`. */
static size_t find_row_after(const struct sm_dataset *dataset,
                             const struct sm_file_group *file_group, uint64_t offset)
{
    SM_PARTITION_POINT(passed, file_group->end_row - file_group->first_row,
                       get_offset(dataset, file_group->first_row + i + 1) <= offset)
    return file_group->first_row + passed;
}

static struct sm_input_span get_even_span(const struct sm_dataset *dataset,
                                          const struct sm_file_group *file_group, size_t number)
{
    uint64_t base = get_offset(dataset, file_group->first_row);
    uint64_t size = sm_file_group_get_size(dataset, file_group);
    struct sm_input_span span = {.from = base + sm_scale(size, number, file_group->split_count),
                                 .to = base + sm_scale(size, number + 1, file_group->split_count)};

    span.first_row =
        number ? find_row_after(dataset, file_group, span.from) : file_group->first_row;
    span.end_row = find_row_after(dataset, file_group, span.to);
    const struct sm_file_summary *next =
        span.end_row < file_group->end_row ? sm_get_row(dataset, span.end_row).summaries : nullptr;
    bool enters_next = next && span.to > MAX(span.from, next->offset);
    size_t end = span.end_row + enters_next;

    /* Even a split with no records needs a file to take its header from. */
    bool has_header_source =
        sm_get_row(dataset, end).summaries->nonempty_count >
            sm_get_row(dataset, span.first_row).summaries->nonempty_count ||
        (span.first_row <= file_group->header_row && file_group->header_row < end);
    if (enters_next || (!has_header_source && next && !next->is_empty))
        span.end_row++;
    if (!has_header_source && (!next || next->is_empty))
        span.header_files = sm_get_row(dataset, file_group->header_row).files;
    return span;
}

struct sm_input_span sm_split_calculator_get_span(const struct sm_split_calculator *calculator,
                                                  size_t split)
{
    if (calculator->split_size)
        return get_span_by_size(calculator, split);
    SM_PARTITION_POINT(started, calculator->file_groups.count,
                       calculator->file_groups.items[i].first_split <= split)
    const struct sm_file_group *file_group = &calculator->file_groups.items[started - 1];

    /* An unsplittable file is in its group's first split, and any others are empty. */
    return sm_file_group_is_whole(calculator->dataset, file_group)
               ? sm_file_get_span(calculator->dataset, file_group->header_row,
                                  split == file_group->first_split)
               : get_even_span(calculator->dataset, file_group, split - file_group->first_split);
}
