/* A schemaless reader and writer for Thrift's compact protocol, one field at a time. */
#pragma once

#include "format/common/varint.h"

/* The maximum nesting depth of a skipped value. Parquet's structures nest five deep, however nested
 * its columns are. */
enum { SM_THRIFT_DEPTH = 64 };

enum sm_thrift_type {
    SM_THRIFT_STOP,
    SM_THRIFT_TRUE,
    SM_THRIFT_FALSE,
    SM_THRIFT_BYTE,
    SM_THRIFT_I16,
    SM_THRIFT_I32,
    SM_THRIFT_I64,
    SM_THRIFT_DOUBLE,
    SM_THRIFT_BINARY,
    SM_THRIFT_LIST,
    SM_THRIFT_SET,
    SM_THRIFT_MAP,
    SM_THRIFT_STRUCT,
    SM_THRIFT_UUID,
};

/* Must be zeroed for each structure, since a field id is encoded as a delta from the previous
 * one. */
struct sm_thrift_field {
    int id;
    enum sm_thrift_type type;
};

/* Reading. Malformed or truncated input sets `in->overrun`, and `in->rest` stays at the error.
 * `type` is the type of the current field; a mismatch is malformed input. */

/* Reads the next field header into `*field`. Returns false at the end of the structure or on an
 * error. A function below must then consume the value. */
bool sm_thrift_next_field(struct sm_byte_reader *in, struct sm_thrift_field *field);

/* As sm_thrift_next_field, but skips to field `id`. Returns its type, or SM_THRIFT_STOP if the
 * structure lacks it. */
enum sm_thrift_type sm_thrift_find_field(struct sm_byte_reader *in, int id);

/* Skips a value of any type, and returns its encoded bytes. */
struct sm_bytes sm_thrift_skip(struct sm_byte_reader *in, enum sm_thrift_type type);
int64_t sm_thrift_read_integer(struct sm_byte_reader *in, enum sm_thrift_type type);
struct sm_bytes sm_thrift_read_binary(struct sm_byte_reader *in, enum sm_thrift_type type);

/* Reads the header of a list of structures, and returns its length, or 0 on an error. */
size_t sm_thrift_read_list(struct sm_byte_reader *in, enum sm_thrift_type type);

/* Writing. Each function appends to `out`. `*last_id` is the previous field id, and must start at 0
 * for each structure. */

void sm_thrift_put_field(struct sm_buffer *out, int *last_id, struct sm_thrift_field field);
void sm_thrift_put_binary(struct sm_buffer *out, int *last_id, int id, struct sm_bytes bytes);
void sm_thrift_put_list(struct sm_buffer *out, size_t structure_count);
void sm_thrift_put_stop(struct sm_buffer *out);

/* Copies `field`, whose header was just read from `in`, to `out`. */
void sm_thrift_copy(struct sm_byte_reader *in, struct sm_thrift_field field, struct sm_buffer *out,
                    int *last_id);
