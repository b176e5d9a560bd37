/* Readers take a column's value from the path in preference to the file, so the encoding must be
 * exact: a value is never truncated, and two values never share a directory. Every component has
 * "=" and no slash, so no value can name another directory. */
#include "partition/hive_key.h"

#include "base/json_writer.h"
#include "format/common/key_extractor.h"

#include <ctype.h>
#include <limits.h>
#include <strings.h>

#define NULL_NAME "__HIVE_DEFAULT_PARTITION__"

enum { ESCAPE_SIZE = sizeof "%HH" - 1, MAX_ESCAPED_SIZE = ESCAPE_SIZE * NAME_MAX };

struct column {
    size_t index; /* in the extractor */
    size_t prefix_size;
    char prefix[MAX_ESCAPED_SIZE + sizeof "/="]; /* "/NAME=" */
};

struct sm_hive_key {
    struct sm_key_extractor *extractor;
    const struct sm_file *file;
    char *path;        /* a slash, then the directory; stored after `columns` */
    size_t input_size; /* of the file's own partition, which starts `path` */
    size_t column_count;
    struct column columns[];
};

/* The set of Hive's FileUtils.escapePathName. */
static inline bool needs_escape(unsigned char byte)
{
    static const bool is_reserved[UCHAR_MAX + 1] = {
        ['"'] = true, ['#'] = true, ['%'] = true, ['\''] = true, ['*'] = true,
        ['/'] = true, [':'] = true, ['='] = true, ['?'] = true,  ['\\'] = true,
        ['['] = true, [']'] = true, ['^'] = true, ['{'] = true,  [0x7f] = true};

    return (byte < ' ') | is_reserved[byte];
}

/* Writes `text` to `out`, and returns the end. Bytes above ASCII are escaped only if `text` is not
 * UTF-8, as Hive and Spark decode each escape as one character. */
static char *write_escaped(char *out, struct sm_bytes text, bool escapes_first)
{
    bool is_binary = !sm_is_utf8(text);

    for (size_t i = 0; i < text.size; i++) {
        unsigned char byte = (unsigned char)text.data[i];

        if (needs_escape(byte) || (escapes_first && i == 0) || (is_binary && byte > SCHAR_MAX)) {
            *out++ = '%';
            *out++ = "0123456789ABCDEF"[byte >> 4];
            *out++ = "0123456789ABCDEF"[byte & 15];
        } else {
            *out++ = (char)byte;
        }
    }
    return out;
}

/* DuckDB also reads "null", in any case, as null. */
static inline bool is_null_name(struct sm_bytes value)
{
    return (value.size == strlen("null") && (value.data[0] | ' ') == 'n' &&
            strncasecmp(value.data, "null", value.size) == 0) ||
           sm_bytes_equal(value, sm_bytes_of(NULL_NAME));
}

/* Like write_escaped(), with a fast path for plain ASCII. */
static inline char *write_value(char *out, struct sm_bytes value)
{
    bool is_plain = !is_null_name(value);

    for (size_t i = 0; i < value.size; i++) {
        unsigned char byte = (unsigned char)(out[i] = value.data[i]);

        is_plain &= !needs_escape(byte) & (byte <= SCHAR_MAX);
    }
    return is_plain ? out + value.size : write_escaped(out, value, is_null_name(value));
}

struct sm_bytes sm_hive_decode(char *out, struct sm_bytes text)
{
    size_t size = 0;

    if (sm_bytes_equal(text, sm_bytes_of(NULL_NAME)))
        return (struct sm_bytes){};
    for (const char *at = text.data, *end = at + text.size; at < end; size++) {
        bool is_escape = *at == '%' && end - at >= ESCAPE_SIZE && isxdigit((unsigned char)at[1]) &&
                         isxdigit((unsigned char)at[2]);

        out[size] = (char)(is_escape ? strtol((char[]){at[1], at[2], '\0'}, nullptr, 16) : *at);
        at += is_escape ? ESCAPE_SIZE : 1;
    }
    return (struct sm_bytes){out, size};
}

static int init_column(struct column *column, const struct sm_hive_key *key, struct sm_error *err)
{
    const char *name = sm_key_extractor_get_column_name(key->extractor, column->index);

    if (!name)
        return sm_fail(err, EINVAL,
                       "--partition-by ~REGEX needs a name for each group, which becomes a column, "
                       "as in '~^(?<day>\\S+)'");
    name += name[0] == '.' && name[1]; /* jq's syntax */
    /* Readers skip a directory that starts with . or _. */
    char *end = write_escaped(column->prefix + 1, (struct sm_bytes){name, strnlen(name, NAME_MAX)},
                              name[0] == '.' || name[0] == '_');
    column->prefix[0] = '/';
    *end++ = '=';
    column->prefix_size = (size_t)(end - column->prefix);
    if (!*name || column->prefix_size + strlen(NULL_NAME) > NAME_MAX)
        return sm_fail(err, EINVAL, "--partition-by '%s': the name is %s for a directory",
                       SM_ESCAPED(name), *name ? "too long" : "empty, which is not valid");
    for (const struct column *earlier = key->columns; earlier < column; earlier++)
        if (strcmp(earlier->prefix, column->prefix) == 0)
            return sm_fail(err, EINVAL, "--partition-by names the column '%s' twice",
                           SM_ESCAPED(name));
    return 0;
}

/* The file's own partition is data, so it stays. It also decides the columns that it names. */
struct sm_hive_key *sm_hive_key_new(struct sm_key_extractor *extractor, const struct sm_file *file,
                                    struct sm_error *err)
{
    size_t column_count = sm_key_extractor_count_columns(extractor);
    size_t input_size = file->partition ? 1 + strlen(file->partition) : 0;
    size_t path_capacity = input_size + (column_count + 1) * sizeof(struct column);
    struct sm_hive_key *key =
        sm_new(1, sizeof *key + column_count * sizeof(struct column) + path_capacity, err);

    if (!key)
        return nullptr;
    *key =
        (struct sm_hive_key){extractor, file, (char *)&key->columns[column_count], input_size, 0};
    key->path[0] = '/';
    if (file->partition)
        memcpy(key->path + 1, file->partition, input_size);
    for (size_t i = 0; i < column_count; i++) {
        struct column *column = &key->columns[key->column_count];

        *column = (struct column){.index = i};
        if (init_column(column, key, err) < 0) {
            free(key);
            return nullptr;
        }
        key->column_count += !strstr(key->path, column->prefix);
    }
    return key;
}

static int fail_too_long(const struct sm_hive_key *key, const struct column *column,
                         const struct sm_record *record, size_t value_size, struct sm_error *err)
{
    return sm_fail_in(err, ENOTSUP, key->file->source.path,
                      "at byte %" PRIu64 ": --partition-by '%s': a value of %zu bytes makes a "
                      "directory name of over %d bytes, once escaped; give --key in its place, "
                      "which shortens names",
                      record->offset,
                      SM_ESCAPED(sm_key_extractor_get_column_name(key->extractor, column->index)),
                      value_size, NAME_MAX);
}

int sm_hive_key_get(struct sm_hive_key *key, const struct sm_record *record,
                    struct sm_bytes *directory, struct sm_error *err)
{
    char *out = key->path + key->input_size;

    if (sm_key_extractor_set_record(key->extractor, record, err) < 0)
        return -1;
    for (const struct column *column = key->columns; column < key->columns + key->column_count;
         column++) {
        const char *name = out + 1;
        struct sm_bytes value;

        if (sm_key_extractor_get_column(key->extractor, column->index, &value, err) < 0)
            return -1;
        out = mempcpy(out, column->prefix, column->prefix_size);
        if (!value.data)
            out = stpcpy(out, NULL_NAME);
        else if (value.size <= NAME_MAX)
            out = write_value(out, value);
        if (value.size > NAME_MAX || out - name > NAME_MAX)
            return fail_too_long(key, column, record, value.size, err);
    }
    *directory = (struct sm_bytes){key->path + 1, (size_t)(out - key->path - 1)};
    return 0;
}
