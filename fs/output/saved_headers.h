/* The input's headers and description, which a gatherer uses to recognize them in the outputs. An
 * output directory stores a copy, since the input may be deleted before its parts are gathered.
 * Functions return 0, or -1 with `err` filled. */
#pragma once

#include "output/output_directory.h"
#include "splitmount_output.h"

/* Passes the description and headers of `plan`'s splits to `gatherer`. Headers are passed only if
 * `settings->view` includes them. */
int expect_plan_headers(const struct run_settings *settings, struct sm_plan *plan,
                        struct sm_gatherer *gatherer, struct sm_error *err);

/* Stores the same description and headers in the state directory of `directory`. */
int store_plan_headers(const struct directory *directory, struct sm_error *err);

/* Returns true if `name` is one of the entries that store_plan_headers writes. */
bool is_saved_header_name(const char *name);

/* Passes those stored in `directory` to `gatherer`. Their memory is appended to `buffers`, which
 * must outlive `gatherer`. */
int load_saved_headers(const struct directory *directory, struct sm_gatherer *gatherer,
                       sm_string_list *buffers, struct sm_error *err);
