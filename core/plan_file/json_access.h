/* The plan parser's state, and typed accessors for JSON values. Private to core/plan_file. */
#pragma once

#include "plan_file/plan_file.h"

#include <cjson/cJSON.h>

/* A file's saved properties, kept until it is opened. */
struct sm_saved_file {
    struct sm_saved_format pin;
    struct sm_layout layout; /* its dialect is 0 if there is none */
    const char *sample;
};

/* The sampled file that a saved piece belongs to. */
struct sm_saved_sample {
    uint64_t file_number;
    uint64_t size;
};

struct sm_loader {
    struct sm_plan *plan;
    const char *name;
    size_t line_number;
    bool is_configured;
    struct sm_file *recent[SM_MAX_MATES];           /* of each mate */
    SM_ARRAY(struct sm_saved_file) saved_files;     /* by file */
    SM_ARRAY(struct sm_saved_sample) saved_samples; /* by piece, if it is of a sample */
};

/* Returns -1 with EBADMSG and a message of the plan's name, the line number and `cause`. */
int sm_fail_invalid_plan(const struct sm_loader *loader, const char *cause, struct sm_error *err);

/* Returns the member `key` of `object`, or null. */
const cJSON *sm_saved_get_member(const cJSON *object, const char *key);

/* Sets `*number` from the member `key`. Returns false unless it is a number from 0 to below 2^53,
 * which a double holds exactly and which allows files of 8 PiB. */
bool sm_saved_get_number(const cJSON *object, const char *key, uint64_t *number);

/* Sets `*number` from the member `key`, a string of digits in `base`, as larger numbers are stored.
 * Returns false if it is not a string. */
bool sm_saved_get_digits(const cJSON *object, const char *key, int base, uint64_t *number);

/* Returns the string `value`, which may be null. If it is no string, returns null with `err`
 * filled. */
char *sm_saved_require_string(const struct sm_loader *loader, const cJSON *value,
                              struct sm_error *err);
