/* S3 as a protocol on top of HTTP: addressing, signing and S3's error codes. */
#include "remote/request.h"

#include "base/lock_guard.h"
#include "base/url.h"
#include "remote/http.h"
#include "remote/s3_url.h"
#include "remote/store.h"
#include "remote/xml_fields.h"

#include <envz.h>
#include <stdio.h>
#include <strings.h>

constexpr size_t REGION_SIZE = 64;
constexpr size_t BUCKET_SIZE = 256;

struct s3_call {
    struct sm_store *store;
    const struct sm_http_request *request;
    char bucket[BUCKET_SIZE];
    char region[REGION_SIZE];
    char payload_hash[SM_SHA256_HEX_SIZE]; /* empty until the first attempt */
    uint64_t credential_generation;
    bool has_renewed_credentials;
};

/* What S3's error codes mean beyond their status. */
static const struct {
    const char *code;
    bool is_transient;
    const char *remedy;
} error_codes[] = {
    {"RequestTimeout", true, nullptr},
    {"IncompleteBody", true, nullptr},
    {"ConditionalRequestConflict", true, nullptr},
    {"OperationAborted", true, nullptr},
    {"XAmzContentSHA256Mismatch", true, nullptr},
    {"NoSuchBucket", false, "check the bucket's name and AWS_ENDPOINT_URL"},
    {"InvalidAccessKeyId", false, "check the credentials and AWS_ENDPOINT_URL"},
    {"SignatureDoesNotMatch", false, "check the secret access key"},
    {"ExpiredToken", false, "renew the credentials"},
    {"RequestTimeTooSkewed", false, "correct this machine's clock"},
    {"InvalidObjectState", false, "restore the object from its archive storage class"},
    {"PermanentRedirect", false, "set AWS_REGION to the bucket's region"},
    {"AuthorizationHeaderMalformed", false, "set AWS_REGION to the bucket's region"},
};

static int load_config(void *context, struct sm_error *err)
{
    struct sm_store *store = context;

    sm_aws_config_free(&store->config);
    if (sm_aws_config_load(&store->config, err) < 0)
        return -1;
    const char *path = sm_aws_config_get(&store->config, "AWS_CA_BUNDLE", "ca_bundle");
    if (path && !(store->ca_bundle = realpath(path, nullptr)))
        return sm_fail_in(err, EINVAL, path, "cannot find the CA bundle: %s; check AWS_CA_BUNDLE",
                          strerror(errno));
    return 0;
}

static void load_region(struct s3_call *call)
{
    struct sm_store *store = call->store;
    struct sm_bytes bucket = sm_s3_get_bucket(call->request->url);

    (void)snprintf(call->bucket, sizeof call->bucket, "%.*s", (int)bucket.size, bucket.data);
    SM_LOCK_GUARD(&store->lock);
    const char *known = envz_get(store->regions, store->regions_size, call->bucket);
    (void)snprintf(call->region, sizeof call->region, "%s",
                   known ? known : sm_aws_config_get_region(&store->config));
}

static int prepare_s3_request(void *context, struct sm_buffer *url, sm_string_list *headers,
                              struct sm_error *err)
{
    struct s3_call *call = context;
    struct sm_store *store = call->store;
    const struct sm_http_request *request = call->request;

    if (sm_s3_format_url(&store->config, call->region, request, url, err) < 0)
        return -1;
    if (store->is_anonymous)
        return 0;
    /* TLS protects the body already. */
    bool hashes_body = !request->body_size || strncasecmp(url->data, "https:", 6) != 0;
    if (hashes_body && !*call->payload_hash &&
        sm_sigv4_hash_body(request, call->payload_hash, err) < 0)
        return -1;
    struct sm_credential_context source = {&store->config, &store->pool, request->cancelled};
    struct sm_sigv4_request signed_request = {
        .method = sm_http_get_method(request),
        .url = url->data,
        .region = call->region,
        .payload_hash = hashes_body ? call->payload_hash : "UNSIGNED-PAYLOAD",
    };
    return sm_credential_cache_sign(&store->credential_cache, &source, &signed_request, headers,
                                    &call->credential_generation, err);
}

/* Returns true if the response names another region, which the next attempt then uses. */
static bool follow_region(struct s3_call *call, const struct sm_transfer *transfer, int status,
                          struct sm_bytes body)
{
    char region[REGION_SIZE];

    if (status != 301 && status != 307 && status != 400)
        return false;
    if (!sm_xml_find_field(body, "Error/Region", region, sizeof region) || !*region)
        sm_transfer_copy_header(transfer, "x-amz-bucket-region", region, sizeof region);
    if (!*region || strcmp(region, call->region) == 0)
        return false;
    memcpy(call->region, region, sizeof region);
    /* If memory runs out here, later requests find the region again. */
    SM_LOCK_GUARD(&call->store->lock);
    (void)envz_add(&call->store->regions, &call->store->regions_size, call->bucket, region);
    return true;
}

static bool handle_s3_error(void *context, const struct sm_transfer *transfer, struct sm_bytes body,
                            struct sm_http_response *response, const char **remedy)
{
    struct s3_call *call = context;
    char *code = response->error_code;

    /* The message is not shown, since it may quote the request's credentials. */
    (void)sm_xml_find_field(body, "Error/Code", code, sizeof response->error_code);
    if (response->status == 403 && call->store->is_anonymous)
        *remedy = "it is not public; omit --no-sign-request";
    for (size_t i = 0; i < SM_COUNT(error_codes); i++) {
        if (strcmp(code, error_codes[i].code) != 0)
            continue;
        *remedy = error_codes[i].remedy;
        if (error_codes[i].is_transient)
            return true;
    }
    if (follow_region(call, transfer, response->status, body))
        return true;
    /* Servers differ in their code for a revoked token, and a response to HEAD has none. */
    if ((response->status != 400 && response->status != 403) || call->has_renewed_credentials)
        return false;
    call->has_renewed_credentials = true;
    return sm_credential_cache_invalidate(&call->store->credential_cache,
                                          call->credential_generation);
}

int sm_remote_send_request(struct sm_store *store, const struct sm_http_request *request,
                           struct sm_http_response *response, struct sm_error *err)
{
    struct s3_call call = {.store = store, .request = request};
    struct sm_http_protocol protocol = {};

    if (response)
        *response = (struct sm_http_response){.object_size = SM_HTTP_UNKNOWN_SIZE};
    if (sm_url_get_scheme(request->url) == SM_URL_NONE)
        return sm_fail_in(err, EINVAL, request->url, "not an s3://, https:// or http:// URL");
    if (sm_url_get_scheme(request->url) == SM_URL_S3) {
        if (sm_once(&store->config_once, load_config, store, err) < 0)
            return -1;
        load_region(&call);
        protocol = (struct sm_http_protocol){
            .prepare = prepare_s3_request,
            .handle_error = handle_s3_error,
            .context = &call,
            .has_errors_in_ok_body = strcmp(sm_http_get_method(request), "POST") == 0 ||
                                     strcmp(sm_http_get_method(request), "PUT") == 0,
            .refuses_redirects = true,
            .ca_bundle = store->ca_bundle,
        };
    }
    return sm_http_send_request(&store->pool, &protocol, request, response, err);
}
