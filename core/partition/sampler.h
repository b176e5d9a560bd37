/* The parallel pass over the input that draws --sample.
 *
 * Each group has a 64-bit draw: a seeded hash of its key, or else of its index in the whole input.
 * A percentage takes the draws up to a fixed threshold, and a count the lowest distinct draws. So
 * the sample does not depend on batches or threads, and is a subset of any larger one. */
#pragma once

#include "dataset/sample.h"
#include "partition/batch_reader.h"

struct sm_sampler {
    const struct sm_dataset *input; /* its settings give the sample's size and seed */
    const struct sm_grouping *grouping;
    bool draws_keys;
    const struct sm_key *key; /* or null for the format's own */
    /* Receives the sampled records of a file of `input`. Calls are serialized, and those for each
     * mate are in input order. Returns 0, or -1 with `err` filled. */
    int (*write)(void *context, size_t file_number, struct sm_bytes records, struct sm_error *err);
    void *context;
    struct sm_sample_counts counts; /* the result */
};

/* Reads all of the input. Returns 0, or -1 with `err` filled. */
SM_MUST_USE int sm_sampler_run(struct sm_sampler *sampler, struct sm_error *err);
