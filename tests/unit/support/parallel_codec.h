/* A parallel inflater behind the codec interface, so that support/trace.h can drive it. */
#pragma once

#include "stream/parallel_inflate.h"
#include "support/trace.h"

struct parallel_settings {
    size_t thread_count;
    struct sm_parallel_inflate_options options;
    /* If not 0, the threads are joined and restarted at this interval of steps. */
    size_t toggle_step_count;
};

/* Decodes `file` as `serial` did, but in parallel. Aborts unless the output, the boundaries, the
 * snapshots and the error are identical. `serial_code` is what trace_run returned for `serial`.
 * Returns the number of decoded bytes that came from chunks. */
size_t compare_parallel_trace(const struct trace *serial, int serial_code, struct stored_file *file,
                              struct parallel_settings settings);
