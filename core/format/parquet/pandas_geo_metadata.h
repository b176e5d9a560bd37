/* Reads and updates the file-level metadata of pandas and GeoParquet. Each `text` is minified
 * JSON. */
#pragma once

#include "format/common/window.h"

/* A pandas RangeIndex: row labels that are stored only in the metadata. */
struct sm_row_range {
    int64_t start;
    int64_t step;
    uint64_t rows;
    bool is_named;        /* it was a column, so its labels are data */
    uint64_t name_digest; /* or 0 */
};

/* Returns the RangeIndex in `text`. If there is none with `rows` rows, returns one that counts from
 * 0, as readers assume. */
struct sm_row_range sm_pandas_read_range(struct sm_bytes text, uint64_t rows);

/* Appends `next` to `range`. Non-contiguous ranges are renumbered from 0; returns false if that
 * discards the labels of a named range. */
bool sm_range_join(struct sm_row_range *range, const struct sm_row_range *next);

/* Appends `text` to `out`, with its RangeIndex replaced by `range`. */
void sm_pandas_update_range(struct sm_bytes text, const struct sm_row_range *range,
                            struct sm_buffer *out);

/* Returns a hash of the attributes that affect how geometries are read, or 0. Sets `*types` to a
 * hash of the geometry types. */
uint64_t sm_geo_hash_columns(struct sm_bytes text, uint64_t *types);

/* Appends `text` to `out` without its bounding boxes, and with empty geometry type lists if
 * `mixes_types`. */
void sm_geo_update_columns(struct sm_bytes text, bool mixes_types, struct sm_buffer *out);
