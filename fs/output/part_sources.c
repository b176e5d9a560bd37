#include "output/part_sources.h"

#include "base/decimal.h"
#include "common/source_path.h"

/* Spark and pyarrow skip a name that starts with . or _, but not the partition _NAME=VALUE. */
static void append_visible_path(struct sm_buffer *out, const char *path)
{
    for (size_t size; *path; path += size) {
        size = strcspn(path, "/");
        bool is_partition = path[size] && memchr(path, '=', size);
        bool is_hidden = *path == '.' || (*path == '_' && !is_partition);

        size += path[size] == '/';
        if (is_hidden)
            sm_buffer_printf(out, "%%%02X", *path);
        sm_buffer_printf(out, "%.*s", (int)size - is_hidden, path + is_hidden);
    }
}

static const char *keep_string(struct part_sources *sources, const struct sm_buffer *text,
                               struct sm_error *err)
{
    if (sm_buffer_check(text, err) < 0 ||
        sm_string_list_add(&sources->strings, text->data, err) < 0)
        return nullptr;
    return sources->strings.items[sources->strings.count - 1];
}

static int name_source(struct part_sources *sources, const struct split *split,
                       size_t common_length, struct part_source *source, struct sm_error *err)
{
    const char *partition = sm_split_get_directory(split->plan, split->position);
    SM_AUTO_FREE struct sm_buffer path = {};
    SM_AUTO_FREE struct sm_buffer stem = {};

    append_source_path(&path, get_file_info(split->plan, source->file).path + common_length);
    if (!(source->path = keep_string(sources, &path, err)))
        return -1;
    if (get_plan_info(split->plan).paired && split->info.name && *split->info.name) {
        path.size = (size_t)(basename(path.data) - path.data);
        sm_buffer_printf(&path, "%s", split->info.name);
    }
    /* The listed path lacks the partition if the input is named from inside it. */
    if (*partition && !strchr(source->path, '='))
        sm_buffer_printf(&stem, "%s/", partition);
    if (sm_buffer_check(&path, err) < 0)
        return -1;
    append_visible_path(&stem, path.data);
    source->stem = keep_string(sources, &stem, err);
    return source->stem ? 0 : -1;
}

int part_sources_init(struct part_sources *sources, struct sm_plan *plan, struct sm_error *err)
{
    size_t common_length = get_common_prefix_length(plan);
    size_t count = get_plan_info(plan).split_count;
    struct part_source *items = sources->items = sm_new(count + 1, sizeof *items, err);

    if (!items)
        return -1;
    for (size_t position = 0; position < count; position++) {
        struct split split = get_split(plan, position);
        struct part_source *source = &items[position];

        source->file = get_piece_info(&split, 0).file;
        if (position && source[-1].file == source->file)
            *source = source[-1];
        else if (name_source(sources, &split, common_length, source, err) < 0)
            return -1;
        if (position && strcmp(source[-1].stem, source->stem) == 0)
            source->number = source[-1].number + 1;
    }
    for (size_t position = count; position--;)
        items[position].index_width = items[position + 1].number
                                          ? items[position + 1].index_width
                                          : sm_get_index_width(items[position].number + 1);
    return 0;
}

void part_sources_free(struct part_sources *sources)
{
    free(sources->items);
    sm_string_list_free(&sources->strings);
}
