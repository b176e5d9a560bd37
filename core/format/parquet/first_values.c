/* The layouts are those of parquet.thrift and Encodings.md. A page that is decoded from a prefix
 * may end anywhere, so every read is checked, and an overrun ends the values. */
#include "format/parquet/first_values.h"

#include "base/json_writer.h"
#include "format/schema/block_prefix.h"
#include "format/schema/value_text.h"

/* The stored size is over one block of zstd, which yields nothing until it is complete. */
constexpr size_t MAX_STORED_SIZE = 144 * SM_KIB;
constexpr size_t MAX_DECODED_SIZE = 128 * SM_KIB;

enum { MAX_PAGES = 2 + SM_PREVIEW_ROWS, JULIAN_DAY_OF_1970 = 2440588 };
enum { DATA_PAGE = 0, DICTIONARY_PAGE = 2, DATA_PAGE_V2 = 3 };
enum { PLAIN = 0, PLAIN_DICTIONARY = 2, RLE = 3, RLE_DICTIONARY = 8 };

/* Field ids of PageHeader, DataPageHeader and DataPageHeaderV2. */
enum { PAGE_TYPE = 1, PAGE_STORED_SIZE = 3, PAGE_FIELD_COUNT = 9 };
enum { VALUE_COUNT = 1, V1_ENCODING = 2, V1_LEVEL_ENCODING = 3 };
enum { V2_ENCODING = 4, V2_LEVELS_SIZE = 5, V2_IS_COMPRESSED = 7 };

/* Stores the integer and boolean fields of a structure in `values`, by id. Those of the structure
 * within it go to `nested`, unless that is null. */
static void read_fields(struct sm_byte_reader *in, int64_t *values, int64_t *nested)
{
    for (struct sm_thrift_field field = {}; sm_thrift_next_field(in, &field);) {
        bool is_known = field.id > 0 && field.id < PAGE_FIELD_COUNT;

        if (is_known && field.type == SM_THRIFT_STRUCT && nested)
            read_fields(in, nested, nullptr);
        else if (is_known && field.type == SM_THRIFT_I32)
            values[field.id] = sm_thrift_read_integer(in, field.type);
        else if (is_known && field.type == SM_THRIFT_FALSE)
            values[field.id] = false;
        else
            sm_thrift_skip(in, field.type);
    }
}

static uint32_t take_bits(struct sm_byte_reader *in, size_t first_bit, size_t bit_count)
{
    uint32_t value = 0;

    in->overrun |= first_bit + bit_count > 8 * in->rest.size;
    for (size_t i = 0; i < bit_count && !in->overrun; i++)
        value |= (uint32_t)((uint8_t)in->rest.data[(first_bit + i) / 8] >> (first_bit + i) % 8 & 1)
                 << i;
    return value;
}

/* Returns value `index` of the hybrid of run lengths and bit packing at `in`. */
static uint32_t take_hybrid_value(struct sm_byte_reader *in, size_t bit_width, size_t index)
{
    in->overrun |= bit_width > 32;
    while (!in->overrun) {
        uint64_t header = sm_take_varint(in);
        bool is_packed = header & 1;
        uint64_t run_length = MIN(header >> 1, UINT32_MAX) * (is_packed ? 8 : 1);

        if (index < run_length)
            return take_bits(in, is_packed ? index * bit_width : 0, bit_width);
        index -= run_length;
        sm_take_bytes(in, is_packed ? run_length / 8 * bit_width : (bit_width + 7) / 8);
    }
    return 0;
}

/* Returns the bytes of value `index` of the PLAIN values at `in`, which are not booleans. */
static struct sm_bytes take_plain_value(struct sm_byte_reader *in,
                                        const struct sm_parquet_element *element, size_t index)
{
    int64_t type = element->integers[ELEMENT_TYPE];
    uint64_t size = type == INT32 || type == FLOAT    ? 4
                    : type == INT64 || type == DOUBLE ? 8
                    : type == INT96 ? 12
                                    : (uint32_t)element->integers[ELEMENT_TYPE_LENGTH];

    if (type != BYTE_ARRAY) {
        sm_take_bytes(in, size * index);
        return sm_take_bytes(in, size);
    }
    for (size_t i = 0; i < index && !in->overrun; i++)
        sm_take_sized_bytes(in);
    return sm_take_sized_bytes(in);
}

static void append_integer(const struct sm_parquet_logical_type *logical, struct sm_bytes bytes,
                           struct sm_buffer *out)
{
    uint64_t bits = sm_load_little_endian_64(bytes.data, bytes.size);
    int64_t value = bytes.size == 4 ? (int32_t)bits : (int64_t)bits;
    int64_t unit = logical->parameters[1];

    if (logical->id == DATE)
        sm_append_date(out, (int32_t)value);
    else if ((logical->id == TIME || logical->id == TIMESTAMP) && unit >= MILLIS && unit <= NANOS)
        sm_append_time(out, value, 3 * (int)unit,
                       logical->id == TIME ? SM_TIME_OF_DAY : SM_DATE_AND_TIME);
    else if (logical->id == DECIMAL)
        sm_append_decimal(out,
                          (struct sm_bytes){(const char *)&(uint64_t){htobe64((uint64_t)value)}, 8},
                          logical->parameters[0]);
    else if (logical->id == INTEGER && !logical->parameters[1])
        sm_buffer_printf(out, "%" PRIu64, bits);
    else
        sm_buffer_printf(out, "%" PRId64, value);
}

/* An INT96 is the nanoseconds of a day, then its Julian number. */
static void append_int96(struct sm_bytes bytes, struct sm_buffer *out)
{
    sm_append_date(out, (int32_t)(sm_load_little_endian(bytes.data + 8, 4) - JULIAN_DAY_OF_1970));
    sm_buffer_printf(out, " ");
    sm_append_time(out, (int64_t)sm_load_little_endian_64(bytes.data, 8), 9, SM_TIME_OF_DAY);
}

static void append_value(const struct sm_parquet_element *element, struct sm_bytes bytes,
                         struct sm_buffer *out)
{
    int64_t type = element->integers[ELEMENT_TYPE];

    if (type == INT32 || type == INT64)
        append_integer(&element->logical, bytes, out);
    else if (type == INT96)
        append_int96(bytes, out);
    else if (type == FLOAT || type == DOUBLE)
        sm_append_stored_float(out, bytes);
    else if (element->logical.id == DECIMAL)
        sm_append_decimal(out, bytes, element->logical.parameters[0]);
    else if (type == BYTE_ARRAY && (element->logical.id || sm_is_utf8(bytes)))
        sm_buffer_add(out, bytes.data, bytes.size);
    else
        sm_append_hex(out, bytes);
}

struct page {
    int64_t encoding;
    int64_t value_count;          /* with nulls */
    struct sm_byte_reader levels; /* of an optional column: 0 for null, and otherwise 1 */
    struct sm_byte_reader values;
    struct sm_bytes dictionary;
};

/* Appends value `index` of those in `page` that are not null. Returns false on an overrun. */
static bool decode_value(const struct sm_parquet_element *element, const struct page *page,
                         size_t index, struct sm_buffer *out)
{
    struct sm_byte_reader in = page->values;
    bool is_boolean = element->integers[ELEMENT_TYPE] == BOOLEAN;

    if (page->encoding == PLAIN_DICTIONARY || page->encoding == RLE_DICTIONARY) {
        size_t bit_width = sm_take_unsigned(&in, 1);

        index = take_hybrid_value(&in, bit_width, index);
        in.rest = page->dictionary;
    } else if (is_boolean && page->encoding == RLE) {
        sm_take_bytes(&in, 4);
        sm_buffer_printf(out, "%s", take_hybrid_value(&in, 1, index) ? "true" : "false");
        return !in.overrun;
    } else if (page->encoding != PLAIN) {
        return false;
    }
    if (is_boolean) {
        sm_buffer_printf(out, "%s", take_bits(&in, index, 1) ? "true" : "false");
        return !in.overrun;
    }
    struct sm_bytes value = take_plain_value(&in, element, index);

    if (!in.overrun)
        append_value(element, value, out);
    return !in.overrun;
}

static bool decode_values(struct sm_parquet_chunk *chunk, const struct page *page)
{
    bool is_optional = chunk->element.integers[ELEMENT_REPETITION] == OPTIONAL;
    size_t index = 0;

    for (int64_t row = 0; row < page->value_count && chunk->value_count < SM_PREVIEW_ROWS; row++) {
        struct sm_buffer *out = &chunk->values[chunk->value_count];
        struct sm_byte_reader levels = page->levels;

        if (is_optional && !take_hybrid_value(&levels, 1, (size_t)row))
            sm_buffer_printf(out, "null");
        else if (!decode_value(&chunk->element, page, index++, out))
            return false;
        if (levels.overrun)
            return false;
        chunk->value_count++;
    }
    return true;
}

/* In version 2, the levels precede the compressed part; in version 1, they are in it. */
static bool decode_data_page(struct sm_parquet_chunk *chunk, bool is_v2, const int64_t *header,
                             struct sm_byte_reader stored, struct sm_bytes dictionary)
{
    SM_AUTO_FREE struct sm_buffer decoded = {};
    struct page page = {header[is_v2 ? V2_ENCODING : V1_ENCODING], header[VALUE_COUNT],
                        .dictionary = dictionary};
    bool is_compressed = !is_v2 || header[V2_IS_COMPRESSED];

    page.levels.rest = sm_take_bytes(&stored, is_v2 ? (uint64_t)header[V2_LEVELS_SIZE] : 0);
    page.values.rest =
        sm_decompress_block_prefix(is_compressed ? chunk->codec : sm_bytes_of("uncompressed"),
                                   stored.rest, MAX_DECODED_SIZE, &decoded);
    if (!is_v2 && chunk->element.integers[ELEMENT_REPETITION] == OPTIONAL) {
        page.levels.rest = sm_take_sized_bytes(&page.values);
        page.levels.overrun = header[V1_LEVEL_ENCODING] != RLE;
    }
    return decode_values(chunk, &page);
}

int sm_parquet_read_first_values(const struct sm_stored *file, struct sm_parquet_chunk *chunk,
                                 struct sm_error *err)
{
    SM_AUTO_FREE char *stored = sm_new(MAX_STORED_SIZE, 1, err);
    SM_AUTO_FREE struct sm_buffer decoded_dictionary = {};
    struct sm_bytes dictionary = sm_bytes_of("");
    uint64_t offset = chunk->start;
    uint64_t end = MIN(chunk->end, file->size);

    for (int i = 0; i < MAX_PAGES && offset < end && chunk->value_count < SM_PREVIEW_ROWS; i++) {
        struct sm_byte_reader in = {.rest = {stored, MIN(end - offset, MAX_STORED_SIZE)}};
        int64_t page[PAGE_FIELD_COUNT] = {};
        int64_t nested[PAGE_FIELD_COUNT] = {[V2_IS_COMPRESSED] = true};

        if (!stored || file->read(file->context, stored, in.rest.size, offset, err) < 0)
            return -1;
        read_fields(&in, page, nested);
        size_t size = (uint32_t)page[PAGE_STORED_SIZE];
        int64_t type = page[PAGE_TYPE];

        offset += (size_t)(in.rest.data - stored) + size;
        in.rest.size = MIN(in.rest.size, size);
        if (in.overrun || ((type == DATA_PAGE || type == DATA_PAGE_V2) &&
                           !decode_data_page(chunk, type == DATA_PAGE_V2, nested, in, dictionary)))
            break;
        if (type == DICTIONARY_PAGE)
            dictionary = sm_decompress_block_prefix(chunk->codec, in.rest, MAX_DECODED_SIZE,
                                                    &decoded_dictionary);
    }
    return 0;
}
