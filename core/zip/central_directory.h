/* Reads a zip's central directory: the members' names, offsets and sizes. */
#pragma once

#include "source/zip_member.h"
#include "zip/member_names.h"

#define SM_ZIP_EXTENSION ".zip"

/* An open member needs about 1 KiB of memory, like any input file. */
constexpr int SM_ZIP_MAX_MEMBERS = 10'000'000;

struct sm_zip {
    struct sm_archive *archive;
    sm_zip_members members; /* sorted bytewise by name; without directories and __MACOSX */
    struct sm_zip_reader *reader;
};

/* Reads the directory of `archive` into the zeroed `zip`, which takes the reference. Returns 0, or
 * -1 with `err` filled. Call sm_zip_close in either case, which zeroes `zip` again. */
SM_MUST_USE int sm_zip_open(struct sm_zip *zip, struct sm_archive *archive,
                            struct sm_descriptor_cache *descriptors, struct sm_error *err);
void sm_zip_close(struct sm_zip *zip);

/* Reads the local header of `member`, whose path is `path`. Returns its source state, or null with
 * `err` filled: SM_UNSUPPORTED if it is encrypted, or neither stored nor deflated. */
SM_MUST_USE struct sm_zip_source *sm_zip_open_member(struct sm_zip *zip,
                                                     const struct sm_zip_member *member,
                                                     const char *path, struct sm_error *err);
