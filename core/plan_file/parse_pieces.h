/* Parses the pieces and files of a split description. Private to core/plan_file. Both functions add
 * new files to the dataset unopened, and return 0, or -1 with `err` filled. */
#pragma once

#include "plan_file/json_access.h"

/* Appends the piece in `object`, whose index in its row is `mate`, to the plan's last split. */
SM_MUST_USE int sm_load_piece(struct sm_loader *loader, const cJSON *object, size_t mate,
                              struct sm_error *err);
/* Parses `inputs`, the array of input files of a reordered plan. */
SM_MUST_USE int sm_load_inputs(struct sm_loader *loader, const cJSON *inputs, struct sm_error *err);
