/* Validates and stores option values, from flags or from -o. Functions return 0, or -1 with `err`
 * filled; EINVAL for an invalid value. */
#pragma once

#include "cli/arguments.h"

/* Sets option number `option` in `args`. `value` is null if none was given. That of -o is a list
 * of further options; see option_list.h. */
int set_option(struct arguments *args, size_t option, const char *value, struct sm_error *err);

/* Fails for the unknown option `name`, suggesting the closest match. `dashes` is the prefix as
 * typed: "-", "--" or "-o ". */
int fail_unknown_option(const char *dashes, const char *name, struct sm_error *err);

/* Fills `args->run` from `args->values`. */
int read_run_settings(struct arguments *args, struct sm_error *err);
