/* The parallel pass over the input that writes a partition file. */
#pragma once

#include "partition/batch_reader.h"
#include "partition/partition_file.h"
#include "partition/partitioner.h"

struct sm_partition_request {
    const struct sm_dataset *input;
    const struct sm_grouping *grouping;
    struct sm_file *const *header_sources; /* one for each mate; the output has their headers */
    const struct sm_settings *settings;
    const struct sm_partitioner *partitioner;
    const struct sm_key *key; /* --key, or null */
    /* The final output, which other processes wait for. It gets the heartbeats of all passes. */
    struct sm_partition_file *awaited;
};

/* Fills and finishes `output`, after sm_partition_file_begin(). Returns 0, or -1 with `err`
 * filled. */
SM_MUST_USE int sm_partition_run_pipeline(const struct sm_partition_request *request,
                                          struct sm_partition_file *output, struct sm_error *err);
