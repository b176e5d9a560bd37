#include "format/parquet/library_types.h"

#include "format/common/string_util.h"
#include "format/json/navigator.h"

/* NumPy's dtypes follow from the values. Extension dtypes, such as Int64, string, period[D] and
 * int64[pyarrow], are restored only from the metadata. */
static bool is_inferred_dtype(struct sm_bytes dtype)
{
    return sm_starts_with_any(dtype, "\"object\"|\"str\"|\"bool\"|\"int|\"uint|\"float|"
                                     "\"datetime64[|\"timedelta64[") &&
           !sm_has_prefix(dtype, "\"interval") && !sm_contains(dtype, "[pyarrow]");
}

static void describe_pandas_column(struct sm_bytes column, bool has_arrow_schema,
                                   struct sm_schema *schema)
{
    struct sm_bytes name = sm_json_find_member(column, "\"name\"");
    struct sm_bytes dtype = sm_json_find_member(column, "\"numpy_type\"");
    struct sm_bytes kind = sm_json_find_member(column, "\"pandas_type\"");
    struct sm_bytes metadata = sm_json_find_member(column, "\"metadata\"");
    struct sm_bytes zone = sm_json_find_member(metadata, "\"timezone\"");

    if (sm_equals(kind, "\"categorical\"") && !has_arrow_schema)
        dtype = kind;
    if (dtype.size && !is_inferred_dtype(dtype))
        sm_schema_add(schema, dtype, "the pandas type of column %.*s", SM_IDENTIFIER(name));
    if (!has_arrow_schema && zone.size && !sm_equals(zone, "\"UTC\""))
        sm_schema_add(schema, zone, "the pandas time zone of column %.*s", SM_IDENTIFIER(name));
}

/* A RangeIndex is an object, and is stored in no column. Its bounds are revised, not compared. */
static void describe_pandas_index(struct sm_bytes indexes, struct sm_schema *schema)
{
    size_t level = 0;

    for (struct sm_json_member index = {}; sm_json_next_member(indexes, &index); level++) {
        bool is_range = index.value.data[0] == '{';
        struct sm_bytes name =
            is_range ? sm_json_find_member(index.value, "\"name\"") : index.value;

        if (name.size && !sm_equals(name, "null"))
            sm_schema_add(schema, name, "level %zu of the pandas %s", level,
                          is_range ? "RangeIndex" : "index");
    }
}

/* Column labels are stored as strings, and converted back to the type of each level. */
static void describe_pandas_labels(struct sm_bytes levels, struct sm_schema *schema)
{
    size_t level = 0;

    for (struct sm_json_member index = {}; sm_json_next_member(levels, &index); level++) {
        struct sm_bytes dtype = sm_json_find_member(index.value, "\"numpy_type\"");

        if (level || !sm_starts_with_any(dtype, "\"object\"|\"str"))
            sm_schema_add(schema, dtype, "the type of level %zu of the pandas column labels",
                          level);
    }
}

void sm_pandas_describe_types(struct sm_bytes json, bool has_arrow_schema, struct sm_schema *schema)
{
    struct sm_bytes columns = sm_json_find_member(json, "\"columns\"");

    for (struct sm_json_member column = {}; sm_json_next_member(columns, &column);)
        describe_pandas_column(column.value, has_arrow_schema, schema);
    describe_pandas_index(sm_json_find_member(json, "\"index_columns\""), schema);
    describe_pandas_labels(sm_json_find_member(json, "\"column_indexes\""), schema);
}

/* Whether the feature contains a type, such as ClassLabel or Image, that Arrow's types lack. */
static bool has_semantic_type(struct sm_bytes feature)
{
    static const char key[] = "\"_type\":";

    for (const char *match; (match = memmem(feature.data, feature.size, key, strlen(key)));) {
        feature = sm_bytes_from(feature, (size_t)(match - feature.data) + strlen(key));
        if (!sm_starts_with_any(feature, "\"Value\"|\"Sequence\"|\"List\"|\"LargeList\""))
            return true;
    }
    return false;
}

void sm_huggingface_describe_types(struct sm_bytes json, struct sm_schema *schema)
{
    struct sm_bytes features =
        sm_json_find_member(sm_json_find_member(json, "\"info\""), "\"features\"");

    for (struct sm_json_member feature = {}; sm_json_next_member(features, &feature);)
        if (has_semantic_type(feature.value))
            sm_schema_add_digest(schema, sm_schema_hash_json(feature.value, nullptr), feature.value,
                                 "feature %.*s of metadata key 'huggingface'",
                                 SM_IDENTIFIER(feature.name));
}

/* User-defined types, intervals and ML attributes, which include label names. */
void sm_spark_describe_types(struct sm_bytes json, struct sm_schema *schema)
{
    struct sm_bytes fields = sm_json_find_member(json, "\"fields\"");

    for (struct sm_json_member field = {}; sm_json_next_member(fields, &field);) {
        struct sm_bytes name = sm_json_find_member(field.value, "\"name\"");

        if (sm_contains(field.value, "\"type\":\"udt\"") ||
            sm_contains(field.value, "ype\":\"interval ") ||
            sm_contains(field.value, "\"ml_attr\":"))
            sm_schema_add_digest(schema, sm_schema_hash_json(field.value, nullptr), field.value,
                                 "the Spark type of column %.*s", SM_IDENTIFIER(name));
    }
}
