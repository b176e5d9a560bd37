/* Commits an output directory: verifies the input, removes invalid parts and writes _SUCCESS.
 *
 * A checksum at the end of a compressed file can fail after parts were written from its start,
 * possibly by other processes. The process that detects the corruption creates a marker and then
 * removes the parts of that file. A process that writes a part checks for markers afterwards. So
 * one of the two always removes the part. */
#pragma once

#include "output/output_directory.h"

/* Removes the parts in `directory` that came from files known to be corrupt, without decoding any
 * input. Returns 0, or -1 with `err` filled; EBADMSG if any part was removed. */
int job_remove_invalid_parts(const struct directory *directory, struct sm_error *err);

/* As job_remove_invalid_parts; then, if every split is done, verifies the input and writes
 * _SUCCESS. Returns 0, or -1 with `err` filled. A missing part is not an error, since another
 * process may be writing it. */
int job_commit(const struct directory *directory, struct sm_error *err);

/* For a streamed plan whose `split_count` splits are all done: writes that count to the job file,
 * and then _SUCCESS. Returns 0, or -1 with `err` filled. */
int job_commit_stream(const struct directory *directory, size_t split_count, struct sm_error *err);
