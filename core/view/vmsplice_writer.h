/* Writes to a pipe by vmsplice(2) from huge pages. For write(2), the kernel allocates, clears
 * and accounts a page for each 4 KiB while the reader waits. A huge page does that once for 512. */
#pragma once

#include "splitmount.h"

/* It starts zeroed. */
struct sm_vmsplice_buffer {
    char *mapping;
    size_t used_size; /* of the current page */
    bool is_disabled;
};

/* Writes `bytes` to `pipe` and returns how many were written. The caller passes the rest to
 * write(2), which reports any error. */
size_t sm_vmsplice_write(struct sm_vmsplice_buffer *buffer, int pipe, struct sm_bytes bytes);
void sm_vmsplice_free(struct sm_vmsplice_buffer *buffer);
