/* Creates an output directory for a job, or validates an existing one. */
#pragma once

#include "output/output_directory.h"

/* Opens `directory->storage` for writing. The directory must be new, empty or, with
 * --resume, belong to the same job. Among concurrent processes, one creates the job file and the
 * others validate it. Returns 0, or -1 with `err` filled; EEXIST if it cannot be used. */
int init_job_directory(struct directory *directory, struct sm_error *err);

/* Creates the job file `job` if `storage` is empty, and opens the staging directory. Returns 1 if
 * this process created it, 0 if not, or -1 with `err` filled. */
int create_job_file(struct storage *storage, const char *job, struct sm_error *err);

/* Fills `err` with EEXIST for a directory that has files but no job file, and returns -1. */
int fail_not_empty(const struct storage *storage, struct sm_error *err);
