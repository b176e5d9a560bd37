/* Recognizes sidecar files (indexes and checksums of data files) and marker files. */
#pragma once

#include "base/buffer.h"

/* Whether `name` is a hidden file of a job or desktop, such as _SUCCESS, which is skipped without a
 * notice. */
bool sm_is_marker(const char *name);

/* Whether `path` is an index or a checksum of one of `paths`, which are sorted and include it. */
bool sm_is_sidecar(const char *path, const char *const *paths, size_t count);

/* A fast prefilter: false for nearly every `path` that sm_is_sidecar rejects. */
bool sm_may_be_sidecar(const char *path);
