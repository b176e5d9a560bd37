/* The `run` command, which starts one process per split, and `split`, which is `run` without a
 * command. */
#pragma once

#include "common/run_settings.h"

/* Processes every split of `plan` according to `settings`, printing each split's failure as it
 * occurs. Returns 0, or -1 with `err` filled (ECHILD if any split failed). After a fatal signal or
 * EPIPE on standard output, it cleans up and terminates the process with that signal or SIGPIPE. */
int run_command(const struct run_settings *settings, struct sm_plan *plan, struct sm_error *err);

/* Returns the most splits that run_command can feed from a round-robin plan under `settings`. It is
 * 0 unless each split goes once, unchanged, to a command's standard input. */
size_t run_get_round_robin_limit(const struct run_settings *settings);
