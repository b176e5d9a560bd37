/* In a FlatBuffer, a table starts with the distance back to its vtable, which holds the offset of
 * each field. References to tables, vectors and strings are relative to their own position. This
 * file identifies each object by its offset in the buffer, and uses 0 for an absent one. */
#include "format/parquet/arrow_schema.h"

#include "base/base64.h"
#include "codec/endian.h"
#include "format/common/string_util.h"

#include <endian.h>
#include <stdio.h>
#include <xxhash.h>

enum { WORD_SIZE = 4, MAX_DEPTH = 200 };

/* The numbers of fields and types, as in Arrow's Message.fbs and Schema.fbs. */
enum { MESSAGE_HEADER = 2 };
enum { SCHEMA_FIELDS = 1, SCHEMA_METADATA = 2 };
enum { ENTRY_KEY, ENTRY_VALUE };
enum { FIELD_NAME };
enum { FIELD_TYPE_ID = 2, FIELD_TYPE, FIELD_DICTIONARY, FIELD_CHILDREN, FIELD_METADATA };
enum { DATE = 8, TIME = 9, TIMESTAMP = 10, FIXED_SIZE_LIST = 16, DURATION = 18 };
enum { TIMESTAMP_ZONE = 1, LIST_SIZE = 0, TYPE_UNIT = 0, SECONDS = 0, MILLISECONDS = 1 };
enum { DICTIONARY_INDEX_TYPE = 1, DICTIONARY_IS_ORDERED = 2, INTEGER_WIDTH = 0 };

struct flatbuffer_reader {
    struct sm_bytes bytes;
    /* Many references can share one target, so every byte read is subtracted from this. */
    size_t budget;
    bool is_corrupt;
};

/* Reading a valid schema costs a few times its size, since tables share vtables. */
static struct flatbuffer_reader make_reader(const struct sm_buffer *schema)
{
    return (struct flatbuffer_reader){{schema->data, schema->size}, .budget = 64 * schema->size};
}

static bool check_range(struct flatbuffer_reader *reader, size_t at, size_t size)
{
    reader->is_corrupt |=
        at > reader->bytes.size || size > reader->bytes.size - at || size > reader->budget;
    if (!reader->is_corrupt)
        reader->budget -= size;
    return !reader->is_corrupt;
}

static uint32_t load_integer(struct flatbuffer_reader *reader, size_t at, size_t size)
{
    return check_range(reader, at, size) ? sm_load_little_endian(reader->bytes.data + at, size) : 0;
}

static size_t follow_offset(struct flatbuffer_reader *reader, size_t at)
{
    return at ? at + load_integer(reader, at, WORD_SIZE) : 0;
}

static size_t find_field(struct flatbuffer_reader *reader, size_t table, size_t field)
{
    if (!table)
        return 0;

    size_t vtable = table - (size_t)(int32_t)load_integer(reader, table, WORD_SIZE);
    size_t slot = WORD_SIZE + 2 * field;
    size_t offset =
        slot < load_integer(reader, vtable, 2) ? load_integer(reader, vtable + slot, 2) : 0;
    return offset ? table + offset : 0;
}

static size_t get_child(struct flatbuffer_reader *reader, size_t table, size_t field)
{
    return follow_offset(reader, find_field(reader, table, field));
}

static uint32_t get_number(struct flatbuffer_reader *reader, size_t table, size_t field,
                           size_t size, uint32_t default_value)
{
    size_t at = find_field(reader, table, field);

    return at ? load_integer(reader, at, size) : default_value;
}

static struct sm_bytes get_string(struct flatbuffer_reader *reader, size_t table, size_t field)
{
    size_t at = get_child(reader, table, field);
    size_t size = at ? load_integer(reader, at, WORD_SIZE) : 0;

    return size && check_range(reader, at + WORD_SIZE, size)
               ? (struct sm_bytes){reader->bytes.data + at + WORD_SIZE, size}
               : sm_bytes_of("");
}

static size_t count_tables(struct flatbuffer_reader *reader, size_t vector)
{
    size_t count = vector ? load_integer(reader, vector, WORD_SIZE) : 0;

    return check_range(reader, vector + WORD_SIZE, count * WORD_SIZE) ? count : 0;
}

static size_t get_slot_offset(size_t vector, size_t index)
{
    return vector + WORD_SIZE * (1 + index);
}

/* The message follows its 32-bit size, which since Arrow 0.15 follows the marker 0xffffffff. */
static size_t find_schema(struct flatbuffer_reader *reader)
{
    size_t root = load_integer(reader, 0, WORD_SIZE) == UINT32_MAX ? 2 * WORD_SIZE : WORD_SIZE;

    return get_child(reader, follow_offset(reader, root), MESSAGE_HEADER);
}

static size_t find_entries(struct flatbuffer_reader *reader)
{
    return get_child(reader, find_schema(reader), SCHEMA_METADATA);
}

/* Entries may be in any order, so their hashes are summed. */
static uint64_t hash_entries(struct flatbuffer_reader *reader, size_t vector)
{
    uint64_t digest = 0;

    for (size_t i = 0, count = count_tables(reader, vector); i < count; i++) {
        size_t entry = follow_offset(reader, get_slot_offset(vector, i));
        struct sm_bytes key = get_string(reader, entry, ENTRY_KEY);
        struct sm_bytes value = get_string(reader, entry, ENTRY_VALUE);

        digest += XXH3_64bits_withSeed(value.data, value.size, XXH3_64bits(key.data, key.size));
    }
    return digest;
}

/* Hashes only what the Parquet type does not imply, ignoring the in-memory layout. */
static uint64_t hash_type(struct flatbuffer_reader *reader, size_t field)
{
    size_t type = get_child(reader, field, FIELD_TYPE);

    switch (get_number(reader, field, FIELD_TYPE_ID, 1, 0)) {
    case TIMESTAMP: {
        struct sm_bytes zone = get_string(reader, type, TIMESTAMP_ZONE);
        bool is_default = !zone.size || sm_equals(zone, "UTC");

        return is_default ? 0 : XXH3_64bits(zone.data, zone.size);
    }
    case FIXED_SIZE_LIST:
        return get_number(reader, type, LIST_SIZE, WORD_SIZE, 0);
    case DURATION:
        return 1 + get_number(reader, type, TYPE_UNIT, 2, MILLISECONDS);
    default:
        return 0;
    }
}

/* `depth` bounds the recursion. */
static uint64_t hash_fields(struct flatbuffer_reader *reader, size_t vector, int depth)
{
    uint64_t digest = 0;

    reader->is_corrupt |= depth > MAX_DEPTH;
    for (size_t i = 0, count = count_tables(reader, vector); i < count && !reader->is_corrupt;
         i++) {
        size_t field = follow_offset(reader, get_slot_offset(vector, i));
        size_t dictionary = get_child(reader, field, FIELD_DICTIONARY);
        size_t index_type = get_child(reader, dictionary, DICTIONARY_INDEX_TYPE);
        const uint64_t defaults[5] = {};
        uint64_t attributes[SM_COUNT(defaults)] = {};

        attributes[0] = hash_type(reader, field);
        attributes[1] = get_number(reader, index_type, INTEGER_WIDTH, WORD_SIZE, 0);
        attributes[2] = get_number(reader, dictionary, DICTIONARY_IS_ORDERED, 1, 0);
        attributes[3] = hash_entries(reader, get_child(reader, field, FIELD_METADATA));
        attributes[4] = hash_fields(reader, get_child(reader, field, FIELD_CHILDREN), depth + 1);
        if (memcmp(attributes, defaults, sizeof attributes) != 0)
            digest += XXH3_64bits_withSeed(attributes, sizeof attributes, i);
    }
    return digest;
}

struct field_visitor {
    struct flatbuffer_reader reader;
    struct sm_schema *schema;
    struct sm_bytes time_units; /* of the leaf columns that are not yet visited */
    struct sm_bytes column_name;
    size_t nested_count; /* of the current column's fields so far */
};

static void add_field_attribute(struct field_visitor *visitor, const char *name,
                                struct sm_bytes value)
{
    if (visitor->nested_count)
        sm_schema_add(visitor->schema, value, "the Arrow %s of nested field %zu of column '%.*s'",
                      name, visitor->nested_count, SM_IDENTIFIER(visitor->column_name));
    else
        sm_schema_add(visitor->schema, value, "the Arrow %s of column '%.*s'", name,
                      SM_IDENTIFIER(visitor->column_name));
}

static void add_field_number(struct field_visitor *visitor, const char *name, uint32_t number)
{
    char text[sizeof "4294967295"];

    (void)snprintf(text, sizeof text, "%" PRIu32, number);
    add_field_attribute(visitor, name, sm_bytes_of(text));
}

/* Parquet has no unit of seconds, and stores them as milliseconds. Readers convert values back to
 * the Arrow unit, which truncates those of a file that has a finer one. */
static void describe_type(struct field_visitor *visitor, size_t field, uint32_t parquet_unit)
{
    static const char *const unit_names[] = {"s", "ms", "us", "ns"};
    struct flatbuffer_reader *reader = &visitor->reader;
    size_t type = get_child(reader, field, FIELD_TYPE);
    uint32_t type_id = get_number(reader, field, FIELD_TYPE_ID, 1, 0);

    if (type_id == FIXED_SIZE_LIST)
        add_field_number(visitor, "list size", get_number(reader, type, LIST_SIZE, WORD_SIZE, 0));
    if (type_id != DATE && type_id != TIME && type_id != TIMESTAMP && type_id != DURATION)
        return;

    uint32_t unit =
        get_number(reader, type, TYPE_UNIT, 2, type_id == TIMESTAMP ? SECONDS : MILLISECONDS);
    if (type_id == DURATION || unit != parquet_unit)
        add_field_attribute(visitor, type_id == DURATION ? "duration unit" : "time unit",
                            sm_bytes_of(unit_names[unit % SM_COUNT(unit_names)]));
    if (type_id == TIMESTAMP && hash_type(reader, field))
        add_field_attribute(visitor, "time zone", get_string(reader, type, TIMESTAMP_ZONE));
}

static void describe_field(struct field_visitor *visitor, size_t field, uint32_t parquet_unit)
{
    struct flatbuffer_reader *reader = &visitor->reader;
    size_t dictionary = get_child(reader, field, FIELD_DICTIONARY);
    size_t index_type = get_child(reader, dictionary, DICTIONARY_INDEX_TYPE);
    size_t entries = get_child(reader, field, FIELD_METADATA);

    describe_type(visitor, field, parquet_unit);
    if (index_type)
        add_field_number(visitor, "dictionary index width",
                         get_number(reader, index_type, INTEGER_WIDTH, WORD_SIZE, 0));
    if (get_number(reader, dictionary, DICTIONARY_IS_ORDERED, 1, 0))
        add_field_attribute(visitor, "dictionary", sm_bytes_of("ordered"));
    for (size_t i = 0, count = count_tables(reader, entries); i < count; i++) {
        size_t entry = follow_offset(reader, get_slot_offset(entries, i));
        struct sm_bytes key = get_string(reader, entry, ENTRY_KEY);
        char name[160];

        /* The Parquet schema has the field id too. */
        if (sm_equals(key, "PARQUET:field_id"))
            continue;
        (void)snprintf(name, sizeof name, "metadata key '%.*s'", SM_IDENTIFIER(key));
        add_field_attribute(visitor, name, get_string(reader, entry, ENTRY_VALUE));
    }
}

/* Arrow's leaf fields correspond in order to Parquet's leaf columns. sm_arrow_decode has bounded
 * the depth. */
static void describe_fields(struct field_visitor *visitor, size_t vector, bool is_nested)
{
    struct flatbuffer_reader *reader = &visitor->reader;

    for (size_t i = 0, count = count_tables(reader, vector); i < count && !reader->is_corrupt;
         i++) {
        size_t field = follow_offset(reader, get_slot_offset(vector, i));
        size_t children = get_child(reader, field, FIELD_CHILDREN);
        uint32_t parquet_unit = 0;

        if (!count_tables(reader, children) && visitor->time_units.size) {
            parquet_unit = (uint8_t)visitor->time_units.data[0];
            visitor->time_units = sm_bytes_from(visitor->time_units, 1);
        }
        visitor->nested_count = is_nested ? visitor->nested_count + 1 : 0;
        if (!is_nested)
            visitor->column_name = get_string(reader, field, FIELD_NAME);
        describe_field(visitor, field, parquet_unit);
        describe_fields(visitor, children, true);
    }
}

void sm_arrow_describe_fields(const struct sm_buffer *arrow, struct sm_bytes time_units,
                              struct sm_schema *schema)
{
    struct field_visitor visitor = {make_reader(arrow), schema, .time_units = time_units};

    describe_fields(&visitor,
                    get_child(&visitor.reader, find_schema(&visitor.reader), SCHEMA_FIELDS), false);
    if (visitor.reader.is_corrupt)
        sm_schema_add_digest(schema, XXH3_64bits(arrow->data, arrow->size),
                             sm_bytes_of("malformed"), "the Arrow schema");
}

bool sm_arrow_decode(struct sm_bytes text, struct sm_buffer *schema, uint64_t *semantic_hash)
{
    /* The decoder wants a NUL after the text, which is therefore copied to the second half. */
    char *buffer = sm_buffer_reserve(schema, 2 * text.size + 1);

    if (!buffer)
        return false;
    memcpy(buffer + text.size, text.data, text.size);
    buffer[2 * text.size] = '\0';

    schema->size = sm_base64_decode(buffer + text.size, buffer);

    struct flatbuffer_reader reader = make_reader(schema);
    size_t fields = get_child(&reader, find_schema(&reader), SCHEMA_FIELDS);
    *semantic_hash = hash_fields(&reader, fields, 0);
    (void)hash_entries(&reader, find_entries(&reader));
    return fields && !reader.is_corrupt;
}

struct sm_bytes sm_arrow_encode(const struct sm_buffer *schema, struct sm_buffer *buffer)
{
    buffer->size = 0;
    sm_base64_encode(buffer, sm_buffer_get_bytes(schema));
    return buffer->failed ? sm_bytes_of("") : sm_buffer_get_bytes(buffer);
}

size_t sm_arrow_get_entry(const struct sm_buffer *schema, size_t index, struct sm_bytes *key,
                          struct sm_bytes *value)
{
    struct flatbuffer_reader reader = make_reader(schema);
    size_t vector = find_entries(&reader);
    size_t entry = index < count_tables(&reader, vector)
                       ? follow_offset(&reader, get_slot_offset(vector, index))
                       : 0;

    *key = get_string(&reader, entry, ENTRY_KEY);
    *value = get_string(&reader, entry, ENTRY_VALUE);
    return entry;
}

bool sm_arrow_overwrite(struct sm_buffer *schema, struct sm_bytes value, struct sm_bytes json)
{
    if (json.size > value.size)
        return false;
    if (json.size && json.data != value.data) {
        char *destination = schema->data + (value.data - schema->data);

        memcpy(destination, json.data, json.size);
        memset(destination + json.size, ' ', value.size - json.size);
    }
    return true;
}

static void store_word(struct sm_buffer *schema, size_t at, size_t value)
{
    memcpy(schema->data + at, &(uint32_t){htole32((uint32_t)value)}, WORD_SIZE);
}

void sm_arrow_set_entry(struct sm_buffer *schema, size_t index, size_t entry)
{
    struct flatbuffer_reader reader = make_reader(schema);
    size_t vector = find_entries(&reader);

    if (index < count_tables(&reader, vector))
        store_word(schema, get_slot_offset(vector, index), entry - get_slot_offset(vector, index));
}

void sm_arrow_truncate_entries(struct sm_buffer *schema, size_t count)
{
    struct flatbuffer_reader reader = make_reader(schema);
    size_t vector = find_entries(&reader);

    if (count < count_tables(&reader, vector))
        store_word(schema, vector, count);
}
