#include "plan_file/json_access.h"

int sm_fail_invalid_plan(const struct sm_loader *loader, const char *cause, struct sm_error *err)
{
    return sm_fail_in(err, EBADMSG, loader->name, "line %zu: not a valid plan: %s",
                      loader->line_number, SM_ESCAPED(cause));
}

const cJSON *sm_saved_get_member(const cJSON *object, const char *key)
{
    return cJSON_GetObjectItemCaseSensitive(object, key);
}

bool sm_saved_get_number(const cJSON *object, const char *key, uint64_t *number)
{
    double value = cJSON_GetNumberValue(sm_saved_get_member(object, key));

    if (!(value >= 0 && value < 0x1p53))
        return false;
    *number = (uint64_t)value;
    return true;
}

bool sm_saved_get_digits(const cJSON *object, const char *key, int base, uint64_t *number)
{
    const char *digits = cJSON_GetStringValue(sm_saved_get_member(object, key));

    if (digits)
        *number = strtoull(digits, nullptr, base);
    return digits;
}

char *sm_saved_require_string(const struct sm_loader *loader, const cJSON *value,
                              struct sm_error *err)
{
    char *text = cJSON_GetStringValue(value);

    if (!text)
        (void)sm_fail_invalid_plan(loader, "a string is missing", err);
    return text;
}
