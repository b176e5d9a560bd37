/* Lists an input that is a URL. */
#pragma once

#include "listing/listing.h"
#include "source/pipe.h"

/* As sm_listing_add. If the server cannot serve ranges of `url`, appends nothing and sets
 * `*download` to a pipe that the caller lists and releases. Returns 0, or -1 with `err` filled. */
SM_MUST_USE int sm_listing_add_url(struct sm_listing *listing, const char *url,
                                   struct sm_pipe **download, struct sm_error *err);
