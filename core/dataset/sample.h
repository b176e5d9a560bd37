/* The result of --sample: for each input file, an uncompressed file of its format that has its
 * header, its sampled records and its trailer. The records are held in memory, and those beyond a
 * limit in a scratch file. Functions that return int return 0, or -1 with `err` filled. */
#pragma once

#include "dataset/dataset.h"

/* An append-only byte sequence. */
struct sm_sample_store {
    int fd; /* holds the first `spilled_size` bytes; -1 if there are none */
    const char *directory;
    uint64_t spilled_size;
    struct sm_buffer tail;
};

/* The state of a sampled file's source. */
struct sm_sample_content {
    const struct sm_sample_store *store;
    struct sm_bytes preamble;
    struct sm_interval ranges[2]; /* in `store`: the records, and the trailer */
};

/* Numbers of records of the first mate. */
struct sm_sample_counts {
    uint64_t input;
    uint64_t sampled;
};

struct sm_sample {
    struct sm_dataset *input;
    /* Has only `files`, numbered as those of `input`, and the members that describe them. */
    struct sm_dataset rows;
    struct sm_sample_store stores[SM_MAX_MATES];
    struct sm_sample_counts counts;      /* set by the caller */
    struct sm_sample_content contents[]; /* one for each file */
};

/* Returns an empty sample of `input`, or null. sm_sample_free accepts null. */
SM_MUST_USE struct sm_sample *sm_sample_new(struct sm_dataset *input, struct sm_error *err);
void sm_sample_free(struct sm_sample *sample);

/* Appends whole `records`, each with its separator and terminator, to file `file_number` of the
 * sample `context`. The files of each mate must be written in order. */
SM_MUST_USE int sm_sample_append(void *context, size_t file_number, struct sm_bytes records,
                                 struct sm_error *err);

/* Adds the trailers and fills `rows.files`. `fingerprint` must identify the sample's content. */
SM_MUST_USE int sm_sample_open_files(struct sm_sample *sample, uint64_t fingerprint,
                                     struct sm_error *err);

/* Returns how many bytes of the sample are in scratch files. */
uint64_t sm_sample_get_spilled_size(const struct sm_sample *sample);

/* Returns the files whose records plans take: those of the sample, if `dataset` has one. */
static inline struct sm_dataset *sm_dataset_get_sampled(struct sm_dataset *dataset)
{
    return dataset->sample ? &dataset->sample->rows : dataset;
}
