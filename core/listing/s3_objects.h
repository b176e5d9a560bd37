/* Lists the objects under an S3 prefix or glob, with the filters of a directory traversal. */
#pragma once

#include "listing/listing.h"

/* Appends the objects under the directory `url`, or if `is_pattern`, those that the glob `url`
 * matches and those under the directories that it matches. If `member_pattern` is not null, the
 * matches are zips, and their members that match it are appended instead. Returns 1, 0 if nothing
 * matches, or -1 with `err` filled. */
SM_MUST_USE int sm_list_s3_objects(struct sm_listing *listing, const char *url, bool is_pattern,
                                   const char *member_pattern, struct sm_error *err);

/* Fills the zeroed `entry` with `object`. Returns 0, or -1 with `err` filled. */
SM_MUST_USE int sm_listing_entry_init_remote(struct sm_listing_entry *entry,
                                             struct sm_remote_object *object, struct sm_error *err);
