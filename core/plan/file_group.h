/* File groups, and predicates for the splitting mode. */
#pragma once

#include "dataset/dataset.h"

/* Whether split points are found by scanning records. */
static inline bool sm_is_split_by_scan(const struct sm_settings *settings)
{
    return settings->records || settings->max_bytes || settings->by == SM_BALANCE_RECORDS;
}

static inline bool sm_is_split_by_size(const struct sm_settings *settings)
{
    return !sm_is_split_by_scan(settings) && !settings->splits;
}

/* Whether files may share a split by size. */
static inline bool sm_can_pack_files(const struct sm_settings *settings)
{
    return settings->combine && !settings->per_file;
}

/* Adjacent rows of files that may share splits. */
struct sm_file_group {
    size_t first_row;
    size_t end_row;
    size_t header_row;    /* the first non-empty row, or else the first */
    uint64_t records;     /* 0 unless they were counted */
    uint64_t body_size;   /* decoded; 0 unless records were counted */
    uint64_t split_count; /* 0 unless it is known before dividing */
    uint64_t first_split; /* index in the plan; set only for -n by bytes */
};

typedef SM_ARRAY(struct sm_file_group) sm_file_group_list;

/* Returns the total stored size of the first mate's files in `file_group`. */
static inline uint64_t sm_file_group_get_size(const struct sm_dataset *dataset,
                                              const struct sm_file_group *file_group)
{
    return sm_get_row(dataset, file_group->end_row).summaries->offset -
           sm_get_row(dataset, file_group->first_row).summaries->offset;
}

static inline bool sm_file_group_is_whole(const struct sm_dataset *dataset,
                                          const struct sm_file_group *file_group)
{
    return sm_get_row(dataset, file_group->header_row).summaries->is_whole;
}
