/* The schema that Arrow's writers store in a Parquet footer: a base64-encoded FlatBuffer. It
 * refines the column types, and has metadata entries, which are edited in place. */
#pragma once

#include "format/schema/description.h"

/* Decodes `text` into `schema`. Returns false if `text` is malformed or memory runs out. Sets
 * `*semantic_hash` to a hash of the attributes that affect values, such as units and time zones, or
 * to 0 if there are none. */
bool sm_arrow_decode(struct sm_bytes text, struct sm_buffer *schema, uint64_t *semantic_hash);

/* Adds the field attributes that the Parquet types do not imply. `time_units` has the Parquet unit
 * of each leaf column. */
void sm_arrow_describe_fields(const struct sm_buffer *arrow, struct sm_bytes time_units,
                              struct sm_schema *schema);

/* Replaces the contents of `buffer` with `schema` in base64, and returns them. */
struct sm_bytes sm_arrow_encode(const struct sm_buffer *schema, struct sm_buffer *buffer);

/* Sets `*key` and `*value` to metadata entry `index`. Returns the entry's offset in `schema`, or 0
 * if there is no such entry. */
size_t sm_arrow_get_entry(const struct sm_buffer *schema, size_t index, struct sm_bytes *key,
                          struct sm_bytes *value);

/* Overwrites `value`, which points into `schema`, with `json` padded with spaces. Returns false if
 * `json` does not fit. */
bool sm_arrow_overwrite(struct sm_buffer *schema, struct sm_bytes value, struct sm_bytes json);

/* To drop entries, store the offset of each remaining `entry` at the next `index` from 0, then
 * truncate the vector to `count`. */
void sm_arrow_set_entry(struct sm_buffer *schema, size_t index, size_t entry);
void sm_arrow_truncate_entries(struct sm_buffer *schema, size_t count);
