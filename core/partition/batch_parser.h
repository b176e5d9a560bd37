/* Parses a batch and produces one sort entry for each key group. Not thread-safe.
 *
 * The batch is compacted in place, so that it holds only its groups and they can be concatenated in
 * any order: a file's last record gets its terminator, its first gets the separator `between`, and
 * blank lines are removed. Functions that take `err` return 0, or -1 with it filled. */
#pragma once

#include "partition/batch_reader.h"
#include "partition/external_sort.h"
#include "partition/hive_key.h"
#include "partition/partitioner.h"
#include "partition/tar_members.h"

/* The caller sets the first five fields and zeroes the rest. */
struct sm_batch_parser {
    const struct sm_partitioner *partitioner;
    const struct sm_partitioner_context *tag_context;
    const struct sm_key *key; /* used if the partitioner has `tag_by_key` */
    const struct sm_grouping *grouping;
    struct sm_tar_members *tar_members; /* null if the input cannot be a tar file */

    /* Both are indexed by mate. */
    struct sm_batch batches[SM_MAX_MATES]; /* filled by sm_batch_reader_next */
    sm_sort_entry_list entries[SM_MAX_MATES];

    struct sm_file *file;
    bool checks_members; /* of `file` */
    struct sm_parser_context context;
    struct sm_key_extractor *key_extractor;
    struct sm_hive_key *hive_key; /* if the partitioner `has_hive_keys` */
    struct sm_group_key group_key;
};

void sm_batch_parser_free(struct sm_batch_parser *parser);

/* Finishes reading the batch of `mate`, and creates its sort entries. Mate 0 must be first, and its
 * tags are set only if the partitioner has `tag_by_key`. The entries of other mates are copies of
 * those, with their own sizes. */
SM_MUST_USE int sm_batch_parser_parse(struct sm_batch_parser *parser, size_t mate,
                                      struct sm_error *err);
