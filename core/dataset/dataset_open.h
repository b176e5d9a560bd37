/* Opens a dataset whose input may prove to be a pipe. */
#pragma once

#include "dataset/dataset.h"
#include "source/pipe.h"

/* As sm_dataset_open, for `options` whose only input is a URL. If its server cannot serve ranges,
 * returns a dataset with no files, and sets `*download` to the unread body, which the caller must
 * release before closing the dataset. Otherwise `*download` stays null. */
SM_MUST_USE struct sm_dataset *sm_dataset_open_url(const struct sm_options *options,
                                                   struct sm_pipe **download, struct sm_error *err);
