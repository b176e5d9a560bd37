#include "output/snapshot.h"

#include "base/sorted_strings.h"
#include "common/file_util.h"

/* The done markers in split order, each followed by a NUL. */
#define MARKERS_NAME STATE_PREFIX "markers"

static int add_name(void *context, const char *name, struct sm_error *err)
{
    sm_string_list *names = context;
    const char *previous = names->count ? names->items[names->count - 1] : "";

    if (starts_with(name, STATE_PREFIX))
        return 0;
    for (const char *slash = name; (slash = strchr(slash, '/')); slash++) {
        size_t size = (size_t)(slash - name);

        if (strncmp(previous, name, size + 1) == 0)
            continue;
        if (sm_string_list_add(names, name, err) < 0)
            return -1;
        names->items[names->count - 1][size] = '\0';
    }
    return sm_string_list_add(names, name, err);
}

static int read_done_markers(struct directory *directory, const bool *flags, struct sm_error *err)
{
    struct storage *storage = directory->storage;
    sm_string_list *markers = &directory->cached_markers;
    int is_finished = storage->exists(storage, SUCCESS_NAME, err);

    if (is_finished < 0 ||
        (is_finished && storage_get_strings(storage, MARKERS_NAME, markers, err) < 0))
        return -1;
    return directory_read_entries(directory, DONE_MARKER_PREFIX, flags, markers, err);
}

int snapshot_load(struct directory *directory, const bool *flags, struct sm_error *err)
{
    struct storage *storage = directory->storage;

    if (!storage->is_remote)
        return 0;
    if ((directory->has_done_markers && read_done_markers(directory, flags, err) < 0) ||
        storage->list_all(storage, add_name, &directory->cached_names, err) < 0)
        return -1;
    sm_string_list_sort(&directory->cached_names);
    directory->has_snapshot = true;
    return 0;
}

void snapshot_free(struct directory *directory)
{
    sm_string_list_free(&directory->cached_markers);
    sm_string_list_free(&directory->cached_names);
}

int snapshot_save_markers(const struct directory *directory, struct sm_error *err)
{
    sm_string_list leading = {.items = directory->cached_markers.items};

    if (!directory->has_snapshot)
        return 0;
    while (leading.count < directory->info.split_total && leading.items[leading.count])
        leading.count++;
    return storage_put_strings(directory->storage, MARKERS_NAME, &leading, err);
}
