/* Infers mates from file names. A mate marker is a single digit 1, as in _R1, _1P or .r1, that is 2
 * in the mate's name. Trimmers produce several, as in s_R1_val_1. */
#pragma once

#include "base/buffer.h"

#include <limits.h>

enum { SM_MAX_MATE_MARKERS = 4, SM_MAX_GUESSES = (1 << SM_MAX_MATE_MARKERS) - 1 };

/* A subset of a path's mate markers. */
struct sm_mate_guess {
    size_t offsets[SM_MAX_MATE_MARKERS];
    size_t count;
    bool is_delimited; /* punctuation delimits each marker, so the mate must exist */
    long rank;         /* higher is more likely */
};

/* Fills `guesses` with the marker subsets by which `path` may be an R1, most likely first. Returns
 * their count. */
size_t sm_guess_mates(const char *path, struct sm_mate_guess guesses[SM_MAX_GUESSES]);

/* Sets `guess` as rules 1 do: the last marker of `path`, or the last with an R if there is one.
 * Returns false if there is none. */
bool sm_guess_one_mate(const char *path, struct sm_mate_guess *guess);

/* Writes to `out` the path of `mate`, given R1's `path` and `guess`. Returns false if there is no
 * such path. */
bool sm_build_mate_path(const char *path, const struct sm_mate_guess *guess, enum sm_mate mate,
                        char out[PATH_MAX]);

/* Whether the base name of `path` has a delimited mate number from 1 to 4. */
bool sm_is_named_as_mate(const char *path);

/* Whether the base name of `path` denotes reads whose mates a trimmer dropped. */
bool sm_is_named_unpaired(const char *path);

/* Returns the common prefix of the base names of `first` and `second`, up to their first mate
 * marker. It may be empty. */
struct sm_bytes sm_get_sample_name(const char *first, const char *second);
