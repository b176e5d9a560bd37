/* The operations of splitmount_store.h that need no upload from a file. */
#include "remote/store.h"

#include "remote/aws_encoding.h"
#include "remote/s3_listing.h"

enum { HTTP_NOT_FOUND = 404, HTTP_PRECONDITION_FAILED = 412 };

struct sm_store *sm_store_open(bool is_anonymous, struct sm_error *err)
{
    struct sm_store *store = sm_new(1, sizeof *store, err);

    if (store)
        *store = (struct sm_store){
            .is_anonymous = is_anonymous,
            .pool = SM_CONNECTION_POOL_INIT,
            .config_once = SM_ONCE_INIT,
            .credential_cache = SM_CREDENTIAL_CACHE_INIT,
            .lock = PTHREAD_MUTEX_INITIALIZER,
        };
    return store;
}

void sm_store_close(struct sm_store *store)
{
    if (!store)
        return;
    sm_connection_pool_destroy(&store->pool);
    sm_aws_credentials_free(&store->credential_cache.credentials);
    sm_aws_config_free(&store->config);
    free(store->regions);
    free(store->ca_bundle);
    free(store);
}

/* Returns 1 on success, 0 if the key is missing, or -1. A missing bucket is an error. */
static int send_to_key(struct sm_store *store, struct sm_http_request request, uint64_t *size,
                       struct sm_error *err)
{
    struct sm_http_response response = {};

    if (sm_remote_send_request(store, &request, &response, err) < 0)
        return response.status == HTTP_NOT_FOUND && strcmp(response.error_code, "NoSuchBucket") != 0
                   ? 0
                   : -1;
    if (size)
        *size = response.object_size;
    return 1;
}

int sm_store_get(struct sm_store *store, const char *url, struct sm_writer writer,
                 struct sm_error *err)
{
    return send_to_key(store, (struct sm_http_request){.url = url, .writer = writer}, nullptr, err);
}

int sm_store_get_size(struct sm_store *store, const char *url, uint64_t *size, struct sm_error *err)
{
    return send_to_key(store, (struct sm_http_request){.method = "HEAD", .url = url}, size, err);
}

int sm_store_remove(struct sm_store *store, const char *url, struct sm_error *err)
{
    struct sm_http_request request = {.method = "DELETE", .url = url};

    return send_to_key(store, request, nullptr, err) < 0 ? -1 : 0;
}

struct key_visitor {
    const char *prefix;
    int (*visit)(void *context, const char *suffix, struct sm_error *err);
    void *context;
};

static int visit_entry(void *context, const struct sm_s3_entry *entry, struct sm_error *err)
{
    const struct key_visitor *visitor = context;
    size_t prefix_size = strlen(visitor->prefix);

    if (strncmp(entry->key, visitor->prefix, prefix_size) != 0)
        return 0;
    return visitor->visit(visitor->context, entry->key + prefix_size, err);
}

int sm_store_list(struct sm_store *store, const char *url, bool is_recursive,
                  int (*visit)(void *context, const char *suffix, struct sm_error *err),
                  void *context, struct sm_error *err)
{
    const char *slash = strchr(url + strnlen(url, strlen("s3://")), '/');
    struct key_visitor visitor = {slash ? slash + 1 : "", visit, context};
    struct sm_s3_listing listing = {
        .url = url, .is_recursive = is_recursive, .visit = visit_entry, .context = &visitor};

    return sm_s3_list_objects(store, &listing, err);
}

static struct sm_http_request make_put_request(const char *url, struct sm_bytes bytes)
{
    return (struct sm_http_request){
        .method = "PUT", .url = url, .body = bytes.size ? bytes.data : "", .body_size = bytes.size};
}

int sm_store_put(struct sm_store *store, const char *url, struct sm_bytes bytes,
                 struct sm_error *err)
{
    struct sm_http_request request = make_put_request(url, bytes);

    return sm_remote_send_request(store, &request, nullptr, err);
}

int sm_store_copy(struct sm_store *store, const char *from_url, const char *to_url,
                  struct sm_error *err)
{
    SM_AUTO_FREE struct sm_buffer source = {};
    struct sm_http_request request = make_put_request(to_url, sm_bytes_of(""));
    struct sm_http_response response = {};

    sm_percent_encode(&source, from_url + strnlen(from_url, strlen("s3:/")), "/");
    if (sm_buffer_check(&source, err) < 0)
        return -1;
    request.headers = (struct sm_http_field[]){{"x-amz-copy-source", source.data}, {}};
    if (sm_remote_send_request(store, &request, &response, err) == 0)
        return 1;
    if (strcmp(response.error_code, "InvalidRequest") == 0 ||
        strcmp(response.error_code, "EntityTooLarge") == 0)
        err->code = EFBIG;
    return strcmp(response.error_code, "NoSuchKey") == 0 ? 0 : -1;
}

/* Returns 1 if the object at `url` is `bytes`, 0 if not, or -1. */
static int has_content(struct sm_store *store, const char *url, struct sm_bytes bytes,
                       struct sm_error *err)
{
    SM_AUTO_FREE struct sm_buffer content = {};
    int exists =
        send_to_key(store, (struct sm_http_request){.url = url, .output = &content}, nullptr, err);

    return exists > 0 ? sm_bytes_equal(bytes, sm_buffer_get_bytes(&content)) : exists;
}

int sm_store_put_if_absent(struct sm_store *store, const char *url, struct sm_bytes bytes,
                           struct sm_error *err)
{
    static const struct sm_http_field headers[] = {{"If-None-Match", "*"}, {}};
    struct sm_http_request request = make_put_request(url, bytes);
    struct sm_http_response response = {};
    /* Some servers ignore If-None-Match, and would replace the object. */
    int exists = sm_store_get_size(store, url, nullptr, err);

    if (exists != 0)
        return exists < 0 ? -1 : 0;
    request.headers = headers;
    if (sm_remote_send_request(store, &request, &response, err) == 0)
        return 1;
    if (response.status != HTTP_PRECONDITION_FAILED)
        return -1;
    /* An attempt whose response was lost may have created the object. */
    return response.attempt_count > 1 ? has_content(store, url, bytes, err) : 0;
}
