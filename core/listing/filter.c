#include "listing/filter.h"

#include "cache/file_names.h"
#include "listing/hive_path.h"
#include "listing/sidecars.h"
#include "source/local_file.h"

#include <fnmatch.h>

char *sm_join_path(const char *directory, const char *name, struct sm_error *err)
{
    size_t size = strlen(directory);
    char *path = sm_new(size + strlen(name) + 2, 1, err);

    if (path) {
        char *end = stpcpy(path, directory);
        if (size && end[-1] != '/')
            *end++ = '/';
        stpcpy(end, name);
    }
    return path;
}

char *sm_copy_path_prefix(const char *path, size_t size, struct sm_error *err)
{
    char *prefix = sm_new(size + 1, 1, err);

    return prefix ? memcpy(prefix, path, size) : nullptr;
}

void sm_listing_entry_free(struct sm_listing_entry *entry)
{
    sm_source_free(&(struct sm_source){.ops = entry->ops,
                                       .state = entry->state,
                                       .path = entry->path,
                                       .real_path = entry->real_path});
    sm_zip_source_free(entry->member);
    *entry = (struct sm_listing_entry){};
}

void sm_listing_entry_to_source(struct sm_listing_entry *entry, struct sm_source *source)
{
    source->path = entry->path;
    source->real_path = entry->real_path;
    source->ops = entry->ops ? entry->ops : &sm_local_file_ops;
    source->state = entry->state;
    if (entry->member)
        sm_source_set_zip_member(source, entry->member);
    *entry = (struct sm_listing_entry){};
}

bool sm_is_unreadable(int code)
{
    return code == EACCES || code == EPERM || code == ENOENT || code == ENOTDIR || code == ELOOP ||
           code == ENAMETOOLONG || code == ENOTCONN || code == SM_UNSUPPORTED;
}

int sm_filter_record_unreadable(struct sm_listing *listing, struct sm_error *err)
{
    return sm_is_unreadable(err->code) ? sm_string_list_add(&listing->unreadable, err->message, err)
                                       : -1;
}

/* A pattern with a slash is matched against the path within the input; others, against the name. */
static bool is_matched(const sm_string_list *patterns, const char *relative_path)
{
    for (size_t i = 0; i < patterns->count; i++) {
        const char *pattern = patterns->items[i];
        if (fnmatch(pattern, strchr(pattern, '/') ? relative_path : basename(relative_path), 0) ==
            0)
            return true;
    }
    return false;
}

bool sm_filter_is_included(const struct sm_listing_rules *rules, const char *relative_path,
                           bool is_directory)
{
    return !is_matched(&rules->exclude, relative_path) &&
           (is_directory || !rules->include.count || is_matched(&rules->include, relative_path));
}

bool sm_filter_apply_patterns(struct sm_listing *listing, const char *relative_path,
                              bool is_directory)
{
    bool passes = sm_filter_is_included(listing->rules, relative_path, is_directory);

    listing->filtered_count += !passes;
    return passes;
}

bool sm_filter_apply_hidden(struct sm_listing *listing, const char *name)
{
    /* The cache or scratch directory may be inside the input. */
    if (sm_is_cache_file_name(name))
        return true;
    if (listing->rules->hidden || (name[0] != '.' && name[0] != '_') ||
        (listing->rules->keeps_partitions && sm_is_partition_name(sm_bytes_of(name))))
        return false;
    listing->hidden_count +=
        !sm_is_marker(name) && sm_filter_is_included(listing->rules, name, false);
    return true;
}

int sm_filter_check_subdirectory(const struct sm_listing *listing, const char *path,
                                 struct sm_error *err)
{
    if (listing->rules->subdirectories == SM_SUBDIRECTORIES_REFUSE)
        return sm_fail_in(err, EISDIR, path,
                          "a subdirectory of the input; say what to do with it with "
                          "--subdirectories descend or --subdirectories skip");
    return listing->rules->subdirectories == SM_SUBDIRECTORIES_DESCEND;
}

int sm_filter_apply_components(struct sm_listing *listing, char *path, char *root,
                               const char *relative_path, bool is_glob_match, bool is_directory,
                               struct sm_error *err)
{
    int result = 1;

    if (is_glob_match) {
        char next = *root;
        *root = '\0';
        result = !sm_filter_apply_hidden(listing, basename(path)) &&
                 sm_filter_apply_patterns(listing, path, next || is_directory);
        *root = next;
    }
    for (char *component = root; result > 0 && *component;) {
        char *name = component + 1;
        component = strchrnul(name, '/');
        char next = *component;
        *component = '\0';
        result = !sm_filter_apply_hidden(listing, name) &&
                 sm_filter_apply_patterns(listing, relative_path, next || is_directory);
        if (result && next)
            result = sm_filter_check_subdirectory(listing, path, err);
        *component = next;
    }
    return result;
}

int sm_fail_uncommitted(const char *path, struct sm_error *err)
{
    return sm_fail_in(err, EBADMSG, path,
                      "is the output of a job that has not finished, as it has _temporary "
                      "and no _SUCCESS; --growing reads the files that are there");
}

int sm_filter_add(struct sm_listing *listing, struct sm_listing_entry *entry, struct sm_error *err)
{
    if (SM_PUSH(listing->files, err, *entry) < 0)
        return -1;
    *entry = (struct sm_listing_entry){};
    return 0;
}
