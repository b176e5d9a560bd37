/* Examines the groups of a dataset's files, for `info` and a mount's info.txt. */
#include "info/overview.h"

#include "boundary/segmenter.h"
#include "info/estimate.h"
#include "info/previewers.h"
#include "info/split_counts.h"
#include "plan/streamed.h"
#include "splitmount_info.h"
#include "splitmount_stream.h"
#include "view/extents.h"

enum { DEFAULT_WIDTH = 120 };

constexpr size_t MAX_PREVIEW_SIZE = SM_MIB;

static void add_partition_keys(struct sm_preview *preview, const char *partition)
{
    SM_AUTO_FREE struct sm_buffer keys = {};

    for (const char *name = partition; name; name = strchr(name, '/')) {
        name += *name == '/';
        sm_buffer_printf(&keys, "%s%.*s", keys.size ? "/" : "", (int)strcspn(name, "="), name);
    }
    if (keys.size)
        sm_preview_add_property(preview, "partitioned_by", sm_buffer_get_bytes(&keys));
    preview->failed |= keys.failed;
}

static int examine_files(struct sm_info_group *group, bool counts, struct sm_error *err)
{
    struct sm_file *file = group->files[0];

    for (size_t i = 1; i < group->file_count && (!file->has_body || file->layout.is_hollow); i++)
        file = group->files[i];
    group->previewed_file = file;
    group->codec = file->is_empty ? nullptr : file->stream.codec;
    if (sm_file_check_error(file, err) < 0 ||
        sm_preview_file(&group->preview, file, file->source.identity.size, MAX_PREVIEW_SIZE, err) <
            0)
        return -1;
    add_partition_keys(&group->preview, file->partition);
    if (group->preview.failed)
        return sm_fail_memory(err);
    return (counts ? sm_info_group_count_records : sm_info_group_estimate_counts)(group, err);
}

static int examine_segment(struct sm_info_group *group, struct sm_plan *segment,
                           struct sm_error *err)
{
    struct sm_split split = sm_plan_get_split(segment, 0);
    struct sm_piece piece = sm_split_get_piece(&split, 0);
    struct sm_counts counts;

    if ((split.index == 0 && sm_preview_file(&group->preview, piece.file, piece.decoded_end,
                                             MAX_PREVIEW_SIZE, err) < 0) ||
        sm_split_count_records(segment, 0, &counts, err) < 0)
        return -1;
    group->record_count.value += counts.records;
    group->decoded_size.value = piece.start + piece.length;
    return 0;
}

/* Reads the first segment of the pipe of `plan` or, if `counts`, all of them. */
static int examine_pipe(struct sm_info_group *group, struct sm_plan *plan, bool counts,
                        struct sm_error *err)
{
    struct sm_segmenter *segmenter = plan->segmenter;
    const struct sm_pipe_reader *reader = &segmenter->input.reader;
    struct sm_plan *segment = nullptr;
    int result = 0;

    segmenter->limits = (struct sm_segment_limits){.size = MAX_PREVIEW_SIZE};
    group->previewed_file = group->files[0];
    group->codec = reader->codec;
    while (result == 0 && (counts || !segmenter->segment_count) &&
           (result = sm_plan_next_split(plan, &segment, err)) > 0) {
        result = examine_segment(group, segment, err);
        sm_split_plan_free(segment);
    }
    group->stored_size.value =
        reader->codec ? reader->decompressor.input.offset : group->decoded_size.value;
    if (!segmenter->is_finished)
        group->stored_size.accuracy = group->decoded_size.accuracy = group->record_count.accuracy =
            SM_LOWER_BOUND;
    return result;
}

/* An error in the data is part of the overview. Returns 0 or -1. */
static int examine_group(struct sm_info_group *group, struct sm_plan *plan, bool counts,
                         struct sm_error *err)
{
    if ((sm_plan_is_streamed(plan) ? examine_pipe(group, plan, counts, err)
                                   : examine_files(group, counts, err)) == 0)
        return 0;
    if (err->code != EBADMSG && err->code != E2BIG && err->code != ESTALE &&
        err->code != SM_UNSUPPORTED)
        return -1;
    group->record_count.accuracy = group->decoded_size.accuracy = SM_UNKNOWN;
    return (group->error = sm_error_copy(err)) ? 0 : sm_fail_memory(err);
}

static int examine_groups(struct sm_overview *overview, struct sm_plan *plan, unsigned flags,
                          struct sm_error *err)
{
    bool counts = flags & SM_OVERVIEW_COUNT;
    size_t count = overview->groups.list.count;
    int result = 0;

    overview->examined_count =
        counts || flags & SM_OVERVIEW_JSON ? count : MIN(count, SM_MAX_SHOWN_GROUPS);
    if (counts)
        sm_progress_begin(plan->runtime, sm_dataset_get_size(plan->dataset));
    for (size_t i = 0; result == 0 && i < overview->examined_count; i++)
        result = examine_group(&overview->groups.list.items[i], plan, counts, err);
    if (counts)
        sm_progress_end(plan->runtime);
    return result;
}

/* Appends the overview to `out`, and returns as sm_plan_write_overview does. */
static int render_overview(struct sm_plan *plan, unsigned flags, size_t width,
                           struct sm_buffer *out, struct sm_error *err)
{
    struct sm_overview overview = {.dataset = plan->dataset};
    int result = sm_info_groups_init(&overview.groups, plan->dataset, err) < 0
                     ? -1
                     : examine_groups(&overview, plan, flags, err);

    if (result == 0 && flags & SM_OVERVIEW_JSON)
        sm_overview_render_json(&overview, out);
    else if (result == 0)
        sm_overview_render_text(&overview, width ? width : DEFAULT_WIDTH, flags & SM_OVERVIEW_COLOR,
                                out);
    if (result == 0)
        result = sm_buffer_check(out, err);
    for (size_t i = 0; result == 0 && i < overview.groups.list.count; i++) {
        const struct sm_info_group *group = &overview.groups.list.items[i];
        const struct sm_error *error = group->error ? group->error : group->files[0]->error;

        if (error) {
            *err = *error;
            result = 1;
        }
    }
    sm_info_groups_free(&overview.groups);
    return result;
}

void sm_options_prepare_overview(struct sm_options *options, unsigned flags)
{
    options->defers_header_errors = true;
    options->classify_file = flags & SM_OVERVIEW_COUNT ? nullptr : sm_info_classify_file;
}

int sm_plan_write_overview(struct sm_plan *plan, unsigned flags, size_t width,
                           struct sm_writer writer, struct sm_error *err)
{
    SM_AUTO_FREE struct sm_buffer text = {};
    struct sm_error write_error;
    int result = render_overview(plan, flags, width, &text, err);

    if (result < 0 || writer.write(writer.context, sm_buffer_get_bytes(&text), &write_error) == 0)
        return result;
    return sm_fail_with(err, &write_error);
}

static int render_view(struct sm_plan *plan, struct sm_buffer *out, struct sm_error *err)
{
    return render_overview(plan, 0, 0, out, err) < 0 ? -1 : 0;
}

struct sm_view *sm_view_open_overview(struct sm_plan *plan, struct sm_error *err)
{
    struct sm_view *view = sm_view_open(plan, 0, SM_ALL, SM_VIEW_MANIFEST, err);

    if (view)
        view->render = render_view;
    return view;
}
