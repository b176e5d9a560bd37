/* Partitioning and shuffling. One pass over the input writes a partition file (the manual's
 * "scratch copy"), which is then read as an uncompressed file of the input's format: the header,
 * then every record in split order. */
#pragma once

#include "boundary/key_group.h"
#include "dataset/dataset.h"
#include "partition/partition_file.h"

struct sm_reordering {
    /* One row, which stands for the whole input. Each file has the path, name and header of its
     * header source. */
    struct sm_dataset copy;
    bool has_partitions; /* each layout's `end_offsets` end them; false for a plain shuffle */
    bool is_persistent;
    struct sm_partition_file output;
};

/* Creates the partition file that `settings` request, or opens a cached one. `dataset` must have
 * passed sm_reorder_validate(). A new file is cached only if `is_persistent`. Returns null with
 * `err` filled on failure. */
SM_MUST_USE struct sm_reordering *sm_reordering_open(struct sm_dataset *dataset,
                                                     const struct sm_settings *settings,
                                                     const struct sm_grouping *grouping,
                                                     const struct sm_key *key, bool is_persistent,
                                                     struct sm_error *err);
void sm_reordering_free(struct sm_reordering *reordering);

/* Returns a digest of the settings that determine the record order. It excludes how a shuffled file
 * is divided, so one partition file serves every split size. */
uint64_t sm_reordering_digest_settings(const struct sm_dataset *dataset,
                                       const struct sm_settings *settings);

/* Returns the number of partitions, which is 0 for a plain shuffle. */
static inline size_t sm_reordering_count_partitions(const struct sm_reordering *reordering)
{
    return reordering->has_partitions ? reordering->output.layouts->end_offsets.count : 0;
}

/* Returns the start of `partition` in the copy of `mate`, or the end of the last one. For a plain
 * shuffle, `partition` counts sorted runs. */
struct sm_boundary sm_reordering_get_start(const struct sm_reordering *reordering, size_t mate,
                                           size_t partition);

/* Returns the key of partition `index`. Its `data` is null unless the partitioner `lists_keys`. */
struct sm_bytes sm_reordering_get_key(const struct sm_reordering *reordering, size_t index);

/* Appends the size and lifetime of the copy, if `reordering` is not null, to the summary `out`.
 * `is_partial` says that other processes run some of the splits. */
void sm_reordering_summarize(const struct sm_reordering *reordering,
                             const struct sm_settings *settings, bool is_partial,
                             struct sm_buffer *out);

/* Returns the bytes of memory that `reordering`, which may be null, holds. */
size_t sm_reordering_get_memory_size(const struct sm_reordering *reordering);
