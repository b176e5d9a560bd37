/* Under --update, a part is named for its source, as in files/, so that its name does not depend on
 * the other input files. */
#pragma once

#include "base/buffer.h"
#include "common/split_iterator.h"

struct part_source {
    size_t file;
    const char *path; /* as in files/ */
    /* The start of the part's path: `path`, with a pair's sample in place of its last component,
     * and with what would hide it escaped. */
    const char *stem;
    size_t number; /* among the splits with that stem */
    int index_width;
};

struct part_sources {
    struct part_source *items; /* by position in the plan */
    sm_string_list strings;
};

/* Fills the zeroed `sources` for `plan`, in which no split mixes files. Returns 0, or -1 with `err`
 * filled. */
int part_sources_init(struct part_sources *sources, struct sm_plan *plan, struct sm_error *err);
void part_sources_free(struct part_sources *sources);
