/* Fields by number. A record's own key, if it has one, is the first; the rest are in the first line
 * of its value. */
#include "format/common/field_accessor.h"
#include "format/common/string_util.h"

static int bind_field_number(struct sm_field *field, struct sm_error *err)
{
    if (field->number)
        return 0;
    return sm_fail_in(err, EINVAL, field->file->path,
                      "%s '%s': the fields of format %s have no names; give a field's number, "
                      "from 1, or ~REGEX%s",
                      field->option, SM_ESCAPED(field->name), field->file->format->name,
                      field->file->layout->terminator.size
                          ? ", or --format csv if the first line names them"
                          : "");
}

static bool find_numbered_field(const struct sm_field *field, const struct sm_record *record,
                                struct sm_buffer *, struct sm_bytes *value)
{
    const struct sm_format_options *options = field->file->options;
    struct sm_bytes separator = sm_get_field_separator(options);
    size_t number = field->number - (record->key.data != nullptr);
    const char *start = record->value.data;
    const char *end = start + record->value.size;

    if (number == 0) {
        *value = record->key;
        return true;
    }
    for (; number > 1; number--) {
        start = sm_find_bytes((struct sm_bytes){start, (size_t)(end - start)}, separator);
        if (!start)
            return false;
        start += separator.size;
    }

    const char *match = sm_find_bytes((struct sm_bytes){start, (size_t)(end - start)}, separator);
    end = match ? match : end;
    match = options->delimiter.size
                ? nullptr
                : memchr(record->value.data, '\n', (size_t)(end - record->value.data));
    if (match && match < start)
        return false;
    if (match)
        end = match - (match > start && match[-1] == '\r');
    *value = (struct sm_bytes){start, (size_t)(end - start)};
    return true;
}

const struct sm_fields sm_line_fields = {.bind = bind_field_number, .find = find_numbered_field};
