/* An unknown property is kept only if all merged files have the same value for it. */
#include "format/parquet/key_value_metadata.h"

#include "base/compare.h"
#include "format/json/navigator.h"
#include "format/parquet/arrow_schema.h"
#include "format/parquet/library_types.h"
#include "format/parquet/thrift.h"

#include <xxhash.h>

#define ARROW_KEY "ARROW:schema"
#define PANDAS_KEY "pandas"
#define GEO_KEY "geo"
#define HUGGINGFACE_KEY "huggingface"
#define SPARK_SCHEMA_KEY "org.apache.spark.sql.parquet.row.metadata"

/* These keys declare the Julian calendar for dates, and its time zone. */
#define SPARK_LEGACY_PREFIX "org.apache.spark.legacy"
#define SPARK_ZONE_KEY "org.apache.spark.timeZone"

enum { KEY_FIELD = 1, VALUE_FIELD = 2 };

/* Returns the first non-empty property with `key`, or null. Footer entries precede Arrow's. */
static const struct sm_property *find_property(const struct sm_properties *properties,
                                               const char *key)
{
    for (size_t i = 0; i < properties->list.count; i++)
        if (sm_equals(properties->list.items[i].key, key) && properties->list.items[i].value.size)
            return &properties->list.items[i];
    return nullptr;
}

static int add_property(struct sm_properties *properties, struct sm_property property,
                        struct sm_error *err)
{
    property.digest = XXH3_64bits_withSeed(property.value.data, property.value.size,
                                           XXH3_64bits(property.key.data, property.key.size));
    return SM_PUSH(properties->list, err, property);
}

static int read_list(struct sm_properties *properties, struct sm_bytes list, struct sm_error *err)
{
    struct sm_byte_reader in = {.rest = list};

    for (size_t left = list.size ? sm_thrift_read_list(&in, SM_THRIFT_LIST) : 0; left; left--) {
        struct sm_property property = {};

        for (struct sm_thrift_field field = {}; sm_thrift_next_field(&in, &field);) {
            if (field.id == KEY_FIELD)
                property.key = sm_thrift_read_binary(&in, field.type);
            else if (field.id == VALUE_FIELD)
                property.value = sm_thrift_read_binary(&in, field.type);
            else
                sm_thrift_skip(&in, field.type);
        }
        in.overrun |= !property.key.data;
        if (in.overrun)
            break;
        if (add_property(properties, property, err) < 0)
            return -1;
    }
    return in.overrun ? sm_fail(err, EBADMSG, "the Parquet footer has corrupt key-value metadata")
                      : 0;
}

/* A malformed Arrow schema is kept verbatim, and merges only with an identical one. */
static int read_arrow(struct sm_properties *properties, struct sm_error *err)
{
    const struct sm_property *stored = find_property(properties, ARROW_KEY);
    struct sm_buffer *arrow = &properties->arrow;
    uint64_t semantic_hash = 0;

    if (!stored)
        return 0;
    if (!sm_arrow_decode(stored->value, arrow, &semantic_hash)) {
        properties->semantic_hash += stored->digest;
        arrow->size = 0;
        return sm_buffer_check(arrow, err);
    }
    properties->semantic_hash += semantic_hash;
    struct sm_property entry = {};
    for (size_t i = 0; (entry.arrow_entry = sm_arrow_get_entry(arrow, i, &entry.key, &entry.value));
         i++)
        if (add_property(properties, entry, err) < 0)
            return -1;
    return 0;
}

static void read_calendar(struct sm_properties *properties)
{
    const struct sm_property *zone = find_property(properties, SPARK_ZONE_KEY);

    for (size_t i = 0; i < properties->list.count; i++) {
        const struct sm_property *property = &properties->list.items[i];

        if (!property->arrow_entry && sm_has_prefix(property->key, SPARK_LEGACY_PREFIX))
            properties->semantic_hash += property->digest + (zone ? zone->digest : 0);
    }
}

/* Replaces the contents of `buffer` with the minified JSON of `property`, which may be null. */
static struct sm_bytes minify_value(const struct sm_property *property, struct sm_buffer *buffer)
{
    buffer->size = 0;
    if (!property || !sm_buffer_reserve(buffer, property->value.size))
        return sm_bytes_of("");
    buffer->size = sm_json_minify(property->value, buffer->data);
    return sm_buffer_get_bytes(buffer);
}

int sm_properties_read(struct sm_properties *properties, struct sm_bytes list, uint64_t rows,
                       struct sm_error *err)
{
    SM_AUTO_FREE struct sm_buffer buffer = {};

    if (read_list(properties, list, err) < 0 || read_arrow(properties, err) < 0)
        return -1;
    read_calendar(properties);
    properties->range =
        sm_pandas_read_range(minify_value(find_property(properties, PANDAS_KEY), &buffer), rows);
    properties->semantic_hash += properties->range.name_digest;
    properties->semantic_hash += sm_geo_hash_columns(
        minify_value(find_property(properties, GEO_KEY), &buffer), &properties->geometry_types);

    return sm_buffer_check(&buffer, err);
}

/* Spark 3.0 wrote INT96 timestamps in the Julian calendar, with no key to mark that. */
static void describe_calendar(const struct sm_properties *properties, struct sm_schema *schema)
{
    const struct sm_property *version = find_property(properties, SM_SPARK_VERSION_KEY);

    for (size_t i = 0; i < properties->list.count; i++)
        if (!properties->list.items[i].arrow_entry)
            sm_schema_add_calendar(schema, properties->list.items[i].key,
                                   properties->list.items[i].value);
    if (version && sm_has_prefix(version->value, "3.0."))
        sm_schema_add(schema, sm_bytes_of("3.0 (Julian calendar for INT96)"),
                      "metadata key '" SM_SPARK_VERSION_KEY "'");
}

int sm_properties_describe(const struct sm_properties *properties, struct sm_bytes time_units,
                           struct sm_schema *schema, struct sm_error *err)
{
    const struct sm_property *arrow = find_property(properties, ARROW_KEY);
    SM_AUTO_FREE struct sm_buffer json = {};
    uint64_t geometry_types = 0;

    if (properties->arrow.size)
        sm_arrow_describe_fields(&properties->arrow, time_units, schema);
    else if (arrow)
        sm_schema_add(schema, arrow->value, "metadata key '" ARROW_KEY "'");
    describe_calendar(properties, schema);
    sm_pandas_describe_types(minify_value(find_property(properties, PANDAS_KEY), &json),
                             arrow != nullptr, schema);
    sm_huggingface_describe_types(minify_value(find_property(properties, HUGGINGFACE_KEY), &json),
                                  schema);
    sm_spark_describe_types(minify_value(find_property(properties, SPARK_SCHEMA_KEY), &json),
                            schema);

    struct sm_bytes geo = minify_value(find_property(properties, GEO_KEY), &json);
    uint64_t geo_digest = sm_geo_hash_columns(geo, &geometry_types);
    if (geo_digest)
        sm_schema_add_digest(schema, geo_digest, geo, "metadata key '" GEO_KEY "'");

    return sm_buffer_check(&json, err);
}

void sm_properties_free(struct sm_properties *properties)
{
    free(properties->list.items);
    sm_buffer_free(&properties->arrow);
}

void sm_properties_narrow(struct sm_properties *properties, uint64_t first_row, uint64_t rows)
{
    properties->has_other_rows = rows != properties->range.rows;
    properties->range.start += properties->range.step * (int64_t)first_row;
    properties->range.rows = rows;
}

int sm_properties_join(struct sm_properties *properties, struct sm_properties *other,
                       struct sm_error *err)
{
    size_t count = other->list.count;

    if (!sm_range_join(&properties->range, &other->range))
        return sm_fail(err, EBADMSG,
                       "the Parquet files keep a named pandas index only as ranges, which do not "
                       "join; write them with index=True");
    properties->has_other_rows = true;
    properties->mixes_geometry_types |= properties->geometry_types != other->geometry_types;
    SM_SORT(other->list, sm_compare_leading_uint64);
    for (size_t i = 0; i < properties->list.count; i++) {
        struct sm_property *property = &properties->list.items[i];

        property->has_conflict |= !count || !bsearch(property, other->list.items, count,
                                                     sizeof *property, sm_compare_leading_uint64);
    }
    return 0;
}

/* The properties that layout.schema covers need no further agreement. */
static bool is_kept(const struct sm_properties *properties, const struct sm_property *property)
{
    return !property->has_conflict || sm_equals(property->key, ARROW_KEY) ||
           sm_equals(property->key, PANDAS_KEY) || sm_equals(property->key, GEO_KEY) ||
           (properties->is_described && (sm_equals(property->key, HUGGINGFACE_KEY) ||
                                         sm_equals(property->key, SPARK_SCHEMA_KEY) ||
                                         sm_equals(property->key, SM_SPARK_VERSION_KEY)));
}

/* Returns the value of `property`, updated for the split's rows. It may point into `buffer`. */
static struct sm_bytes update_value(const struct sm_properties *properties,
                                    const struct sm_property *property, struct sm_buffer *buffer)
{
    bool is_pandas = sm_equals(property->key, PANDAS_KEY);
    SM_AUTO_FREE struct sm_buffer minified = {};

    if (!properties->has_other_rows || !property->value.size ||
        !(is_pandas || sm_equals(property->key, GEO_KEY)))
        return property->value;
    buffer->size = 0;
    if (is_pandas)
        sm_pandas_update_range(minify_value(property, &minified), &properties->range, buffer);
    else
        sm_geo_update_columns(minify_value(property, &minified), properties->mixes_geometry_types,
                              buffer);
    buffer->failed |= minified.failed;
    return sm_buffer_get_bytes(buffer);
}

/* Arrow's readers prefer the copies of properties in the Arrow schema. They are overwritten in
 * place: the minified JSON almost always fits, and an entry that does not is dropped. */
static void update_arrow_entries(struct sm_properties *properties, struct sm_buffer *buffer)
{
    size_t kept = 0;

    for (size_t i = 0; i < properties->list.count; i++) {
        const struct sm_property *property = &properties->list.items[i];

        if (property->arrow_entry && is_kept(properties, property) &&
            sm_arrow_overwrite(&properties->arrow, property->value,
                               update_value(properties, property, buffer)))
            sm_arrow_set_entry(&properties->arrow, kept++, property->arrow_entry);
    }
    sm_arrow_truncate_entries(&properties->arrow, kept);
}

void sm_properties_write(struct sm_properties *properties, struct sm_buffer *out)
{
    const struct sm_property *arrow =
        properties->arrow.size ? find_property(properties, ARROW_KEY) : nullptr;
    SM_AUTO_FREE struct sm_buffer buffer = {};
    size_t count = 0;

    for (size_t i = 0; i < properties->list.count; i++)
        count += !properties->list.items[i].arrow_entry &&
                 is_kept(properties, &properties->list.items[i]);
    sm_thrift_put_list(out, count);
    for (size_t i = 0; i < properties->list.count; i++) {
        const struct sm_property *property = &properties->list.items[i];
        struct sm_bytes value = {};
        int last_id = 0;

        if (property->arrow_entry || !is_kept(properties, property))
            continue;
        if (property == arrow && properties->has_other_rows) {
            update_arrow_entries(properties, &buffer);
            value = sm_arrow_encode(&properties->arrow, &buffer);
        } else {
            value = update_value(properties, property, &buffer);
        }
        sm_thrift_put_binary(out, &last_id, KEY_FIELD, property->key);
        if (value.data)
            sm_thrift_put_binary(out, &last_id, VALUE_FIELD, value);
        sm_thrift_put_stop(out);
    }
    out->failed |= buffer.failed;
}
