/* Under --update and --overwrite, new files wait inside the output directory, beside the old parts
 * and their _SUCCESS. A recursive glob by extension may enter the state directory, so each name
 * there either has no extension or ends in STAGED_SUFFIX. A command with {#out} names its own
 * files, so it writes them elsewhere, and they are copied in. */
#pragma once

#include "base/buffer.h"

#define STAGED_SUFFIX "~"

/* Copies the file or tree `name` from `from_fd` to `to_fd`, and appends STAGED_SUFFIX to each name
 * in it. Files keep their modes and times. If `follows_links`, a symbolic link to a regular file is
 * copied as that file. Returns 0, or -1 with errno set. */
int copy_with_staged_suffix(int from_fd, const char *name, int to_fd, bool follows_links);

/* Appends `path` to `out`, NUL-terminated, without the STAGED_SUFFIX of any component. */
void append_without_staged_suffix(struct sm_buffer *out, const char *path);
