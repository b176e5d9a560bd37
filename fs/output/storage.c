#include "output/storage.h"

#include "base/parallel.h"
#include "base/sorted_strings.h"
#include "base/url.h"

struct removal {
    struct storage *storage;
    char *const *names;
};

struct storage *storage_open(const char *path, enum storage_mode mode, struct sm_error *err)
{
    enum sm_url_scheme scheme = sm_url_get_scheme(path);

    if (scheme != SM_URL_HTTP)
        return (scheme == SM_URL_S3 ? s3_storage_open : local_storage_open)(path, mode, err);
    sm_error_set(err, EINVAL, SM_REDACTED(path),
                 "an output directory is a path or s3://BUCKET/PREFIX/, not an HTTP URL");
    return nullptr;
}

void storage_close(struct storage *const *storage)
{
    if (*storage)
        (*storage)->close(*storage);
}

int storage_get_text(struct storage *storage, const char *name, char **text, struct sm_error *err)
{
    struct sm_buffer content = {};
    int is_found = storage->get(storage, name, &content, err);

    if (is_found <= 0)
        sm_buffer_free(&content);
    *text = is_found > 0 ? content.data : nullptr;
    return MIN(is_found, 0);
}

int storage_get_strings(struct storage *storage, const char *name, sm_string_list *strings,
                        struct sm_error *err)
{
    SM_AUTO_FREE struct sm_buffer content = {};
    int is_found = storage->get(storage, name, &content, err);

    for (size_t offset = 0; is_found > 0 && offset < content.size;
         offset += strlen(content.data + offset) + 1)
        if (sm_string_list_add(strings, content.data + offset, err) < 0)
            return -1;
    return is_found;
}

int storage_put_strings(struct storage *storage, const char *name, const sm_string_list *strings,
                        struct sm_error *err)
{
    SM_AUTO_FREE struct sm_buffer content = {};

    for (size_t index = 0; index < strings->count; index++)
        sm_buffer_add(&content, strings->items[index], strlen(strings->items[index]) + 1);
    if (sm_buffer_check(&content, err) < 0)
        return -1;
    return storage->put(storage, name, sm_buffer_get_bytes(&content), PART_PREFIX, err);
}

static int remove_leaf(void *context, size_t index, struct sm_error *err)
{
    const struct removal *removal = context;

    return removal->storage->remove_leaf(removal->storage, removal->names[index], err);
}

int storage_remove_leaves(struct storage *storage, const sm_string_list *names,
                          struct sm_error *err)
{
    return sm_parallel_for(storage->request_concurrency, names->count, remove_leaf,
                           &(struct removal){storage, names->items}, err);
}

static int append_name(void *names, const char *name, struct sm_error *err)
{
    return sm_string_list_add(names, name, err);
}

int storage_list_leaves(struct storage *storage, sm_string_list *leaves, struct sm_error *err)
{
    int result = storage->list_all(storage, append_name, leaves, err);

    sm_string_list_sort(leaves);
    return result;
}

int storage_list_names(struct storage *storage, const char *prefix, sm_string_list *names,
                       struct sm_error *err)
{
    return storage->list(storage, prefix, append_name, names, err);
}
