#include "support/parallel_codec.h"

#undef NDEBUG
#include <assert.h>

struct parallel_decoder {
    struct parallel_settings settings;
    struct sm_inflate_workers *workers;
    struct sm_inflater serial;
    struct sm_parallel_inflater *inflater; /* null if the input is too short */
    bool has_reference;
    size_t step_count;
    size_t parallel_size;
};

static void toggle_reference(struct parallel_decoder *decoder)
{
    decoder->has_reference = !decoder->has_reference;
    (decoder->has_reference ? sm_inflate_workers_acquire
                            : sm_inflate_workers_release)(decoder->workers);
}

static int start_decoder(void *state, struct sm_input_buffer *input, uint64_t stored_bit,
                         struct sm_bytes snapshot, struct sm_error *err)
{
    struct parallel_decoder *decoder = state;

    if (sm_inflate_start(&decoder->serial, input, stored_bit, snapshot, err) < 0)
        return -1;
    toggle_reference(decoder);
    decoder->inflater = sm_parallel_inflater_new(decoder->workers, &decoder->serial, input,
                                                 decoder->settings.options);
    return 0;
}

static int decode_step(void *state, struct sm_input_buffer *input, void *out, size_t size,
                       struct sm_decode_result *step, struct sm_error *err)
{
    struct parallel_decoder *decoder = state;
    size_t interval = decoder->settings.toggle_step_count;

    if (!decoder->inflater)
        return sm_inflate_decode(&decoder->serial, input, out, size, step, err);
    if (interval && ++decoder->step_count % interval == 0)
        toggle_reference(decoder);
    if (sm_parallel_inflater_decode(decoder->inflater, out, size, step, err) < 0)
        return -1;
    if (sm_parallel_inflater_is_in_chunk(decoder->inflater))
        decoder->parallel_size += step->size;
    return 0;
}

static size_t take_snapshot(void *state, void *out)
{
    struct parallel_decoder *decoder = state;

    return decoder->inflater ? sm_parallel_inflater_snapshot(decoder->inflater, out)
                             : sm_inflate_snapshot(&decoder->serial, out);
}

static void release_decoder(void *state)
{
    struct parallel_decoder *decoder = state;

    sm_parallel_inflater_free(decoder->inflater);
    if (decoder->has_reference)
        toggle_reference(decoder);
    free(decoder->workers);
}

static const struct sm_codec parallel_codec = {.release = release_decoder,
                                               .start = start_decoder,
                                               .decode = decode_step,
                                               .snapshot = take_snapshot};

size_t compare_parallel_trace(const struct trace *serial, int serial_code, struct stored_file *file,
                              struct parallel_settings settings)
{
    struct sm_error err;
    struct sm_context runtime = {.tuning = {.memory = SM_GIB, .threads = settings.thread_count},
                                 .cache = sm_page_cache_new(SM_GIB, 1, &err)};
    struct parallel_decoder *decoder = sm_new(1, sizeof *decoder, &err);
    struct trace parallel = {.codec = &parallel_codec,
                             .decoder = decoder,
                             .out_size = serial->out_size,
                             .decoded_limit = serial->decoded_limit,
                             .keep_snapshots = serial->keep_snapshots};

    assert(runtime.cache && decoder);
    decoder->settings = settings;
    decoder->serial.wrapper = serial->codec->variant;
    decoder->workers = sm_inflate_workers_new(&runtime, &err);
    assert(decoder->workers);
    assert(trace_run(&parallel, file, nullptr) == serial_code);
    assert(serial_code == 0 || strcmp(parallel.err.message, serial->err.message) == 0);
    assert(trace_continues(serial, 0, &parallel));
    for (size_t i = 0; i < parallel.boundaries.count; i++)
        assert(sm_bytes_equal(buffer_bytes(&parallel.boundaries.items[i].snapshot),
                              buffer_bytes(&serial->boundaries.items[i].snapshot)));
    size_t parallel_size = decoder->parallel_size;
    trace_free(&parallel);
    sm_page_cache_free(runtime.cache);
    return parallel_size;
}
