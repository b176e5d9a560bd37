/* The elements of a Parquet schema. Private to this directory. */
#pragma once

#include "format/parquet/thrift.h"

/* Field ids and enum values, as in parquet.thrift. */
enum {
    ELEMENT_TYPE = 1,
    ELEMENT_TYPE_LENGTH = 2,
    ELEMENT_REPETITION = 3,
    ELEMENT_CHILD_COUNT = 5,
    ELEMENT_CONVERTED_TYPE = 6,
    ELEMENT_SCALE = 7,
    ELEMENT_PRECISION = 8,
    ELEMENT_FIELD_ID = 9,
    ELEMENT_LOGICAL_TYPE = 10,
};
enum { BOOLEAN, INT32, INT64, INT96, FLOAT, DOUBLE, BYTE_ARRAY, FIXED_LEN_BYTE_ARRAY };
enum { STRING = 1, MAP, LIST, ENUM, DECIMAL, DATE, TIME, TIMESTAMP, INTERVAL, INTEGER };
enum { JSON = 12, BSON };
enum { MILLIS = 1, MICROS, NANOS };
enum { OPTIONAL = 1, REPEATED };
enum { ABSENT = -1 };

/* Looks up the value of an enum in the array `names`. */
#define GET_NAME(names, index) ((uint64_t)(index) < SM_COUNT(names) ? (names)[index] : "unknown")

/* `parameters` are the type's first two fields: scale and precision, isAdjustedToUTC and unit, or
 * bitWidth and isSigned. */
struct sm_parquet_logical_type {
    int id; /* 0 if there is no annotation */
    int64_t parameters[2];
    uint64_t extra_digest; /* of parameters of any other type, such as a CRS */
};

struct sm_parquet_element {
    struct sm_bytes name;
    int64_t integers[ELEMENT_FIELD_ID + 1]; /* by field id; ABSENT if not stored */
    struct sm_parquet_logical_type logical;
};

/* Reads a SchemaElement. A ConvertedType becomes its LogicalType. */
struct sm_parquet_element sm_parquet_read_element(struct sm_byte_reader *in);

/* Appends the logical type of `element`, which has no children, or else its physical type. */
void sm_parquet_append_leaf_type(const struct sm_parquet_element *element, struct sm_buffer *out);
