/* Reads the decoded bytes of a pipe in order. It detects the codec, and records the stored bytes in
 * pipe->consumed until told to stop, so that the pipe can still be spooled. */
#pragma once

#include "codec/decompressor.h"
#include "source/pipe.h"

/* Zero all but the first two members. It must not move once started. */
struct sm_pipe_reader {
    struct sm_pipe *pipe;
    struct sm_context *runtime;
    const struct sm_codec *codec; /* null for plain bytes */
    struct sm_decompressor decompressor;
    size_t replayed_size; /* the bytes of pipe->consumed that were passed on */
    bool has_relay;       /* recording has stopped, and the descriptors below are open */
    int relay[2];
    int null_fd;
    struct sm_buffer tail; /* the last stored bytes, of BGZF only */
};

/* Reads until the codec is certain. Returns 0, or -1 with `err` filled. */
SM_MUST_USE int sm_pipe_reader_start(struct sm_pipe_reader *reader, struct sm_error *err);
/* Ends the recording in pipe->consumed. Returns 0, or -1 with `err` filled. */
SM_MUST_USE int sm_pipe_reader_stop_recording(struct sm_pipe_reader *reader, struct sm_error *err);
void sm_pipe_reader_free(struct sm_pipe_reader *reader);

/* Waits for data and stores up to `size` (> 0) decoded bytes in `buf`. Returns the count, 0 at the
 * end of the input, or -1 with `err` filled: EBADMSG if it is corrupt or truncated. */
SM_MUST_USE ssize_t sm_pipe_reader_read(struct sm_pipe_reader *reader, void *buf, size_t size,
                                        struct sm_error *err);

/* Returns whether input, or its end, arrives within `timeout_ms`. */
bool sm_pipe_reader_poll(const struct sm_pipe_reader *reader, int timeout_ms);
