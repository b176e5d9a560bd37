/* The attributes of a schema that determine how values are read, in a form that does not depend on
 * the writer. One description yields both layout.schema and the text of a difference. */
#pragma once

#include "format/common/window.h"

/* Starts zeroed. A format omits every attribute that has its default value. */
struct sm_schema {
    uint64_t digest;              /* independent of the order of the attributes */
    struct sm_buffer *attributes; /* receives them; null if only `digest` is needed */
};

/* Adds an attribute. `name_format` yields its unique name, such as "the pandas type of column x".
 * Schemas are compared by `value_digest`, or by the hash of `value` if that is 0. */
void sm_schema_add_digest(struct sm_schema *schema, uint64_t value_digest, struct sm_bytes value,
                          const char *name_format, ...) SM_PRINTF(4);
#define sm_schema_add(schema, ...) sm_schema_add_digest(schema, 0, __VA_ARGS__)

/* The arguments of "%.*s" for an identifier within an attribute's name or value. */
#define SM_IDENTIFIER(bytes) (int)MIN((bytes).size, 120), (bytes).size ? (bytes).data : ""

/* Hashes minified JSON regardless of the order of object members. Skips the members named
 * `ignored_name`, which has its quotes or is null. */
uint64_t sm_schema_hash_json(struct sm_bytes json, const char *ignored_name);

/* Adds the calendar that a key-value metadata entry declares, if any. Spark and Hive write the
 * same keys to Parquet and to Avro. */
void sm_schema_add_calendar(struct sm_schema *schema, struct sm_bytes key, struct sm_bytes value);

#define SM_SPARK_VERSION_KEY "org.apache.spark.version"

/* Appends the first attribute that differs between two `attributes` buffers. Returns false if there
 * is none. */
bool sm_schema_append_difference(const struct sm_buffer *first, const struct sm_buffer *second,
                                 struct sm_buffer *out);
