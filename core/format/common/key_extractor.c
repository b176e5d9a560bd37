#include "format/common/key_extractor.h"

#include "format/common/field_accessor.h"
#include "format/common/regex.h"
#include "format/common/rules.h"
#include "format/common/string_util.h"

struct sm_key {
    const char *option;
    sm_string_list names; /* none if there is a pattern */
    pcre2_code *pattern;
    uint32_t capture_count;
};

struct sm_key_extractor {
    const struct sm_key *key;
    const struct sm_key_source_file *file;
    const struct sm_fields *kind;
    struct sm_field *fields; /* one for each name */
    size_t field_count;
    bool overrides_groups;
    pcre2_match_data *match;
    struct sm_buffer scratch;      /* for one field */
    struct sm_buffer concatenated; /* for several */
    struct sm_buffer alias;        /* from `resolve_alias` */
    struct sm_record aliased;
    const struct sm_record *record; /* the current one, or `aliased` */
    struct sm_bytes subject;        /* of `match`; its data is null if the pattern did not match */
};

/* Parses the comma-separated names in `text`. A name in double quotes may contain commas. */
static int read_names(struct sm_key *key, const char *text, struct sm_error *err)
{
    for (const char *at = text;; at++) {
        const char *closing_quote = *at == '"' ? strchr(at + 1, '"') : nullptr;
        bool quoted = closing_quote && (!closing_quote[1] || closing_quote[1] == ',');
        const char *end = quoted ? closing_quote + 1 : strchrnul(at, ',');

        if (end == at)
            return sm_fail(err, EINVAL,
                           "%s '%s': a name is missing; give columns, JSON members or field "
                           "numbers with commas between, or ~REGEX",
                           key->option, SM_ESCAPED(text));

        char *name = strndup(at + quoted, (size_t)(end - at) - (quoted ? 2 : 0));
        if (!name || SM_PUSH(key->names, err, name) < 0) {
            free(name);
            return sm_fail_memory(err);
        }
        at = end;
        if (!*at)
            return 0;
    }
}

struct sm_key *sm_key_compile(const char *option, const char *text, struct sm_error *err)
{
    struct sm_key *key = sm_new(1, sizeof *key, err);

    if (!key)
        return nullptr;
    key->option = option;
    if (text[0] == '~') {
        key->pattern = sm_regex_compile(option, text + 1, err);
        if (key->pattern) {
            pcre2_pattern_info(key->pattern, PCRE2_INFO_CAPTURECOUNT, &key->capture_count);
            return key;
        }
    } else if (read_names(key, text, err) == 0) {
        return key;
    }
    sm_key_free(key);
    return nullptr;
}

void sm_key_free(struct sm_key *key)
{
    if (!key)
        return;
    sm_string_list_free(&key->names);
    pcre2_code_free(key->pattern);
    free(key);
}

static int bind_key(struct sm_key_extractor *extractor, struct sm_error *err)
{
    const struct sm_key *key = extractor->key;
    const struct sm_format *format = extractor->file->format;

    if (!key)
        return format->key ? 0
                           : sm_fail_in(err, EINVAL, extractor->file->path,
                                        "format %s has no key of its own", format->name);
    if (format->opaque && !format->fields)
        return sm_fail_in(err, EINVAL, extractor->file->path,
                          "the records of format %s are not read, so no key can be named",
                          format->name);
    if (format->opaque && key->pattern)
        return sm_fail_in(err, EINVAL, extractor->file->path,
                          "%s: the records of format %s are binary, so ~REGEX cannot match them; "
                          "name a field, or convert the file to text",
                          key->option, format->name);
    if (key->pattern) {
        extractor->match = pcre2_match_data_create_from_pattern(key->pattern, nullptr);
        return extractor->match ? 0 : sm_fail_memory(err);
    }

    extractor->kind = format->fields && format->fields->find ? format->fields : &sm_line_fields;
    extractor->fields = sm_new(key->names.count, sizeof *extractor->fields, err);
    if (!extractor->fields)
        return -1;
    extractor->field_count = key->names.count;
    for (size_t i = 0; i < extractor->field_count; i++) {
        struct sm_field *field = &extractor->fields[i];

        *field = (struct sm_field){
            .file = extractor->file, .option = key->option, .name = key->names.items[i]};
        if (!sm_parse_digits(sm_bytes_of(field->name), &field->number))
            field->number = 0;
        extractor->overrides_groups |= !field->number && extractor->kind->names_override_groups;
        if (extractor->kind->bind && extractor->kind->bind(field, err) < 0)
            return -1;
    }
    return 0;
}

struct sm_key_extractor *sm_key_extractor_new(const struct sm_key *key,
                                              const struct sm_key_source_file *file,
                                              struct sm_error *err)
{
    struct sm_key_extractor *extractor = sm_new(1, sizeof *extractor, err);

    if (!extractor)
        return nullptr;
    extractor->key = key;
    extractor->file = file;
    if (bind_key(extractor, err) < 0) {
        sm_key_extractor_free(extractor);
        return nullptr;
    }
    return extractor;
}

void sm_key_extractor_free(struct sm_key_extractor *extractor)
{
    if (!extractor)
        return;
    for (size_t i = 0; i < extractor->field_count; i++) {
        free(extractor->fields[i].state);
        free(extractor->fields[i].column_name);
    }
    free(extractor->fields);
    pcre2_match_data_free(extractor->match);
    sm_buffer_free(&extractor->scratch);
    sm_buffer_free(&extractor->concatenated);
    sm_buffer_free(&extractor->alias);
    free(extractor);
}

/* The regex subject is the record's value, prefixed by its own key and a separator if it has
 * one. */
static int match_record(struct sm_key_extractor *extractor, const struct sm_record *record,
                        struct sm_error *err)
{
    struct sm_bytes subject = record->value;

    if (record->key.data) {
        struct sm_bytes separator = sm_get_field_separator(extractor->file->options);

        extractor->concatenated.size = 0;
        sm_buffer_add(&extractor->concatenated, record->key.data, record->key.size);
        sm_buffer_add(&extractor->concatenated, separator.data, separator.size);
        sm_buffer_add(&extractor->concatenated, subject.data, subject.size);
        if (sm_buffer_check(&extractor->concatenated, err) < 0)
            return -1;
        subject = sm_buffer_get_bytes(&extractor->concatenated);
    }

    int status = sm_regex_match(extractor->key->pattern, subject, extractor->match);
    if (status < PCRE2_ERROR_NOMATCH)
        return sm_fail_in(err, SM_REGEX_CODE(status), extractor->file->path,
                          "%s cannot be matched with the record at byte %" PRIu64 ": %s",
                          extractor->key->option, record->offset, SM_REGEX_MESSAGE(status));
    extractor->subject = status < 0     ? (struct sm_bytes){}
                         : subject.size ? subject
                                        : sm_bytes_of("");
    return 0;
}

/* Returns capture group `number` of the last match. Its `data` is null if the group is unset. */
static struct sm_bytes get_capture(const struct sm_key_extractor *extractor, size_t number)
{
    const PCRE2_SIZE *offsets = pcre2_get_ovector_pointer(extractor->match) + 2 * number;

    if (!extractor->subject.data || offsets[0] == PCRE2_UNSET)
        return (struct sm_bytes){};
    return (struct sm_bytes){extractor->subject.data + offsets[0],
                             offsets[1] - MIN(offsets[0], offsets[1])};
}

/* Returns an sm_key_kind or -1. An empty `*value` may have null `data`. */
static inline int find_field(struct sm_key_extractor *extractor, size_t index,
                             struct sm_bytes *value, struct sm_error *err)
{
    extractor->scratch.size = 0;

    bool found = extractor->kind->find(&extractor->fields[index], extractor->record,
                                       &extractor->scratch, value);
    if (extractor->scratch.failed)
        return sm_fail_memory(err);
    if (!found)
        *value = (struct sm_bytes){};
    return found ? SM_KEY_FOUND : SM_KEY_ABSENT;
}

/* A record lacks the key only if it lacks every field of it. */
static int join_fields(struct sm_key_extractor *extractor, struct sm_bytes *value,
                       struct sm_error *err)
{
    bool found = false;

    extractor->concatenated.size = 0;
    for (size_t i = 0; i < extractor->field_count; i++) {
        struct sm_bytes part = {};
        int kind = find_field(extractor, i, &part, err);

        if (kind < 0)
            return -1;
        found |= kind == SM_KEY_FOUND;
        sm_buffer_add(&extractor->concatenated, "\t", i > 0);
        sm_buffer_add(&extractor->concatenated, part.data, part.size);
    }
    if (sm_buffer_check(&extractor->concatenated, err) < 0)
        return -1;
    if (found)
        *value = sm_buffer_get_bytes(&extractor->concatenated);
    return found ? SM_KEY_FOUND : SM_KEY_ABSENT;
}

int sm_key_extractor_set_record(struct sm_key_extractor *extractor, const struct sm_record *record,
                                struct sm_error *err)
{
    const struct sm_key_source_file *file = extractor->file;
    const struct sm_fields *fields = file->format->fields;

    extractor->alias.size = 0;
    if (record->key.data && fields && fields->resolve_alias &&
        fields->resolve_alias(file, record->key, &extractor->alias)) {
        if (sm_buffer_check(&extractor->alias, err) < 0)
            return -1;
        extractor->aliased = *record;
        extractor->aliased.key = sm_buffer_get_bytes(&extractor->alias);
        record = &extractor->aliased;
    }
    extractor->record = record;
    if (extractor->field_count && extractor->kind->check_record &&
        sm_get_rules(file->options).validates_keys) {
        const char *message = extractor->kind->check_record(record);

        if (message)
            return sm_fail_in(err, EBADMSG, file->path, "%s: at byte %" PRIu64 ": %s",
                              extractor->key->option, record->offset, message);
    }
    return extractor->match ? match_record(extractor, record, err) : 0;
}

/* Flattened, because it runs for every record. */
[[gnu::flatten]] int sm_key_extractor_get(struct sm_key_extractor *extractor,
                                          const struct sm_record *record, struct sm_bytes *value,
                                          struct sm_error *err)
{
    const struct sm_key_source_file *file = extractor->file;
    int kind = 0;

    *value = sm_bytes_of("");
    if (sm_key_extractor_set_record(extractor, record, err) < 0)
        return -1;
    record = extractor->record;
    if (extractor->field_count == 1) {
        kind = find_field(extractor, 0, value, err);
    } else if (!extractor->key) {
        return (int)(file->layout->key ? file->layout->key : file->format->key)(
            record->key.data ? record->key : record->value, value);
    } else if (extractor->match) {
        *value = get_capture(extractor, extractor->key->capture_count > 0);
        kind = value->data ? SM_KEY_FOUND : SM_KEY_ABSENT;
    } else {
        kind = join_fields(extractor, value, err);
    }
    if (!value->size)
        *value = sm_bytes_of("");
    return kind;
}

bool sm_key_extractor_overrides_groups(const struct sm_key_extractor *extractor)
{
    return extractor && extractor->overrides_groups;
}

size_t sm_key_extractor_count_columns(const struct sm_key_extractor *extractor)
{
    return extractor->match ? MAX(extractor->key->capture_count, 1) : extractor->field_count;
}

/* An entry of the name table is a big-endian 16-bit group number, then the name. */
static const char *find_group_name(const pcre2_code *pattern, size_t number)
{
    uint32_t count = 0;
    uint32_t entry_size = 0;
    PCRE2_SPTR entry = nullptr;

    pcre2_pattern_info(pattern, PCRE2_INFO_NAMECOUNT, &count);
    pcre2_pattern_info(pattern, PCRE2_INFO_NAMEENTRYSIZE, &entry_size);
    pcre2_pattern_info(pattern, PCRE2_INFO_NAMETABLE, (void *)&entry);
    for (; count; count--, entry += entry_size)
        if ((size_t)(entry[0] << 8 | entry[1]) == number)
            return (const char *)entry + 2;
    return nullptr;
}

const char *sm_key_extractor_get_column_name(const struct sm_key_extractor *extractor, size_t index)
{
    if (extractor->match)
        return find_group_name(extractor->key->pattern, index + 1);
    const struct sm_field *field = &extractor->fields[index];

    return field->column_name ? field->column_name : field->name;
}

int sm_key_extractor_get_column(struct sm_key_extractor *extractor, size_t index,
                                struct sm_bytes *value, struct sm_error *err)
{
    if (extractor->match)
        *value = get_capture(extractor, index + 1);
    else if (find_field(extractor, index, value, err) < 0)
        return -1;
    if (!value->size && (extractor->match || !extractor->kind->has_null))
        value->data = nullptr;
    return 0;
}
