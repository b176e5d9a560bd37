/* Opens a command's plan with the hooks for filtering, notices and progress. */
#pragma once

#include "cli/arguments.h"

#include <limits.h>

/* The plan's hooks point here, so it must outlive the plan. */
struct plan_context {
    const struct arguments *args;
    /* Real paths of the command's outputs, which are excluded from the input; "" if absent. */
    char standard_output[PATH_MAX];
    char saved_plan[PATH_MAX];
    char output_directory[PATH_MAX];
    struct sm_error
        incomplete_error; /* for an incomplete output directory in the input, or code 0 */
};

/* Opens and validates the plan, and prints its summary. `context` must be zeroed except for
 * `args`. Returns the plan, or null with `err` filled. */
struct sm_plan *open_plan(struct plan_context *context, struct sm_error *err);

/* Returns true, with a notice, if --update was given and has nothing to do. Reads no input data. */
bool is_output_current(struct plan_context *context);
