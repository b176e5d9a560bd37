/* The key of --partition-by: the Hive directory of a record, as in "country=BR/dt=2026-01-01". It
 * is not thread-safe. */
#pragma once

#include "boundary/input_file.h"

struct sm_hive_key;

/* Returns the state for the records of `file`, whose columns `extractor` reads, or null with `err`
 * filled. Both must outlive it. The caller frees it with free(3). */
SM_MUST_USE struct sm_hive_key *sm_hive_key_new(struct sm_key_extractor *extractor,
                                                const struct sm_file *file, struct sm_error *err);

/* Sets `*directory` to the directory of `record`, which is valid until the next call. Returns 0, or
 * -1 with `err` filled (ENOTSUP if a value is too long for a directory name). */
SM_MUST_USE int sm_hive_key_get(struct sm_hive_key *key, const struct sm_record *record,
                                struct sm_bytes *directory, struct sm_error *err);

/* Decodes `text`, a name or a value in a Hive directory, into `out`, which has `text.size` bytes.
 * Returns the result, whose `data` is null for Hive's name for null. */
struct sm_bytes sm_hive_decode(char *out, struct sm_bytes text);
