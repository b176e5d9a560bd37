/* Writers annotate a column with a LogicalType, the older ConvertedType or both, and may omit an
 * annotation that restates the physical type. The equivalences are those of LogicalTypes.md. */

#include "format/parquet/column_types.h"
#include "format/parquet/footer.h"

#include <stdio.h>
#include <xxhash.h>

/* Indexed by ConvertedType. MAP_KEY_VALUE, at index 2, is redundant inside a MAP. */
static const struct sm_parquet_logical_type converted_types[] = {
    {.id = STRING},
    {.id = MAP},
    {},
    {.id = LIST},
    {.id = ENUM},
    {.id = DECIMAL},
    {.id = DATE},
    {.id = TIME, .parameters = {true, MILLIS}},
    {.id = TIME, .parameters = {true, MICROS}},
    {.id = TIMESTAMP, .parameters = {true, MILLIS}},
    {.id = TIMESTAMP, .parameters = {true, MICROS}},
    {.id = INTEGER, .parameters = {8, false}},
    {.id = INTEGER, .parameters = {16, false}},
    {.id = INTEGER, .parameters = {32, false}},
    {.id = INTEGER, .parameters = {64, false}},
    {.id = INTEGER, .parameters = {8, true}},
    {.id = INTEGER, .parameters = {16, true}},
    {.id = INTEGER, .parameters = {32, true}},
    {.id = INTEGER, .parameters = {64, true}},
    {.id = JSON},
    {.id = BSON},
    {.id = INTERVAL},
};

static const char *const repetition_names[] = {"required", "optional", "repeated"};
static const char *const physical_names[] = {"boolean", "int32",  "int64",  "int96",
                                             "float",   "double", "binary", "fixed"};
static const char *const unit_names[] = {"", "ms", "us", "ns"};
static const char *const logical_names[] = {
    "",     "string",    "map",      "list",     "enum",     "decimal", "date",
    "time", "timestamp", "interval", "int",      "null",     "json",    "bson",
    "uuid", "float16",   "variant",  "geometry", "geography"};

/* Returns the id of the member that a union of empty structures holds. */
static int read_union_id(struct sm_byte_reader *in)
{
    int id = 0;

    for (struct sm_thrift_field field = {}; sm_thrift_next_field(in, &field); id = field.id)
        sm_thrift_skip(in, field.type);
    return id;
}

static int64_t read_parameter(struct sm_byte_reader *in, enum sm_thrift_type type)
{
    if (type == SM_THRIFT_STRUCT)
        return read_union_id(in);
    if (type == SM_THRIFT_I32)
        return sm_thrift_read_integer(in, type);

    struct sm_bytes value = sm_thrift_skip(in, type);
    return value.size ? (uint8_t)value.data[0] : type == SM_THRIFT_TRUE;
}

static struct sm_parquet_logical_type read_logical_type(struct sm_byte_reader *in)
{
    struct sm_parquet_logical_type type = {};

    for (struct sm_thrift_field member = {}; sm_thrift_next_field(in, &member);) {
        type.id = member.id;
        in->overrun |= member.type != SM_THRIFT_STRUCT;
        for (struct sm_thrift_field field = {}; sm_thrift_next_field(in, &field);) {
            if (type.id <= INTEGER && (field.id == 1 || field.id == 2)) {
                type.parameters[field.id - 1] = read_parameter(in, field.type);
            } else {
                struct sm_bytes value = sm_thrift_skip(in, field.type);

                type.extra_digest += XXH3_64bits_withSeed(value.data, value.size,
                                                          (uint64_t)field.id << 4 | field.type);
            }
        }
    }
    return type;
}

static struct sm_parquet_logical_type convert_type(const struct sm_parquet_element *element)
{
    int64_t converted = element->integers[ELEMENT_CONVERTED_TYPE];

    if (converted == ABSENT)
        return (struct sm_parquet_logical_type){};
    if ((uint64_t)converted >= SM_COUNT(converted_types))
        return (struct sm_parquet_logical_type){ABSENT, .extra_digest = (uint64_t)converted};
    if (converted_types[converted].id != DECIMAL)
        return converted_types[converted];
    return (struct sm_parquet_logical_type){DECIMAL,
                                            .parameters = {MAX(element->integers[ELEMENT_SCALE], 0),
                                                           element->integers[ELEMENT_PRECISION]}};
}

static bool restates_physical_type(const struct sm_parquet_element *element)
{
    int64_t physical = element->integers[ELEMENT_TYPE];
    int64_t bit_width = physical == INT32 ? 32 : physical == INT64 ? 64 : ABSENT;

    return element->logical.id == INTEGER && element->logical.parameters[0] == bit_width &&
           element->logical.parameters[1];
}

struct sm_parquet_element sm_parquet_read_element(struct sm_byte_reader *in)
{
    struct sm_parquet_element element = {};

    for (size_t i = 0; i < SM_COUNT(element.integers); i++)
        element.integers[i] = ABSENT;
    for (struct sm_thrift_field field = {}; sm_thrift_next_field(in, &field);) {
        if (field.id == SM_ELEMENT_NAME)
            element.name = sm_thrift_read_binary(in, field.type);
        else if (field.id == ELEMENT_LOGICAL_TYPE && field.type == SM_THRIFT_STRUCT)
            element.logical = read_logical_type(in);
        else if (field.id > 0 && field.id <= ELEMENT_FIELD_ID && field.type == SM_THRIFT_I32)
            element.integers[field.id] = (int32_t)sm_thrift_read_integer(in, field.type);
        else
            sm_thrift_skip(in, field.type);
    }
    if (!element.logical.id)
        element.logical = convert_type(&element);
    if (restates_physical_type(&element))
        element.logical = (struct sm_parquet_logical_type){};
    return element;
}

static void append_logical_type(const struct sm_parquet_logical_type *type, struct sm_buffer *out)
{
    const int64_t *parameters = type->parameters;

    sm_buffer_printf(out, "%s", GET_NAME(logical_names, type->id));
    if (type->id == DECIMAL)
        sm_buffer_printf(out, "(%" PRId64 ", %" PRId64 ")", parameters[1], parameters[0]);
    else if (type->id == TIME || type->id == TIMESTAMP)
        sm_buffer_printf(out, "(%s%s)", GET_NAME(unit_names, parameters[1]),
                         parameters[0] ? ", UTC" : "");
    else if (type->id == INTEGER)
        sm_buffer_printf(out, "(%" PRId64 ", %s)", parameters[0],
                         parameters[1] ? "signed" : "unsigned");
    else if (type->extra_digest || (size_t)type->id >= SM_COUNT(logical_names))
        sm_buffer_printf(out, "(id %d, parameters %016" PRIx64 ")", type->id, type->extra_digest);
}

void sm_parquet_append_leaf_type(const struct sm_parquet_element *element, struct sm_buffer *out)
{
    if (element->logical.id == INTEGER)
        sm_buffer_printf(out, "%sint%" PRId64, element->logical.parameters[1] ? "" : "u",
                         element->logical.parameters[0]);
    else if (element->logical.id)
        append_logical_type(&element->logical, out);
    else
        sm_buffer_printf(out, "%s", GET_NAME(physical_names, element->integers[ELEMENT_TYPE]));
}

/* As in: 'ts' (optional int64 timestamp(ms, UTC)) */
static void append_element(const struct sm_parquet_element *element, struct sm_buffer *out)
{
    const int64_t *integers = element->integers;

    sm_buffer_add(out, "'", 1);
    sm_buffer_add(out, element->name.data, element->name.size);
    sm_buffer_printf(out, "' (%s ", GET_NAME(repetition_names, integers[ELEMENT_REPETITION]));
    if (integers[ELEMENT_CHILD_COUNT] > 0)
        sm_buffer_printf(out, "group[%" PRId64 "]", integers[ELEMENT_CHILD_COUNT]);
    else
        sm_buffer_printf(out, "%s", GET_NAME(physical_names, integers[ELEMENT_TYPE]));
    if (integers[ELEMENT_TYPE] == FIXED_LEN_BYTE_ARRAY)
        sm_buffer_printf(out, "[%" PRId64 "]", integers[ELEMENT_TYPE_LENGTH]);
    if (element->logical.id) {
        sm_buffer_add(out, " ", 1);
        append_logical_type(&element->logical, out);
    }
    if (integers[ELEMENT_FIELD_ID] != ABSENT)
        sm_buffer_printf(out, ", field id %" PRId64, integers[ELEMENT_FIELD_ID]);
    sm_buffer_add(out, ")", 1);
}

static uint8_t get_time_unit(const struct sm_parquet_element *element)
{
    if (element->logical.id == TIME || element->logical.id == TIMESTAMP)
        return (uint8_t)element->logical.parameters[1];
    return element->integers[ELEMENT_TYPE] == INT96 ? NANOS : 0;
}

void sm_parquet_describe_columns(struct sm_bytes elements, struct sm_schema *schema,
                                 struct sm_buffer *time_units)
{
    struct sm_byte_reader in = {.rest = elements};
    SM_AUTO_FREE struct sm_buffer text = {};
    struct sm_bytes column_name = {};
    size_t column_number = 0;
    size_t field_number = 0;
    int64_t pending_count = 0; /* of the current column's descendants */
    size_t count = sm_thrift_read_list(&in, SM_THRIFT_LIST);

    sm_thrift_skip(&in, SM_THRIFT_STRUCT);
    for (size_t i = 1; i < count && !in.overrun; i++) {
        struct sm_parquet_element element = sm_parquet_read_element(&in);
        int64_t child_count = MAX(element.integers[ELEMENT_CHILD_COUNT], 0);

        text.size = 0;
        append_element(&element, &text);
        if (pending_count) {
            pending_count--;
            sm_schema_add(schema, sm_buffer_get_bytes(&text),
                          "nested field %zu of column %zu, '%.*s',", ++field_number, column_number,
                          SM_IDENTIFIER(column_name));
        } else {
            column_name = element.name;
            field_number = 0;
            sm_schema_add(schema, sm_buffer_get_bytes(&text), "column %zu", ++column_number);
        }
        pending_count += child_count;
        if (!child_count)
            sm_buffer_add(time_units, &(uint8_t){get_time_unit(&element)}, 1);
    }
    /* Elements that cannot be interpreted merge only with identical ones. */
    if (in.overrun)
        sm_schema_add_digest(schema, XXH3_64bits(elements.data, elements.size),
                             sm_bytes_of("malformed"), "the schema");
    time_units->failed |= text.failed;
}
