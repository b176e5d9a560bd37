/* Splitting by stored bytes, which needs no I/O. Splits are computed on demand, so memory use does
 * not depend on their count. */
#pragma once

#include "boundary/range_iterator.h"
#include "plan/file_group.h"

/* A split's byte range in the concatenation of the first mate's files, and the rows that it covers.
 * Other mates contribute proportional ranges. */
struct sm_input_span {
    size_t first_row;
    size_t end_row;
    uint64_t from; /* as in struct sm_file_summary */
    uint64_t to;
    struct sm_file *const *header_files; /* if set, a row whose empty pieces supply the header */
};

/* The parameters from which any split is computed. */
struct sm_split_calculator {
    const struct sm_dataset *dataset;
    const struct sm_settings *settings;
    sm_file_group_list file_groups;
    uint64_t split_size;    /* or 0, if each file group is divided evenly */
    uint32_t *first_splits; /* with a size: for each row of files, the split that it starts in */
};

/* Sets `split_size` and `first_splits` of `calculator`. Returns the split count, capped at
 * SM_MAX_SPLITS + 1, or -1 with `err` filled. */
SM_MUST_USE int64_t sm_split_calculator_divide_by_size(struct sm_split_calculator *calculator,
                                                       struct sm_error *err);

/* Returns the span of the split with index `split`. */
struct sm_input_span sm_split_calculator_get_span(const struct sm_split_calculator *calculator,
                                                  size_t split);

/* Returns the span of all of `row` if `is_all`, or else the empty span at its end. */
struct sm_input_span sm_file_get_span(const struct sm_dataset *dataset, size_t row, bool is_all);

static inline size_t sm_input_span_count_pieces(const struct sm_dataset *dataset,
                                                const struct sm_input_span *span)
{
    return (span->end_row - span->first_row + (span->header_files != nullptr)) *
           dataset->mate_count;
}

/* Returns piece `number` of `span`. Pieces are ordered by row, then by mate. */
struct sm_piece sm_input_span_get_piece(const struct sm_dataset *dataset,
                                        const struct sm_input_span *span, size_t number);
