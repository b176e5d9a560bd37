#include "boundary/pipe_input.h"

#include "base/clock.h"
#include "boundary/derived_file.h"
#include "boundary/gene_regions.h"
#include "format/common/string_util.h"
#include "format/common/window.h"
#include "format/json/scanner.h"

enum {
    /* How long a complete first split waits for the rest of the head. */
    HEAD_TIMEOUT_MS = 250,
    /* Fewer lines than this may not show that text is a table. */
    CONCLUSIVE_LINE_COUNT = 8,
};

/* As much of the body as sm_plan_describe_input reads. */
constexpr size_t SAMPLE_SIZE = 64 * SM_KIB;

static int append_bytes(struct sm_pipe_input *input, struct sm_error *err)
{
    struct sm_buffer *head = input->probe_size ? &input->head : nullptr;
    ssize_t count = sm_pipe_buffer_append(input->buffer, &input->reader, head, err);

    if (count < 0)
        return -1;
    input->is_at_end = count == 0;
    input->size += (uint64_t)count;
    return sm_buffer_check(&input->head, err);
}

/* An array of objects that is never closed is detected as text. In a pipe, its producer has died.
 */
static int check_open_array(const struct sm_file *file, struct sm_window prefix,
                            struct sm_error *err)
{
    if (!prefix.last || file->format != &sm_format_text || sm_formats_get_forced(file->formats))
        return 0;
    struct sm_bytes text = sm_trim((struct sm_bytes){prefix.data, prefix.size});
    struct sm_bytes rest = text;

    for (const char *token = "[{\""; *token; token++, rest = sm_trim(sm_bytes_from(rest, 1)))
        if (!rest.size || rest.data[0] != *token)
            return 0;
    return sm_json_measure_value(text)
               ? 0
               : sm_file_fail(file, EBADMSG, prefix.size,
                              "the input ends inside a JSON array; --format text splits by line",
                              err);
}

/* Probes the prefixes that have arrived, as sm_file_open would. Returns 1 with the format of `file`
 * set, 0 if more bytes are needed, or -1. */
static int probe_prefixes(struct sm_pipe_input *input, struct sm_file *file, struct sm_error *err)
{
    const struct sm_buffer *head = &input->head;

    for (; input->is_at_end || head->size > input->probe_size; input->probe_size *= 2) {
        struct sm_window prefix = {head->data, MIN(head->size, input->probe_size),
                                   head->size <= input->probe_size, 0};
        int result = sm_file_probe_prefix(file, input->context, prefix, !input->reader.codec, err);

        if (result)
            return result < 0 || check_open_array(file, prefix, err) < 0 ? -1 : 1;
    }
    return 0;
}

/* Returns a file with no format yet, which borrows the pipe's path. It needs no freeing. */
static struct sm_file make_trial_file(const struct sm_pipe_input *input)
{
    return (struct sm_file){.source.path = input->reader.pipe->path};
}

static size_t count_lines(struct sm_bytes text)
{
    size_t count = 0;

    for (size_t i = 0; i < text.size; i++)
        count += text.data[i] == '\n';
    return count;
}

/* Whether the buffered bytes from `start` on may hold a whole segment. */
static bool may_have_segment(const struct sm_pipe_input *input, size_t start,
                             struct sm_segment_limits limits)
{
    struct sm_bytes body = {input->head.data + start, input->head.size - start};

    if (limits.records)
        return count_lines(body) >= limits.records;
    return body.size >= (limits.max_bytes ? limits.max_bytes : limits.size);
}

/* Whether more lines like `lines` are unlikely to change the format that was detected in them. */
static bool is_conclusive(const struct sm_file *file, struct sm_bytes lines)
{
    if (sm_formats_get_forced(file->formats) == &sm_format_text || file->layout.header_size ||
        count_lines(lines) >= CONCLUSIVE_LINE_COUNT)
        return true;
    if (file->format != &sm_format_text)
        return file->format != &sm_format_csv;

    struct sm_bytes line = sm_take_until(&lines, '\n');

    for (const char *separator = ",;|\t"; *separator; separator++)
        if (memchr(line.data, *separator, line.size))
            return false;
    return line.size && !strchr("{<@>#", line.data[0]);
}

static bool can_stream(const struct sm_file *file)
{
    return !file->layout.whole && !file->layout.repeats_trailer && !file->format->has_contents &&
           !sm_may_have_gene_regions(file);
}

/* Probes the whole lines so far as if the input ended there. Returns 1 with the format of `file`
 * set if the first segment need not wait for more, 0 if it must, or -1. */
static int probe_early(struct sm_pipe_input *input, struct sm_segment_limits limits,
                       struct sm_file *file, struct sm_error *err)
{
    const char *data = input->head.data;
    const char *last_newline = memrchr(data, '\n', input->head.size);
    struct sm_window lines = {data, last_newline ? (size_t)(last_newline + 1 - data) : 0, true, 0};
    struct sm_file trial = make_trial_file(input);
    struct sm_error ignored;

    if (sm_file_probe_prefix(&trial, input->context, lines, false, &ignored) <= 0 ||
        !can_stream(&trial) || trial.traits.has_envelope || trial.preamble.size == lines.size ||
        !may_have_segment(input, trial.preamble.size, limits) ||
        !is_conclusive(&trial, (struct sm_bytes){lines.data, lines.size}))
        return 0;
    return sm_file_probe_prefix(file, input->context, lines, false, err);
}

/* Whether a segment may be waiting, and no more input has arrived by `deadline_ms`. */
static bool has_timed_out(const struct sm_pipe_input *input, struct sm_segment_limits limits,
                          int64_t deadline_ms)
{
    return input->size && may_have_segment(input, 0, limits) &&
           !sm_pipe_reader_poll(&input->reader, (int)MAX(deadline_ms - sm_get_monotonic_ms(), 0));
}

/* Sets the format of `file`, and reads a sample of the body. Returns 0. */
static int read_head(struct sm_pipe_input *input, struct sm_segment_limits limits,
                     struct sm_file *file, struct sm_error *err)
{
    int64_t deadline_ms = sm_get_monotonic_ms() + HEAD_TIMEOUT_MS;
    int result = 0;

    while ((result = probe_prefixes(input, file, err)) == 0) {
        if (has_timed_out(input, limits, deadline_ms) &&
            (result = probe_early(input, limits, file, err)) != 0)
            return MIN(result, 0);
        if (append_bytes(input, err) < 0)
            return -1;
    }
    while (result > 0 && can_stream(file) && !input->is_at_end &&
           input->size < file->preamble.size + SAMPLE_SIZE &&
           !has_timed_out(input, limits, deadline_ms))
        result = append_bytes(input, err) < 0 ? -1 : 1;
    input->probe_size = 0;
    sm_buffer_free(&input->head);
    return MIN(result, 0);
}

int sm_pipe_input_open(struct sm_pipe_input *input, struct sm_pipe *pipe,
                       const struct sm_open_context *context, struct sm_segment_limits limits,
                       struct sm_file *head_file, struct sm_error *err)
{
    *input = (struct sm_pipe_input){
        .context = context,
        .reader = {.pipe = sm_pipe_hold(pipe), .runtime = &context->io->runtime},
        .buffer = sm_pipe_buffer_new(context->io, err),
        .probe_size = SM_PROBE_SIZE,
    };
    if (!input->buffer || !(head_file->source.path = sm_copy_string(pipe->path, err)) ||
        !(head_file->source.real_path = sm_copy_string(pipe->real_path, err)) ||
        sm_pipe_reader_start(&input->reader, err) < 0 ||
        read_head(input, limits, head_file, err) < 0)
        return -1;
    if (!can_stream(head_file))
        return 0;
    if (sm_pipe_reader_stop_recording(&input->reader, err) < 0)
        return -1;

    uint64_t head_size = MIN(input->size, head_file->preamble.size + SAMPLE_SIZE);
    struct sm_source source;

    if (sm_pipe_buffer_make_source(input->buffer, head_file->preamble, 0, head_size, &source, err) <
        0)
        return -1;
    source.path = head_file->source.path;
    source.real_path = head_file->source.real_path;
    head_file->source = source;
    input->file =
        sm_file_new_derived(sm_pipe_buffer_get_live_source(input->buffer), head_file, err);
    if (!input->file)
        return -1;
    input->file->has_body = true;
    return 1;
}

void sm_pipe_input_free(struct sm_pipe_input *input)
{
    if (input->file)
        sm_file_free(input->file);
    sm_pipe_buffer_free(input->buffer);
    sm_pipe_reader_free(&input->reader);
    sm_pipe_release(input->reader.pipe);
    sm_buffer_free(&input->head);
}

/* Fails if the format that probe_early chose cuts the input otherwise than the final one. */
static int verify_format(struct sm_pipe_input *input, struct sm_error *err)
{
    const struct sm_file *file = input->file;
    struct sm_file trial = make_trial_file(input);
    int result = probe_prefixes(input, &trial, err);

    if (result <= 0)
        return result;
    input->probe_size = 0;
    sm_buffer_free(&input->head);
    if (sm_files_have_same_dialect(file, &trial) && file->preamble.size == trial.preamble.size &&
        file->layout.grouped == trial.layout.grouped && can_stream(&trial))
        return 0;
    return sm_fail_in(err, EBADMSG, file->source.path,
                      "the first split was cut as %s with a header of %zu bytes, but the first "
                      "%" PRIu64 " bytes are %s%s with a header of %zu; give --format, and for a "
                      "table --header and --separator, or make the splits larger",
                      file->format->name, file->preamble.size, input->size,
                      file->format == trial.format ? "another dialect of " : "", trial.format->name,
                      trial.preamble.size);
}

int sm_pipe_input_read(struct sm_pipe_input *input, struct sm_error *err)
{
    if (append_bytes(input, err) < 0)
        return -1;
    input->file->source.identity.size = input->size;
    return input->probe_size ? verify_format(input, err) : 0;
}
