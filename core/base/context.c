#include "base/context.h"

#include "base/buffer.h"

#include <stdarg.h>
#include <stdio.h>

void sm_notice(struct sm_context *runtime, const char *format, ...)
{
    char message[sizeof((struct sm_error){}).message];
    va_list arguments;

    if (!runtime->hooks.notice)
        return;
    va_start(arguments, format);
    (void)vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    runtime->hooks.notice(runtime->hooks.context, message);
}

void sm_progress_begin(struct sm_context *runtime, uint64_t stored_bytes)
{
    runtime->progress_done_bytes = 0;
    runtime->progress_total_bytes = stored_bytes;
}

void sm_progress_advance(struct sm_context *runtime, uint64_t stored_bytes)
{
    uint64_t total = runtime->progress_total_bytes;

    if (total && runtime->hooks.progress) {
        uint64_t done =
            atomic_fetch_add(&runtime->progress_done_bytes, stored_bytes) + stored_bytes;
        runtime->hooks.progress(runtime->hooks.context, MIN(done, total), total);
    }
}

void sm_progress_end(struct sm_context *runtime)
{
    sm_progress_advance(runtime, runtime->progress_total_bytes);
    runtime->progress_total_bytes = 0;
}
