/* Hive partition directories in paths: NAME=VALUE. Values are never decoded. */
#pragma once

#include "base/buffer.h"

/* Whether one path component is NAME=VALUE, where NAME is not empty and has no leading dot. */
bool sm_is_partition_name(struct sm_bytes component);

/* Whether `path` consists only of such components, and so cannot leave a directory. */
bool sm_is_partition_path(const char *path);

/* If the last component of `path`, which has no trailing slash, is a partition directory, truncates
 * `path` to its parent and returns true. `path` must be absolute. */
bool sm_strip_partition_name(char *path);

/* Replaces the content of `out` with the partition components of `directory`, joined by slashes:
 * all those past its first `root_size` bytes, and the consecutive ones that end there. */
void sm_extract_partition(struct sm_bytes directory, size_t root_size, struct sm_buffer *out);
