#include "zip/member_names.h"

char *sm_zip_sanitize_name(const char *raw_name, bool is_backslash_separator,
                           const char *default_name, struct sm_error *err)
{
    const char *separators = is_backslash_separator ? "/\\" : "/";
    char *name = sm_new(strlen(raw_name) + strlen(default_name) + 1, 1, err);
    char *end = name;

    while (name && *raw_name) {
        size_t size = strcspn(raw_name, separators);
        if (size > 2 || strspn(raw_name, ".") < size) {
            if (end > name)
                *end++ = '/';
            end = mempcpy(end, raw_name, size);
        }
        raw_name += size + (raw_name[size] != '\0');
    }
    if (name && end == name)
        stpcpy(name, default_name);
    return name;
}

static int compare_members(const void *a, const void *b)
{
    const struct sm_zip_member *x = a;
    const struct sm_zip_member *y = b;
    int order = strcmp(x->name, y->name);

    return order ? order : (x->index > y->index) - (x->index < y->index);
}

/* Inserts "~COPY" before the extensions, so that they still identify the format. */
static int rename_member(struct sm_zip_member *member, size_t copy, struct sm_error *err)
{
    const char *extensions = strchrnul(basename(member->name) + 1, '.');
    struct sm_buffer name = {};

    sm_buffer_printf(&name, "%.*s~%zu%s", (int)(extensions - member->name), member->name, copy,
                     extensions);
    free(member->name);
    member->name = name.data;
    member->is_renamed = true;
    return sm_buffer_check(&name, err);
}

int sm_zip_sort_names(sm_zip_members *members, const char *path, struct sm_error *err)
{
    struct sm_zip_member *items = members->items;
    bool has_renamed = false;

    SM_SORT(*members, compare_members);
    for (size_t i = 1, first = 0; i < members->count; i++) {
        if (strcmp(items[i].name, items[first].name) != 0)
            first = i;
        else if (rename_member(&items[i], i - first + 1, err) < 0)
            return -1;
        has_renamed |= first != i;
    }
    if (!has_renamed)
        return 0;
    SM_SORT(*members, compare_members);
    for (size_t i = 1; i < members->count; i++)
        if (strcmp(items[i].name, items[i - 1].name) == 0)
            return sm_fail_in(
                err, EBADMSG, path,
                "members share a name, and %s is taken too; unpack them with unzip -B",
                SM_ESCAPED(items[i].name));
    return 0;
}
