/* Sends a request until it succeeds or fails for good: retries, backoff and redirects. */
#pragma once

#include "remote/transfer.h"

/* What a protocol on top of HTTP adds. All zeros gives plain HTTP. */
struct sm_http_protocol {
    /* Called before each attempt. Stores the URL to request in `url`, and may append to `headers`.
     * Returns 0, or -1 with a cause that does not name the request's URL. */
    int (*prepare)(void *context, struct sm_buffer *url, sm_string_list *headers,
                   struct sm_error *err);
    /* Called with each complete error response. Returns true if another attempt may succeed, even
     * though the status is not a transient one. May fill `error_code` and `remedy`. */
    bool (*handle_error)(void *context, const struct sm_transfer *transfer, struct sm_bytes body,
                         struct sm_http_response *response, const char **remedy);
    void *context;
    bool has_errors_in_ok_body; /* a 200 response may be an XML <Error> document */
    bool refuses_redirects;
    bool bypasses_proxy;
    const char *ca_bundle; /* the default is $CURL_CA_BUNDLE, then $SSL_CERT_FILE */
    unsigned max_attempts; /* the default is $AWS_MAX_ATTEMPTS */
    int64_t timeout_ms;    /* the default is $SPLITMOUNT_HTTP_TIMEOUT */
};

/* As sm_remote_send_request, for an HTTP URL or one that `protocol` translates. */
SM_MUST_USE int sm_http_send_request(struct sm_connection_pool *pool,
                                     const struct sm_http_protocol *protocol,
                                     const struct sm_http_request *request,
                                     struct sm_http_response *response, struct sm_error *err);

/* Returns the value of the environment variable `name`, or null if it is unset or empty. */
const char *sm_get_environment_value(const char *name);
