#include "common/argument_files.h"

#include "base/path.h"
#include "common/file_util.h"
#include "common/placeholder.h"

#include <limits.h>
#include <sys/stat.h>

#define TOKEN_SEPARATORS " \t\n\"'`=,;|&<>()"

/* Bounds the stat calls that each split costs. */
enum { MAX_PATH_COUNT = 64 };

static int add_path(sm_string_list *paths, const char *start, size_t size, struct sm_error *err)
{
    char path[PATH_MAX];

    if (size == 0 || size >= sizeof path || *start == '-' || paths->count == MAX_PATH_COUNT)
        return 0;
    memcpy(path, start, size);
    path[size] = '\0';
    if (find_placeholders(path, ALL_PLACEHOLDERS))
        return 0;
    for (size_t index = 0; index < paths->count; index++)
        if (strcmp(paths->items[index], path) == 0)
            return 0;
    return sm_string_list_add(paths, path, err);
}

static int add_tokens(sm_string_list *paths, const char *argument, struct sm_error *err)
{
    for (size_t size; *argument; argument += size + strspn(argument + size, TOKEN_SEPARATORS)) {
        size = strcspn(argument, TOKEN_SEPARATORS);
        if (add_path(paths, argument, size, err) < 0)
            return -1;
    }
    return 0;
}

int list_argument_paths(char *const *command, sm_string_list *paths, struct sm_error *err)
{
    for (char *const *argument = command + 1; *argument; argument++) {
        const char *equals_sign = **argument == '-' ? strchr(*argument, '=') : nullptr;
        const char *value = equals_sign ? equals_sign + 1 : *argument;

        if (add_path(paths, value, strlen(value), err) < 0)
            return -1;
    }
    for (char *const *argument = command + 1; *argument; argument++)
        if (add_tokens(paths, *argument, err) < 0)
            return -1;
    return 0;
}

static bool is_input_path(const char *path, const struct sm_plan *plan)
{
    char real_path[PATH_MAX];
    struct stat status;

    if (stat(path, &status) < 0 || !realpath(path, real_path))
        return false;
    size_t file_count = get_plan_info(plan).file_count;

    for (size_t file = 0; file < file_count; file++) {
        struct sm_file_info info = get_file_info(plan, file);
        const char *inner_path = sm_get_path_within(info.real_path, real_path);

        if (info.device == status.st_dev && info.inode == status.st_ino)
            return true;
        if (inner_path && strcmp(inner_path, info.relative_path) == 0 && strcmp(path, ".") != 0)
            return true;
    }
    return false;
}

const char *find_input_path(const sm_string_list *paths, const struct sm_plan *plan)
{
    for (size_t index = 0; index < paths->count; index++)
        if (is_input_path(paths->items[index], plan))
            return paths->items[index];
    return nullptr;
}

bool has_shard_argument(char *const *command)
{
    for (char *const *argument = command + 1; *argument; argument++) {
        const char *equals_sign = strrchr(*argument, '=');

        if (strstr(*argument, "mapreduce_map_input_start") ||
            is_word_in_list(equals_sign ? equals_sign + 1 : *argument, "{#} {##} {#key}"))
            return true;
    }
    return false;
}

/* True if `text`, which has `size` bytes, ends in `>` (not `>>`), or in an output option. */
static bool ends_with_output_marker(const char *text, size_t size)
{
    while (size > 0 && strchr(" =\"'", text[size - 1]))
        size--;
    if (size > 0 && text[size - 1] == '>')
        return size == 1 || text[size - 2] != '>';
    const char *space = memrchr(text, ' ', size);
    const char *option = space ? space + 1 : text;
    size_t dash_count = strspn(option, "-");

    return dash_count > 0 &&
           (strncmp(option + dash_count, "out", 3) == 0 ||
            (option + dash_count + 1 == text + size && strchr("oO", option[dash_count])));
}

bool is_output_argument(char *const *command, const char *path)
{
    for (char *const *argument = command + 1; *argument; argument++)
        for (const char *match = *argument; (match = strstr(match, path)); match++)
            if (match == *argument
                    ? ends_with_output_marker(argument[-1], strlen(argument[-1]))
                    : ends_with_output_marker(*argument, (size_t)(match - *argument)))
                return true;
    return false;
}
