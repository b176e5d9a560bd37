/* Groups a dataset's files by format, codec, dialect and columns. */
#pragma once

#include "dataset/dataset.h"
#include "format/schema/preview.h"

enum sm_accuracy {
    SM_EXACT,
    SM_ESTIMATED,
    SM_LOWER_BOUND, /* the rest of a pipe was not read */
    SM_UNKNOWN,
};

struct sm_quantity {
    uint64_t value;
    enum sm_accuracy accuracy;
};

static inline void sm_quantity_add(struct sm_quantity *sum, struct sm_quantity term)
{
    sum->value += term.value;
    sum->accuracy = MAX(sum->accuracy, term.accuracy);
}

struct sm_info_group {
    struct sm_file *const *files; /* the opened ones, in listing order */
    size_t file_count;
    SM_ARRAY(const char *) paths; /* of `files`, and of the unopened files that they represent */
    struct sm_quantity stored_size;

    /* Filled when the group is examined. */
    const struct sm_codec *codec;
    struct sm_quantity decoded_size;
    struct sm_quantity record_count;
    struct sm_file *previewed_file;
    struct sm_preview preview;
    struct sm_error *error; /* the first that reading the files gave; or null */
};

struct sm_info_groups {
    struct sm_file **files;
    SM_ARRAY(struct sm_info_group) list; /* largest first */
};

/* Returns a value that is equal for files of one group. JSON files may still differ in their
 * members. */
uint64_t sm_info_classify_file(const struct sm_file *file);

/* Fills the zeroed `groups`, which must be freed even after a failure. Reads the start of a bounded
 * number of JSON files. Returns 0, or -1 with `err` filled. */
SM_MUST_USE int sm_info_groups_init(struct sm_info_groups *groups, const struct sm_dataset *dataset,
                                    struct sm_error *err);
void sm_info_groups_free(struct sm_info_groups *groups);
