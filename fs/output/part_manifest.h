/* .splitmount/parts, which takes the place of done markers in a directory that --update wrote. It
 * is a list of NUL-terminated strings: the three digests, and then the five fields of each split.
 * Numbers are hexadecimal. */
#pragma once

#include "output/storage.h"

#define PART_MANIFEST_NAME STATE_PREFIX "parts"

struct job_digests {
    uint64_t listing;      /* sm_plan_get_listing_digest */
    uint64_t settings;     /* the command's words, and the options that shape its outputs */
    uint64_t dependencies; /* the program, and the files that its ARGs name */
};

struct part_record {
    uint64_t key;            /* equal keys and dependencies mean equal parts */
    uint64_t origin;         /* a hash of the source's real path */
    const char *source;      /* its path, as in files/ */
    const char *partition;   /* sm_split_get_directory */
    const char *done_marker; /* see output_directory.h */
};

struct part_manifest {
    struct job_digests digests;
    SM_ARRAY(struct part_record) records; /* in split order */
    sm_string_list strings;               /* what loaded records point to */
};

/* Loads the zeroed `manifest`. Returns 1, 0 if there is none, or -1 with `err` filled. */
int part_manifest_load(struct storage *storage, struct part_manifest *manifest,
                       struct sm_error *err);

/* Appends the stored form of `manifest` to `out`. */
void part_manifest_format(const struct part_manifest *manifest, struct sm_buffer *out);

void part_manifest_free(struct part_manifest *manifest);
