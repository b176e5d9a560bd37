/* Merges outputs that have an envelope, such as JSON arrays or Parquet files. Each comes whole,
 * since only its end shows where its records end, and that it is valid. */
#pragma once

#include "gather/classify.h"
#include "gather/header_union.h"

struct sm_container_merge;

/* Returns a merge of outputs of `class` that goes to `writer`, or null with `err` filled. `profile`
 * and `header_union` must outlive it. */
SM_MUST_USE struct sm_container_merge *
sm_container_merge_new(const struct sm_input_profile *profile, const struct sm_output_class *class,
                       struct sm_header_union *header_union, struct sm_writer writer,
                       struct sm_error *err);
void sm_container_merge_free(struct sm_container_merge *merge);

/* Writes the records of the output `content`, which errors call `name`, and returns 1. Returns 0,
 * having written nothing, if it is not one valid file of the format, and -1 on any other failure
 * (EBADMSG if its envelope differs from the first's). Both fill `err`. */
SM_MUST_USE int sm_container_merge_add(struct sm_container_merge *merge, struct sm_bytes content,
                                       const char *name, struct sm_error *err);

/* Writes the trailer. Returns 0, or -1 with `err` filled. */
SM_MUST_USE int sm_container_merge_finish(struct sm_container_merge *merge, struct sm_error *err);
