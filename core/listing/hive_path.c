#include "listing/hive_path.h"

bool sm_is_partition_name(struct sm_bytes component)
{
    return component.size && !strchr(".=", component.data[0]) &&
           memchr(component.data, '=', component.size);
}

bool sm_is_partition_path(const char *path)
{
    for (size_t size;; path += size + 1) {
        size = strcspn(path, "/");
        if (!sm_is_partition_name((struct sm_bytes){path, size}))
            return false;
        if (!path[size])
            return true;
    }
}

bool sm_strip_partition_name(char *path)
{
    char *slash = strrchr(path, '/');

    if (!sm_is_partition_name(sm_bytes_of(slash + 1)))
        return false;
    slash[slash == path] = '\0';
    return true;
}

static void prepend_component(struct sm_buffer *path, struct sm_bytes component)
{
    size_t extra_size = component.size + (path->size > 0);

    if (!sm_buffer_reserve(path, extra_size))
        return;
    memmove(path->data + extra_size, path->data, path->size);
    path->data[extra_size - 1] = '/';
    memcpy(path->data, component.data, component.size);
    path->size += extra_size;
}

void sm_extract_partition(struct sm_bytes directory, size_t root_size, struct sm_buffer *out)
{
    size_t skip_count = 0; /* of the components that a later ".." cancels */

    out->size = 0;
    for (size_t end = directory.size; end > 0;) {
        const char *slash = memrchr(directory.data, '/', end);
        size_t start = slash ? (size_t)(slash + 1 - directory.data) : 0;
        struct sm_bytes component = {directory.data + start, end - start};

        end = start - (start > 0);
        if (!component.size || sm_bytes_equal(component, sm_bytes_of(".")))
            continue;
        if (sm_bytes_equal(component, sm_bytes_of("..")))
            skip_count++;
        else if (skip_count)
            skip_count--;
        else if (sm_is_partition_name(component))
            prepend_component(out, component);
        else if (start < root_size)
            break;
    }
}
