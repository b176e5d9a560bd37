/* The commands that write information on `plan`, its data or the cache to standard output.
 * Each returns 0, or -1 with `err` filled. The caller checks ferror(stdout). */
#pragma once

#include "cli/arguments.h"

int info_command(const struct arguments *args, struct sm_plan *plan, struct sm_error *err);
int plan_command(const struct arguments *args, struct sm_plan *plan, struct sm_error *err);
int cat_command(const struct arguments *args, struct sm_plan *plan, struct sm_error *err);
int index_command(const struct arguments *args, struct sm_plan *plan, struct sm_error *err);
int cache_command(const struct arguments *args, struct sm_error *err);

/* Writes a name to standard output, escaped as by sm_escape. */
void print_name(const char *name);

/* The escape sequences that style text on standard output: "" unless it is a terminal and NO_COLOR
 * is unset. */
struct styles {
    const char *strong;
    const char *bar;
    const char *plain;
};

struct styles get_output_styles();
