/* A SIMD scanner for the ends of JSON values, 64 bytes at a time. It checks only strings and
 * nesting. */
#pragma once

#include "splitmount_format.h"

/* Returns the size of the value that starts `text`, or 0 if it is incomplete. A number or
 * literal always includes the first byte, and ends only before whitespace or punctuation. */
size_t sm_json_measure_value(struct sm_bytes text);

/* Skips at most `max_lines` lines, as long as each ends with } or ] and the next starts with
 * { or [. Adds them to `*count` and returns their size. */
size_t sm_json_skip_lines(struct sm_bytes text, uint64_t max_lines, uint64_t *count);

/* The same, without vector instructions. */
size_t sm_json_measure_value_portable(struct sm_bytes text);
size_t sm_json_skip_lines_portable(struct sm_bytes text, uint64_t max_lines, uint64_t *count);
