/* Opening and closing a view, measuring its size, and random-access reads. */
#include "view/view.h"

#include "base/bgzf.h"
#include "base/binary_search.h"
#include "plan_file/plan_file.h"
#include "view/byte_views.h"
#include "view/record_views.h"

bool sm_split_has_view(const struct sm_plan *plan, size_t split, enum sm_view_kind kind)
{
    const struct sm_view *view = &(struct sm_view){.kind = kind};

    return sm_view_is_data(view) || sm_view_is_text(view) ||
           !sm_split_get_header_source(plan, split)->format->opaque;
}

static struct sm_file *get_piece_file(const struct sm_split_ref *split_ref)
{
    auto split = sm_plan_get_split(split_ref->plan, split_ref->split);

    return sm_split_get_piece(&split, split_ref->piece).file;
}

bool sm_view_is_bgzf(const struct sm_view *view)
{
    const struct sm_split_ref *split_ref = &view->split_ref;

    if (view->kind != SM_VIEW_DATA || split_ref->split >= split_ref->plan->split_count)
        return false;
    const struct sm_file *file =
        split_ref->is_one_piece ? get_piece_file(split_ref)
                                : sm_split_get_header_source(split_ref->plan, split_ref->split);
    return file->layout.packed && !file->layout.whole;
}

int sm_view_check_kind(const struct sm_view *view, struct sm_error *err)
{
    if (!sm_view_name(view->kind))
        return sm_fail(err, EINVAL, "there is no such view");
    if (view->kind == SM_VIEW_MANIFEST)
        return 0;
    return (sm_view_is_data(view) || sm_view_is_text(view)
                ? sm_split_ref_check
                : sm_split_ref_check_records)(view->split_ref, err);
}

struct sm_view *sm_view_open(struct sm_plan *plan, size_t split, enum sm_mate mate,
                             enum sm_view_kind kind, struct sm_error *err)
{
    struct sm_view requested = {
        .split_ref = {plan, split, .mate = mate}, .kind = kind, .sized = SM_ONCE_INIT};
    struct sm_view *view =
        sm_view_check_kind(&requested, err) < 0 ? nullptr : sm_new(1, sizeof *view, err);

    if (view)
        *view = requested;
    return view;
}

struct sm_view *sm_view_open_piece(struct sm_plan *plan, size_t split, size_t piece,
                                   struct sm_error *err)
{
    if (split < plan->split_count && piece >= sm_plan_get_split(plan, split).piece_count) {
        (void)sm_fail(err, EINVAL, "the split has no piece %zu", piece);
        return nullptr;
    }
    enum sm_mate mate = sm_get_mate(plan->dataset, piece);
    struct sm_view *view = sm_view_open(plan, split, mate, SM_VIEW_DATA, err);
    if (view)
        view->split_ref =
            (struct sm_split_ref){plan, split, mate, .is_one_piece = true, .piece = piece};
    return view;
}

void sm_view_close(struct sm_view *view)
{
    if (!view)
        return;
    free(view->extents.items);
    sm_buffer_free(&view->text);
    sm_buffer_free(&view->header);
    free(view);
}

int sm_view_check(const struct sm_view *view, struct sm_error *err)
{
    if (view->split_ref.is_one_piece)
        return sm_file_check(get_piece_file(&view->split_ref), err);
    return sm_view_is_text(view) ? 0
                                 : sm_split_check(view->split_ref.plan, view->split_ref.split, err);
}

int sm_view_describe(const struct sm_view *view, struct sm_buffer *out, struct sm_error *err)
{
    if (view->render)
        return view->render(view->split_ref.plan, out, err);
    if (view->kind == SM_VIEW_INFO)
        sm_describe_split(view->split_ref.plan, view->split_ref.split, true, out);
    else
        sm_describe_manifest(view->split_ref.plan, out);
    return sm_buffer_check(out, err);
}

static int measure_view(void *context, struct sm_error *err)
{
    struct sm_view *view = context;

    view->size = view->extents.count = 0;
    view->is_bgzf = sm_view_is_bgzf(view);
    view->is_direct = true;
    sm_buffer_free(&view->text);
    if (sm_view_is_text(view)) {
        if (sm_view_describe(view, &view->text, err) < 0)
            return -1;
        return sm_view_add_extent(view, (struct sm_view_extent){.literal = view->text.data},
                                  view->text.size, err);
    }
    if (sm_split_ref_is_interleaved(view->split_ref))
        return sm_fail(err, EINVAL, "interleaved mates can only be streamed; choose R1 or R2");
    if (!sm_view_is_data(view))
        return sm_record_view_measure(view, err);

    struct sm_view_builder builder = {.view = view};
    int result =
        sm_byte_view_add_split(&builder, err) < 0 ? -1 : sm_byte_view_finish(&builder, err);
    sm_envelope_free(&builder.envelope);
    return result;
}

int64_t sm_view_size(struct sm_view *view, struct sm_error *err)
{
    return sm_once(&view->sized, measure_view, view, err) < 0 ? -1 : sm_view_known_size(view);
}

int64_t sm_view_known_size(const struct sm_view *view)
{
    if (!view->sized.done)
        return -1;
    return (int64_t)(view->is_bgzf ? sm_bgzf_get_stored_size(view->size) : view->size);
}

bool sm_view_is_direct(const struct sm_view *view)
{
    return view->sized.done && view->is_direct;
}

static uint64_t get_extent_size(const struct sm_view *view, size_t index)
{
    const struct sm_view_extent *extent = &view->extents.items[index];

    return (index + 1 < view->extents.count ? extent[1].view_offset : view->size) -
           extent->view_offset;
}

static int read_extent(struct sm_view *view, size_t index, uint64_t at, char *buf, size_t size,
                       struct sm_error *err)
{
    const struct sm_view_extent *extent = &view->extents.items[index];
    struct sm_range range = {extent->from, extent->from,
                             .drop_behind = extent->file && !extent->file->stream.codec};

    if (extent->literal) {
        memcpy(buf, extent->literal + at, size);
        return 0;
    }
    if (!sm_view_is_data(view))
        return sm_record_view_read(view, index, get_extent_size(view, index), at, buf, size, err);
    range.from.offset += at;
    range.to.offset += at + size;
    return sm_stream_read(&extent->file->stream, &range, buf, size, err) < 0 ? -1 : 0;
}

static ssize_t read_extents(struct sm_view *view, void *buf, size_t size, uint64_t view_offset,
                            struct sm_error *err)
{
    size = MIN(size, view->size - MIN(view_offset, view->size));

    SM_PARTITION_POINT(after, view->extents.count,
                       view->extents.items[i].view_offset <= view_offset)
    for (size_t done = 0, index = after - 1; done < size; index++) {
        uint64_t at = view_offset + done - view->extents.items[index].view_offset;
        size_t count = MIN(size - done, get_extent_size(view, index) - at);
        if (read_extent(view, index, at, (char *)buf + done, count, err) < 0)
            return -1;
        done += count;
    }
    return (ssize_t)size;
}

/* Builds BGZF member `index` in `member`, and returns its size or -1. The last member is
 * followed by the EOF block. */
static ssize_t make_member(struct sm_view *view, uint64_t index, char *member, struct sm_error *err)
{
    ssize_t size = read_extents(view, member + SM_BGZF_STORED_OFFSET, SM_BGZF_BLOCK_SIZE,
                                index * SM_BGZF_BLOCK_SIZE, err);

    if (size < 0)
        return -1;
    size_t member_size = size ? sm_bgzf_write_stored_member(member, (size_t)size) : 0;
    if (size < SM_BGZF_BLOCK_SIZE)
        member_size =
            (size_t)((char *)mempcpy(member + member_size, SM_BGZF_END, SM_BGZF_END_SIZE) - member);
    return (ssize_t)member_size;
}

static ssize_t read_bgzf(struct sm_view *view, char *buf, size_t size, uint64_t view_offset,
                         struct sm_error *err)
{
    const size_t stride = SM_BGZF_BLOCK_SIZE + SM_BGZF_STORED_OVERHEAD;
    uint64_t total = sm_bgzf_get_stored_size(view->size);
    SM_AUTO_FREE char *member = sm_new(stride + SM_BGZF_END_SIZE, 1, err);

    if (!member)
        return -1;
    size = MIN(size, total - MIN(view_offset, total));
    for (size_t done = 0, count = 0; done < size; done += count) {
        uint64_t index = MIN((view_offset + done) / stride, view->size / SM_BGZF_BLOCK_SIZE);
        size_t at = view_offset + done - index * stride;
        ssize_t member_size = make_member(view, index, member, err);

        if (member_size < 0)
            return -1;
        count = MIN(size - done, (size_t)member_size - at);
        memcpy(buf + done, member + at, count);
    }
    return (ssize_t)size;
}

ssize_t sm_view_read(struct sm_view *view, void *buf, size_t size, uint64_t view_offset,
                     struct sm_error *err)
{
    if (sm_view_size(view, err) < 0)
        return -1;
    return view->is_bgzf ? read_bgzf(view, buf, size, view_offset, err)
                         : read_extents(view, buf, size, view_offset, err);
}
