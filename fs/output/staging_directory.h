/* A private local directory in which a process stages files for an object store, or those of {#out}
 * for a replacement. The process holds a flock on it, so that a later one can recognize and remove
 * the directory of a killed process. */
#pragma once

#include "base/error.h"

/* Removes the abandoned staging directories in $TMPDIR, and creates a new one. Returns its locked
 * descriptor and sets `*path` to its absolute path, which the caller frees; or returns -1 with
 * `err` filled. */
int staging_directory_create(char **path, struct sm_error *err);
