/* The mount's error log, which replaces standard error once the daemon detaches. */
#pragma once

#include "common/message.h"

/* Selects the log file of the mount at `mountpoint`: `path`, or the default if that is null.
 * Returns 0, or -1 with `err` filled if it is not writable. */
int log_prepare(const char *path, const char *mountpoint, struct sm_error *err);

/* Redirects standard error to the selected log file, or to /dev/null if there is none. */
void log_redirect();

/* Writes a line to standard error; after log_redirect(), prefixed with the time and the mountpoint.
 * Thread-safe. */
void log_line(const char *format, ...) SM_PRINTF(1);
