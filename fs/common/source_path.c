#include "common/source_path.h"

#include "common/split_iterator.h"

size_t get_common_prefix_length(const struct sm_plan *plan)
{
    size_t file_count = get_plan_info(plan).file_count;
    const char *first = "";
    size_t common_length = file_count ? SIZE_MAX : 0;
    for (size_t file = 0; file < file_count; file++) {
        struct sm_file_info info = get_file_info(plan, file);
        first = file == 0 ? info.path : first;
        size_t length = strlen(info.path);
        size_t limit = MIN(common_length, length - MIN(length, strlen(info.relative_path)));
        common_length = 0;
        for (size_t i = 0; i < limit && info.path[i] == first[i]; i++)
            common_length = first[i] == '/' ? i + 1 : common_length;
    }
    /* Partition directories are data, so they stay. */
    while (common_length && sm_plan_has_directories(plan)) {
        const char *slash = memrchr(first, '/', common_length - 1);
        size_t start = slash ? (size_t)(slash + 1 - first) : 0;
        if (start + 1 < common_length && !memchr(first + start, '=', common_length - start))
            break;
        common_length = start;
    }
    return common_length;
}

void append_source_path(struct sm_buffer *out, const char *path)
{
    for (size_t size; path[size = strcspn(path, "/")]; path += size + 1)
        if (size > 2 || strspn(path, ".") < size)
            sm_buffer_add(out, path, size + 1);
    sm_buffer_add(out, path, strlen(path) + 1);
}
