/* The key-value metadata ("properties") of a Parquet footer, updated as rows are omitted and files
 * are merged. Functions with `err` return 0, or -1 with `err` filled. */
#pragma once

#include "format/parquet/pandas_geo_metadata.h"
#include "format/schema/description.h"

/* The maximum growth in bytes of the metadata: the three numbers of a RangeIndex. */
enum { SM_PROPERTIES_GROWTH = 64 };

struct sm_property {
    uint64_t digest; /* of the key and the value; first, as the sort key */
    struct sm_bytes key;
    struct sm_bytes value; /* its data is null if there is none */
    size_t arrow_entry;    /* its offset in the Arrow schema, or 0 for a footer entry */
    bool has_conflict;     /* a merged file lacks it, or has another value */
};

/* Starts zeroed. */
struct sm_properties {
    SM_ARRAY(struct sm_property) list;
    struct sm_buffer arrow; /* ARROW:schema, decoded; it repeats the other properties */
    uint64_t semantic_hash; /* rules 1 and 2: a digest of how values are read, or 0 */
    struct sm_row_range range;
    uint64_t geometry_types; /* a digest */
    bool mixes_geometry_types;
    bool has_other_rows; /* the rows differ from those of the original file */
    bool is_described;   /* the merged files agree in what sm_properties_describe adds */
};

/* Parses `list`, the footer's encoded KeyValue list, which may be empty and must outlive
 * `properties`. `rows` is the file's row count. A malformed list is EBADMSG. */
SM_MUST_USE int sm_properties_read(struct sm_properties *properties, struct sm_bytes list,
                                   uint64_t rows, struct sm_error *err);
void sm_properties_free(struct sm_properties *properties);

/* Adds to `schema` the properties that affect how values are read. `time_units` is from
 * sm_parquet_describe_columns. */
SM_MUST_USE int sm_properties_describe(const struct sm_properties *properties,
                                       struct sm_bytes time_units, struct sm_schema *schema,
                                       struct sm_error *err);

/* Restricts `properties` to `rows` rows from `first_row`. */
void sm_properties_narrow(struct sm_properties *properties, uint64_t first_row, uint64_t rows);

/* Appends the rows of `other` to `properties`, and sorts other->list. Named pandas ranges that are
 * not contiguous are EBADMSG. */
SM_MUST_USE int sm_properties_join(struct sm_properties *properties, struct sm_properties *other,
                                   struct sm_error *err);

/* Appends the encoded KeyValue list to `out`. Modifies `properties`, so it can be called only
 * once. */
void sm_properties_write(struct sm_properties *properties, struct sm_buffer *out);
