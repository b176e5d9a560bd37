#include "remote/s3_listing.h"

#include "remote/aws_encoding.h"
#include "remote/s3_url.h"
#include "remote/xml_fields.h"

#include <stdio.h>

/* A page is parsed whole before it is visited, since <EncodingType> may follow the keys. */
struct page {
    SM_ARRAY(struct sm_s3_entry) entries; /* with the keys as the server encoded them */
    struct sm_s3_entry current;
    bool is_listing;
    bool is_truncated;
    bool is_url_encoded;
    char *next_token;
};

static int parse_field(void *context, const char *path, const char *text, struct sm_error *err)
{
    static const char root[] = "ListBucketResult";
    struct page *page = context;
    struct sm_s3_entry *entry = &page->current;

    if (strncmp(path, root, strlen(root)) != 0)
        return 0;
    path += strlen(root);
    page->is_listing = true;
    if (strcmp(path, "/Contents/Key") == 0 || strcmp(path, "/CommonPrefixes/Prefix") == 0)
        return sm_replace_string(&entry->key, text, err);
    if (strcmp(path, "/NextContinuationToken") == 0)
        return sm_replace_string(&page->next_token, text, err);
    if (strcmp(path, "/Contents/Size") == 0) {
        entry->size = strtoull(text, nullptr, 10);
    } else if (strcmp(path, "/Contents/LastModified") == 0) {
        int64_t modified_time = sm_parse_timestamp(text);
        entry->modified_time = MAX(modified_time, 0);
    } else if (strcmp(path, "/Contents/ETag") == 0) {
        const char *quote = *text && *text != '"' ? "\"" : "";
        (void)snprintf(entry->etag, sizeof entry->etag, "%s%s%s", quote, text, quote);
    } else if (strcmp(path, "/IsTruncated") == 0) {
        page->is_truncated = strcmp(text, "true") == 0;
    } else if (strcmp(path, "/EncodingType") == 0) {
        page->is_url_encoded = strcmp(text, "url") == 0;
    } else if (entry->key &&
               (strcmp(path, "/Contents") == 0 || strcmp(path, "/CommonPrefixes") == 0)) {
        entry->is_directory = strcmp(path, "/CommonPrefixes") == 0;
        if (SM_PUSH(page->entries, err, *entry) < 0)
            return -1;
        *entry = (struct sm_s3_entry){};
    }
    return 0;
}

static void free_page(struct page *page)
{
    for (size_t i = 0; i < page->entries.count; i++)
        free(page->entries.items[i].key);
    free(page->entries.items);
    free(page->current.key);
    free(page->next_token);
}

static int fetch_page(struct sm_store *store, const struct sm_s3_listing *listing,
                      const char *token, struct page *page, struct sm_error *err)
{
    struct sm_bytes bucket = sm_s3_get_bucket(listing->url);
    const char *bucket_end = bucket.data + bucket.size;
    const struct sm_http_field query[] = {
        {"continuation-token", token},
        {"delimiter", listing->is_recursive ? nullptr : "/"},
        {"encoding-type", "url"},
        {"list-type", "2"},
        {"prefix", bucket_end + (*bucket_end == '/')},
        {},
    };
    SM_AUTO_FREE struct sm_buffer url = {}, document = {};

    sm_buffer_printf(&url, "%.*s", (int)(bucket_end - listing->url), listing->url);
    struct sm_http_request request = {
        .url = url.data, .query = query, .output = &document, .cancelled = listing->cancelled};
    if (sm_buffer_check(&url, err) < 0 ||
        sm_remote_send_request(store, &request, nullptr, err) < 0 ||
        sm_xml_visit_fields(sm_buffer_get_bytes(&document), listing->url, parse_field, page, err) <
            0)
        return -1;
    if (!page->is_listing)
        return sm_fail_in(err, EIO, listing->url,
                          "the response is not a listing; check that the endpoint serves S3");
    if (page->is_truncated && (!page->next_token || !*page->next_token ||
                               (token && strcmp(token, page->next_token) == 0)))
        return sm_fail_in(err, EIO, listing->url,
                          "the listing is truncated and has no new continuation token; the server "
                          "must support ListObjectsV2");
    return 0;
}

/* Returns as listing->visit does. */
static int visit_page(const struct sm_s3_listing *listing, const struct page *page,
                      struct sm_error *err)
{
    for (size_t i = 0; i < page->entries.count; i++) {
        const struct sm_s3_entry *entry = &page->entries.items[i];

        if (page->is_url_encoded && !sm_percent_decode(entry->key))
            return sm_fail_in(err, EIO, listing->url, "the listing has a key with a NUL byte");
        size_t key_size = strlen(entry->key);
        if (!key_size || (!entry->is_directory && entry->key[key_size - 1] == '/'))
            continue;
        int result = listing->visit(listing->context, entry, err);
        if (result != 0)
            return result;
    }
    return 0;
}

int sm_s3_list_objects(struct sm_store *store, const struct sm_s3_listing *listing,
                       struct sm_error *err)
{
    SM_AUTO_FREE char *token = nullptr;

    for (;;) {
        SM_CLEANUP(free_page) struct page page = {};

        if (fetch_page(store, listing, token, &page, err) < 0)
            return -1;
        int result = visit_page(listing, &page, err);
        if (result != 0 || !page.is_truncated)
            return MIN(result, 0);
        if (sm_replace_string(&token, page.next_token, err) < 0)
            return -1;
    }
}
