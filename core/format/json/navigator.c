#include "format/json/navigator.h"

#include "format/common/field_accessor.h"
#include "format/common/string_util.h"
#include "format/json/scanner.h"

#include <unistr.h>

static bool is_space(char byte)
{
    return (unsigned char)byte <= ' ';
}

static const char *skip_spaces(const char *at, const char *end)
{
    while (at < end && is_space(*at))
        at++;
    return at;
}

/* Returns the position after the string whose opening quote is at `at`, or `end`. */
static const char *skip_string(const char *at, const char *end)
{
    for (at++; (at = memchr(at, '"', (size_t)(end - at))); at++) {
        const char *run = at;

        while (run[-1] == '\\')
            run--;
        if ((at - run) % 2 == 0)
            return at + 1;
    }
    return end;
}

static const char *skip_value(const char *at, const char *end)
{
    size_t depth = 0;

    while (at < end) {
        bool closes = *at == '}' || *at == ']';

        if (depth == 0 && (closes || *at == ',' || is_space(*at)))
            break;
        depth += *at == '{' || *at == '[';
        depth -= closes;
        at = *at == '"' ? skip_string(at, end) : at + 1;
    }
    return at;
}

/* Reads the four digits after \u. */
static bool read_code_unit(const char *at, const char *end, uint16_t *unit)
{
    char digits[5] = "";

    if (end - at < 6 || at[0] != '\\' || at[1] != 'u')
        return false;
    memcpy(digits, at + 2, 4);
    *unit = (uint16_t)strtoul(digits, nullptr, 16);
    return strspn(digits, "0123456789abcdefABCDEF") == 4;
}

/* Decodes the escape at `at` into `scratch`, and returns its end. An unpaired surrogate is
 * copied verbatim. */
static const char *decode_escape(const char *at, const char *end, struct sm_buffer *scratch)
{
    static const char bytes[256] = {['b'] = '\b', ['f'] = '\f', ['n'] = '\n',  ['r'] = '\r',
                                    ['t'] = '\t', ['"'] = '"',  ['\\'] = '\\', ['/'] = '/'};
    ucs4_t character = 0;
    uint16_t units[2] = {};
    uint8_t utf8[4];

    if (end - at > 1 && bytes[(unsigned char)at[1]]) {
        sm_buffer_add(scratch, &bytes[(unsigned char)at[1]], 1);
        return at + 2;
    }
    if (read_code_unit(at, end, &units[0])) {
        bool has_second = read_code_unit(at + 6, end, &units[1]);
        ptrdiff_t unit_count = u16_mbtoucr(&character, units, has_second ? 2 : 1);

        if (unit_count > 0) {
            sm_buffer_add(scratch, utf8, (size_t)u8_uctomb(utf8, character, sizeof utf8));
            return at + 6 * unit_count;
        }
    }
    sm_buffer_add(scratch, at, 1);
    return at + 1;
}

/* Returns the decoded content of the quoted string from `at` to `end`. Uses `scratch` if it has
 * escapes. */
static struct sm_bytes read_string(const char *at, const char *end, struct sm_buffer *scratch)
{
    at++;
    end -= end > at && end[-1] == '"';

    const char *escape = memchr(at, '\\', (size_t)(end - at));
    if (!escape)
        return (struct sm_bytes){at, (size_t)(end - at)};
    scratch->size = 0;
    for (; escape; escape = memchr(at, '\\', (size_t)(end - at))) {
        sm_buffer_add(scratch, at, (size_t)(escape - at));
        at = decode_escape(escape, end, scratch);
    }
    sm_buffer_add(scratch, at, (size_t)(end - at));
    return scratch->data ? sm_buffer_get_bytes(scratch) : sm_bytes_of("");
}

size_t sm_json_minify(struct sm_bytes text, char *out)
{
    const char *end = text.data + text.size;
    size_t size = 0;

    for (const char *at = text.data; at < end;)
        if (sm_is_space(*at))
            at++;
        else
            for (const char *next = *at == '"' ? skip_string(at, end) : at + 1; at < next;)
                out[size++] = *at++;
    return size;
}

/* Returns the key for the value at `at`: a string's decoded text, nothing for null, and otherwise
 * the minified JSON. */
static struct sm_bytes read_value(const char *at, const char *end, struct sm_buffer *scratch)
{
    if (*at == '"')
        return read_string(at, skip_string(at, end), scratch);

    struct sm_bytes text = {at, (size_t)(skip_value(at, end) - at)};
    if (*at != '{' && *at != '[')
        return sm_equals(text, "null") ? (struct sm_bytes){} : text;
    scratch->size = 0;
    if (sm_buffer_reserve(scratch, text.size))
        scratch->size = sm_json_minify(text, scratch->data);
    return sm_buffer_get_bytes(scratch);
}

/* Moves `*at` from an opening bracket or a comma to the value of the next child, and sets `*name`
 * to the child's quoted name, which is empty in an array. Returns false if there is no child. */
static inline bool enter_child(const char **at, const char *end, bool is_object,
                               struct sm_bytes *name)
{
    *at = skip_spaces(*at + 1, end);
    *name = (struct sm_bytes){*at, 0};
    if (*at == end || !is_object)
        return *at < end && **at != ']';
    if (**at != '"')
        return false;
    name->size = (size_t)(skip_string(*at, end) - *at);
    *at = skip_spaces(*at + name->size, end);
    return *at < end && **at == ':' && (*at = skip_spaces(*at + 1, end)) < end;
}

bool sm_json_next_member(struct sm_bytes parent, struct sm_json_member *member)
{
    const char *end = parent.data + parent.size;
    const char *at = member->value.data ? skip_spaces(member->value.data + member->value.size, end)
                                        : parent.data;

    if (at == end || (member->value.data ? *at != ',' : *at != '{' && *at != '[') ||
        !enter_child(&at, end, parent.data[0] == '{', &member->name))
        return false;
    member->value =
        (struct sm_bytes){at, sm_json_measure_value((struct sm_bytes){at, (size_t)(end - at)})};
    return member->value.size > 0;
}

struct sm_bytes sm_json_find_member(struct sm_bytes parent, const char *name)
{
    for (struct sm_json_member member = {}; sm_json_next_member(parent, &member);)
        if (sm_equals(member.name, name))
            return member.value;
    return sm_bytes_of("");
}

enum sm_verdict sm_json_name_columns(struct sm_parser *parser, struct sm_window head)
{
    struct sm_bytes body = sm_slice(head, sm_get_body_start(parser->layout), head.size);
    char *scratch = parser->allocate(parser, head.size);

    if (!scratch)
        return SM_FAILED;
    struct sm_bytes rest = {scratch, sm_json_minify(body, scratch)};
    while (rest.size) {
        for (struct sm_json_member member = {}; sm_json_next_member(rest, &member);)
            if (parser->write(parser, member.name) != SM_DONE)
                return SM_FAILED;

        size_t size = sm_json_measure_value(rest);
        if (!size)
            break;
        rest = sm_bytes_from(rest, size);
        sm_take_prefix(&rest, ",");
    }
    return SM_DONE;
}

/* Each call consumes one component of `path`, which bounds the recursion depth. */
bool sm_json_find_path(const char **at, const char *end, struct sm_bytes path, bool backtracks,
                       struct sm_buffer *scratch)
{
    bool is_object = *at < end && **at == '{';
    struct sm_bytes component =
        is_object ? path : sm_take_until(&(struct sm_bytes){path.data, path.size}, '.');
    uint64_t index = 0;

    if (!is_object && (*at == end || **at != '[' || !sm_parse_digits(component, &index)))
        return false;
    for (struct sm_bytes name; enter_child(at, end, is_object, &name); index--) {
        const char *value = *at;

        if (is_object)
            component = read_string(name.data, name.data + name.size, scratch);
        if (is_object ? component.size <= path.size &&
                            (component.size == path.size || path.data[component.size] == '.') &&
                            sm_starts_with(path, component)
                      : index == 0) {
            if (path.size - component.size <= !backtracks ||
                sm_json_find_path(at, end, sm_bytes_from(path, component.size + 1), backtracks,
                                  scratch))
                return true;
            if (!backtracks || !is_object)
                return false;
        }
        *at = skip_spaces(skip_value(value, end), end);
        if (*at == end || **at != ',')
            break;
    }
    return false;
}

/* The `find` callback of sm_json_fields. A path that is not found is retried without a leading dot,
 * which is jq's syntax. */
static bool find_field(const struct sm_field *field, const struct sm_record *record,
                       struct sm_buffer *scratch, struct sm_bytes *value)
{
    const char *end = record->value.data + record->value.size;

    for (size_t skipped = 0; skipped <= (field->name[0] == '.'); skipped++) {
        const char *at = skip_spaces(record->value.data, end);

        if (sm_json_find_path(&at, end, sm_bytes_of(field->name + skipped), true, scratch)) {
            *value = read_value(at, end, scratch);
            return true;
        }
    }
    return false;
}

/* `cat` leaves two objects on one line if a file lacks its last line terminator. Valid JSON has
 * "}{" only within strings, so the record is scanned only if it has that. */
static const char *check_single_value(const struct sm_record *record)
{
    struct sm_bytes text = sm_trim(record->value);
    const char *end = text.data + text.size;

    if (!text.size || text.data[0] != '{')
        return nullptr;
    for (const char *at = text.data + 1; (at = memchr(at, '{', (size_t)(end - at))); at++) {
        const char *before = at - 1;

        while (is_space(*before))
            before--;
        if (*before != '}')
            continue;

        size_t size = sm_json_measure_value(text);
        return size && size < text.size ? "several JSON values share a line, and each may have its "
                                          "own key; rewrite the file with jq -c ."
                                        : nullptr;
    }
    return nullptr;
}

const struct sm_fields sm_json_fields = {
    .find = find_field, .check_record = check_single_value, .has_null = true};
