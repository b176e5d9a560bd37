/* The relative path of each input file, as files/ in a mount and --update show it. */
#pragma once

#include "base/buffer.h"

/* Returns the length of the directory prefix common to the listed paths of `plan`, which is
 * omitted. The remainder distinguishes the files of several inputs, and keeps the dt=1 of an input
 * data/dt=1. */
size_t get_common_prefix_length(const struct sm_plan *plan);

/* Appends `path` and a NUL to `out`, without the components that cannot be directory entries: "",
 * "." and "..". */
void append_source_path(struct sm_buffer *out, const char *path);
