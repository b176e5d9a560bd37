/* .splitmount/inputs, which records a job's input files, so that a resumed job can say which one
 * has changed, and can accept one whose ctime has changed but whose content has not.
 *
 * The first line is sm_plan_get_split_digest. Each other line is "SIZE MTIME CTIME HASH PATH", with
 * HASH 0 where the content was not hashed. A job that runs a saved plan has digest 0, and lists
 * only the files of its first process. */
#pragma once

#include "output/output_directory.h"

/* For a new job. Hashes the input only if it is small. A failure leaves no manifest. */
void input_manifest_create(const struct directory *directory);

/* For a job that ends with `done_count` splits done and others failed. Hashes the input if this
 * process holds every split and at least half are done, so that the pass is worth its cost. */
void input_manifest_add_hashes(const struct directory *directory, size_t done_count);

/* Compares the input with the job's, and appends to `difference` what the manifest shows to have
 * changed. Returns 1 if the plan's digest is not the job's, as `has_other_digest` says, but it has
 * the same splits of the same bytes; otherwise 0, or -1 with `err` filled. */
int input_manifest_compare(const struct directory *directory, bool has_other_digest,
                           struct sm_buffer *difference, struct sm_error *err);
