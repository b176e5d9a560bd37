/* Decodes the first values of a top-level Parquet column that is not nested. */
#pragma once

#include "format/common/parser_context.h"
#include "format/parquet/column_types.h"
#include "format/schema/preview.h"

struct sm_parquet_chunk {
    struct sm_parquet_element element;
    struct sm_bytes codec;
    uint64_t start; /* of its first page in the file */
    uint64_t end;

    size_t value_count; /* that were decoded */
    struct sm_buffer values[SM_PREVIEW_ROWS];
};

/* Fills `values` from a bounded prefix of the first pages of `chunk`. It stops early at a page that
 * is corrupt, or whose codec or encoding is not supported. Returns 0, or -1 with `err` filled if
 * `file` cannot be read. */
SM_MUST_USE int sm_parquet_read_first_values(const struct sm_stored *file,
                                             struct sm_parquet_chunk *chunk, struct sm_error *err);
