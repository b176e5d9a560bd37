#include "info/split_counts.h"

#include "base/parallel.h"
#include "info/head_reader.h"
#include "plan_file/plan_file.h"
#include "splitmount_info.h"
#include "view/extents.h"

static int count_range(struct sm_split_cursor *cursor, struct sm_counts *counts,
                       struct sm_error *err)
{
    struct sm_file *file = cursor->piece.file;
    struct sm_range range = cursor->range;
    struct sm_scanner *scanner = &cursor->scanner;

    if (sm_file_is_one_record(file)) {
        int64_t size = sm_stream_measure_distance(&file->stream, range.from, range.to, err);

        counts->records += size > 0 && !cursor->is_in_range;
        counts->decoded_size += (uint64_t)size;
        cursor->is_in_range |= size > 0;
        return size < 0 ? -1 : 0;
    }
    sm_scanner_start(scanner, file,
                     (struct sm_boundary){.position = range.from, .offset = range.from.offset},
                     range.to, range.drop_behind);
    if (sm_scanner_count(scanner, SM_SCAN_TO_END, UINT64_MAX, err) < 0)
        return -1;
    counts->records += scanner->now.records;
    counts->decoded_size += scanner->now.offset - range.from.offset;
    return 0;
}

static int count_mate(struct sm_split_ref split_ref, struct sm_counts *counts, struct sm_error *err)
{
    SM_CLEANUP(sm_split_cursor_free) struct sm_split_cursor cursor;
    int result = 0;

    sm_split_cursor_init(&cursor, split_ref, 0);
    while (result == 0 && sm_split_cursor_next_piece(&cursor, true, false))
        while ((result = sm_split_cursor_next_range(&cursor, err)) > 0)
            if (count_range(&cursor, counts, err) < 0)
                return -1;
    return result;
}

int sm_split_count_records(struct sm_plan *plan, size_t position, struct sm_counts *counts,
                           struct sm_error *err)
{
    *counts = (struct sm_counts){};
    for (size_t i = 0; i < sm_plan_get_mate_count(plan); i++) {
        counts->records = 0;
        if (count_mate((struct sm_split_ref){plan, position, .mate = plan->dataset->mates[i]},
                       counts, err) < 0)
            return -1;
    }
    return 0;
}

struct counting {
    struct sm_plan *plan;
    struct sm_counts *counts; /* for each split */
};

static int count_split(void *context, size_t position, struct sm_error *err)
{
    const struct counting *counting = context;

    return sm_split_count_records(counting->plan, position, &counting->counts[position], err);
}

/* `first_record` is empty once a split is missing, as under --only. */
static int render_counts(struct sm_plan *plan, struct sm_buffer *out, struct sm_error *err)
{
    SM_AUTO_FREE struct sm_counts *counts = sm_new(plan->split_count + 1, sizeof *counts, err);
    uint64_t first_record = 1;

    if (!counts || sm_parallel_for(plan->runtime->tuning.threads, plan->split_count, count_split,
                                   &(struct counting){plan, counts}, err) < 0)
        return -1;
    sm_buffer_printf(out, "index\trecords\tdecoded_bytes\tfirst_record\tkey\n");
    for (size_t position = 0; position < plan->split_count; position++) {
        size_t index = sm_plan_get_split(plan, position).index;

        sm_buffer_printf(out, "%zu\t%" PRIu64 "\t%" PRIu64 "\t", index, counts[position].records,
                         counts[position].decoded_size);
        if (index == position)
            sm_buffer_printf(out, "%" PRIu64, first_record);
        sm_buffer_add(out, "\t", 1);
        sm_append_split_key(plan, position, out);
        sm_buffer_add(out, "\n", 1);
        first_record += counts[position].records;
    }
    return sm_buffer_check(out, err);
}

struct sm_view *sm_view_open_counts(struct sm_plan *plan, struct sm_error *err)
{
    struct sm_view *view = sm_view_open(plan, 0, SM_ALL, SM_VIEW_MANIFEST, err);

    if (view)
        view->render = render_counts;
    return view;
}
