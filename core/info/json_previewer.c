/* Previews JSON records: each top-level member of an object is a column. */
#include "format/common/string_util.h"
#include "format/json/navigator.h"
#include "info/previewers.h"

#include <cJSON.h>

/* Objects that serve as maps can have any number of names, and each lookup is linear. */
enum { MAX_COLUMNS = 2048 };

static const char *const type_names[] = {"string", "boolean", "array",   "object",
                                         "number", "null",    "invalid", nullptr};

/* Returns the bit in `type_names` of a value that starts with `first`. */
static unsigned get_type_mask(char first)
{
    /* Python writes NaN and Infinity as numbers. */
    static const char *const openings[] = {"\"", "tf", "[", "{", "-0123456789NI", "n"};
    size_t bit = 0;

    while (bit < SM_COUNT(openings) && !(first && strchr(openings[bit], first)))
        bit++;
    return 1U << bit;
}

/* Returns the text of a string, or any other `value` as it is. */
static struct sm_bytes decode_string(struct sm_preview *preview, struct sm_bytes value)
{
    if (value.size < 2 || value.data[0] != '"')
        return value;
    struct sm_bytes text = {value.data + 1, value.size - 2};

    /* cJSON's strings end at a NUL. */
    if (!sm_contains(text, "\\") || sm_contains(text, "\\u0000"))
        return text;
    cJSON *string = cJSON_ParseWithLength(value.data, value.size);
    if (cJSON_IsString(string))
        text = sm_preview_copy_text(preview, sm_bytes_of(string->valuestring));
    cJSON_Delete(string);
    return text;
}

/* Returns the index of the column `name`, which is added if absent, or MAX_COLUMNS. The search
 * starts at `expected_index`. */
static size_t find_column(struct sm_preview *preview, struct sm_bytes name, size_t expected_index)
{
    size_t count = preview->columns.count;

    for (size_t i = 0; i < count; i++)
        if (sm_bytes_equal(preview->columns.items[(expected_index + i) % count].name, name))
            return (expected_index + i) % count;
    if (count < MAX_COLUMNS)
        sm_preview_add_column(preview, name, sm_bytes_of(""));
    return preview->failed ? MAX_COLUMNS : count;
}

static void add_value(struct sm_preview *preview, size_t column, struct sm_bytes value)
{
    if (column == MAX_COLUMNS || !value.size)
        return;
    preview->columns.items[column].type_mask |= get_type_mask(value.data[0]);
    if (preview->record_count < SM_PREVIEW_ROWS)
        sm_preview_set_cell(preview, column, decode_string(preview, value));
}

static void add_record(struct sm_preview *preview, const struct sm_head_reader *,
                       const struct sm_record *record)
{
    SM_AUTO_FREE char *text = malloc(record->value.size + 1);

    preview->failed |= !text;
    if (!text)
        return;
    struct sm_bytes json = {text, sm_json_minify(record->value, text)};

    /* This is shown if no record has a member. */
    sm_preview_set_record(preview, json);
    if (!sm_has_prefix(json, "{")) {
        if (json.size)
            add_value(preview, find_column(preview, sm_bytes_of("(value)"), 0), json);
        return;
    }
    size_t column = 0;
    for (struct sm_json_member member = {};
         column <= MAX_COLUMNS && sm_json_next_member(json, &member); column++) {
        column = find_column(preview, decode_string(preview, member.name), column);
        add_value(preview, column, member.value);
    }
}

const struct sm_previewer sm_json_previewer = {
    .format_name = "json",
    .add_record = add_record,
    .type_names = type_names,
};
