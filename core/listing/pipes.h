/* Lists inputs that may be pipes. A pipe is copied to a scratch file, and listed as that file.
 * Functions return 0, or -1 with `err` filled. */
#pragma once

#include "listing/listing.h"
#include "source/pipe.h"

/* Appends the files of all `inputs`, in order. `stdin_name`, if not null, names standard input, or
 * else the only pipe. `first_pipe`, if not null, is the first input, which is open already. */
SM_MUST_USE int sm_listing_add_inputs(struct sm_listing *listing, const sm_string_list *inputs,
                                      const char *stdin_name, struct sm_pipe *first_pipe,
                                      struct sm_error *err);

/* Spools `pipe`, unless that has been done, and appends it as one input. */
SM_MUST_USE int sm_listing_add_pipe(struct sm_listing *listing, struct sm_pipe *pipe,
                                    struct sm_error *err);
