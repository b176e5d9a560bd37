/* Parallel decoding of one deflate stream. Private to core/stream.
 *
 * Worker threads decode consecutive stored ranges as chunks (codec/inflate_chunk.h). A chunk is
 * used only if it starts exactly at a verified block boundary, and the serial decoder fills every
 * gap. So the output, boundaries, snapshots and errors are those of the serial decoder. */
#pragma once

#include "base/context.h"
#include "codec/inflate.h"

/* The threads and the memory budget that all parallel inflaters of a dataset share. */
struct sm_inflate_workers;

/* Starts no thread. Returns null with `err` filled if out of memory. Free the result with free(3),
 * after its inflaters. */
SM_MUST_USE struct sm_inflate_workers *sm_inflate_workers_new(struct sm_context *runtime,
                                                              struct sm_error *err);

/* Threads run only while the workers have a reference. The last release joins them; decoded chunks
 * remain usable. */
void sm_inflate_workers_acquire(struct sm_inflate_workers *workers);
void sm_inflate_workers_release(struct sm_inflate_workers *workers);

/* Returns how often the threads have been joined. */
uint64_t sm_inflate_workers_get_stop_count(struct sm_inflate_workers *workers);

/* One thread at a time may use it. */
struct sm_parallel_inflater;

struct sm_parallel_inflate_options {
    size_t chunk_size;        /* the target decoded size of a chunk */
    size_t stored_chunk_size; /* an initial estimate of its stored size */
    size_t max_chunk_count;
    size_t pass_count; /* the number of inflaters among which the memory budget is divided */
};

/* Continues `serial`, a CRC-32 inflater that reads `input` and may be inside a block. Both must
 * outlive the result, and input->read must be thread-safe. Returns null if the workers have no
 * reference, or if the memory budget or the remaining input is too small for a gain. */
struct sm_parallel_inflater *sm_parallel_inflater_new(struct sm_inflate_workers *workers,
                                                      struct sm_inflater *serial,
                                                      struct sm_input_buffer *input,
                                                      struct sm_parallel_inflate_options options);

/* Waits for the running tasks of `inflater`. Accepts null. */
void sm_parallel_inflater_free(struct sm_parallel_inflater *inflater);

/* As the `decode` and `snapshot` operations of struct sm_codec. */
SM_MUST_USE int sm_parallel_inflater_decode(struct sm_parallel_inflater *inflater, void *out,
                                            size_t size, struct sm_decode_result *step,
                                            struct sm_error *err);
size_t sm_parallel_inflater_snapshot(const struct sm_parallel_inflater *inflater, void *out);

/* While it is paused, no new chunk is started. */
void sm_parallel_inflater_set_paused(struct sm_parallel_inflater *inflater, bool is_paused);

/* Returns whether the last step came from a chunk. If not, the serial inflater is up to date, and
 * can continue alone. */
bool sm_parallel_inflater_is_in_chunk(const struct sm_parallel_inflater *inflater);
