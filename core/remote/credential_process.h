/* Runs the command of the credential_process setting. */
#pragma once

#include "base/buffer.h"

#include <stdatomic.h>

/* Splits `command` into words with the shell's quoting but no expansion, runs it, and appends its
 * standard output to `output`. Returns 0, or -1 with a message that does not quote the arguments.
 * `cancelled` may be null. */
SM_MUST_USE int sm_run_credential_process(const char *command, const atomic_bool *cancelled,
                                          struct sm_buffer *output, struct sm_error *err);
