#include "format/binary/tar_keys.h"

#include "format/common/rules.h"
#include "format/common/string_util.h"

#include <ctype.h>

static const char appledouble_prefix[] = "._";

/* Returns `name` up to the end of `part`, which points into it. */
static struct sm_bytes slice_through(struct sm_bytes name, struct sm_bytes part)
{
    return (struct sm_bytes){name.data, (size_t)(part.data - name.data) + part.size};
}

enum sm_key_kind sm_tar_get_prefix_key(struct sm_bytes name, struct sm_bytes *key)
{
    struct sm_bytes base_name = sm_bytes_after_last(name, '/');

    /* Since rules 3, resolve_appledouble has removed the prefix. */
    if (sm_take_prefix(&base_name, appledouble_prefix))
        return SM_KEY_INHERITED;
    *key = slice_through(name, sm_take_until(&base_name, '.'));
    return SM_KEY_FOUND;
}

/* A class label such as cat or Golden_retriever. Identifiers have digits or mixed case. */
static bool is_word(struct sm_bytes text)
{
    for (size_t i = 0; i < text.size; i++) {
        unsigned char byte = (unsigned char)text.data[i];

        if (isdigit(byte) || (i && isupper(byte) && isalpha((unsigned char)text.data[i - 1])))
            return false;
    }
    return text.size > 0;
}

enum sm_key_kind sm_tar_get_sample_key(struct sm_bytes name, struct sm_bytes *key)
{
    struct sm_bytes rest = sm_bytes_after_last(name, '/');
    struct sm_bytes prefix = sm_take_until(&rest, '.');
    struct sm_bytes counter = sm_take_until(&rest, '.');
    uint64_t number = 0;

    *key = slice_through(name,
                         sm_parse_digits(counter, &number) && is_word(prefix) ? counter : prefix);
    return SM_KEY_FOUND;
}

enum sm_key_kind sm_tar_get_stem_key(struct sm_bytes name, struct sm_bytes *key)
{
    struct sm_bytes base_name = sm_bytes_after_last(name, '/');
    const char *dot = base_name.size ? memrchr(base_name.data, '.', base_name.size) : nullptr;

    *key = dot ? (struct sm_bytes){name.data, (size_t)(dot - name.data)} : name;
    return SM_KEY_FOUND;
}

static bool resolve_appledouble(const struct sm_key_source_file *file, struct sm_bytes name,
                                struct sm_buffer *alias)
{
    struct sm_bytes base_name = sm_bytes_after_last(name, '/');
    size_t directory_size = name.size - base_name.size;

    if (!sm_get_rules(file->options).groups_related_records ||
        !sm_take_prefix(&base_name, appledouble_prefix) || !base_name.size)
        return false;
    sm_buffer_add(alias, name.data, directory_size);
    sm_buffer_add(alias, base_name.data, base_name.size);
    return true;
}

const struct sm_fields sm_tar_fields = {.resolve_alias = resolve_appledouble};
