/* Detection of Delta Lake, Iceberg and Hudi tables. */
#pragma once

#include "listing/listing.h"

/* Whether a directory entry called `name` may be the log of such a table. */
bool sm_is_table_log_name(const char *name);

/* Returns the format's name if `path` is in the log of such a table, or null. */
const char *sm_find_table_format(const char *path);

/* Returns the format's name if the zip holds the log of such a table, or null. */
const char *sm_find_zipped_table(const struct sm_zip *zip);

/* Fails with EBADMSG if `path`, a member of the listing's open zip, may be a table's data file. */
SM_MUST_USE int sm_listing_reject_zipped_table(const struct sm_listing *listing, const char *path,
                                               struct sm_error *err);

/* Fails with EBADMSG if a listed file is a data file of such a table, unless that one file is the
 * whole input. Several named files are refused too, since a shell may have expanded a glob. */
SM_MUST_USE int sm_listing_reject_lakehouse_tables(const struct sm_listing *listing,
                                                   struct sm_error *err);
