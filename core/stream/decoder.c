#include "stream/decoder.h"

#include "base/lock_guard.h"
#include "stream/block_index_file.h"
#include "stream/checkpoints.h"

/* Returns 1, 0 if the checkpoint is lost, or -1. */
static int start_decoder(struct sm_decode_task *task, struct sm_error *err)
{
    struct sm_decoder *decoder = task->decoder;
    const struct sm_codec *codec = decoder->codec;
    char state_buffer[SM_DECODER_STATE_MAX];
    struct sm_bytes snapshot = {state_buffer, 0};

    sm_parallel_policy_reset(&decoder->parallel);
    if (codec->list)
        snapshot = (struct sm_bytes){(const char *)&task->unit->listed_state, 1};
    decoder->boundary = (struct sm_block_boundary){task->unit->start_bit, 0};
    if (task->start.snapshot.size) {
        decoder->boundary = task->start.boundary;
        snapshot.size = sm_checkpoint_fetch(task, state_buffer);
        if (!snapshot.size)
            return 0;
    }
    uint64_t start_bit = decoder->boundary.stored_bit;

    return sm_codec_start(codec, &decoder->state, &decoder->input, start_bit, snapshot, err) < 0
               ? -1
               : 1;
}

static int record_boundary(struct sm_decode_task *task, uint64_t stored_bit, struct sm_error *err)
{
    struct sm_block_index *blocks = task->blocks;
    struct sm_decoder *decoder = task->decoder;
    struct sm_block_boundary boundary = {stored_bit, task->offset};
    uint64_t stride = blocks->decoders->runtime->tuning.checkpoint_size / 8 + 1;

    if (sm_is_indexed_boundary(decoder->boundary.stored_bit, stored_bit,
                               blocks->decoders->unit_size_bits)) {
        sm_block_index_report_build(blocks, stored_bit / 8);
        SM_LOCK_GUARD(&blocks->decoders->lock);
        if (sm_unit_add_boundary(task->unit, boundary, err) < 0)
            return -1;
    }
    if (decoder->codec->snapshot && boundary.offset / stride > decoder->boundary.offset / stride)
        sm_checkpoint_add_if_due(task, boundary);
    decoder->boundary = boundary;
    return 0;
}

static int decode_step(struct sm_decoder *decoder, void *out, size_t size,
                       struct sm_decode_result *step, struct sm_error *err)
{
    if (decoder->parallel.inflater)
        return sm_parallel_inflater_decode(decoder->parallel.inflater, out, size, step, err);
    return decoder->codec->decode(decoder->state, &decoder->input, out, size, step, err);
}

/* Decodes up to the next page's start, or to the unit's end. `pass` may be null. */
static int fill_page(struct sm_decode_task *task, const struct sm_inflate_pass *pass,
                     struct sm_error *err)
{
    const struct sm_decoder_pool *decoders = task->blocks->decoders;
    struct sm_decoder *decoder = task->decoder;
    uint64_t page_size = decoders->runtime->tuning.page_size;
    uint64_t restart_spacing = decoder->codec->every_restart ? 1 : decoders->unit_size_bits;
    size_t size = page_size - task->offset % page_size;
    struct sm_page *page = task->page =
        sm_page_cache_allocate(decoders->runtime->cache, page_size, err);

    if (!page)
        return -1;
    /* If a listed unit ends on a page boundary, one more byte is requested to verify its
     * checksum. */
    while ((page->size < size || task->offset == task->unchecked_end) && !task->end_bit) {
        struct sm_decode_result step = {};
        char excess = 0;
        bool is_full = page->size == size;
        if (decode_step(decoder, is_full ? &excess : page->data + page->size,
                        is_full ? 1 : size - page->size, &step, err) < 0)
            return -1;
        if (pass)
            sm_parallel_policy_record_step(&decoder->parallel, pass, &step);
        page->size += is_full ? 0 : step.size;
        task->offset += step.size;
        task->partial_crc = step.partial_crc;
        if (step.stop == SM_STOP_END)
            task->end_bit = sm_block_index_get_end_bit(task->blocks);
        else if (step.stop == SM_STOP_RESTART &&
                 sm_is_indexed_boundary(task->unit->start_bit, step.stored_bit, restart_spacing))
            task->end_bit = step.stored_bit;
        else if (step.stop != SM_STOP_INSIDE && record_boundary(task, step.stored_bit, err) < 0)
            return -1;
    }
    return 0;
}

static int fill_first_pass_page(struct sm_decode_task *task, struct sm_error *err)
{
    struct sm_decoder_pool *decoders = task->blocks->decoders;
    struct sm_decoder *decoder = task->decoder;
    const struct sm_tuning *tuning = &decoders->runtime->tuning;
    size_t writer_count = decoders->writer_count;
    struct sm_inflate_pass pass = {.workers = decoders->inflate_workers,
                                   .tuning = tuning,
                                   .serial = decoder->state,
                                   .input = &decoder->input,
                                   .pass_count = task->pass_count,
                                   .idle_core_count =
                                       tuning->threads - MIN(writer_count, tuning->threads)};

    sm_parallel_policy_begin_page(&decoder->parallel, &pass);
    int result = fill_page(task, &pass, err);
    if (result < 0 || task->end_bit)
        sm_parallel_policy_reset(&decoder->parallel);
    else
        sm_parallel_policy_end_page(&decoder->parallel, &pass);
    return result;
}

int sm_decoder_run_task(struct sm_decode_task *task, struct sm_error *err)
{
    int result = task->must_start ? start_decoder(task, err) : 1;

    if (result <= 0)
        return result;
    result = task->pass_count ? fill_first_pass_page(task, err) : fill_page(task, nullptr, err);
    return result < 0 ? -1 : 1;
}

void sm_decoder_free(struct sm_decoder *decoder)
{
    sm_parallel_policy_reset(&decoder->parallel);
    sm_codec_free_decoder(decoder->codec, decoder->state);
    sm_input_free(&decoder->input);
    free(decoder);
}
