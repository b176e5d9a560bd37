/* The source back end for a regular file: descriptor caching and change detection. */
#pragma once

#include "source/source.h"

/* Reads source->real_path. `open` allocates source->state. */
extern const struct sm_source_ops sm_local_file_ops;
