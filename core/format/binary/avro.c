/* The avro format: an Avro object container file.
 *
 * The header is a map that holds the schema, then a random sync marker. Each block is an object
 * count, a size, the objects, which may be compressed, and the marker. Only avro_preview.c decodes
 * blocks. layout.state holds the marker. */
#include "format/binary/avro.h"

#include "format/binary/magic.h"
#include "format/common/rules.h"
#include "format/common/string_util.h"
#include "format/common/varint.h"
#include "format/json/navigator.h"

#include <xxhash.h>

#define MAGIC "Obj\1"
#define DOC_MEMBER "\"doc\""

enum { MARKER_SIZE = 16 };

static struct sm_bytes take_string(struct sm_avro_metadata *metadata)
{
    int64_t size = sm_take_zigzag(&metadata->in);

    metadata->is_corrupt |= size < 0;
    return sm_take_bytes(&metadata->in, metadata->is_corrupt ? 0 : (uint64_t)size);
}

/* An Avro map is a series of blocks; a block with a negative count also stores its size. */
struct sm_avro_metadata sm_avro_read_metadata(struct sm_bytes header, struct sm_schema *calendar)
{
    struct sm_avro_metadata metadata = {.codec = sm_bytes_of("null"), .in.rest = header};
    struct sm_byte_reader *in = &metadata.in;

    sm_take_bytes(in, SM_MAGIC_SIZE);
    for (int64_t count = 0; !metadata.is_corrupt && (count = sm_take_zigzag(in));) {
        if (count < 0)
            sm_take_zigzag(in);
        for (; count && !in->overrun && !metadata.is_corrupt; count += count < 0 ? 1 : -1) {
            struct sm_bytes key = take_string(&metadata);
            struct sm_bytes value = take_string(&metadata);

            if (sm_equals(key, "avro.schema"))
                metadata.schema = value;
            else if (sm_equals(key, "avro.codec"))
                metadata.codec = value;
            else
                sm_schema_add_calendar(calendar, key, value);
        }
    }
    return metadata;
}

/* A writer can be given a fixed marker for reproducible output. A marker of zeros or text could
 * occur in the data, so such a file is scanned sequentially. A random marker fails this test about
 * once in 50,000 times. */
static bool is_likely_random(struct sm_bytes marker)
{
    size_t repeats = 0;
    bool is_ascii = true;

    for (size_t i = 0; i < marker.size; i++) {
        repeats += memchr(marker.data, marker.data[i], i) != nullptr;
        is_ascii &= !(marker.data[i] & 0x80);
    }
    return !is_ascii && repeats < MARKER_SIZE / 2;
}

/* Writers give either a full name, or a name and a namespace. */
static void describe_record_name(struct sm_bytes record, struct sm_schema *schema)
{
    struct sm_bytes name = sm_json_find_member(record, "\"name\"");
    struct sm_bytes namespace = sm_json_find_member(record, "\"namespace\"");
    const char *dot = memrchr(name.data, '.', name.size);
    const char *end = name.data + name.size;

    if (name.size < 2)
        return;
    if (dot)
        namespace = (struct sm_bytes){name.data, (size_t)(dot - name.data) + 1};
    const char *start = (dot ? dot : name.data) + 1;
    sm_schema_add(schema, (struct sm_bytes){start, (size_t)(end - start) - (start < end)},
                  "the record's name");
    if (namespace.size > 2 && namespace.data[0] == '"')
        sm_schema_add(schema, (struct sm_bytes){namespace.data + 1, namespace.size - 2},
                      "the record's namespace");
}

/* `json` is minified. */
static void describe_type(struct sm_bytes json, struct sm_schema *schema)
{
    struct sm_bytes fields = sm_json_find_member(json, "\"fields\"");
    size_t field_number = 0;

    if (!fields.size) {
        sm_schema_add_digest(schema, sm_schema_hash_json(json, DOC_MEMBER), json, "the schema");
        return;
    }
    for (struct sm_json_member field = {}; sm_json_next_member(fields, &field);)
        sm_schema_add_digest(schema, sm_schema_hash_json(field.value, DOC_MEMBER), field.value,
                             "field %zu", ++field_number);
    describe_record_name(json, schema);
    for (struct sm_json_member member = {}; sm_json_next_member(json, &member);)
        if (!sm_starts_with_any(member.name, DOC_MEMBER "|\"fields\"|\"name\"|\"namespace\""))
            sm_schema_add_digest(schema, sm_schema_hash_json(member.value, nullptr), member.value,
                                 "attribute %.*s of the record", SM_IDENTIFIER(member.name));
}

/* Minifies metadata->schema, and adds it and the codec to `schema`. */
static enum sm_verdict describe_metadata(struct sm_parser *parser,
                                         struct sm_avro_metadata *metadata,
                                         struct sm_schema *schema)
{
    char *json = parser->allocate(parser, metadata->schema.size);

    if (!json)
        return SM_FAILED;
    metadata->schema = (struct sm_bytes){json, sm_json_minify(metadata->schema, json)};
    describe_type(metadata->schema, schema);
    sm_schema_add(schema, metadata->codec, "the codec");
    return SM_DONE;
}

enum sm_verdict sm_avro_describe_schema(struct sm_parser *parser, struct sm_excerpt file,
                                        struct sm_schema *schema)
{
    struct sm_avro_metadata metadata = sm_avro_read_metadata(file.header, schema);

    return describe_metadata(parser, &metadata, schema);
}

static enum sm_verdict avro_parse_header(struct sm_parser *parser, struct sm_window window)
{
    struct sm_layout *layout = parser->layout;

    if (window.size == 0)
        return SM_DONE;
    if (!sm_has_prefix(sm_window_bytes(window), MAGIC))
        return sm_reject(parser, 0, "not an Avro file: it must start with Obj");

    struct sm_schema schema = {};
    struct sm_avro_metadata metadata = sm_avro_read_metadata(sm_window_bytes(window), &schema);
    if (metadata.is_corrupt)
        return sm_reject(parser, window.size - metadata.in.rest.size,
                         "a length in the Avro header is invalid");

    struct sm_bytes marker = sm_take_bytes(&metadata.in, MARKER_SIZE);
    if (metadata.in.overrun)
        return SM_MORE;
    if (!metadata.schema.size)
        return sm_reject(parser, SM_MAGIC_SIZE, "the Avro header has no schema");

    memcpy(layout->state, marker.data, MARKER_SIZE);
    layout->header_size = window.size - metadata.in.rest.size;
    layout->marker_size = layout->lead = MARKER_SIZE;
    layout->walk = !is_likely_random(marker);
    if (describe_metadata(parser, &metadata, &schema) != SM_DONE)
        return SM_FAILED;
    layout->schema =
        sm_get_rules(parser->options).parses_schemas
            ? schema.digest
            : XXH3_64bits_withSeed(metadata.schema.data, metadata.schema.size,
                                   XXH3_64bits(metadata.codec.data, metadata.codec.size));
    return SM_DONE;
}

static enum sm_verdict avro_sync(struct sm_parser *parser, struct sm_window window, size_t *offset)
{
    const char *found = memmem(window.data, window.size, parser->layout->state, MARKER_SIZE);

    if (!found)
        return sm_sync_missed(window, MARKER_SIZE - 1, offset);
    *offset = (size_t)(found - window.data) + MARKER_SIZE;
    return SM_DONE;
}

static enum sm_verdict avro_next(struct sm_parser *parser, struct sm_window window, size_t *used)
{
    struct sm_byte_reader in = {.rest = sm_window_bytes(window)};
    int64_t count = sm_take_zigzag(&in);
    int64_t size = sm_take_zigzag(&in);

    if (count < 0 || count > UINT32_MAX || size < 0)
        return sm_reject(parser, 0, "the Avro block's count or size is invalid");
    if ((uint64_t)size > parser->options->max_record_size)
        return parser->reject(parser, E2BIG, 0,
                              "the Avro block is larger than --max-record-size, or corrupt");
    sm_take_bytes(&in, (uint64_t)size);

    struct sm_bytes marker = sm_take_bytes(&in, MARKER_SIZE);
    if (in.overrun)
        return window.last ? sm_reject(parser, 0, "the Avro block is truncated") : SM_MORE;
    if (memcmp(marker.data, parser->layout->state, MARKER_SIZE) != 0)
        return sm_reject(parser, (size_t)(marker.data - window.data),
                         "the Avro block does not end with the header's sync marker");
    *used = window.size - in.rest.size;
    parser->count += (uint64_t)count;
    return SM_DONE;
}

/* The column names appear in quotes in the header's schema. */
static enum sm_verdict avro_name_columns(struct sm_parser *parser, struct sm_window head)
{
    return parser->write(parser, sm_slice(head, 0, parser->layout->header_size));
}

const struct sm_format sm_format_avro = {
    .name = "avro",
    .since_rules = 2,
    .checked = true,
    .opaque = true,
    .variant = MAGIC,
    .recognise = sm_recognise_magic,
    .header = avro_parse_header,
    .sync = avro_sync,
    .next = avro_next,
    .name_columns = avro_name_columns,
};
