/* A digest of the options and of each input file's path and metadata. It can be computed from a
 * listing, without reading any file, and equals that of a dataset opened from the same files. */
#pragma once

#include "dataset/dataset.h"

/* Returns the digest of the files that `dataset` has opened. */
uint64_t sm_dataset_digest_files(const struct sm_dataset *dataset);

/* Returns the digest of `listing` under the options of `dataset`, or 0 if stat(2) fails. */
uint64_t sm_dataset_digest_listing(const struct sm_dataset *dataset,
                                   const struct sm_listing *listing);
