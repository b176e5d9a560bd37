/* Random access to a file's decoded bytes, for any codec. Any number of threads may share a stream.
 *
 * Bytes are addressed by unit and offset (see codec/codec.h), since a unit's offset in the decoded
 * file is unknown until all earlier units are decoded. A plain file is a single unit.
 *
 * Functions that take `err` return -1 or null with it filled on failure; corrupt data is
 * EBADMSG. */
#pragma once

#include "cache/disk_cache.h"
#include "codec/decompressor.h"

/* The end of one unit and the start of the next are the same position; either may be passed. */
struct sm_position {
    uint64_t unit_bit;
    uint64_t offset;
};

static inline bool sm_position_is_before(struct sm_position a, struct sm_position b)
{
    return a.unit_bit != b.unit_bit ? a.unit_bit < b.unit_bit : a.offset < b.offset;
}

/* a * b / c, rounded down, for b <= c. */
static inline uint64_t sm_scale(uint64_t a, uint64_t b, uint64_t c)
{
    return __extension__(uint64_t)((unsigned __int128)a * b / c);
}

/* The decoders of all of a plan's streams. */
struct sm_decoder_pool;

SM_MUST_USE struct sm_decoder_pool *sm_decoder_pool_new(struct sm_context *runtime,
                                                        struct sm_disk_cache *store,
                                                        uint64_t unit_size, struct sm_error *err);
void sm_decoder_pool_free(struct sm_decoder_pool *decoders);

/* A first pass over gzip may use worker threads between these two calls, which nest. The last end
 * joins the threads, so that none outlives an API call. The first returns `decoders`. */
struct sm_decoder_pool *sm_decoder_pool_begin_threads(struct sm_decoder_pool *decoders);
void sm_decoder_pool_end_threads(struct sm_decoder_pool *const *decoders);

/* Allows those threads until the end of the enclosing block. */
#define SM_DECODER_THREAD_SCOPE(decoders)                                                          \
    [[gnu::cleanup(sm_decoder_pool_end_threads),                                                   \
      maybe_unused]] struct sm_decoder_pool *thread_scope =                                        \
        sm_decoder_pool_begin_threads(decoders)

struct sm_stream {
    struct sm_source *source;
    const struct sm_codec *codec;  /* null for a plain file */
    struct sm_block_index *blocks; /* null for a plain file */
};

SM_MUST_USE int sm_stream_init(struct sm_stream *stream, struct sm_source *source,
                               const struct sm_codec *codec, struct sm_decoder_pool *decoders,
                               struct sm_error *err);
void sm_stream_free(struct sm_stream *stream);

static inline struct sm_position sm_stream_get_end(const struct sm_stream *stream)
{
    uint64_t size = stream->source->identity.size;

    return stream->codec ? (struct sm_position){size * 8, 0} : (struct sm_position){0, size};
}

/* ---- Between stored and decoded ---- */

/* Maps `stored_offset` to `*position`, by linear interpolation between the indexed block boundaries
 * on either side. The result depends only on the file and the unit size. */
SM_MUST_USE int sm_stream_locate(struct sm_stream *stream, uint64_t stored_offset,
                                 struct sm_position *position, struct sm_error *err);

/* Returns how many stored bytes of a long unit must still be decoded to locate `stored_offset`. If
 * there are any, `*reached` is how far that unit has been decoded. */
SM_MUST_USE int64_t sm_stream_get_undecoded_size(struct sm_stream *stream, uint64_t stored_offset,
                                                 struct sm_position *reached, struct sm_error *err);

/* Hadoop's rule: sets `*position` to the first unit, other than the file's first, that starts at or
 * after `stored_offset`. */
SM_MUST_USE int sm_stream_locate_unit(struct sm_stream *stream, uint64_t stored_offset,
                                      struct sm_position *position, struct sm_error *err);

/* For a compressed file: returns the start of the last unit found, without decoding, at or before
 * `stored_offset`; or the end of the file, for an offset beyond it. If the search fails, it returns
 * the start of the file, and leaves the error for a read to report. */
struct sm_position sm_stream_find_start_point(struct sm_stream *stream, uint64_t stored_offset);

/* The stored offset of a position. Locating any offset below `estimate` gives that position or an
 * earlier one, and locating any above it gives that position or a later one. */
struct sm_offset_estimate {
    uint64_t floor; /* the last indexed boundary at or before the position */
    uint64_t estimate;
};

SM_MUST_USE int sm_stream_estimate_offset(struct sm_stream *stream, struct sm_position position,
                                          struct sm_offset_estimate *estimate,
                                          struct sm_error *err);

/* ---- Moving ---- */

/* Advances `position` by `size` bytes, or to the end of the file. Returns the distance moved. */
SM_MUST_USE int64_t sm_stream_advance(struct sm_stream *stream, struct sm_position *position,
                                      uint64_t size, struct sm_error *err);

/* Returns the size of the next run of bytes before `end` that lies in one unit, and moves
 * `position` to its start; 0 at `end`. */
SM_MUST_USE int64_t sm_stream_measure_rest_of_unit(struct sm_stream *stream,
                                                   struct sm_position *position,
                                                   struct sm_position end, struct sm_error *err);

SM_MUST_USE int64_t sm_stream_measure_distance(struct sm_stream *stream, struct sm_position from,
                                               struct sm_position to, struct sm_error *err);

/* Convert between positions and decoded file offsets. Both need the sizes of all earlier units. */
SM_MUST_USE int64_t sm_stream_tell(struct sm_stream *stream, struct sm_position position,
                                   struct sm_error *err);
SM_MUST_USE int sm_stream_seek(struct sm_stream *stream, uint64_t decoded_offset,
                               struct sm_position *position, struct sm_error *err);

/* ---- Reading ---- */

/* Bytes to be read in order. With `drop_behind`, a page is dropped once all its bytes have been so
 * read, by this range or its neighbours. */
struct sm_range {
    struct sm_position from;
    struct sm_position to;
    bool drop_behind;
};

/* Copies up to `size` bytes and moves range->from past them. Short only at the range's end. */
SM_MUST_USE ssize_t sm_stream_read(struct sm_stream *stream, struct sm_range *range, void *buf,
                                   size_t size, struct sm_error *err);

/* Passes all bytes of `range` in a compressed file to `writer`, one page at a time, without
 * copying. */
SM_MUST_USE int sm_stream_write_range(struct sm_stream *stream, struct sm_range range,
                                      struct sm_writer writer, struct sm_error *err);

/* Returns an input buffer that reads `source` directly, in small chunks. */
struct sm_input_buffer sm_source_make_input(struct sm_source *source);

/* Calls the `inspect` operation of `*codec`, if any, on `source`: see codec/codec.h. */
SM_MUST_USE int sm_codec_inspect_source(struct sm_source *source, const struct sm_codec **codec,
                                        struct sm_error *err);

/* Extends head->decoded, the start of `source` as decoded by `codec` (null for a plain file), to
 * more than `size` bytes or the whole file. It uses no index or cache. `head` starts zeroed. */
SM_MUST_USE int sm_head_extend(struct sm_decompressor *head, struct sm_source *source,
                               const struct sm_codec *codec, size_t size, struct sm_error *err);

/* ---- The index ---- */

/* Decodes everything that is not yet indexed, by this run or a saved index. */
SM_MUST_USE int sm_stream_complete(struct sm_stream *stream, bool drop_behind,
                                   struct sm_error *err);
bool sm_stream_is_complete(struct sm_stream *stream);
bool sm_stream_is_corrupt(struct sm_stream *stream);

/* Fails if corruption has been found that invalidates the whole file. */
SM_MUST_USE int sm_stream_check_corruption(struct sm_stream *stream, struct sm_error *err);

/* Whether the middle of the file can be reached without decoding from its start. */
bool sm_stream_has_restarts(struct sm_stream *stream);

/* Returns whether the codec and --threads allow a parallel first pass (see parallel_inflate.h). */
bool sm_stream_can_inflate_in_parallel(const struct sm_stream *stream);

/* Returns the most bytes that one decoder of `stream` has used, or 0 if none has run. */
size_t sm_stream_get_decoder_memory(const struct sm_stream *stream);

/* Returns whether the file can be decoded only from its start, even with an index. */
bool sm_stream_is_sequential(struct sm_stream *stream);

/* Tells other processes that this one is about to decode the whole file, or waits for one that is.
 */
void sm_stream_acquire_build_lock(struct sm_stream *stream);

/* Makes the first use of a saved index verify it against every stored byte. */
void sm_stream_require_verification(struct sm_stream *stream);

/* Saves the index if it has grown and is large enough to be worth saving, or `is_forced`. */
SM_MUST_USE int sm_stream_save(struct sm_stream *stream, bool is_forced, struct sm_error *err);
