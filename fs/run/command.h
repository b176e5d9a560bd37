/* The command template, and its expansion into argv and an environment for each split. */
#pragma once

#include "mount/mount.h"
#include "output/destination.h"
#include "run/overwrite_monitor.h"
#include "run/split_files.h"

#include <limits.h>

struct command_template {
    const struct run_settings *settings;
    struct sm_plan *plan;
    char program[PATH_MAX]; /* as found on the PATH */
    unsigned used;          /* the placeholders in its arguments */
    bool needs_paths;       /* an argument expands to a path of the split, so stdin is empty */
    sm_string_list argument_paths;
    const char *input_path;            /* the argument path that is the unsplit input, or null */
    struct overwrite_monitor *monitor; /* null if only one split runs */
    struct private_mount
        *mount; /* set by the caller; null if paths are not needed, or are temporary files */
};

/* Initializes `command` from `settings`: searches PATH for the program and validates the
 * placeholders against `plan`. Returns 0, or -1 with `err` filled: EINVAL for invalid usage, ENOENT
 * or EACCES for the program. Call command_free even after a failure. */
int command_prepare(struct command_template *command, const struct run_settings *settings,
                    struct sm_plan *plan, struct sm_error *err);

/* Frees the members of `command`, which may be zeroed. */
void command_free(struct command_template *command);

/* Unless `settings->quiet`, prints the mates of `plan` that interleaving R1 and R2 omits. */
void report_unread_mates(const struct run_settings *settings, struct sm_plan *plan);

struct invocation {
    const char *program;
    struct sm_buffer strings; /* the arguments, then the split's variables, each NUL-terminated */
    char **arguments;
    char **environment; /* in the same allocation as `arguments` */
};

/* Fills the zeroed `invocation` for `attempt`. Without a mount, writes the split to `files` if it
 * needs paths. Returns 0, or -1 with `err` filled: EBADMSG if the key contains NUL, ENOMEM,
 * or an error in writing `files`. Call invocation_free even after a failure. */
int command_expand(const struct command_template *command, const struct attempt *attempt,
                   struct split_files *files, struct invocation *invocation, struct sm_error *err);

/* Frees the members of `invocation`. */
void invocation_free(struct invocation *invocation);
