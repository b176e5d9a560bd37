/* The commands and options. Parsing, --help, the manual page and the completions all read these
 * tables. */
#pragma once

#include "splitmount.h"

enum command { MOUNT, UNMOUNT, INFO, PLAN, CAT, RUN, SPLIT, INDEX, CACHE, COMMAND_COUNT };

struct command_row {
    const char *name;
    const char *operands;
    const char *help;
};

extern const struct command_row command_rows[COMMAND_COUNT];

/* Returns the command called `name`, or COMMAND_COUNT. */
enum command find_command(const char *name);

/* Options of the CLI itself. The library's options are numbered from OWN_OPTION_COUNT. */
enum own_option {
    OPTION_FOREGROUND,
    OPTION_ALLOW_OTHER,
    OPTION_LOG,
    OPTION_JSON,
    OPTION_SAVE,
    OPTION_COUNT,
    OPTION_CLEAR,
    OPTION_VIEW,
    OPTION_MATE,
    OPTION_GATHER,
    OPTION_JOBS,
    OPTION_HALT,
    OPTION_KEEP_GOING,
    OPTION_OK_STATUS,
    OPTION_RETRIES,
    OPTION_TIMEOUT,
    OPTION_TAG,
    OPTION_OUTPUT,
    OPTION_NAME, /* from here to OPTION_OVERWRITE, each needs an output directory */
    OPTION_RESUME,
    OPTION_UPDATE,
    OPTION_PRUNE,
    OPTION_OVERWRITE,
    OPTION_ALLOW_SCRIPT_CHANGE,
    OPTION_SKIP_EMPTY,
    OPTION_NO_REPLACE,
    OPTION_PROGRESS,
    OPTION_LIST,
    OPTION_QUIET,
    OPTION_HELP,
    OPTION_VERSION,
    OPTION_GENERATE,
    OWN_OPTION_COUNT,
};

/* Returns the table row of option number `option`, or null past the last one. */
const struct sm_option *get_option(size_t option);
size_t get_option_count();

/* Returns the number of the option called `name`, or get_option_count(). */
size_t find_option(const char *name);

/* Returns true if `command` accepts option number `option`. */
bool is_option_applicable(size_t option, enum command command);
