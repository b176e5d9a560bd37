/* Comparison of canonical paths, as realpath(3) returns them. */
#pragma once

#include <string.h>

/* Returns `path` relative to `directory`, "" if they are equal, or null if it is outside. Nothing
 * is inside an empty `directory`. */
static inline const char *sm_get_path_within(const char *path, const char *directory)
{
    size_t size = strlen(directory);

    if (size == 0 || strncmp(path, directory, size) != 0)
        return nullptr;
    if (path[size] == '/')
        return path + size + 1;
    return path[size] == '\0' || directory[size - 1] == '/' ? path + size : nullptr;
}
