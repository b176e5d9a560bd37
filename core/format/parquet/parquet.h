/* The schema of a Parquet file, for `info` and for messages about files that do not merge. */
#pragma once

#include "format/schema/description.h"
#include "format/schema/preview.h"

/* Reads the footer of `file`, and adds its columns and the metadata that changes their meaning. */
enum sm_verdict sm_parquet_describe_schema(struct sm_parser *parser, struct sm_excerpt file,
                                           struct sm_schema *schema);

/* Reads the footer of `file`, and adds its properties, its columns and its first rows, which it
 * decodes on `thread_count` threads. */
enum sm_verdict sm_parquet_preview(struct sm_parser *parser, struct sm_excerpt file,
                                   size_t thread_count, struct sm_preview *preview);
