#include "stream/parallel_policy.h"

#include "base/clock.h"

#include <time.h>

enum {
    SAMPLE_PAGES = 16,
    MIN_CHUNK_PAGES = 4,
    MIN_THREADS = 4,    /* for each pass; fewer gain nothing */
    MIN_IDLE_CORES = 3, /* for each pass, on average over a sample */
    MAX_FAILURE_COUNT = 8,
    /* A consumer that takes this many times the serial decoding time is the bottleneck, once its
     * excess adds up to the decoding time of MAX_LAG_SAMPLES samples. */
    SLOW_CONSUMER_FACTOR = 2,
    MAX_LAG_SAMPLES = 16,
};

bool sm_parallel_policy_applies(const struct sm_codec *codec, const struct sm_tuning *tuning)
{
    return tuning->threads >= MIN_THREADS && sm_inflate_supports_chunks(codec);
}

void sm_parallel_policy_begin_page(struct sm_parallel_policy *policy,
                                   const struct sm_inflate_pass *pass)
{
    policy->page_start_ns = sm_get_clock_ns(CLOCK_MONOTONIC);
    if (!policy->sample.start_ns)
        policy->sample.start_ns = policy->page_start_ns;
    if (!policy->sample.page_count++)
        policy->sample.start_offset = pass->input->offset;
    policy->sample.idle_core_sum += pass->idle_core_count;
}

void sm_parallel_policy_record_step(struct sm_parallel_policy *policy,
                                    const struct sm_inflate_pass *pass,
                                    const struct sm_decode_result *step)
{
    struct sm_decode_sample *sample = &policy->sample;

    sample->size += step->size;
    if (policy->inflater && sm_parallel_inflater_is_in_chunk(policy->inflater))
        sample->parallel_size += step->size;
    else if (pass->serial->is_dynamic_block && !pass->serial->last_block)
        sample->dynamic_size += step->size;
    policy->block_size += step->size;
    sample->max_block_size = MAX(sample->max_block_size, policy->block_size);
    if (step->stop != SM_STOP_INSIDE)
        policy->block_size = 0;
}

/* Returns whether there are idle cores, and whether the consumer could go faster. */
static bool can_gain(const struct sm_parallel_policy *policy, const struct sm_inflate_pass *pass)
{
    const struct sm_decode_sample *sample = &policy->sample;

    return pass->tuning->threads / pass->pass_count >= MIN_THREADS &&
           sample->idle_core_sum / SAMPLE_PAGES / pass->pass_count >= MIN_IDLE_CORES &&
           policy->lag_ns <= MAX_LAG_SAMPLES * policy->serial_ns;
}

static void update_lag(struct sm_parallel_policy *policy, int64_t now_ns)
{
    const struct sm_decode_sample *sample = &policy->sample;

    if (!policy->inflater)
        policy->serial_ns = sample->decode_ns;
    int64_t consumer_ns = now_ns - sample->start_ns - sample->decode_ns;
    int64_t excess_ns = consumer_ns - SLOW_CONSUMER_FACTOR * policy->serial_ns;
    int64_t limit_ns = MAX_LAG_SAMPLES * policy->serial_ns;
    /* A single stall does not reach the limit. */
    policy->lag_ns = MAX(MIN(policy->lag_ns + MIN(excess_ns, limit_ns / 2), 2 * limit_ns), 0);
}

static void consider_starting(struct sm_parallel_policy *policy, const struct sm_inflate_pass *pass)
{
    const struct sm_decode_sample *sample = &policy->sample;
    size_t chunk_size = MAX(MIN_CHUNK_PAGES * pass->tuning->page_size, 2 * sample->max_block_size);

    if (policy->backoff_count) {
        policy->backoff_count--;
    } else if (sample->dynamic_size > sample->size / 4 * 3 && can_gain(policy, pass)) {
        double ratio = (double)(pass->input->offset - sample->start_offset) / (double)sample->size;
        policy->inflater = sm_parallel_inflater_new(
            pass->workers, pass->serial, pass->input,
            (struct sm_parallel_inflate_options){
                .chunk_size = chunk_size,
                .stored_chunk_size = (size_t)(ratio * (double)chunk_size),
                .max_chunk_count = pass->tuning->threads / pass->pass_count * 2,
                .pass_count = pass->pass_count});
        policy->pass_count = pass->pass_count;
        policy->stop_count = sm_inflate_workers_get_stop_count(pass->workers);
        policy->is_paused = policy->has_stopped = false;
    }
}

static void consider_pausing(struct sm_parallel_policy *policy, const struct sm_inflate_pass *pass)
{
    const struct sm_decode_sample *sample = &policy->sample;
    /* A new inflater gets its share of the memory. */
    bool must_resize =
        pass->pass_count >= 2 * policy->pass_count || policy->pass_count >= 2 * pass->pass_count;
    /* Joining the workers waits for a chunk, which is a loss if it happens in every sample. */
    uint64_t stop_count = sm_inflate_workers_get_stop_count(pass->workers);
    bool has_stopped = stop_count != policy->stop_count;
    bool has_failed =
        sample->parallel_size < sample->size / 4 || (has_stopped && policy->has_stopped);

    policy->stop_count = stop_count;
    policy->has_stopped = has_stopped;
    if (!has_failed && !has_stopped) {
        policy->failure_count = 0;
    } else if (has_failed && !policy->backoff_count) {
        policy->failure_count = MIN(policy->failure_count + 1, MAX_FAILURE_COUNT);
        policy->backoff_count = 1U << policy->failure_count;
    }
    policy->is_paused = policy->backoff_count || must_resize || !can_gain(policy, pass);
    sm_parallel_inflater_set_paused(policy->inflater, policy->is_paused);
}

void sm_parallel_policy_end_page(struct sm_parallel_policy *policy,
                                 const struct sm_inflate_pass *pass)
{
    int64_t now_ns = sm_get_clock_ns(CLOCK_MONOTONIC);

    policy->sample.decode_ns += now_ns - policy->page_start_ns;
    if (policy->sample.page_count == SAMPLE_PAGES) {
        update_lag(policy, now_ns);
        if (policy->inflater)
            consider_pausing(policy, pass);
        else
            consider_starting(policy, pass);
        policy->sample = (struct sm_decode_sample){.start_ns = now_ns};
    }
    if (policy->inflater && policy->is_paused &&
        !sm_parallel_inflater_is_in_chunk(policy->inflater)) {
        sm_parallel_inflater_free(policy->inflater);
        policy->inflater = nullptr;
        policy->sample = (struct sm_decode_sample){};
    }
}

void sm_parallel_policy_reset(struct sm_parallel_policy *policy)
{
    sm_parallel_inflater_free(policy->inflater);
    *policy = (struct sm_parallel_policy){};
}
