/* The source back end for a pipe that has been copied to a scratch file. */
#pragma once

#include "source/pipe.h"
#include "source/source.h"

/* Copies each of `pipes`, starting with its consumed bytes, to its `spool_fd`, which is in
 * `directory`. They are read concurrently, since one producer may write to several. Returns 0, or
 * -1 with `err` filled. */
SM_MUST_USE int sm_spool_pipes(struct sm_pipe *const *pipes, size_t pipe_count,
                               struct sm_context *runtime, const char *directory,
                               struct sm_error *err);

/* source->state is a reference to a spooled pipe. Such a source cannot change. */
extern const struct sm_source_ops sm_spool_ops;
