/* Lists a zip as a directory. Private to core/listing. */
#pragma once

#include "listing/listing.h"

struct sm_member_filter {
    const char *name;   /* a member, a directory or a glob; "" for all members */
    size_t prefix_size; /* for "": length of the path prefix that patterns ignore */
    bool is_included;   /* --include matched the zip itself, and so all of its members */
};

/* Appends the members of the zip at `entry` that match `filter`. Returns 1, 0 if none matches
 * filter.name, or -1 with `err` filled. The archive takes entry->state. */
SM_MUST_USE int sm_list_members(struct sm_listing *listing, struct sm_listing_entry *entry,
                                struct sm_member_filter filter, struct sm_error *err);
