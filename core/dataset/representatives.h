/* Opens only a sample of a dataset's files, for an overview of very many.
 *
 * If the sampled files of a stratum are all alike, each represents the unopened files that follow
 * it there. Otherwise the whole stratum is opened, as are the files that are in none. */
#pragma once

#include "dataset/dataset.h"

/* As sm_dataset_for_each_file, for the files that it selects; it records the others in
 * dataset->represented. Opened files are compared by dataset->options->classify_file. */
SM_MUST_USE int sm_dataset_open_representatives(struct sm_dataset *dataset,
                                                int (*open_file)(void *context, size_t number,
                                                                 struct sm_error *err),
                                                void *context, struct sm_error *err);
