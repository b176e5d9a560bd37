/* Generates --help, the manual page and the shell completions on standard output. */
#pragma once

#include "cli/option_table.h"

struct example {
    enum command command;
    const char *line;
    const char *purpose;
};

/* Ends with a row whose `line` is null. */
extern const struct example examples[];

/* Calls `print` on each option of `command`, or of all for COMMAND_COUNT, a group at a time. */
void for_each_option(enum command command,
                     void (*print)(const struct sm_option *row, bool is_group_start));

/* Prints the help of `command`, or of every command if it is COMMAND_COUNT. */
void print_help(enum command command);

void print_manual();
void print_bash_completion();
void print_zsh_completion();
