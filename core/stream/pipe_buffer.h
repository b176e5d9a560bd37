/* Holds the decoded bytes of a pipe for as long as a source refers to them.
 *
 * Bytes are appended to reference-counted blocks, which are in memory up to a budget and in a
 * scratch file beyond it. One thread appends and makes sources; any thread may read or free a
 * source. Sources use the offsets of the whole stream. */
#pragma once

#include "source/source.h"
#include "stream/io_context.h"
#include "stream/pipe_reader.h"

struct sm_pipe_buffer;

/* Returns an empty buffer, or null with `err` filled. It must outlive its sources. */
SM_MUST_USE struct sm_pipe_buffer *sm_pipe_buffer_new(struct sm_io_context *io,
                                                      struct sm_error *err);
void sm_pipe_buffer_free(struct sm_pipe_buffer *buffer);

/* Appends the result of one sm_pipe_reader_read, also to `copy` unless that is null. Returns as
 * sm_pipe_reader_read does. */
SM_MUST_USE ssize_t sm_pipe_buffer_append(struct sm_pipe_buffer *buffer,
                                          struct sm_pipe_reader *reader, struct sm_buffer *copy,
                                          struct sm_error *err);

/* Lets the bytes before `offset` be freed once no source refers to them. */
void sm_pipe_buffer_discard(struct sm_pipe_buffer *buffer, uint64_t offset);

/* Returns a source of all bytes that are not discarded, present and future, for the appending
 * thread only. The caller updates its identity.size. */
struct sm_source sm_pipe_buffer_get_live_source(struct sm_pipe_buffer *buffer);

/* Fills `source`, of size `end`, in which only [`start`, `end`) and `preamble`, at offset 0, can be
 * read. `preamble` is borrowed. Returns 0, or -1 with `err` filled. */
SM_MUST_USE int sm_pipe_buffer_make_source(struct sm_pipe_buffer *buffer, struct sm_bytes preamble,
                                           uint64_t start, uint64_t end, struct sm_source *source,
                                           struct sm_error *err);
