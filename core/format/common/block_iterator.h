/* Iterates over the record blocks in a window, by calling the format's `next`. */
#pragma once

#include "format/common/parser_context.h"

/* Initialize `context` and `window`, and zero the rest. */
struct sm_block_iterator {
    struct sm_parser_context *context;
    struct sm_window window; /* starts at the current block, or where iteration stopped */
    size_t size;             /* of the current block; the caller may extend it within `window` */
    enum sm_verdict status;
};

/* Advances `blocks` and returns true with the next block's records in `context`. Otherwise `status`
 * is SM_MORE if the window is too short, SM_FAILED on a parse error, or SM_END at the end of the
 * input
 * (`window` is empty) or at a trailer (it is not). */
[[gnu::always_inline]] static inline bool sm_parse_next_block(struct sm_block_iterator *blocks)
{
    size_t size = 0;

    blocks->window = sm_window_from(blocks->window, blocks->size);
    if (blocks->window.size)
        blocks->status = sm_parser_context_next(blocks->context, blocks->window, &size);
    else
        blocks->status = blocks->window.last ? SM_END : SM_MORE;
    blocks->size = blocks->status == SM_DONE ? size : 0;
    return blocks->status == SM_DONE;
}
