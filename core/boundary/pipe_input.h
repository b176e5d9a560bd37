/* A pipe as an input file that grows: its buffered bytes, and the detection of its format.
 *
 * The format is detected from the same prefixes as a file's, however the writes arrive. The one
 * exception is a producer that has supplied a whole split but not yet such a prefix. Its format is
 * taken from the lines so far, if they suffice, and is verified once the prefix has arrived.
 *
 * Functions that take `err` return -1 with it filled on failure. */
#pragma once

#include "boundary/input_file_open.h"
#include "stream/pipe_buffer.h"

/* Where a segment ends. The first member that is not 0 applies. */
struct sm_segment_limits {
    uint64_t records;   /* -l */
    uint64_t max_bytes; /* -C */
    uint64_t size;      /* -s, in decoded bytes */
};

/* Starts zeroed, and must not move. */
struct sm_pipe_input {
    const struct sm_open_context *context;
    struct sm_pipe_reader reader;
    struct sm_pipe_buffer *buffer;
    struct sm_file *file; /* all bytes that are buffered; only for the reading thread */
    uint64_t size;        /* decoded so far */
    bool is_at_end;
    struct sm_buffer head; /* the first bytes, until the format is final */
    size_t probe_size;     /* of the next prefix to probe; 0 once the format is final */
};

/* Detects the format of `pipe`, and makes the zeroed `head_file` a file of its first bytes.
 * `head_file` must be freed before `input`. Returns 1, or 0 if the format needs the whole input, in
 * which case pipe->consumed has all that was read. */
SM_MUST_USE int sm_pipe_input_open(struct sm_pipe_input *input, struct sm_pipe *pipe,
                                   const struct sm_open_context *context,
                                   struct sm_segment_limits limits, struct sm_file *head_file,
                                   struct sm_error *err);
void sm_pipe_input_free(struct sm_pipe_input *input);

/* Waits for more bytes, or for the end of the input. Returns 0. */
SM_MUST_USE int sm_pipe_input_read(struct sm_pipe_input *input, struct sm_error *err);
