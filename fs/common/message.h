/* Diagnostics on standard error. */
#pragma once

#include "base/buffer.h"

enum { EXIT_USAGE = 2 };

/* "s" unless `count` is 1. */
const char *get_plural_suffix(uint64_t count);

/* Prints "splitmount: " and the formatted line to standard error in one write. Thread-safe. */
void print_message(const char *format, ...) SM_PRINTF(1);

/* Prints `err->message`. Returns the exit status: EXIT_USAGE for EINVAL, otherwise EXIT_FAILURE. */
int report_error(const struct sm_error *err);

/* Unless `quiet`, prints how many records of `plan` --max-line-length has skipped, if any. */
void report_skipped_records(const struct sm_plan *plan, bool quiet);
