/* The layout of one mate in a partition file: a logical file of the input's format, with the
 * records in their new order. */
#pragma once

#include "boundary/input_file.h"
#include "partition/external_sort.h"

/* A record boundary in the logical file, and the number of records before it. */
struct sm_split_offset {
    uint64_t offset;
    uint64_t records;
};

struct sm_mate_layout {
    struct sm_extent_map extent_map;
    /* The end of each split, or of each sorted run of a shuffle. */
    SM_ARRAY(struct sm_split_offset) end_offsets;
};

/* Fills the zeroed `mate_layout` with the header of `header_source`, the runs of `sorted` in tag
 * order, and its trailer. The header and trailer are appended to `data_file`. `split_count` is 0
 * unless tags are split indexes. Returns 0, or -1 with `err` filled. */
SM_MUST_USE int sm_mate_layout_build(struct sm_sorted *sorted, size_t split_count,
                                     struct sm_file *header_source,
                                     struct sm_extent_file *data_file,
                                     struct sm_mate_layout *mate_layout, struct sm_error *err);

void sm_mate_layout_free(struct sm_mate_layout *mate_layout);
