#include "listing/listing.h"

#include "base/io.h"
#include "base/path.h"
#include "listing/filter.h"
#include "listing/glob.h"
#include "listing/hive_path.h"
#include "listing/lakehouse.h"
#include "listing/zip_members.h"

#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

/* A directory being listed. */
struct directory {
    const struct directory *parent;
    struct sm_listing_entry entry;
    size_t prefix_size;    /* of the input's path, which is not matched against patterns */
    const char *real_root; /* of the input */
    dev_t device;
    ino_t inode;
};

static int record_unreadable_errno(struct sm_listing *listing, const char *path, const char *action,
                                   struct sm_error *err)
{
    (void)sm_fail_errno(err, path, action);
    return sm_filter_record_unreadable(listing, err);
}

static bool is_accepted_by_hook(const struct sm_listing *listing,
                                const struct sm_listing_entry *entry, bool is_directory)
{
    const struct sm_hooks *hooks = &listing->runtime->hooks;

    return !hooks->filter ||
           hooks->filter(hooks->context, entry->path, entry->real_path, is_directory);
}

/* Sets names->real_path. Returns the DT_ file type, or -1 with errno set. */
static int resolve_entry(struct sm_listing_entry *entry)
{
    struct stat status;

    free(entry->real_path);
    entry->real_path = realpath(entry->path, nullptr);
    if (!entry->real_path || stat(entry->real_path, &status) < 0)
        return -1;
    return (int)IFTODT(status.st_mode);
}

static int list_directory(struct sm_listing *listing, struct directory *directory,
                          struct sm_error *err);

static int add_subdirectory(struct sm_listing *listing, const struct directory *parent,
                            const struct sm_listing_entry *entry, struct sm_error *err)
{
    struct directory directory = {parent, *entry, parent->prefix_size, parent->real_root, 0, 0};
    SM_CLEANUP(sm_listing_entry_free) struct sm_listing_entry data = {};

    if (listing->rules->subdirectories != SM_SUBDIRECTORIES_MAP_FILE) {
        int descends = sm_filter_check_subdirectory(listing, entry->path, err);
        return descends > 0 ? list_directory(listing, &directory, err) : descends;
    }
    data.path = sm_join_path(entry->path, "data", err);
    data.real_path = sm_join_path(entry->real_path, "data", err);
    return data.path && data.real_path ? sm_filter_add(listing, &data, err) : -1;
}

static bool is_zip(const struct sm_listing *listing, const char *path, int type)
{
    return type == DT_REG && listing->rules->zips == SM_ZIPS_AS_DIRECTORIES &&
           sm_match_extension(sm_bytes_of(path), SM_ZIP_EXTENSION);
}

/* `relative_path` is matched against patterns. It is null if the zip is itself an input. */
static int add_zip(struct sm_listing *listing, struct sm_listing_entry *entry,
                   const char *relative_path, size_t prefix_size, struct sm_error *err)
{
    struct sm_member_filter all = {"", prefix_size,
                                   relative_path &&
                                       sm_filter_is_included(listing->rules, relative_path, false)};

    return sm_list_members(listing, entry, all, err) < 0 ? -1 : 0;
}

static int add_entry(struct sm_listing *listing, const struct directory *directory,
                     struct sm_listing_entry *entry, int type, struct sm_error *err)
{
    const struct sm_listing_rules *rules = listing->rules;
    const char *relative_path = entry->path + directory->prefix_size;

    relative_path += relative_path[0] == '/';
    if (type == DT_LNK || type == DT_UNKNOWN)
        type = resolve_entry(entry);
    if (type < 0) {
        int code = errno;
        /* Hadoop drops dangling links. */
        if (!sm_filter_is_included(rules, relative_path, false) ||
            (rules->drops_dangling && code == ENOENT))
            return 0;
        errno = code;
        return record_unreadable_errno(listing, entry->path, "follow the link", err);
    }
    bool is_expanded_zip = is_zip(listing, entry->path, type);
    if (!sm_filter_apply_patterns(listing, relative_path, type == DT_DIR || is_expanded_zip) ||
        !is_accepted_by_hook(listing, entry, type == DT_DIR))
        return 0;
    if (rules->confine && !sm_get_path_within(entry->real_path, directory->real_root)) {
        (void)sm_fail_in(err, EACCES, entry->path, "the link leads out of the input");
        return sm_filter_record_unreadable(listing, err);
    }
    if (type == DT_DIR)
        return add_subdirectory(listing, directory, entry, err);
    if (is_expanded_zip)
        return add_zip(listing, entry, relative_path, directory->prefix_size, err);
    if (type == DT_REG)
        return sm_filter_add(listing, entry, err);
    sm_notice(listing->runtime, "%s: skipped, as it is not a regular file",
              SM_ESCAPED(entry->path));
    return 0;
}

/* Hadoop and Spark tasks write under _temporary/ATTEMPT. The job commit removes that directory and
 * writes _SUCCESS. */
static bool is_uncommitted(const char *directory)
{
    SM_AUTO_CLOSE int fd = open(directory, O_PATH | O_DIRECTORY | O_CLOEXEC);

    return fd >= 0 && faccessat(fd, "_temporary/0", F_OK, 0) == 0 &&
           faccessat(fd, "_SUCCESS", F_OK, 0) < 0;
}

/* Checks `directory` and, if it is a partition directory, those above it up to the table's root. */
static int check_table_committed(const struct sm_listing_rules *rules, const char *directory,
                                 struct sm_error *err)
{
    char path[PATH_MAX];

    if (!rules->needs_table_commit || !realpath(directory, path))
        return 0;
    do {
        if (is_uncommitted(path))
            return sm_fail_uncommitted(path, err);
    } while (sm_strip_partition_name(path));
    return 0;
}

static int add_child(struct sm_listing *listing, const struct directory *directory,
                     const struct dirent *child, struct sm_error *err)
{
    SM_CLEANUP(sm_listing_entry_free) struct sm_listing_entry entry = {};

    if (listing->rules->needs_commit && strcmp(child->d_name, "_temporary") == 0 &&
        is_uncommitted(directory->entry.real_path))
        return sm_fail_uncommitted(directory->entry.path, err);
    listing->has_table_log_name |= sm_is_table_log_name(child->d_name);
    if (sm_is_dot_entry(child->d_name) || sm_filter_apply_hidden(listing, child->d_name))
        return 0;
    entry.path = sm_join_path(directory->entry.path, child->d_name, err);
    entry.real_path = sm_join_path(directory->entry.real_path, child->d_name, err);
    return entry.path && entry.real_path ? add_entry(listing, directory, &entry, child->d_type, err)
                                         : -1;
}

static int compare_names(const struct dirent **a, const struct dirent **b)
{
    return strcmp((*a)->d_name, (*b)->d_name);
}

/* Children are added by name, so that their paths are allocated in about their final order. In
 * directory order, each later pass over the listing would miss the CPU cache for every path. */
static int add_children(struct sm_listing *listing, const struct directory *directory,
                        struct sm_error *err)
{
    struct dirent **children = nullptr;
    int count = scandir(directory->entry.real_path, &children, nullptr, compare_names);
    int result =
        count < 0 ? record_unreadable_errno(listing, directory->entry.path, "list", err) : 0;

    for (int i = 0; result >= 0 && i < count; i++)
        result = add_child(listing, directory, children[i], err);
    for (int i = 0; i < count; i++)
        free(children[i]);
    free((void *)children);
    return MIN(result, 0);
}

static int list_directory(struct sm_listing *listing, struct directory *directory,
                          struct sm_error *err)
{
    const char *path = directory->entry.path;
    struct stat status;

    if (stat(directory->entry.real_path, &status) < 0)
        return record_unreadable_errno(listing, path, "list", err);
    directory->device = status.st_dev;
    directory->inode = status.st_ino;
    for (const struct directory *ancestor = directory->parent; ancestor;
         ancestor = ancestor->parent) {
        if (ancestor->device == status.st_dev && ancestor->inode == status.st_ino) {
            (void)sm_fail_in(err, ELOOP, path, "the link makes a loop");
            return sm_filter_record_unreadable(listing, err);
        }
    }
    return add_children(listing, directory, err);
}

static int add_resolved(struct sm_listing *listing, struct sm_listing_entry *entry, int type,
                        bool is_explicit, struct sm_error *err)
{
    bool is_expanded_zip = is_zip(listing, entry->path, type);

    if (!is_explicit &&
        (!sm_filter_apply_patterns(listing, entry->path, type == DT_DIR || is_expanded_zip) ||
         !is_accepted_by_hook(listing, entry, type == DT_DIR)))
        return 0;
    if (is_expanded_zip)
        return add_zip(listing, entry, is_explicit ? nullptr : entry->path, strlen(entry->path),
                       err);
    if (type == DT_REG) {
        listing->named_file_count += is_explicit;
        return sm_filter_add(listing, entry, err);
    }
    if (type == DT_DIR) {
        struct directory root = {nullptr, *entry, strlen(entry->path), entry->real_path, 0, 0};
        if (is_explicit && strchr(entry->real_path, '=') &&
            check_table_committed(listing->rules, entry->path, err) < 0)
            return -1;
        return list_directory(listing, &root, err);
    }
    if (is_explicit)
        return sm_fail_in(err, ESPIPE, entry->path,
                          "not a regular file, a directory or a pipe; to read it in order, "
                          "redirect standard input from it and give '-' as the input");
    sm_notice(listing->runtime, "%s: skipped, as it is not a regular file",
              SM_ESCAPED(entry->path));
    return 0;
}

static bool is_glob(const char *input)
{
    struct stat status;

    return strpbrk(input, SM_WILDCARDS) && lstat(input, &status) < 0;
}

/* Adds `path`, which is an input if `is_explicit` and otherwise a glob match. Returns 1, 0 if it is
 * a skipped dangling link, or -1. */
static int add_root(struct sm_listing *listing, const char *path, bool is_explicit,
                    struct sm_error *err)
{
    SM_CLEANUP(sm_listing_entry_free)
    struct sm_listing_entry entry = {.path = sm_copy_string(path, err)};

    if (!entry.path)
        return -1;
    int type = resolve_entry(&entry);
    if (type >= 0)
        return add_resolved(listing, &entry, type, is_explicit, err) < 0 ? -1 : 1;
    if (is_explicit && errno == ENOTDIR && listing->rules->zips != SM_ZIPS_AS_FILES &&
        strcasestr(path, SM_ZIP_EXTENSION "/"))
        return sm_fail_in(err, ENOENT, path, "the zip has no such member");
    if (is_explicit)
        return sm_fail_errno(err, path, "open");
    if (listing->rules->drops_dangling && errno == ENOENT)
        return 0;
    return record_unreadable_errno(listing, path, "follow the link", err) < 0 ? -1 : 1;
}

/* Adds the members that match `pattern` in the zip at `path`. Returns 1, 0 if none does, or -1. */
static int add_from_zip(struct sm_listing *listing, const char *path, const char *pattern,
                        struct sm_error *err)
{
    SM_CLEANUP(sm_listing_entry_free)
    struct sm_listing_entry entry = {.path = sm_copy_string(path, err)};
    int result = entry.path ? 0 : -1;

    if (entry.path && resolve_entry(&entry) == DT_REG)
        result = sm_list_members(listing, &entry,
                                 (struct sm_member_filter){pattern, strlen(path), false}, err);
    return result;
}

/* As add_from_zip, for `zip_path` or, if it is a glob, for each zip that it matches. */
static int add_from_zips(struct sm_listing *listing, const char *zip_path, const char *pattern,
                         struct sm_error *err)
{
    SM_CLEANUP(sm_string_list_free) sm_string_list paths = {};
    bool has_match = false;

    if (!is_glob(zip_path))
        return add_from_zip(listing, zip_path, pattern, err);
    int result = sm_glob(zip_path, listing->rules->hidden, &paths, err);
    for (size_t i = 0; result >= 0 && i < paths.count; i++) {
        if (sm_filter_apply_hidden(listing, basename(paths.items[i])))
            continue;
        result = add_from_zip(listing, paths.items[i], pattern, err);
        has_match |= result > 0;
    }
    return result < 0 ? -1 : has_match;
}

/* Adds an input such as a.zip/2026/sales.csv. Returns 1, 0 if it names no member, or -1. */
static int add_member_path(struct sm_listing *listing, const char *input, struct sm_error *err)
{
    const char *slash = input;
    int result = 0;

    while (result == 0 && listing->rules->zips != SM_ZIPS_AS_FILES &&
           (slash = strcasestr(slash, SM_ZIP_EXTENSION "/"))) {
        slash += strlen(SM_ZIP_EXTENSION);
        SM_AUTO_FREE char *zip_path = sm_copy_path_prefix(input, (size_t)(slash - input), err);
        SM_AUTO_FREE char *pattern = sm_zip_sanitize_name(slash, false, "", err);
        result = zip_path && pattern ? add_from_zips(listing, zip_path, pattern, err) : -1;
    }
    return result;
}

static int add_glob(struct sm_listing *listing, const char *pattern, bool has_match,
                    struct sm_error *err)
{
    const struct sm_listing_rules *rules = listing->rules;
    SM_CLEANUP(sm_string_list_free) sm_string_list paths = {};
    const char *slash = memrchr(pattern, '/', strcspn(pattern, SM_WILDCARDS));
    char directory[PATH_MAX] = ".";

    if (slash)
        (void)snprintf(directory, sizeof directory, "%.*s/", (int)(slash - pattern), pattern);
    if (check_table_committed(rules, directory, err) < 0)
        return -1;
    int result = sm_glob(pattern, rules->globs_hidden, &paths, err);

    for (size_t i = 0; result >= 0 && i < paths.count; i++) {
        if (sm_filter_apply_hidden(listing, basename(paths.items[i])))
            continue;
        result = add_root(listing, paths.items[i], false, err);
        has_match |= result > 0;
    }
    if (result >= 0 && !has_match)
        return sm_fail_in(err, ENOENT, pattern, "no such file, and as a pattern it matches none");
    return result;
}

static int compare_paths(const void *a, const void *b)
{
    return strcmp(((const struct sm_listing_entry *)a)->path,
                  ((const struct sm_listing_entry *)b)->path);
}

/* Returns the length of the directory prefix of `path` that `input` specifies literally. For a
 * glob, it ends at the last slash before the first wildcard. */
static size_t get_input_prefix_size(const char *input, bool is_pattern, const char *path)
{
    size_t size = is_pattern ? strcspn(input, SM_WILDCARDS "\\") : strlen(input);

    size = strnlen(path, size);
    if (path[size] == '/')
        return size + 1;
    while (size && path[size - 1] != '/')
        size--;
    return size;
}

void sm_listing_finish_input(struct sm_listing *listing, size_t first, const char *input,
                             bool is_pattern)
{
    if (listing->files.count > first)
        qsort(listing->files.items + first, listing->files.count - first,
              sizeof(struct sm_listing_entry), compare_paths);
    for (size_t i = first; i < listing->files.count; i++) {
        struct sm_listing_entry *file = &listing->files.items[i];
        file->input = listing->input_count;
        file->input_size = get_input_prefix_size(input, is_pattern, file->path);
    }
    listing->may_repeat |= listing->input_count++ > 0 || is_pattern;
}

int sm_listing_add(struct sm_listing *listing, const char *input, struct sm_error *err)
{
    size_t first = listing->files.count;
    bool is_pattern = is_glob(input);
    int found = add_member_path(listing, input, err);

    if (found >= 0 && is_pattern)
        found = add_glob(listing, input, found, err);
    else if (found == 0)
        found = add_root(listing, input, true, err);
    if (found < 0)
        return -1;
    sm_listing_finish_input(listing, first, input, is_pattern);
    return 0;
}

int sm_listing_add_file(struct sm_listing *listing, struct sm_listing_entry *entry,
                        bool has_zip_magic, struct sm_error *err)
{
    size_t first = listing->files.count;
    const char *path = entry->path; /* stays valid if the listing takes `entry` */
    int result = -1;

    if (path && entry->real_path)
        result = has_zip_magic && listing->rules->zips == SM_ZIPS_AS_DIRECTORIES
                     ? add_zip(listing, entry, nullptr, strlen(path), err)
                     : add_resolved(listing, entry, DT_REG, true, err);
    if (result == 0)
        sm_listing_finish_input(listing, first, path, false);
    sm_listing_entry_free(entry);
    return result;
}

void sm_listing_free(struct sm_listing *listing)
{
    for (size_t i = 0; i < listing->files.count; i++)
        sm_listing_entry_free(&listing->files.items[i]);
    free(listing->files.items);
    sm_string_list_free(&listing->unreadable);
    sm_zip_close(&listing->zip);
}
