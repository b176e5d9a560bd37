/* Detecting whether a command reads its standard input. */
#pragma once

#include "splitmount.h"

/* Stores in `*fd` an empty memfd to use as stdin. Unlike /dev/null or an empty pipe, it records a
 * read in its access time. Returns 0, or -1 with `err` filled. The caller closes `*fd`, even after
 * a failure. */
int stdin_probe_open(int *fd, struct sm_error *err);

/* Returns true if `fd`, from stdin_probe_open, has been read. */
bool stdin_probe_is_read(int fd);

struct pipe_probe {
    int fd; /* the write end of an empty pipe */
    enum { PROBE_UNUSED, PROBE_READ, PROBE_UNREAD } result;
};

/* An sm_writer function whose context is a pipe_probe. After its first bytes it waits until the
 * command has read some of them or has closed the pipe, and sets `result`. */
int pipe_probe_write(void *context, struct sm_bytes bytes, struct sm_error *err);
