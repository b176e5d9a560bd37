#include "listing/s3_objects.h"

#include "base/binary_search.h"
#include "base/url.h"
#include "listing/filter.h"
#include "listing/glob.h"
#include "listing/lakehouse.h"
#include "listing/zip_members.h"
#include "remote/s3_listing.h"
#include "remote_source/remote_file.h"

#include <fnmatch.h>

/* The state of listing one prefix. */
struct s3_scan {
    struct sm_listing *listing;
    const char *url;
    bool is_pattern;
    const char *member_pattern;
    SM_ARRAY(struct sm_remote_object *) objects; /* all under the prefix, sorted by URL */
    sm_string_list excluded;                     /* directories, each ending with a slash */
};

int sm_listing_entry_init_remote(struct sm_listing_entry *entry, struct sm_remote_object *object,
                                 struct sm_error *err)
{
    entry->ops = &sm_remote_file_ops;
    entry->state = object;
    entry->path = sm_copy_string(object->url, err);
    if (entry->path)
        entry->real_path =
            sm_copy_string(sm_url_redact(entry->path, strlen(object->url) + 1, object->url), err);
    return entry->real_path ? 0 : -1;
}

static int collect_object(void *context, const struct sm_s3_entry *entry, struct sm_error *err)
{
    struct s3_scan *scan = context;
    const char *bucket_end = strchrnul(scan->url + strlen("s3://"), '/');
    SM_AUTO_FREE struct sm_buffer url = {};

    sm_buffer_printf(&url, "%.*s/%s", (int)(bucket_end - scan->url), scan->url, entry->key);
    struct sm_remote_object *object =
        sm_buffer_check(&url, err) < 0
            ? nullptr
            : sm_block_cache_add_object(scan->listing->block_cache, url.data, entry->etag, nullptr,
                                        entry->size, entry->modified_time, err);
    return object ? SM_PUSH(scan->objects, err, object) : -1;
}

static int compare_urls(const void *a, const void *b)
{
    return strcmp((*(struct sm_remote_object *const *)a)->url,
                  (*(struct sm_remote_object *const *)b)->url);
}

static int collect_objects(struct s3_scan *scan, struct sm_error *err)
{
    SM_AUTO_FREE char *prefix =
        scan->is_pattern
            ? sm_copy_path_prefix(scan->url, strcspn(scan->url, SM_WILDCARDS "\\"), err)
            : sm_join_path(scan->url, "", err);
    struct sm_s3_listing request = {prefix, true, collect_object, scan,
                                    &scan->listing->runtime->cancelled};

    if (!prefix)
        return -1;
    if (!strchr(prefix + strlen("s3://"), '/'))
        return sm_fail_in(err, EINVAL, scan->url, "a bucket's name cannot have wildcards");
    if (sm_s3_list_objects(sm_block_cache_get_store(scan->listing->block_cache), &request, err) < 0)
        return -1;
    SM_SORT(scan->objects, compare_urls);
    return 0;
}

/* Whether an object's URL is `directory`, which ends with a slash, followed by `name`. */
static bool has_object(const struct s3_scan *scan, struct sm_bytes directory, const char *name)
{
    struct sm_remote_object *const *objects = scan->objects.items;

    SM_PARTITION_POINT(first, scan->objects.count,
                       strncmp(objects[i]->url, directory.data, directory.size) < 0)
    for (size_t i = first;
         i < scan->objects.count && strncmp(objects[i]->url, directory.data, directory.size) == 0;
         i++)
        if (strcmp(objects[i]->url + directory.size, name) == 0)
            return true;
    return false;
}

/* Returns the directory, with its slash, that `marker` follows in `url`; or no bytes. Returns each
 * directory once, as `previous_url` is the URL that precedes `url`. */
static struct sm_bytes find_marked_directory(const char *url, const char *previous_url,
                                             const char *marker)
{
    const char *match = strstr(url, marker);
    size_t size = match ? (size_t)(match - url) : 0;

    if (!match || strncmp(url, previous_url, size + strlen(marker)) == 0)
        return (struct sm_bytes){url, 0};
    return (struct sm_bytes){url, size + 1};
}

/* Asks the filter hook about a job's output directory. Other prefixes are not directories to it. */
static int check_output_directory(struct s3_scan *scan, struct sm_bytes directory,
                                  struct sm_error *err)
{
    const struct sm_hooks *hooks = &scan->listing->runtime->hooks;

    if (!hooks->filter || (scan->is_pattern && directory.size <= strcspn(scan->url, SM_WILDCARDS)))
        return 0;
    SM_AUTO_FREE char *path = sm_copy_path_prefix(directory.data, directory.size, err);
    if (!path)
        return -1;
    path[directory.size - 1] = '\0';
    bool is_accepted = hooks->filter(hooks->context, path, path, true);
    path[directory.size - 1] = '/';
    return is_accepted ? 0 : sm_string_list_add(&scan->excluded, path, err);
}

/* Applies the checks that depend on hidden objects. */
static int check_markers(struct s3_scan *scan, struct sm_error *err)
{
    for (size_t i = 0; i < scan->objects.count; i++) {
        const char *url = scan->objects.items[i]->url;
        const char *previous_url = i ? scan->objects.items[i - 1]->url : "";
        struct sm_bytes job = find_marked_directory(url, previous_url, "/_temporary/0/");
        struct sm_bytes output = find_marked_directory(url, previous_url, "/.splitmount/");

        scan->listing->has_table_log_name |= sm_find_table_format(url) != nullptr;
        if (job.size && scan->listing->rules->needs_commit && !has_object(scan, job, "_SUCCESS")) {
            SM_AUTO_FREE char *path = sm_copy_path_prefix(job.data, job.size, err);
            return path ? sm_fail_uncommitted(path, err) : -1;
        }
        if (output.size && check_output_directory(scan, output, err) < 0)
            return -1;
    }
    return 0;
}

static bool is_excluded(const struct s3_scan *scan, const char *url)
{
    for (size_t i = 0; i < scan->excluded.count; i++)
        if (strncmp(url, scan->excluded.items[i], strlen(scan->excluded.items[i])) == 0)
            return true;
    return false;
}

/* Returns the position in `url` after as many components as `pattern` has. */
static char *skip_components(char *url, const char *pattern)
{
    url = strchrnul(url, '/');
    for (const char *slash = strchr(pattern, '/'); slash && slash[1] && *url;
         slash = strchr(slash + 1, '/'))
        url = strchrnul(url + 1, '/');
    return url;
}

/* Filters and appends `entry`, which `pattern` matched. Returns 1, 0 if it is a zip without the
 * requested members, or -1. */
static int add_entry(const struct s3_scan *scan, struct sm_listing_entry *entry,
                     const char *pattern, struct sm_error *err)
{
    struct sm_listing *listing = scan->listing;
    const struct sm_hooks *hooks = &listing->runtime->hooks;
    char *root = skip_components(entry->path, pattern);
    size_t prefix_size = (size_t)(root - entry->path);
    const char *relative_path = *root ? root + 1 : entry->path;
    bool is_zip = listing->rules->zips == SM_ZIPS_AS_DIRECTORIES &&
                  sm_match_extension(sm_bytes_of(entry->path), SM_ZIP_EXTENSION);

    if (scan->member_pattern)
        return *root || sm_filter_apply_hidden(listing, basename(entry->path))
                   ? 0
                   : sm_list_members(
                         listing, entry,
                         (struct sm_member_filter){scan->member_pattern, prefix_size, false}, err);

    /* A MapFile is listed as its file "data", under the filters for its own name. */
    char *data = listing->rules->subdirectories == SM_SUBDIRECTORIES_MAP_FILE && *root
                     ? strchr(root + 1, '/')
                     : nullptr;
    if (data && strcmp(data, "/data") != 0)
        return 1;
    if (data)
        *data = '\0';
    int is_kept = sm_filter_apply_components(listing, entry->path, root, relative_path,
                                             scan->is_pattern, is_zip || data, err);
    if (data)
        *data = '/';
    if (is_kept <= 0)
        return is_kept < 0 ? -1 : 1;
    if (hooks->filter && !hooks->filter(hooks->context, entry->path, entry->real_path, false))
        return 1;
    if (!is_zip)
        return sm_filter_add(listing, entry, err) < 0 ? -1 : 1;
    struct sm_member_filter all = {"", prefix_size,
                                   sm_filter_is_included(listing->rules, relative_path, false)};
    return sm_list_members(listing, entry, all, err);
}

/* Returns the first of `patterns` that matches `url` or one of its directories, or null. */
static const char *find_pattern(const struct s3_scan *scan, const sm_string_list *patterns,
                                const char *url)
{
    int flags = FNM_PATHNAME | (scan->listing->rules->globs_hidden ? 0 : FNM_PERIOD);

    for (size_t i = 0; i < patterns->count; i++) {
        char *pattern = patterns->items[i];
        char *last = pattern + strlen(pattern) - 1;
        char last_byte = *last;

        /* A trailing slash matches only directories. */
        *last = last_byte == '/' ? '\0' : last_byte;
        bool is_match = fnmatch(pattern, url, flags | FNM_LEADING_DIR) == 0 &&
                        (last_byte != '/' || fnmatch(pattern, url, flags) != 0);
        *last = last_byte;
        if (is_match)
            return pattern;
    }
    return nullptr;
}

static int add_objects(const struct s3_scan *scan, struct sm_error *err)
{
    SM_CLEANUP(sm_string_list_free) sm_string_list patterns = {};
    bool has_match = false;
    int result = scan->is_pattern ? sm_expand_braces(scan->url, &patterns, err) : 0;

    for (size_t i = 0; result >= 0 && i < scan->objects.count; i++) {
        struct sm_remote_object *object = scan->objects.items[i];
        const char *pattern =
            scan->is_pattern ? find_pattern(scan, &patterns, object->url) : scan->url;
        SM_CLEANUP(sm_listing_entry_free) struct sm_listing_entry entry = {};

        if (!pattern || is_excluded(scan, object->url))
            continue;
        result = sm_listing_entry_init_remote(&entry, object, err) < 0
                     ? -1
                     : add_entry(scan, &entry, pattern, err);
        has_match |= result > 0;
    }
    return result < 0 ? -1 : has_match;
}

int sm_list_s3_objects(struct sm_listing *listing, const char *url, bool is_pattern,
                       const char *member_pattern, struct sm_error *err)
{
    struct s3_scan scan = {listing, url, is_pattern, member_pattern, .objects = {}};
    int result = collect_objects(&scan, err) < 0 || check_markers(&scan, err) < 0
                     ? -1
                     : add_objects(&scan, err);

    free((void *)scan.objects.items);
    sm_string_list_free(&scan.excluded);
    return result;
}
