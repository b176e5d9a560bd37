#include "format/schema/description.h"

#include "format/common/string_util.h"
#include "format/json/navigator.h"

#include <stdarg.h>
#include <stdio.h>
#include <xxhash.h>

enum { MAX_NAME_SIZE = 320, MAX_JSON_DEPTH = 32, EXCERPT_SIZE = 90, CONTEXT_SIZE = 40 };

/* In `attributes`, each is followed by its name, a NUL and its value. read_attribute points the
 * members at those. */
struct attribute {
    const char *name; /* null if the attribute is absent */
    struct sm_bytes value;
    uint64_t value_digest;
};

void sm_schema_add_digest(struct sm_schema *schema, uint64_t value_digest, struct sm_bytes value,
                          const char *name_format, ...)
{
    char name[MAX_NAME_SIZE];
    va_list arguments;

    va_start(arguments, name_format);
    (void)vsnprintf(name, sizeof name, name_format, arguments);
    va_end(arguments);
    if (!value_digest)
        value_digest = XXH3_64bits(value.data, value.size);
    schema->digest += XXH3_64bits_withSeed(name, strlen(name), value_digest);
    if (!schema->attributes)
        return;
    struct attribute attribute = {.value.size = value.size, .value_digest = value_digest};
    sm_buffer_add(schema->attributes, &attribute, sizeof attribute);
    sm_buffer_add(schema->attributes, name, strlen(name) + 1);
    sm_buffer_add(schema->attributes, value.data, value.size);
}

/* Values below MAX_JSON_DEPTH are hashed as text, which bounds the recursion. */
static uint64_t hash_json(struct sm_bytes json, const char *ignored_name, int depth)
{
    if (depth > MAX_JSON_DEPTH || !sm_starts_with_any(json, "{|["))
        return XXH3_64bits(json.data, json.size);

    uint64_t digest = (uint8_t)json.data[0];
    uint64_t index = 0;
    for (struct sm_json_member member = {}; sm_json_next_member(json, &member); index++) {
        if (ignored_name && sm_equals(member.name, ignored_name))
            continue;
        uint64_t value_digest = hash_json(member.value, ignored_name, depth + 1);
        uint64_t seed = member.name.size ? XXH3_64bits(member.name.data, member.name.size) : index;

        digest += XXH3_64bits_withSeed(&value_digest, sizeof value_digest, seed);
    }
    return digest;
}

uint64_t sm_schema_hash_json(struct sm_bytes json, const char *ignored_name)
{
    return hash_json(json, ignored_name, 0);
}

/* Spark before 3.0 always wrote the hybrid Julian calendar, and later versions mark it with a key.
 * Spark compares the version as text. */
void sm_schema_add_calendar(struct sm_schema *schema, struct sm_bytes key, struct sm_bytes value)
{
    if (sm_equals(key, SM_SPARK_VERSION_KEY)) {
        if (value.size && value.data[0] < '3')
            sm_schema_add(schema, sm_bytes_of("below 3.0 (Julian calendar)"),
                          "metadata key '" SM_SPARK_VERSION_KEY "'");
    } else if (sm_starts_with_any(key, "org.apache.spark.legacy|org.apache.spark.timeZone|"
                                       "writer.date.proleptic|writer.proleptic|writer.time.zone|"
                                       "writer.zone.conversion.legacy")) {
        sm_schema_add(schema, value.size ? value : sm_bytes_of("set"), "metadata key '%.*s'",
                      SM_IDENTIFIER(key));
    }
}

/* Reads the attribute at `*offset` and advances it. */
static struct attribute read_attribute(const struct sm_buffer *attributes, size_t *offset)
{
    struct attribute attribute = {};

    if (*offset == attributes->size)
        return attribute;
    memcpy(&attribute, attributes->data + *offset, sizeof attribute);
    attribute.name = attributes->data + *offset + sizeof attribute;
    attribute.value.data = attribute.name + strlen(attribute.name) + 1;
    *offset = (size_t)(attribute.value.data - attributes->data) + attribute.value.size;
    return attribute;
}

/* Searches from `*offset` and wraps around, so lists in equal order are compared in linear time. */
static struct attribute find_attribute(const struct sm_buffer *attributes, const char *name,
                                       size_t *offset)
{
    size_t start = *offset;

    while (attributes->size) {
        struct attribute attribute = read_attribute(attributes, offset);

        *offset %= attributes->size;
        if (attribute.name && strcmp(attribute.name, name) == 0)
            return attribute;
        if (*offset == start)
            break;
    }
    return (struct attribute){};
}

static void append_value(struct attribute attribute, size_t start, struct sm_buffer *out)
{
    char excerpt[EXCERPT_SIZE + 1] = "";
    size_t size = MIN(attribute.value.size - start, EXCERPT_SIZE);

    if (!attribute.name) {
        sm_buffer_printf(out, "absent");
        return;
    }
    memcpy(excerpt, attribute.value.data + start, size);
    sm_buffer_printf(out, "%s%s%s", start ? "..." : "", SM_ESCAPED(excerpt),
                     start + size < attribute.value.size ? "..." : "");
}

/* Long values are displayed from just before their first differing byte. */
static void append_attributes(struct attribute first, struct attribute second,
                              struct sm_buffer *out)
{
    size_t prefix_size = 0;

    while (prefix_size < MIN(first.value.size, second.value.size) &&
           first.value.data[prefix_size] == second.value.data[prefix_size])
        prefix_size++;

    size_t start = prefix_size > EXCERPT_SIZE - CONTEXT_SIZE / 2 ? prefix_size - CONTEXT_SIZE : 0;
    sm_buffer_printf(out, "%s is ", SM_ESCAPED(first.name ? first.name : second.name));
    append_value(first, start, out);
    sm_buffer_printf(out, " in the first and ");
    append_value(second, start, out);
    sm_buffer_printf(out, " in the second");
}

/* Finds the first attribute of `own` that `other` lacks or has with another value. */
static bool find_mismatch(const struct sm_buffer *own, const struct sm_buffer *other,
                          struct attribute *in_own, struct attribute *in_other)
{
    size_t own_offset = 0;
    size_t other_offset = 0;

    while ((*in_own = read_attribute(own, &own_offset)).name) {
        *in_other = find_attribute(other, in_own->name, &other_offset);
        if (!in_other->name || in_other->value_digest != in_own->value_digest)
            return true;
    }
    return false;
}

bool sm_schema_append_difference(const struct sm_buffer *first, const struct sm_buffer *second,
                                 struct sm_buffer *out)
{
    struct attribute in_first;
    struct attribute in_second;

    if (first->failed || second->failed ||
        !(find_mismatch(first, second, &in_first, &in_second) ||
          find_mismatch(second, first, &in_second, &in_first)))
        return false;
    append_attributes(in_first, in_second, out);
    return true;
}
