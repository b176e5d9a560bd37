/* Key extraction: compiles a KEY, and evaluates it on records for grouping and partitioning. */
#pragma once

#include "format/common/window.h"

/* A compiled KEY: comma-separated columns, JSON members or field numbers, or ~REGEX. It is
 * immutable, so threads may share it. sm_key_compile parses `text`, and returns null with `err`
 * filled if it is invalid. `option` is the option's name, for messages, and must outlive the key.
 */
struct sm_key;
SM_MUST_USE struct sm_key *sm_key_compile(const char *option, const char *text,
                                          struct sm_error *err);
void sm_key_free(struct sm_key *key);

/* The file properties that an extractor reads. It must outlive the extractor. */
struct sm_key_source_file {
    const char *path;
    const struct sm_format *format;
    const struct sm_format_options *options;
    const struct sm_layout *layout;
    struct sm_bytes preamble; /* the bytes before the body */
};

/* Per-thread state for evaluating `key` on `file`. A null `key` selects the format's default
 * key. sm_key_extractor_new returns null with EINVAL in `err` if the file has no such column, or
 * its format has no such key. */
struct sm_key_extractor;
SM_MUST_USE struct sm_key_extractor *sm_key_extractor_new(const struct sm_key *key,
                                                          const struct sm_key_source_file *file,
                                                          struct sm_error *err);
void sm_key_extractor_free(struct sm_key_extractor *extractor);

/* Sets `*value` to the decoded key of `record`, with a TAB between fields. It is valid until the
 * next call, and no longer than `record`. Returns an sm_key_kind, or -1 with `err` filled. */
SM_MUST_USE int sm_key_extractor_get(struct sm_key_extractor *extractor,
                                     const struct sm_record *record, struct sm_bytes *value,
                                     struct sm_error *err);

/* Whether records with different keys must be parted even within one of the format's own groups, as
 * mates on two references are by RNAME. False for null. */
bool sm_key_extractor_overrides_groups(const struct sm_key_extractor *extractor);

/* The next four read a key column by column: its fields or, for ~REGEX, its capture groups. They
 * require a `key` that is not null. */

size_t sm_key_extractor_count_columns(const struct sm_key_extractor *extractor);

/* Returns the name of column `index` as the file spells it, or null for an unnamed group. */
const char *sm_key_extractor_get_column_name(const struct sm_key_extractor *extractor,
                                             size_t index);

/* Selects `record`, which must outlive its use, for sm_key_extractor_get_column(). Returns 0, or -1
 * with `err` filled. */
SM_MUST_USE int sm_key_extractor_set_record(struct sm_key_extractor *extractor,
                                            const struct sm_record *record, struct sm_error *err);

/* Sets `*value` to column `index`, valid until the next call. Its `data` is null if the value is
 * missing or null, or is empty in a syntax that has no null. Returns 0, or -1 with `err` filled. */
SM_MUST_USE int sm_key_extractor_get_column(struct sm_key_extractor *extractor, size_t index,
                                            struct sm_bytes *value, struct sm_error *err);
