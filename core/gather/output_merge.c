#include "gather/output_merge.h"

#include "base/writer.h"
#include "codec/registry.h"
#include "format/common/string_util.h"
#include "gather/compressed_stream.h"

#include <stdio.h>

int sm_output_merge_init(struct sm_output_merge *merge, const char *how, struct sm_writer writer,
                         struct sm_error *err)
{
    merge->writer = merge->bgzf.writer = writer;
    merge->bgzf.name = merge->name;
    merge->concatenates = how && strcmp(how, "none") == 0;
    merge->stream.header_union = &merge->header_union;
    merge->stream.context = (struct sm_leading_context){
        .profile = &merge->profile, .first_name = merge->first_name, .name = merge->name};

    bool is_format = how && !merge->concatenates && strcmp(how, "auto") != 0;
    return sm_profile_init(&merge->profile, is_format ? how : nullptr, err);
}

static void close_container(struct sm_output_merge *merge)
{
    sm_container_merge_free(merge->container);
    sm_compressor_close(merge->compressor);
    merge->container = nullptr;
    merge->compressor = nullptr;
}

void sm_output_merge_free(struct sm_output_merge *merge)
{
    sm_spooled_clear(&merge->spooled);
    sm_spool_clear(&merge->empty_output);
    sm_spool_clear(&merge->queue);
    close_container(merge);
    sm_stream_merge_free(&merge->stream);
    sm_header_union_free(&merge->header_union);
    sm_profile_free(&merge->profile);
    sm_buffer_free(&merge->head);
}

/* ---- What the outputs have decided ---- */

static bool is_stream(const struct sm_output_merge *merge)
{
    return merge->class.kind == SM_OUTPUT_STREAM;
}

/* Returns whether any output has been more than white space. */
static bool has_class(const struct sm_output_merge *merge)
{
    return merge->class.kind != SM_OUTPUT_INCOMPLETE;
}

static bool is_blank(const struct sm_output_class *class)
{
    return class->kind == SM_OUTPUT_AMBIGUOUS && !class->format;
}

static void set_class(struct sm_output_merge *merge, const struct sm_output_class *class,
                      const struct sm_codec *codec)
{
    if (!has_class(merge))
        memcpy(merge->first_name, merge->name, sizeof merge->name);
    merge->class = *class;
    merge->codec = codec;
}

static int check_codec(const struct sm_output_merge *merge, const struct sm_codec *codec,
                       struct sm_error *err)
{
    /* BGZF is gzip too. */
    if (codec == merge->codec || (merge->codec == &sm_codec_gzip && codec == &sm_codec_bgzf))
        return 0;
    return sm_fail_to_merge(
        merge->first_name, merge->name, SM_KEEP_SEPARATE, err, "one is %s and the other is %s",
        merge->codec ? merge->codec->name : "uncompressed", codec ? codec->name : "uncompressed");
}

/* Fails unless an output of `class` and `codec` may follow the earlier ones. */
static int check_class(const struct sm_output_merge *merge, const struct sm_output_class *class,
                       const struct sm_codec *codec, struct sm_error *err)
{
    const struct sm_output_class *earlier = &merge->class;
    bool is_compatible = class->format == earlier->format;

    if (!has_class(merge) || (is_blank(class) && earlier->kind != SM_OUTPUT_UNMERGEABLE))
        return 0;
    if (earlier->kind == SM_OUTPUT_UNMERGEABLE && class->kind == SM_OUTPUT_UNMERGEABLE)
        return sm_fail_to_merge(merge->first_name, merge->name, SM_KEEP_SEPARATE, err, "each is %s",
                                earlier->description);
    if (earlier->kind == SM_OUTPUT_UNMERGEABLE || class->kind == SM_OUTPUT_UNMERGEABLE ||
        (is_stream(merge) && class->kind != SM_OUTPUT_STREAM))
        is_compatible = false;
    else if (class->kind == SM_OUTPUT_STREAM)
        is_compatible = is_stream(merge) || (earlier->kind == SM_OUTPUT_AMBIGUOUS &&
                                             !earlier->is_binary && !class->is_binary);
    if (!is_compatible)
        return sm_fail_to_merge(merge->first_name, merge->name, SM_KEEP_SEPARATE, err,
                                "one is %s and the other is %s", earlier->description,
                                class->description);
    return check_codec(merge, codec, err);
}

/* ---- Plain streams ---- */

static void start_output(struct sm_output_merge *merge, const struct sm_output_class *known_class)
{
    merge->stage = merge->concatenates ? SM_STAGE_COPYING : SM_STAGE_BUFFERING;
    merge->head.size = 0;
    merge->required_head_size = SM_OUTPUT_HEAD_SIZE;
    merge->is_writing_through = merge->has_first_line = false;
    merge->known_class = known_class;
}

/* Starts the merge of a plain stream from its buffered head, or asks for a longer head. */
static int begin_stream(struct sm_output_merge *merge, const struct sm_output_class *class,
                        struct sm_window head, struct sm_error *err)
{
    struct sm_stream_merge *stream = &merge->stream;
    struct sm_bytes bytes = sm_window_bytes(head);
    enum sm_verdict verdict = sm_stream_merge_begin(stream, class, head, err);

    if (verdict == SM_MORE && !head.last && head.size < SM_MAX_HEAD_SIZE) {
        merge->required_head_size = 2 * head.size;
        return 0;
    }
    if (verdict != SM_DONE)
        return verdict == SM_MORE ? sm_fail_header_too_long(merge->name, err) : -1;
    merge->stage = SM_STAGE_STREAMING;
    sm_stream_merge_observe(stream, bytes);
    if (merge->is_writing_through)
        return 0;
    if (sm_write(merge->writer, sm_buffer_get_bytes(&stream->insertion), err) < 0)
        return -1;
    return sm_write(merge->writer, sm_bytes_from(bytes, stream->drop_size), err);
}

static int examine_head(struct sm_output_merge *merge, bool is_last, struct sm_error *err)
{
    struct sm_window head = {merge->head.data, merge->head.size, is_last, 0};
    struct sm_bytes bytes = sm_window_bytes(head);
    struct sm_output_class class = {};

    if (merge->known_class)
        return begin_stream(merge, merge->known_class, head, err);
    if (merge->is_writing_through ||
        (!merge->queue.size && !merge->container && !sm_detect_codec(bytes)))
        class = sm_classify_output(&merge->profile, head, is_stream(merge));
    if (class.kind == SM_OUTPUT_STREAM) {
        if (check_class(merge, &class, nullptr, err) < 0)
            return -1;
        if (!has_class(merge))
            set_class(merge, &class, nullptr);
        return begin_stream(merge, &class, head, err);
    }
    if (merge->is_writing_through) {
        class = (struct sm_output_class){SM_OUTPUT_UNMERGEABLE,
                                         .description = "binary data after a line of text"};
        set_class(merge, &class, nullptr);
        merge->stage = SM_STAGE_COPYING;
        return 0;
    }
    merge->stage = SM_STAGE_SPOOLING;
    return sm_spool_append(&merge->spooled.stored, bytes, err);
}

/* Writes the head from its first line on, if it is the first output's and surely a stream's. */
static int write_through(struct sm_output_merge *merge, struct sm_bytes added, struct sm_error *err)
{
    struct sm_bytes head = sm_buffer_get_bytes(&merge->head);

    if (merge->is_writing_through)
        return sm_write(merge->writer, added, err);
    if (merge->has_first_line || has_class(merge) || merge->queue.size)
        return 0;
    const char *added_newline = memchr(added.data, '\n', added.size);
    if (!added_newline)
        return 0;
    merge->has_first_line = true;

    struct sm_bytes first_line = {head.data,
                                  head.size - added.size + (size_t)(added_newline - added.data)};
    merge->is_writing_through = !sm_stream_merge_edits_first(&merge->stream) &&
                                !sm_detect_codec(head) &&
                                sm_is_stream_first_line(&merge->profile, first_line);
    return merge->is_writing_through ? sm_write(merge->writer, head, err) : 0;
}

int sm_output_merge_add(void *context, struct sm_bytes bytes, struct sm_error *err)
{
    struct sm_output_merge *merge = context;

    /* Heads grow by fixed steps, so that the result does not depend on the sizes of the writes. */
    while (merge->stage == SM_STAGE_BUFFERING && bytes.size) {
        struct sm_bytes added = {bytes.data,
                                 MIN(bytes.size, merge->required_head_size - merge->head.size)};

        bytes = sm_bytes_from(bytes, added.size);
        sm_buffer_add(&merge->head, added.data, added.size);
        if (sm_buffer_check(&merge->head, err) < 0 || write_through(merge, added, err) < 0 ||
            (merge->head.size == merge->required_head_size && examine_head(merge, false, err) < 0))
            return -1;
    }
    if (merge->stage == SM_STAGE_SPOOLING)
        return sm_spool_append(&merge->spooled.stored, bytes, err);
    if (merge->stage == SM_STAGE_STREAMING)
        sm_stream_merge_observe(&merge->stream, bytes);
    return sm_write(merge->writer, bytes, err);
}

static int end_head(struct sm_output_merge *merge, struct sm_error *err)
{
    return merge->stage == SM_STAGE_BUFFERING && merge->head.size ? examine_head(merge, true, err)
                                                                  : 0;
}

/* ---- Spooled outputs ---- */

/* Opens the compressor, unless the outputs are plain or it is open. */
static int open_compressor(struct sm_output_merge *merge, struct sm_error *err)
{
    if (!merge->codec || merge->compressor)
        return 0;
    merge->compressor = sm_compressor_open(merge->codec->name, merge->writer, err);
    return merge->compressor ? 0 : -1;
}

static int add_spooled_stream(struct sm_output_merge *merge, const struct sm_spooled_output *output,
                              const struct sm_output_class *class, struct sm_error *err)
{
    if (check_codec(merge, output->codec, err) < 0)
        return -1;
    if (!output->codec) {
        start_output(merge, class);
        if (sm_copy_file(output->stored.fd, merge->name, 0,
                         (struct sm_writer){sm_output_merge_add, merge}, err) < 0)
            return -1;
        return end_head(merge, err);
    }
    struct sm_writer writer = merge->writer;
    if (merge->codec == &sm_codec_bgzf) {
        merge->stream.context.needs_text_mode = true;
        if (open_compressor(merge, err) < 0)
            return -1;
        merge->bgzf.compressor = merge->compressor;
        writer = (struct sm_writer){sm_bgzf_concat_add, &merge->bgzf};
    }
    if (sm_add_compressed_stream(&merge->stream, class, output->codec, output->stored.fd, writer,
                                 err) < 0)
        return -1;
    return merge->bgzf.compressor ? sm_bgzf_concat_end_file(&merge->bgzf, err) : 0;
}

/* Returns as sm_container_merge_add does. */
static int add_container(struct sm_output_merge *merge, struct sm_spooled_output *output,
                         struct sm_error *err)
{
    if (sm_spooled_load(output, merge->name, err) < 0 || open_compressor(merge, err) < 0)
        return -1;

    struct sm_writer writer = merge->codec ? sm_compressor_input(merge->compressor) : merge->writer;
    if (!merge->container &&
        !(merge->container = sm_container_merge_new(&merge->profile, &merge->class,
                                                    &merge->header_union, writer, err)))
        return -1;
    return sm_container_merge_add(merge->container, output->content, merge->name, err);
}

static int require_container(struct sm_output_merge *merge, struct sm_spooled_output *output,
                             struct sm_error *err)
{
    int result = add_container(merge, output, err);

    return result ? MIN(result, 0) : sm_fail(err, EBADMSG, "%s; " SM_KEEP_SEPARATE, err->message);
}

/* Adds an output of the queue as the decided class says. */
static int add_queued(struct sm_output_merge *merge, struct sm_spooled_output *output,
                      struct sm_error *err)
{
    if (is_stream(merge))
        return add_spooled_stream(merge, output, &merge->class, err);
    return output->has_no_records ? 0 : require_container(merge, output, err);
}

/* Empties the queue, and adds at most `max_count` of its outputs, unchanged if `is_verbatim`. */
static int drain_queue(struct sm_output_merge *merge, size_t max_count, bool is_verbatim,
                       struct sm_error *err)
{
    SM_CLEANUP(sm_spool_clear) struct sm_spool queue = merge->queue;
    char current_name[PATH_MAX];
    int result = 0;

    merge->queue = (struct sm_spool){};
    memcpy(current_name, merge->name, sizeof current_name);
    for (uint64_t offset = 0; result == 0 && offset < queue.size && max_count; max_count--) {
        SM_CLEANUP(sm_spooled_clear) struct sm_spooled_output output = {};

        result = sm_spool_dequeue(&queue, &offset, &output, merge->name, err);
        if (result == 0)
            result = is_verbatim
                         ? sm_copy_file(output.stored.fd, merge->name, 0, merge->writer, err)
                         : add_queued(merge, &output, err);
    }
    memcpy(merge->name, current_name, sizeof current_name);
    return result;
}

static int enqueue_output(struct sm_output_merge *merge, struct sm_spooled_output *output,
                          const struct sm_output_class *class, struct sm_error *err)
{
    if (!is_blank(class)) {
        if (!merge->has_queued_records)
            set_class(merge, class, output->codec);
        merge->queued_document_count++;
        merge->has_queued_records |= !class->has_no_records;
    }
    output->has_no_records = class->has_no_records;
    return sm_spool_enqueue(&merge->queue, output, merge->name, err);
}

/* The first container may turn out not to be one that its format can take apart. */
static int add_first_container(struct sm_output_merge *merge, struct sm_spooled_output *output,
                               struct sm_error *err)
{
    static const struct sm_output_class invalid = {
        SM_OUTPUT_UNMERGEABLE,
        .description = "a container that is invalid or cannot be taken apart"};
    int result = add_container(merge, output, err);

    if (result != 0)
        return MIN(result, 0);
    close_container(merge);
    return enqueue_output(merge, output, &invalid, err);
}

static int add_spooled(struct sm_output_merge *merge, struct sm_spooled_output *output,
                       struct sm_error *err)
{
    struct sm_output_class class = {};

    if (sm_spooled_classify(output, merge->name, &merge->profile, is_stream(merge), &class, err) <
        0)
        return -1;
    if (is_blank(&class) && !output->content.size) {
        sm_spool_clear(&merge->empty_output);
        merge->empty_output = output->stored;
        output->stored = (struct sm_spool){};
        return 0;
    }
    if (is_blank(&class) && (merge->container || is_stream(merge)))
        return 0;
    if (merge->container)
        return check_codec(merge, output->codec, err) < 0 ? -1
                                                          : require_container(merge, output, err);
    if (check_class(merge, &class, output->codec, err) < 0)
        return -1;
    if (class.kind == SM_OUTPUT_AMBIGUOUS || class.kind == SM_OUTPUT_UNMERGEABLE)
        return enqueue_output(merge, output, &class, err);
    if (!is_stream(merge))
        set_class(merge, &class, output->codec);
    if (drain_queue(merge, SIZE_MAX, false, err) < 0)
        return -1;
    if (is_stream(merge))
        return add_spooled_stream(merge, output, &class, err);
    return merge->container || merge->profile.stated_format
               ? require_container(merge, output, err)
               : add_first_container(merge, output, err);
}

/* ---- The interface ---- */

void sm_output_merge_begin(struct sm_output_merge *merge, const char *name)
{
    (void)snprintf(merge->name, sizeof merge->name, "%s", name);
    start_output(merge, nullptr);
}

int sm_output_merge_end(struct sm_output_merge *merge, struct sm_error *err)
{
    int result = end_head(merge, err);

    if (result == 0 && merge->stage == SM_STAGE_SPOOLING)
        result = add_spooled(merge, &merge->spooled, err);
    sm_spooled_clear(&merge->spooled);
    return result;
}

static int finish_queue(struct sm_output_merge *merge, struct sm_error *err)
{
    if (merge->queued_document_count <= 1)
        return drain_queue(merge, SIZE_MAX, true, err);
    if (!merge->has_queued_records)
        return drain_queue(merge, 1, true, err);
    return sm_fail(err, EBADMSG, "%s, like every other output, is %s; %s",
                   SM_ESCAPED(merge->first_name), merge->class.description, merge->class.remedy);
}

int sm_output_merge_finish(struct sm_output_merge *merge, struct sm_error *err)
{
    if (merge->queue.size)
        return finish_queue(merge, err);
    if (!has_class(merge) && merge->empty_output.size)
        return sm_copy_file(merge->empty_output.fd, merge->name, 0, merge->writer, err);
    if (merge->container ? sm_container_merge_finish(merge->container, err) < 0
                         : sm_stream_merge_finish(&merge->stream, err) < 0)
        return -1;
    return merge->compressor ? sm_compressor_finish(merge->compressor, err) : 0;
}

int sm_output_merge_abort(struct sm_output_merge *merge, struct sm_error *err)
{
    if (merge->container && merge->compressor)
        return sm_compressor_flush(merge->compressor, err);
    return has_class(merge) ? 0 : drain_queue(merge, SIZE_MAX, true, err);
}
