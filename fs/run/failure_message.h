/* The message for a failed split: the cause, where the split's records are, and any remedy. */
#pragma once

#include "output/destination.h"
#include "run/subprocess.h"

/* Appends the message for the failed, final `attempt` to `out`. `exit_info` is null for a read
 * error. A pipe cannot be read again, so its split is saved in a file that the message names. */
void append_failure_message(const struct run_settings *settings, const struct attempt *attempt,
                            const struct exit_info *exit_info, struct sm_buffer *out);
