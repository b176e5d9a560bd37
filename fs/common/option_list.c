#include "common/option_list.h"

#include "base/buffer.h"

/* Copies the value at the start of `text` to `out`, and returns where it ends. */
static const char *read_list_value(const char *text, char *out)
{
    const char *closing = text[0] == '"' ? strchr(text + 1, '"') : nullptr;

    if (closing && (closing[1] == ',' || closing[1] == '\0')) {
        *(char *)mempcpy(out, text + 1, (size_t)(closing - text - 1)) = '\0';
        return closing + 1;
    }
    while (*text && *text != ',') {
        if (text[0] == '\\' && text[1] == ',')
            text++;
        else if (text[0] == '\\' && text[1] == '\\')
            *out++ = *text++;
        *out++ = *text++;
    }
    *out = '\0';
    return text;
}

int parse_option_list(const char *list,
                      int (*callback)(void *context, const char *name, const char *value,
                                      struct sm_error *err),
                      void *context, struct sm_error *err)
{
    SM_AUTO_FREE char *name = sm_new(strlen(list) + 2, 1, err);
    int result = name ? 0 : -1;

    while (result == 0 && *list) {
        size_t name_size = strcspn(list, "=:,");
        char *value = list[name_size] && list[name_size] != ',' ? name + name_size + 1 : nullptr;

        *(char *)mempcpy(name, list, name_size) = '\0';
        list = value ? read_list_value(list + name_size + 1, value) : list + name_size;
        list += *list == ',';
        for (char *underscore = name; (underscore = strchr(underscore, '_'));)
            *underscore = '-';
        result = callback(context, name, value, err);
    }
    return result;
}
