#include "support/trace.h"

#undef NDEBUG
#include <assert.h>

static ssize_t read_stored(void *context, void *buf, size_t size, uint64_t stored_offset,
                           bool whole_chunks, struct sm_error *err)
{
    struct stored_file *file = context;
    uint64_t end = stored_offset + size;

    assert(end <= file->bytes.size);
    assert(!whole_chunks || stored_offset % file->chunk_size == 0);
    assert(!whole_chunks || end % file->chunk_size == 0 || end == file->bytes.size);
    if (++file->read_count == file->failing_read)
        return sm_fail(err, EIO, "a read failed");
    file->read_size += size;
    memcpy(buf, file->bytes.data + stored_offset, size);
    return (ssize_t)size;
}

struct sm_input_buffer make_stored_input(struct stored_file *file)
{
    return (struct sm_input_buffer){.is_end_known = true,
                                    .stored_size = file->bytes.size,
                                    .path = "sample",
                                    .read = read_stored,
                                    .context = file,
                                    .chunk_size = file->chunk_size};
}

static void reset_trace(struct trace *trace)
{
    for (size_t i = 0; i < trace->boundaries.count; i++)
        sm_buffer_free(&trace->boundaries.items[i].snapshot);
    trace->boundaries.count = trace->decoded.size = 0;
}

static int add_boundary(struct trace *trace, const struct sm_decode_result *step)
{
    struct boundary boundary = {.stop = step->stop,
                                .stored_bit = step->stop == SM_STOP_END ? 0 : step->stored_bit,
                                .decoded_offset = trace->decoded.size,
                                .partial_crc = step->partial_crc};

    if (SM_PUSH(trace->boundaries, &trace->err, boundary) < 0)
        return -1;
    if (trace->keep_snapshots && trace->codec->snapshot && step->stop == SM_STOP_BLOCK) {
        char snapshot[SM_DECODER_STATE_MAX];
        size_t size = trace->codec->snapshot(trace->decoder, snapshot);

        assert(size > 0);
        sm_buffer_add(&trace->boundaries.items[trace->boundaries.count - 1].snapshot, snapshot,
                      size);
    }
    return 0;
}

static int decode_to_end(struct trace *trace, struct sm_input_buffer *input, char *out,
                         uint64_t last_bit)
{
    const struct sm_codec *codec = trace->codec;

    for (struct sm_decode_result step = {}; step.stop != SM_STOP_END;) {
        if (codec->decode(trace->decoder, input, out, trace->out_size, &step, &trace->err) < 0)
            return -1;
        assert(step.size <= trace->out_size && (step.size > 0 || step.stop != SM_STOP_INSIDE));
        assert(step.stop != SM_STOP_RESTART || codec->find || codec->list);
        sm_buffer_add(&trace->decoded, out, step.size);
        if (trace->decoded_limit && trace->decoded.size > trace->decoded_limit)
            return sm_fail(&trace->err, E2BIG, "too much was decoded");
        if (step.stop == SM_STOP_BLOCK || step.stop == SM_STOP_RESTART) {
            assert(step.stored_bit > last_bit && step.stored_bit < input->stored_size * 8);
            last_bit = step.stored_bit;
        }
        if (step.stop != SM_STOP_INSIDE && add_boundary(trace, &step) < 0)
            return -1;
    }
    return 0;
}

/* Gives each restart the state that the embedded index has for it. */
static void add_listed_states(struct trace *trace, struct sm_input_buffer *input)
{
    sm_block_list contents = {};
    struct sm_error err;

    if (trace->codec->list(input, &contents, &err) == 0)
        for (size_t i = 0; i + 1 < MIN(contents.count, trace->boundaries.count); i++)
            if (contents.items[i + 1].start_bit == trace->boundaries.items[i].stored_bit)
                sm_buffer_add(&trace->boundaries.items[i].snapshot, &contents.items[i + 1].state,
                              1);
    free(contents.items);
}

int trace_run(struct trace *trace, struct stored_file *file, const struct boundary *from)
{
    struct boundary first = from ? *from : (struct boundary){};
    struct sm_input_buffer input = make_stored_input(file);
    char *out = malloc(trace->out_size); /* exact, so that a sanitizer sees an overrun */

    reset_trace(trace);
    assert(out);
    bool failed = sm_codec_start(trace->codec, &trace->decoder, &input, first.stored_bit,
                                 buffer_bytes(&first.snapshot), &trace->err) < 0 ||
                  decode_to_end(trace, &input, out, first.stored_bit) < 0;
    if (!failed && trace->keep_snapshots && trace->codec->list)
        add_listed_states(trace, &input);
    free(out);
    sm_input_free(&input);
    return failed ? trace->err.code : 0;
}

void trace_free(struct trace *trace)
{
    reset_trace(trace);
    free(trace->boundaries.items);
    sm_buffer_free(&trace->decoded);
    sm_codec_free_decoder(trace->codec, trace->decoder);
}

bool trace_continues(const struct trace *whole, size_t boundary_count, const struct trace *rest)
{
    size_t skipped =
        boundary_count ? whole->boundaries.items[boundary_count - 1].decoded_offset : 0;

    if (whole->boundaries.count != boundary_count + rest->boundaries.count ||
        whole->decoded.size != skipped + rest->decoded.size)
        return false;
    for (size_t i = 0; i < rest->boundaries.count; i++) {
        const struct boundary *a = &whole->boundaries.items[boundary_count + i];
        const struct boundary *b = &rest->boundaries.items[i];

        if (a->stop != b->stop || a->stored_bit != b->stored_bit ||
            a->decoded_offset != skipped + b->decoded_offset ||
            memcmp(&a->partial_crc, &b->partial_crc, sizeof a->partial_crc) != 0)
            return false;
    }
    return rest->decoded.size == 0 ||
           memcmp(whole->decoded.data + skipped, rest->decoded.data, rest->decoded.size) == 0;
}

uint64_t trace_find_unit(const struct trace *trace, uint64_t target_bit, uint64_t unit_size_bits)
{
    uint64_t unit_bit = 0;

    for (size_t i = 0; i < trace->boundaries.count; i++) {
        const struct boundary *boundary = &trace->boundaries.items[i];

        if (boundary->stop == SM_STOP_RESTART && boundary->stored_bit <= target_bit &&
            sm_is_indexed_boundary(unit_bit, boundary->stored_bit, unit_size_bits))
            unit_bit = boundary->stored_bit;
    }
    return unit_bit;
}
