/* Delta Lake, Iceberg and Hudi tables. Their logs say which data files are live; a directory
 * listing also has the files that were replaced, deleted or never committed. */
#include "listing/lakehouse.h"

#include "base/url.h"
#include "remote/s3_listing.h"
#include "remote_source/block_cache.h"

#include <dirent.h>
#include <fnmatch.h>
#include <limits.h>
#include <stdio.h>
#include <unistd.h>

static const char data_extensions[] = ".parquet .orc .avro .hfile";

static bool is_iceberg_metadata_name(const char *name)
{
    return fnmatch("v[0-9]*.metadata.json*", name, 0) == 0 ||
           fnmatch("[0-9][0-9][0-9][0-9][0-9]-*.metadata.json*", name, 0) == 0;
}

static bool has_log_file(const char *path, bool (*is_log_file)(const char *name))
{
    DIR *stream = opendir(path);
    bool is_found = false;

    if (!stream)
        return false;
    for (const struct dirent *entry; !is_found && (entry = readdir(stream));)
        is_found = is_log_file(entry->d_name);
    closedir(stream);
    return is_found;
}

static const struct table_format {
    const char *name;
    const char *log_directory;
    bool (*is_log_file)(const char *name); /* required in a directory with a common name; or null */
    const char *listing_command;           /* prints the paths of the live files, one a line */
    const char *row_deletes;               /* the feature that deletes rows within a live file */
} table_formats[] = {
    {"a Delta Lake", "_delta_log", nullptr,
     "python3 -c 'import sys, deltalake, urllib.parse as p; "
     "t = sys.argv[1]; [print(t + \"/\" + p.unquote(f)) for f in "
     "deltalake.DeltaTable(t).get_add_actions()[\"path\"].to_pylist()]' TABLE",
     "deletion vectors"},
    {"an Iceberg", "metadata", is_iceberg_metadata_name,
     "spark-sql -S -e 'SELECT file_path FROM TABLE.data_files' | sed -E 's,^file:/+,/,'",
     "delete files"},
    {"a Hudi", ".hoodie", nullptr,
     "spark-sql -S -e 'SELECT DISTINCT input_file_name() FROM TABLE' | sed -E 's,^file:/+,/,'",
     "merge-on-read log files"},
};

bool sm_is_table_log_name(const char *name)
{
    for (size_t i = 0; i < SM_COUNT(table_formats); i++)
        if (name[0] == table_formats[i].log_directory[0] &&
            strcmp(name, table_formats[i].log_directory) == 0)
            return true;
    return false;
}

static bool is_log_member(const struct table_format *format, const char *name)
{
    const char *match = strstr(name, format->log_directory);
    size_t size = strlen(format->log_directory);

    return match && (match == name || match[-1] == '/') && match[size] == '/' &&
           (!format->is_log_file || format->is_log_file(match + size + 1));
}

const char *sm_find_table_format(const char *path)
{
    for (size_t i = 0; i < SM_COUNT(table_formats); i++)
        if (is_log_member(&table_formats[i], path))
            return table_formats[i].name;
    return nullptr;
}

const char *sm_find_zipped_table(const struct sm_zip *zip)
{
    const char *format = nullptr;

    for (size_t member = 0; !format && member < zip->members.count; member++)
        format = sm_find_table_format(zip->members.items[member].name);
    return format;
}

int sm_listing_reject_zipped_table(const struct sm_listing *listing, const char *path,
                                   struct sm_error *err)
{
    if (!listing->zip_table_format || !sm_match_extension(sm_bytes_of(path), data_extensions))
        return 0;
    return sm_fail_in(err, EBADMSG, path,
                      "its zip holds %s table, whose directories also hold deleted rows; unpack "
                      "the zip to list the live files, then name them and give --live-files",
                      listing->zip_table_format);
}

struct log_search {
    const struct table_format *format;
    bool is_found;
};

static int find_log_object(void *context, const struct sm_s3_entry *entry, struct sm_error *)
{
    struct log_search *search = context;

    search->is_found =
        !search->format->is_log_file || search->format->is_log_file(basename(entry->key));
    return search->is_found;
}

/* Returns 1 if the directory `path` holds a log of `format`, 0 if it does not or cannot be listed,
 * or -1. */
static int has_log(const struct sm_listing *listing, const struct table_format *format,
                   const char *path, struct sm_error *err)
{
    struct log_search search = {format, false};
    struct sm_s3_listing request = {path, false, find_log_object, &search,
                                    &listing->runtime->cancelled};

    if (sm_url_get_scheme(path) != SM_URL_S3)
        return format->is_log_file ? has_log_file(path, format->is_log_file)
                                   : access(path, F_OK) == 0;
    if (sm_s3_list_objects(sm_block_cache_get_store(listing->block_cache), &request, err) < 0)
        return sm_is_unreadable(err->code) ? 0 : -1;
    return search.is_found;
}

/* Fails if the first `root_size` bytes of the file's real path are the root of a table. */
static int check_root(const struct sm_listing *listing, const struct sm_listing_entry *file,
                      size_t root_size, struct sm_error *err)
{
    for (size_t i = 0; i < SM_COUNT(table_formats); i++) {
        const struct table_format *format = &table_formats[i];
        char path[PATH_MAX];
        int size = snprintf(path, sizeof path, "%.*s/%s/", (int)root_size, file->real_path,
                            format->log_directory);

        /* The log's own files are read as they are. */
        if (size >= (int)sizeof path || strncmp(file->real_path, path, (size_t)size) == 0)
            continue;
        int is_table = has_log(listing, format, path, err);
        if (is_table < 0)
            return -1;
        if (!is_table)
            continue;
        path[MAX(root_size, 1)] = '\0';
        return sm_fail_in(
            err, EBADMSG, path,
            "is %s table, whose directories also hold deleted rows. Name its live files, and give "
            "--live-files. In bash, with the table in place of TABLE:\n  mapfile -t files < <(%s)\n"
            "  splitmount plan --live-files \"${files[@]}\"\n"
            "If the table has %s, export it to plain Parquet instead",
            format->name, format->listing_command, format->row_deletes);
    }
    return 0;
}

/* Checks each ancestor of `file` that is not also one of `checked_path`. */
static int check_ancestors(const struct sm_listing *listing, const struct sm_listing_entry *file,
                           const char *checked_path, struct sm_error *err)
{
    const char *path = file->real_path;
    enum sm_url_scheme scheme = sm_url_get_scheme(path);
    size_t common_size = 0;
    /* Listing a prefix has shown every key below it. */
    size_t end = scheme == SM_URL_S3 && !listing->has_table_log_name ? file->input_size : SIZE_MAX;

    if (scheme == SM_URL_HTTP)
        return 0;
    while (path[common_size] && path[common_size] == checked_path[common_size])
        common_size++;
    if (scheme == SM_URL_S3)
        common_size = MAX(common_size, strlen("s3://"));
    for (const char *slash = path + common_size;
         (slash = strchr(slash, '/')) && (size_t)(slash - path) < end; slash++)
        if (check_root(listing, file, (size_t)(slash - path), err) < 0)
            return -1;
    return 0;
}

int sm_listing_reject_lakehouse_tables(const struct sm_listing *listing, struct sm_error *err)
{
    const char *checked_path = "";

    if (listing->rules->live_files || (listing->named_file_count == 1 && listing->input_count == 1))
        return 0;
    for (size_t i = 0; i < listing->files.count; i++) {
        const struct sm_listing_entry *file = &listing->files.items[i];

        if (!sm_match_extension(sm_bytes_of(file->real_path), data_extensions))
            continue;
        if (check_ancestors(listing, file, checked_path, err) < 0)
            return -1;
        /* The traversal of a single input directory has seen every name below it. */
        if (!listing->may_repeat && !listing->has_table_log_name)
            break;
        checked_path = file->real_path;
    }
    return 0;
}
