/* Parses and expands the placeholders, such as {} and {#}, in command arguments and --name. */
#pragma once

#include "base/buffer.h"
#include "common/run_settings.h"

enum placeholder { // NOLINT(cert-int09-c): the gap is for the mates
    SPLIT_FILE,    /* then one for each mate, numbered as in enum sm_mate */
    SPLIT_DIRECTORY = SM_MAX_MATES + 1,
    SPLIT_INDEX,
    PADDED_INDEX,
    SOURCE_NAME,
    SPLIT_KEY,
    OUTPUT_PREFIX,
    WORKER_SLOT,
    PLACEHOLDER_COUNT,
};

/* A set of placeholders is a bit mask. */
#define PLACEHOLDER_BIT(placeholder) (1U << (placeholder))
#define ALL_PLACEHOLDERS (PLACEHOLDER_BIT(PLACEHOLDER_COUNT) - 1)
#define MOUNT_PLACEHOLDERS (PLACEHOLDER_BIT(SPLIT_INDEX) - 1)

/* Returns the subset of `known` that occurs in `text`. One preceded by $ is shell syntax, and is
 * ignored. */
unsigned find_placeholders(const char *text, unsigned known);

/* Returns the set of placeholders to expand in `settings->command`, given the mates of `plan`. */
unsigned get_used_placeholders(const struct run_settings *settings, struct sm_plan *plan);

/* Returns 0 if each split of `plan` has a value for any {#name} or {#key} in `used`, or -1 with
 * `err` filled (EINVAL). */
int check_placeholder_values(unsigned used, struct sm_plan *plan, struct sm_error *err);

struct expansion {
    const struct split *split;
    unsigned known;
    bool is_file_name;              /* escape values, as is always done after {#out} */
    char *paths[PLACEHOLDER_COUNT]; /* values of the path placeholders and {#slot}, if in use */
    int index_width;                /* of {##}; 0 for the plan's */
};

/* Appends `text` to `out`, NUL-terminated, with the placeholders in `expansion->known` expanded. */
void expand_placeholders(const struct expansion *expansion, const char *text,
                         struct sm_buffer *out);
