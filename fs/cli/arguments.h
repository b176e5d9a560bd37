/* Parses the command line. */
#pragma once

#include "cli/option_table.h"
#include "common/run_settings.h"

struct arguments {
    enum command command;
    bool has_command_name;          /* false when `mount` is only implied */
    char *values[OWN_OPTION_COUNT]; /* as given: "" for a switch, null if absent */
    struct sm_options *options;     /* the library's, with the inputs */
    char *plan_path;                /* the library's --plan */
    const char *source;             /* the first input, or else plan_path */
    bool has_plan_options;          /* several inputs, or a non-resource library option */
    bool has_split_options;         /* an option that sizes or selects the splits */
    bool has_rules;                 /* --rules was given */
    bool has_cache_dir;             /* --cache-dir was given */
    /* For each command, the name of a library option that was given but does not apply to it. */
    const char *inapplicable_options[COMMAND_COUNT];
    const char *mountpoint;
    struct run_settings run; /* its view, mate and gather serve `cat` too */
};

/* Parses `argv` into the zeroed `args`, which then points into `argv`. Returns 0, or -1 with
 * `err` filled; EINVAL for invalid usage. With --help, --version or --generate, operands are not
 * checked. Call arguments_free even after a failure. */
int arguments_parse(struct arguments *args, int argc, char **argv, struct sm_error *err);

/* Frees the members of `args`. */
void arguments_free(struct arguments *args);
