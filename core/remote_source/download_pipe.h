/* A pipe that carries the body of one GET, for a server that cannot serve ranges. */
#pragma once

#include "remote/request.h"
#include "source/pipe.h"

/* Starts the request on a thread, which ends with the pipe. A failed transfer is reported at the
 * pipe's end. Returns null with `err` filled. */
SM_MUST_USE struct sm_pipe *sm_download_pipe_open(struct sm_store *store, const char *url,
                                                  struct sm_error *err);
