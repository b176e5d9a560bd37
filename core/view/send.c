/* Streams a view of one split, or of many concatenated. */
#include "base/writer.h"
#include "gather/input_headers.h"
#include "partition/round_robin.h"
#include "plan/sample.h"
#include "plan/streamed.h"
#include "splitmount_output.h"
#include "view/byte_views.h"
#include "view/record_views.h"
#include "view/view.h"

#include <stdio.h>

/* In place of a count of splits: all that a streamed plan will have. */
constexpr size_t WHOLE_STREAM = SIZE_MAX;

static int send_split(struct sm_view_builder *builder, struct sm_error *err)
{
    struct sm_view *view = builder->view;
    struct sm_sink_writer *output = builder->output;
    struct sm_split_info info = {};
    int result = 0;

    if (sm_view_check_kind(view, err) < 0 ||
        sm_check_cancelled(view->split_ref.plan->runtime, err) < 0)
        return -1;
    output->stored_reported = 0;
    if (sm_view_is_text(view))
        result = sm_view_describe(view, &output->pending, err);
    else if (sm_split_ref_is_interleaved(view->split_ref))
        result = sm_interleaved_send(view, output, err);
    else if (sm_view_is_data(view))
        result = sm_byte_view_add_split(builder, err);
    else
        result = sm_record_view_send(view, output, err);
    if (result < 0)
        return -1;

    if (view->kind != SM_VIEW_MANIFEST)
        sm_split_get_info(view->split_ref.plan, view->split_ref.split, &info);
    sm_sink_writer_report(output, info.stored_size);
    return output->pending.size >= SM_SINK_BATCH ? sm_sink_writer_flush(output, err) : 0;
}

/* Sends the header of a split of a round-robin plan, then its records as the pipe supplies them. */
static int send_distributed(struct sm_view_builder *builder, struct sm_error *err)
{
    struct sm_round_robin *round_robin = builder->view->split_ref.plan->round_robin;
    size_t split = builder->view->split_ref.split;
    SM_AUTO_FREE struct sm_buffer groups = {};
    int result = send_split(builder, err);

    while (result == 0 && (result = sm_round_robin_take(round_robin, split, &groups, err)) > 0)
        result = sm_sink_writer_add(builder->output, sm_buffer_get_bytes(&groups), err) < 0
                     ? -1
                     : sm_sink_writer_flush(builder->output, err);
    sm_round_robin_close_queue(round_robin, split);
    return result;
}

/* Replaces the plan of `split_ref`, a split of `streamed` or `streamed` itself, with that of the
 * next split. Returns as sm_plan_next_split does; unless that is 1, the plan is `streamed`. */
static int advance_stream(struct sm_split_ref *split_ref, struct sm_plan *streamed,
                          const struct sm_sink *sink, struct sm_error *err)
{
    if (split_ref->plan != streamed) {
        sm_split_plan_free(split_ref->plan);
        if (sink->advance)
            sink->advance(sink->context, 0);
    }
    split_ref->plan = streamed;
    return sm_plan_next_split(streamed, &split_ref->plan, err);
}

/* Each split has a file of its own, so the envelope is opened on the head's, which outlives them.
 */
static int send_stream(struct sm_view_builder *builder, struct sm_error *err)
{
    struct sm_split_ref *split_ref = &builder->view->split_ref;
    struct sm_plan *streamed = split_ref->plan;
    struct sm_file *head_file = streamed->pieces.items->file;
    bool has_envelope = head_file->traits.has_envelope && !head_file->is_empty;
    int result = 0;

    if (has_envelope &&
        sm_envelope_open(&builder->envelope, sm_file_get_excerpt(head_file), err) < 0)
        return -1;
    while ((result = advance_stream(split_ref, streamed, builder->output->sink, err)) > 0) {
        const struct sm_piece *piece = split_ref->plan->pieces.items;
        bool has_trailer = sm_file_has_trailer(piece->file) && sm_piece_closes_file(piece);

        builder->header_source = has_envelope ? piece->file : nullptr;
        if (send_split(builder, err) < 0 ||
            (has_trailer && sm_byte_view_finish(builder, err) < 0) ||
            sm_sink_writer_flush(builder->output, err) < 0) {
            sm_split_plan_free(split_ref->plan);
            return -1;
        }
        builder->header_source = has_envelope && !has_trailer ? head_file : nullptr;
    }
    return result;
}

static int send_uncompressed(struct sm_view view, size_t count, const struct sm_sink *sink,
                             struct sm_error *err)
{
    struct sm_plan *plan = view.split_ref.plan;
    struct sm_sink_writer output = {.sink = sink};
    struct sm_view_builder builder = {&view, &output,
                                      .spans_splits = count > 1 || plan->defers_sample};
    int result = 0;

    if (count == WHOLE_STREAM)
        result = send_stream(&builder, err);
    else if (plan->round_robin && view.kind == SM_VIEW_DATA)
        result = send_distributed(&builder, err);
    else
        for (; result == 0 && count; count--, view.split_ref.split++)
            result = send_split(&builder, err);
    if (result == 0 && plan->defers_sample)
        result = sm_plan_send_sample(plan, (struct sm_writer){sm_sink_writer_add, &output}, err);
    if (result == 0)
        result = sm_byte_view_finish(&builder, err);
    if (result == 0)
        result = sm_sink_writer_flush(&output, err);
    sm_envelope_free(&builder.envelope);
    sm_buffer_free(&view.header);
    sm_buffer_free(&view.text);
    sm_buffer_free(&output.pending);
    sm_vmsplice_free(&output.vmsplice_buffer);
    return result;
}

/* Sends `count` splits, starting at that of `view`. */
static int send_concatenated(struct sm_view view, size_t count, const struct sm_sink *sink,
                             struct sm_error *err)
{
    if (!sm_view_is_bgzf(&view))
        return send_uncompressed(view, count, sink, err);

    struct sm_compressor *compressor = sm_compressor_open(sink->compresses ? "bgzf" : "bgzf-stored",
                                                          sm_sink_get_writer(sink), err);
    struct sm_sink inner = *sink;
    if (!compressor)
        return -1;
    inner.writer = sm_compressor_input(compressor);
    int result = send_uncompressed(view, count, &inner, err) < 0
                     ? -1
                     : sm_compressor_finish(compressor, err);
    sm_compressor_close(compressor);
    return result;
}

int sm_view_send(struct sm_view *view, const struct sm_sink *sink, struct sm_error *err)
{
    return send_concatenated((struct sm_view){.split_ref = view->split_ref, .kind = view->kind}, 1,
                             sink, err);
}

static bool has_gather_option(const struct sm_sink *sink)
{
    return sink->gather && strcmp(sink->gather, "auto") != 0;
}

static int expect_input(void *gatherer, struct sm_bytes description, struct sm_error *err)
{
    return sm_gatherer_expect_input(gatherer, description, err);
}

static int gather_split(struct sm_view view, struct sm_gatherer *gatherer,
                        const struct sm_sink *sink, struct sm_error *err)
{
    char name[32];

    (void)snprintf(name, sizeof name, "split %zu",
                   sm_plan_get_split(view.split_ref.plan, view.split_ref.split).index);
    sm_gatherer_begin(gatherer, name);
    return send_concatenated(view, 1, sink, err) < 0 ? -1 : sm_gatherer_end(gatherer, err);
}

/* Passes each split to the gatherer separately, as if it were a command's output. */
static int send_gathered(struct sm_view view, size_t count, const struct sm_sink *sink,
                         struct sm_error *err)
{
    struct sm_plan *plan = view.split_ref.plan;
    struct sm_gatherer *gatherer =
        sm_gatherer_open(sink->gather, sm_sink_get_writer(sink), &plan->runtime->hooks, err);
    struct sm_sink inner = *sink;
    int result = gatherer ? sm_plan_describe_input(plan, view.kind,
                                                   (struct sm_writer){expect_input, gatherer}, err)
                          : -1;

    inner.writer = sm_gatherer_input(gatherer);
    if (gatherer && !has_gather_option(sink))
        sm_gatherer_expect_splits(gatherer);
    for (size_t file = 0; result == 0 && file < plan->dataset->files.count; file++) {
        struct sm_header header;

        if (view.kind == SM_VIEW_DATA && sm_file_get_header(plan, file, &header))
            result = sm_gatherer_expect(gatherer, &header, err);
    }
    if (count == WHOLE_STREAM)
        while (result == 0 && (result = advance_stream(&view.split_ref, plan, sink, err)) > 0)
            result = gather_split(view, gatherer, &inner, err);
    else
        for (; result == 0 && view.split_ref.split < count; view.split_ref.split++)
            result = gather_split(view, gatherer, &inner, err);
    if (view.split_ref.plan != plan)
        sm_split_plan_free(view.split_ref.plan);
    if (result == 0)
        result = sm_gatherer_finish(gatherer, err);
    sm_gatherer_close(gatherer);
    return result;
}

int sm_plan_send(struct sm_plan *plan, enum sm_mate mate, enum sm_view_kind kind,
                 const struct sm_sink *sink, struct sm_error *err)
{
    struct sm_view view = {.split_ref = {.plan = plan, .mate = mate}, .kind = kind};
    struct sm_sink compressing = *sink;
    size_t count = plan->segmenter && sm_plan_is_streamed(plan) ? WHOLE_STREAM : plan->split_count;

    if (plan->round_robin)
        return sm_fail(err, EINVAL, "the splits of a round-robin plan must be sent concurrently");
    SM_DECODER_THREAD_SCOPE(plan->dataset->io.decoders);
    compressing.compresses = true;
    sink = &compressing;
    if (plan->defers_sample && (kind != SM_VIEW_DATA || has_gather_option(sink)))
        return sm_fail(
            err, EINVAL,
            "a plan from sm_plan_open_for_send sends only SM_VIEW_DATA, without sink->gather");
    if (plan->defers_sample)
        return send_concatenated(view, plan->split_count, sink, err);
    if (kind == SM_VIEW_MANIFEST)
        return send_concatenated(view, 1, sink, err);
    if (kind != SM_VIEW_INFO &&
        sm_plan_check_one_partition(plan, "one output", "write a directory with `splitmount split`",
                                    err) < 0)
        return -1;
    if (has_gather_option(sink) || (kind == SM_VIEW_DATA && sm_plan_has_only_whole_files(plan)))
        return send_gathered(view, count, sink, err);

    SM_AUTO_FREE struct sm_buffer merged_header = {};
    if (kind == SM_VIEW_DATA && sm_plan_merge_headers(plan, &merged_header, err) < 0)
        return -1;
    view.merged_header = sm_buffer_get_bytes(&merged_header);
    return send_concatenated(view, count, sink, err);
}
