/* Decides when the first pass over a deflate stream uses parallel_inflate.h, which costs 2 to 3
 * times the CPU time. Decisions affect only speed. Private to core/stream. */
#pragma once

#include "stream/parallel_inflate.h"

/* Returns whether a first pass over a file in `codec` can ever be parallel with `tuning`. */
bool sm_parallel_policy_applies(const struct sm_codec *codec, const struct sm_tuning *tuning);

/* Statistics of the pages since the last decision. Sizes are in decoded bytes. */
struct sm_decode_sample {
    size_t page_count;
    size_t idle_core_sum;
    int64_t start_ns;
    int64_t decode_ns;
    uint64_t start_offset; /* of the serial inflater's input */
    uint64_t size;
    uint64_t parallel_size; /* the part that came from chunks */
    uint64_t dynamic_size;  /* the part that came serially from non-final dynamic blocks */
    uint64_t max_block_size;
};

/* The state of one decoder. It starts zeroed. */
struct sm_parallel_policy {
    struct sm_parallel_inflater *inflater; /* null while decoding is serial */
    size_t pass_count;                     /* when `inflater` was created */
    bool is_paused;
    struct sm_decode_sample sample;
    uint64_t block_size; /* of the current block, so far */
    int64_t page_start_ns;
    int64_t serial_ns;      /* decode_ns of the last serial sample */
    int64_t lag_ns;         /* the accumulated excess time of a slow consumer */
    uint64_t stop_count;    /* of the workers, at the last decision */
    bool has_stopped;       /* the workers were joined during the last sample */
    unsigned failure_count; /* consecutive attempts that gained nothing */
    size_t backoff_count;   /* serial samples until the next attempt */
};

/* The decoder and the load on the dataset, for one page of a first pass. */
struct sm_inflate_pass {
    struct sm_inflate_workers *workers;
    const struct sm_tuning *tuning;
    struct sm_inflater *serial;
    struct sm_input_buffer *input;
    size_t pass_count;      /* first passes in progress, including this one */
    size_t idle_core_count; /* --threads, less the readers that are writing to their consumers */
};

/* Call these before each page, after each of its steps, and after the page. The last may create or
 * free policy->inflater. */
void sm_parallel_policy_begin_page(struct sm_parallel_policy *policy,
                                   const struct sm_inflate_pass *pass);
void sm_parallel_policy_record_step(struct sm_parallel_policy *policy,
                                    const struct sm_inflate_pass *pass,
                                    const struct sm_decode_result *step);
void sm_parallel_policy_end_page(struct sm_parallel_policy *policy,
                                 const struct sm_inflate_pass *pass);

/* Frees policy->inflater and zeroes `policy`. The decoder must then be restarted or freed. */
void sm_parallel_policy_reset(struct sm_parallel_policy *policy);
