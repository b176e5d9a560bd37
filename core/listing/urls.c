#include "listing/urls.h"

#include "base/url.h"
#include "listing/filter.h"
#include "listing/glob.h"
#include "listing/s3_objects.h"
#include "listing/zip_members.h"
#include "remote_source/download_pipe.h"
#include "remote_source/remote_file.h"

/* Fills `entry` with the object at `url`. Returns 1, 0 if it must be read as a pipe, or -1. */
static int probe_entry(struct sm_listing *listing, const char *url, struct sm_listing_entry *entry,
                       struct sm_error *err)
{
    struct sm_remote_object *object = nullptr;

    if (sm_remote_object_probe(listing->block_cache, url, &listing->runtime->cancelled, &object,
                               err) < 0)
        return -1;
    if (!object)
        return 0;
    return sm_listing_entry_init_remote(entry, object, err) < 0 ? -1 : 1;
}

/* Adds the members that match `pattern` in the zip at `url`. Returns 1, 0 if none does, or -1. */
static int add_from_zip(struct sm_listing *listing, const char *url, const char *pattern,
                        struct sm_error *err)
{
    SM_CLEANUP(sm_listing_entry_free) struct sm_listing_entry entry = {};

    if (sm_url_get_scheme(url) == SM_URL_S3 && strpbrk(url, SM_WILDCARDS))
        return sm_list_s3_objects(listing, url, true, pattern, err);
    int result = probe_entry(listing, url, &entry, err);
    if (result <= 0)
        return result < 0 && err->code != ENOENT ? -1 : 0;
    return sm_list_members(listing, &entry,
                           (struct sm_member_filter){pattern, strlen(entry.path), false}, err);
}

/* Adds an input such as s3://lake/a.zip/sales.csv. Returns 1, 0 if it names no member, or -1. */
static int add_member_url(struct sm_listing *listing, const char *url, struct sm_error *err)
{
    const char *query = url + strcspn(url, sm_url_get_scheme(url) == SM_URL_HTTP ? "?#" : "");
    const char *slash = strchrnul(strstr(url, "://") + strlen("://"), '/');
    int result = 0;

    while (result == 0 && listing->rules->zips != SM_ZIPS_AS_FILES &&
           (slash = strcasestr(slash, SM_ZIP_EXTENSION "/")) && slash < query) {
        SM_AUTO_FREE struct sm_buffer zip_url = {};

        slash += strlen(SM_ZIP_EXTENSION);
        sm_buffer_printf(&zip_url, "%.*s%s", (int)(slash - url), url, query);
        SM_AUTO_FREE char *name = sm_copy_path_prefix(slash, (size_t)(query - slash), err);
        SM_AUTO_FREE char *pattern = name ? sm_zip_sanitize_name(name, false, "", err) : nullptr;
        result = pattern && !zip_url.failed ? add_from_zip(listing, zip_url.data, pattern, err)
                                            : sm_fail_memory(err);
    }
    return result;
}

static int add_object(struct sm_listing *listing, const char *url, struct sm_pipe **download,
                      struct sm_error *err)
{
    struct sm_listing_entry entry = {};
    int result = probe_entry(listing, url, &entry, err);

    if (result > 0)
        return sm_listing_add_file(listing, &entry, false, err);
    sm_listing_entry_free(&entry);
    if (result == 0)
        *download = sm_download_pipe_open(sm_block_cache_get_store(listing->block_cache), url, err);
    return *download ? 0 : -1;
}

/* Whether the S3 `url` cannot be an object's, as it ends with its bucket or with a slash. */
static bool is_s3_prefix(const char *url)
{
    const char *slash = strrchr(url + strlen("s3://"), '/');

    return !slash || !slash[1];
}

int sm_listing_add_url(struct sm_listing *listing, const char *url, struct sm_pipe **download,
                       struct sm_error *err)
{
    bool is_s3 = sm_url_get_scheme(url) == SM_URL_S3;
    bool is_pattern = is_s3 && strpbrk(url, SM_WILDCARDS);
    size_t first = listing->files.count;

    /* Two URLs may differ only in their queries, which paths omit. */
    sm_zip_close(&listing->zip);
    int found = add_member_url(listing, url, err);
    if (found == 0 && is_pattern) {
        found = sm_list_s3_objects(listing, url, true, nullptr, err);
        is_pattern = found != 0;
    }
    if (found == 0 && !(is_s3 && is_s3_prefix(url))) {
        int result = add_object(listing, url, download, err);
        if (result == 0 || !is_s3 || err->code != ENOENT)
            return result;
    }
    if (found == 0)
        found = sm_list_s3_objects(listing, url, false, nullptr, err);
    if (found == 0)
        return sm_fail_in(err, ENOENT, url, "no object has this key or prefix%s",
                          strpbrk(url, SM_WILDCARDS) ? ", and as a pattern it matches none" : "");
    if (found > 0)
        sm_listing_finish_input(listing, first, SM_REDACTED(url), is_pattern);
    return MIN(found, 0);
}
