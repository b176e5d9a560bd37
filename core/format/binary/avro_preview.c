/* Previews an Avro file: the types in its schema, and its first records. A nested value is shown in
 * JSON syntax. */
#include "format/binary/avro.h"

#include "format/common/string_util.h"
#include "format/common/varint.h"
#include "format/json/navigator.h"
#include "format/schema/block_prefix.h"
#include "format/schema/value_text.h"

enum {
    MAX_TYPE_DEPTH = 32,
    MARKER_SIZE = 16,
    MAX_DECODED_SIZE = 256 << 10,
    /* Decoding a value scans parts of the schema, and some values occupy no bytes. */
    MAX_SCANNED_SCHEMA_SIZE = 16 << 20,
};

/* ---- Types ------------------------------------------------------------------------------ */

static void append_type(struct sm_bytes json, int depth, struct sm_buffer *out);

static struct sm_bytes strip_quotes(struct sm_bytes value)
{
    if (value.size >= 2 && value.data[0] == '"')
        return (struct sm_bytes){value.data + 1, value.size - 2};
    return value.size ? value : sm_bytes_of("");
}

/* Returns the value of the member `name`, without quotes if it is a string. */
static struct sm_bytes find_text(struct sm_bytes json, const char *name)
{
    return strip_quotes(sm_json_find_member(json, name));
}

static void append_union(struct sm_bytes json, int depth, struct sm_buffer *out)
{
    size_t branch_count = 0;
    bool has_null = false;

    for (struct sm_json_member branch = {}; sm_json_next_member(json, &branch);) {
        if (sm_equals(branch.value, "\"null\"")) {
            has_null = true;
            continue;
        }
        sm_buffer_printf(out, "%s", branch_count++ ? "|" : "");
        append_type(branch.value, depth + 1, out);
    }
    sm_buffer_printf(out, "%s", !has_null ? "" : branch_count ? "?" : "null");
}

static void append_fields(struct sm_bytes fields, int depth, struct sm_buffer *out)
{
    const char *separator = "";

    for (struct sm_json_member field = {}; sm_json_next_member(fields, &field); separator = ", ") {
        struct sm_bytes name = find_text(field.value, "\"name\"");

        sm_buffer_printf(out, "%s%.*s: ", separator, SM_IDENTIFIER(name));
        append_type(sm_json_find_member(field.value, "\"type\""), depth + 1, out);
    }
}

/* Appends the type that the JSON object `json` defines. */
static void append_complex_type(struct sm_bytes json, int depth, struct sm_buffer *out)
{
    struct sm_bytes logical_type = find_text(json, "\"logicalType\"");
    struct sm_bytes type = find_text(json, "\"type\"");

    if (sm_equals(logical_type, "decimal")) {
        struct sm_bytes precision = find_text(json, "\"precision\"");
        struct sm_bytes scale = find_text(json, "\"scale\"");

        scale = scale.size ? scale : sm_bytes_of("0");
        sm_buffer_printf(out, "decimal(%.*s, %.*s)", SM_IDENTIFIER(precision),
                         SM_IDENTIFIER(scale));
    } else if (logical_type.size) {
        sm_buffer_add(out, logical_type.data, logical_type.size);
    } else if (sm_equals(type, "record")) {
        sm_buffer_printf(out, "record<");
        append_fields(sm_json_find_member(json, "\"fields\""), depth, out);
        sm_buffer_printf(out, ">");
    } else if (sm_equals(type, "array") || sm_equals(type, "map")) {
        sm_buffer_printf(out, "%.*s<", SM_IDENTIFIER(type));
        append_type(sm_json_find_member(json, sm_equals(type, "map") ? "\"values\"" : "\"items\""),
                    depth + 1, out);
        sm_buffer_printf(out, ">");
    } else {
        append_type(sm_json_find_member(json, "\"type\""), depth + 1, out);
    }
}

static void append_type(struct sm_bytes json, int depth, struct sm_buffer *out)
{
    if (json.size < 2 || depth > MAX_TYPE_DEPTH)
        sm_buffer_printf(out, "unknown");
    else if (json.data[0] == '[')
        append_union(json, depth, out);
    else if (json.data[0] == '{')
        append_complex_type(json, depth, out);
    else
        sm_buffer_add(out, json.data + 1, json.size - 2);
}

static void add_column(struct sm_preview *preview, struct sm_bytes name, struct sm_bytes json)
{
    SM_AUTO_FREE struct sm_buffer type = {};

    append_type(json, 0, &type);
    sm_preview_add_column(preview, name, sm_buffer_get_bytes(&type));
    preview->failed |= type.failed;
}

/* ---- Values ----------------------------------------------------------------------------- */

/* Any failure sets in.overrun. */
struct decoder {
    struct sm_bytes schema;
    struct sm_byte_reader in;
    struct sm_buffer text;
    size_t scanned_size;
};

static void append_value(struct decoder *decoder, struct sm_bytes json, int depth);

/* Returns the first record, enum or fixed within `json` whose name, less its namespace, is `name`;
 * or an empty one. */
static struct sm_bytes find_definition(struct decoder *decoder, struct sm_bytes json,
                                       struct sm_bytes name, int depth)
{
    struct sm_bytes type = find_text(json, "\"type\"");
    struct sm_bytes found = sm_bytes_of("");

    if ((sm_equals(type, "record") || sm_equals(type, "enum") || sm_equals(type, "fixed")) &&
        sm_bytes_equal(sm_bytes_after_last(find_text(json, "\"name\""), '.'), name))
        return json;
    decoder->scanned_size += json.size;
    for (struct sm_json_member member = {};
         !found.size && depth <= 3 * MAX_TYPE_DEPTH && sm_json_next_member(json, &member);)
        found = find_definition(decoder, member.value, name, depth + 1);
    return found;
}

/* Returns element `index` of the array `json`, or fails. */
static struct sm_bytes find_element(struct decoder *decoder, struct sm_bytes json, int64_t index)
{
    for (struct sm_json_member member = {}; sm_json_next_member(json, &member) && index >= 0;)
        if (index-- == 0)
            return member.value;
    decoder->in.overrun = true;
    return sm_bytes_of("\"null\"");
}

static struct sm_bytes take_string(struct decoder *decoder)
{
    return sm_take_bytes(&decoder->in, (uint64_t)sm_take_zigzag(&decoder->in));
}

static void append_text(struct decoder *decoder, struct sm_bytes text, bool has_quotes)
{
    sm_buffer_add(&decoder->text, "\"", has_quotes);
    sm_buffer_add(&decoder->text, text.data, MIN(text.size, SM_PREVIEW_CELL_SIZE + 1));
    sm_buffer_add(&decoder->text, "\"", has_quotes);
}

static void append_record(struct decoder *decoder, struct sm_bytes json, int depth)
{
    struct sm_bytes fields = sm_json_find_member(json, "\"fields\"");
    size_t count = 0;

    sm_buffer_printf(&decoder->text, "{");
    for (struct sm_json_member field = {};
         !decoder->in.overrun && sm_json_next_member(fields, &field);) {
        sm_buffer_printf(&decoder->text, "%s", count++ ? "," : "");
        append_text(decoder, find_text(field.value, "\"name\""), true);
        sm_buffer_printf(&decoder->text, ":");
        append_value(decoder, sm_json_find_member(field.value, "\"type\""), depth + 1);
    }
    sm_buffer_printf(&decoder->text, "}");
}

/* An array or map is a series of blocks; a block with a negative count also stores its size. */
static void append_collection(struct decoder *decoder, struct sm_bytes json, bool is_map, int depth)
{
    struct sm_bytes item_type = sm_json_find_member(json, is_map ? "\"values\"" : "\"items\"");
    size_t item_count = 0;

    sm_buffer_printf(&decoder->text, "%s", is_map ? "{" : "[");
    for (int64_t count = 0; !decoder->in.overrun && (count = sm_take_zigzag(&decoder->in));) {
        if (count < 0)
            sm_take_zigzag(&decoder->in);
        for (; count && !decoder->in.overrun; count += count < 0 ? 1 : -1) {
            sm_buffer_printf(&decoder->text, "%s", item_count++ ? "," : "");
            if (is_map)
                append_text(decoder, take_string(decoder), true);
            sm_buffer_add(&decoder->text, ":", is_map);
            append_value(decoder, item_type, depth + 1);
        }
    }
    sm_buffer_printf(&decoder->text, "%s", is_map ? "}" : "]");
}

static void append_integer(struct decoder *decoder, struct sm_bytes logical_type)
{
    int64_t value = sm_take_zigzag(&decoder->in);
    int digit_count = sm_contains(logical_type, "-millis")   ? 3
                      : sm_contains(logical_type, "-micros") ? 6
                      : sm_contains(logical_type, "-nanos")  ? 9
                                                             : 0;

    if (sm_equals(logical_type, "date"))
        sm_append_date(&decoder->text, (int32_t)value);
    else if (digit_count)
        sm_append_time(&decoder->text, value, digit_count,
                       sm_has_prefix(logical_type, "time-") ? SM_TIME_OF_DAY : SM_DATE_AND_TIME);
    else
        sm_buffer_printf(&decoder->text, "%" PRId64, value);
}

static void append_binary(struct decoder *decoder, struct sm_bytes json, bool is_fixed)
{
    uint64_t size = 0;
    uint64_t scale = 0;

    (void)sm_parse_digits(find_text(json, "\"size\""), &size);
    (void)sm_parse_digits(find_text(json, "\"scale\""), &scale);
    struct sm_bytes bytes = is_fixed ? sm_take_bytes(&decoder->in, size) : take_string(decoder);

    if (sm_equals(find_text(json, "\"logicalType\""), "decimal"))
        sm_append_decimal(&decoder->text, bytes, (int64_t)scale);
    else
        sm_append_hex(&decoder->text, bytes);
}

/* `type` names the type that `json` defines or refers to. */
static void append_typed_value(struct decoder *decoder, struct sm_bytes type, struct sm_bytes json,
                               int depth)
{
    struct sm_byte_reader *in = &decoder->in;

    if (sm_equals(type, "null")) {
        sm_buffer_printf(&decoder->text, "null");
    } else if (sm_equals(type, "boolean")) {
        sm_buffer_printf(&decoder->text, "%s", sm_take_unsigned(in, 1) ? "true" : "false");
    } else if (sm_equals(type, "int") || sm_equals(type, "long")) {
        append_integer(decoder, find_text(json, "\"logicalType\""));
    } else if (sm_equals(type, "float") || sm_equals(type, "double")) {
        sm_append_stored_float(&decoder->text, sm_take_bytes(in, sm_equals(type, "float") ? 4 : 8));
    } else if (sm_equals(type, "bytes") || sm_equals(type, "fixed")) {
        append_binary(decoder, json, sm_equals(type, "fixed"));
    } else if (sm_equals(type, "string")) {
        append_text(decoder, take_string(decoder), decoder->text.size > 0);
    } else if (sm_equals(type, "enum")) {
        struct sm_bytes symbols = sm_json_find_member(json, "\"symbols\"");

        append_text(decoder, strip_quotes(find_element(decoder, symbols, sm_take_zigzag(in))),
                    decoder->text.size > 0);
    } else if (sm_equals(type, "record")) {
        append_record(decoder, json, depth);
    } else if (sm_equals(type, "array") || sm_equals(type, "map")) {
        append_collection(decoder, json, sm_equals(type, "map"), depth);
    } else if (sm_starts_with_any(type, "{|[")) {
        append_value(decoder, type, depth + 1);
    } else {
        append_value(decoder,
                     find_definition(decoder, decoder->schema, sm_bytes_after_last(type, '.'), 0),
                     depth + 1);
    }
}

static void append_value(struct decoder *decoder, struct sm_bytes json, int depth)
{
    decoder->scanned_size += json.size;
    decoder->in.overrun |=
        json.size < 2 || depth > MAX_TYPE_DEPTH || decoder->scanned_size > MAX_SCANNED_SCHEMA_SIZE;
    if (decoder->in.overrun)
        return;
    if (json.data[0] == '[')
        append_value(decoder, find_element(decoder, json, sm_take_zigzag(&decoder->in)), depth + 1);
    else
        append_typed_value(decoder,
                           json.data[0] == '{' ? find_text(json, "\"type\"") : strip_quotes(json),
                           json, depth);
}

static void add_cell(struct decoder *decoder, struct sm_bytes type, size_t column,
                     struct sm_preview *preview)
{
    decoder->text.size = 0;
    append_value(decoder, type, 0);
    sm_preview_set_cell(preview, column,
                        decoder->in.overrun ? sm_bytes_of(SM_UNDECODED_VALUE)
                                            : sm_buffer_get_bytes(&decoder->text));
}

static void add_rows(struct sm_bytes schema, struct sm_bytes codec, struct sm_bytes body,
                     struct sm_preview *preview)
{
    struct sm_bytes fields = sm_json_find_member(schema, "\"fields\"");
    struct sm_byte_reader blocks = {.rest = body};
    struct decoder decoder = {.schema = schema};
    SM_AUTO_FREE struct sm_buffer decoded = {};

    while (blocks.rest.size && !blocks.overrun && !decoder.in.overrun &&
           preview->record_count < SM_PREVIEW_ROWS) {
        int64_t count = sm_take_zigzag(&blocks);
        uint64_t size = (uint64_t)sm_take_zigzag(&blocks);
        struct sm_bytes stored = sm_take_bytes(&blocks, MIN(size, blocks.rest.size));

        sm_take_bytes(&blocks, MARKER_SIZE);
        decoder.in.rest = sm_decompress_block_prefix(codec, stored, MAX_DECODED_SIZE, &decoded);
        for (; count > 0 && !decoder.in.overrun && preview->record_count < SM_PREVIEW_ROWS;
             count--, preview->record_count++) {
            size_t column = 0;

            for (struct sm_json_member field = {}; sm_json_next_member(fields, &field);)
                add_cell(&decoder, sm_json_find_member(field.value, "\"type\""), column++, preview);
            if (!fields.size)
                add_cell(&decoder, schema, 0, preview);
        }
    }
    preview->failed |= decoded.failed || decoder.text.failed;
    sm_buffer_free(&decoder.text);
}

void sm_avro_preview(struct sm_bytes header, struct sm_bytes body, struct sm_preview *preview)
{
    struct sm_avro_metadata metadata = sm_avro_read_metadata(header, &(struct sm_schema){});
    SM_AUTO_FREE char *json = malloc(metadata.schema.size + 1);

    preview->failed |= !json;
    if (!json)
        return;
    struct sm_bytes schema = {json, sm_json_minify(metadata.schema, json)};
    struct sm_bytes fields = sm_json_find_member(schema, "\"fields\"");

    for (struct sm_json_member field = {}; sm_json_next_member(fields, &field);)
        add_column(preview, find_text(field.value, "\"name\""),
                   sm_json_find_member(field.value, "\"type\""));
    if (fields.size)
        sm_preview_add_property(preview, "record", find_text(schema, "\"name\""));
    else
        add_column(preview, sm_bytes_of("(value)"), schema);
    sm_preview_add_property(preview, "compression", metadata.codec);
    add_rows(schema, metadata.codec, body, preview);
}
