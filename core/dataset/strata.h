/* Divides files into strata by name and size, without reading them. */
#pragma once

#include "boundary/input_file.h"

/* Up to this many files are too few to divide. */
constexpr size_t SM_MAX_UNSTRATIFIED_FILES = 2000;

struct sm_keyed_file {
    uint64_t key;
    struct sm_file *file;
};

/* Sorts by key, and then in listing order. */
void sm_sort_keyed_files(struct sm_keyed_file *files, size_t count);

/* Reorders the `count` `members`, whose files need only a number, a path and a size. Returns how
 * many of them, from the first, are in strata. Each stratum is contiguous and in listing order. */
size_t sm_form_strata(struct sm_keyed_file *members, size_t count);

/* Returns the number of leading `members`, out of `count`, that are in the first one's stratum. */
size_t sm_measure_stratum(const struct sm_keyed_file *members, size_t count);

/* Hashes `path` without its decimal and hexadecimal numbers, so that the files of a numbered series
 * have one hash. */
uint64_t sm_hash_series(const char *path);
