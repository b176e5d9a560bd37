/* Decoder checkpoints: saved decoder states from which decoding can resume inside a unit. Private
 * to core/stream. The caller must not hold the pool lock. */
#pragma once

#include "stream/decoder.h"

/* Saves a snapshot of task->decoder, which is at `boundary`, if a checkpoint is due. */
void sm_checkpoint_add_if_due(const struct sm_decode_task *task, struct sm_block_boundary boundary);
/* Reads the snapshot of task->start into `out`, and returns its size. If it is unreadable, removes
 * this and later checkpoints from task->unit, and returns 0. */
size_t sm_checkpoint_fetch(const struct sm_decode_task *task, char out[SM_DECODER_STATE_MAX]);
