/* One decoder of the pool. It fills pages, and adds the block boundaries and checkpoints that it
 * passes to the index. Private to core/stream. */
#pragma once

#include "stream/decoder_pool.h"
#include "stream/parallel_policy.h"

struct sm_decoder {
    const struct sm_codec *codec;
    void *state;
    struct sm_input_buffer input;      /* its context is the file's sm_block_index */
    struct sm_block_boundary boundary; /* the last that it passed */
    struct sm_parallel_policy parallel;

    /* Guarded by the pool lock. */
    struct sm_unit *unit; /* null if it has to be started again */
    uint64_t offset;
    size_t memory;
    bool busy;
    enum sm_fetch_mode mode;    /* of its latest task */
    uint64_t first_pass_expiry; /* it is in a first pass until first_pass_page_count gets here */
    TAILQ_ENTRY(sm_decoder) lru_link;
};

/* The decoding of one page. */
struct sm_decode_task {
    struct sm_block_index *blocks;
    struct sm_unit *unit;
    struct sm_decoder *decoder;
    bool must_start;
    struct sm_checkpoint start; /* zeroed for the unit's start */
    uint64_t unchecked_end;     /* a listed unit's unverified size, or UINT64_MAX */
    size_t pass_count;          /* first passes in progress, if it may decode in parallel; or 0 */
    uint64_t offset;
    struct sm_page *page;
    uint64_t end_bit; /* if the unit ended */
    struct sm_partial_crc partial_crc;
};

/* Starts task->decoder if necessary, and decodes into task->page up to the next page boundary or
 * the end of the unit. The caller must not hold the pool lock, and releases task->page. Returns 1,
 * 0 if the checkpoint task->start is lost, or -1 with `err` filled. */
SM_MUST_USE int sm_decoder_run_task(struct sm_decode_task *task, struct sm_error *err);

void sm_decoder_free(struct sm_decoder *decoder);
