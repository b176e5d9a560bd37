#include "remote/http.h"

#include "base/clock.h"
#include "base/url.h"
#include "remote/download.h"
#include "remote/xml_fields.h"

#include <poll.h>
#include <strings.h>

constexpr unsigned DEFAULT_MAX_ATTEMPTS = 10;
/* Until some server has responded, an unreachable host is more likely a typing error. */
constexpr unsigned MAX_FIRST_CONNECT_ATTEMPTS = 4;
constexpr unsigned MAX_REDIRECTS = 10;
constexpr int64_t DEFAULT_TIMEOUT_MS = 30'000;
constexpr int64_t INITIAL_BACKOFF_MS = 50;
constexpr int64_t MAX_BACKOFF_MS = 20'000;
constexpr size_t MAX_ERROR_BODY_SIZE = 64 * SM_KIB;

struct exchange {
    struct sm_connection_pool *pool;
    const struct sm_http_protocol *protocol;
    const struct sm_http_request *request;
    struct sm_transfer transfer;
    struct sm_download download;
    unsigned max_attempts;

    /* The current attempt. */
    unsigned redirect_count;
    char *redirect_url; /* the last target, if `redirect_count` is not 0 */
    bool has_accepted_head;
    struct sm_buffer buffered_body; /* of a response that is, or may be, an error */
    int64_t retry_after_seconds;
    struct sm_error cause;
};

const char *sm_get_environment_value(const char *name)
{
    const char *value = getenv(name);

    return value && *value ? value : nullptr;
}

/* Returns the positive number in the environment variable `name` times `scale`, or `fallback`. */
static int64_t get_environment_number(const char *name, int scale, int64_t fallback)
{
    const char *text = sm_get_environment_value(name);
    double value = text ? strtod(text, nullptr) * scale : 0;

    return value >= 1 && value <= INT32_MAX ? (int64_t)value : fallback;
}

static const char *get_ca_bundle(const struct sm_http_protocol *protocol)
{
    const char *path = protocol->ca_bundle;

    if (!path)
        path = sm_get_environment_value("CURL_CA_BUNDLE");
    return path ? path : sm_get_environment_value("SSL_CERT_FILE");
}

static bool is_success(int status)
{
    return status >= 200 && status < 300;
}

static void describe_response(const struct sm_transfer *transfer, struct sm_http_response *response)
{
    response->status = sm_transfer_get_http_status(transfer);
    sm_transfer_copy_header(transfer, "etag", response->etag, sizeof response->etag);
    if (strncmp(response->etag, "W/", 2) == 0)
        *response->etag = '\0';
    sm_transfer_copy_header(transfer, "last-modified", response->last_modified,
                            sizeof response->last_modified);
    time_t modified_time = sm_libraries->curl_getdate(response->last_modified, nullptr);
    response->modified_time = MAX(modified_time, 0);
}

/* Passes the next `bytes` of a 2xx response to the download. */
static enum sm_transfer_status deliver_body(struct exchange *exchange, struct sm_bytes bytes)
{
    struct sm_download *download = &exchange->download;
    enum sm_transfer_status status = SM_TRANSFER_CONTINUE;

    if (!exchange->has_accepted_head) {
        exchange->has_accepted_head = true;
        describe_response(&exchange->transfer, download->response);
        status = sm_download_accept_head(download, &exchange->transfer, &exchange->cause);
    }
    if (status != SM_TRANSFER_CONTINUE || !bytes.size)
        return status;
    return sm_download_write(download, bytes, &exchange->cause);
}

static enum sm_transfer_status receive_body(void *context, struct sm_bytes bytes)
{
    struct exchange *exchange = context;
    bool is_error = !is_success(sm_transfer_get_http_status(&exchange->transfer));

    if (!is_error && !exchange->protocol->has_errors_in_ok_body)
        return deliver_body(exchange, bytes);
    if (!is_error || exchange->buffered_body.size < MAX_ERROR_BODY_SIZE)
        sm_buffer_add(&exchange->buffered_body, bytes.data, bytes.size);
    return SM_TRANSFER_CONTINUE;
}

static int get_errno_for_status(int status)
{
    switch (status) {
    case 401:
    case 403:
        return EACCES;
    case 404:
    case 410:
        return ENOENT;
    case 412:
        return ESTALE;
    case 416:
        return ERANGE;
    default:
        return EIO;
    }
}

/* A status of 200 is that of an error in the body. */
static bool is_transient_status(int status)
{
    return status == 200 || status == 408 || status == 429 || (status >= 500 && status != 501);
}

static enum sm_transfer_status handle_error_response(struct exchange *exchange,
                                                     struct sm_bytes body)
{
    const struct sm_http_protocol *protocol = exchange->protocol;
    const struct sm_http_request *request = exchange->request;
    struct sm_http_response *response = exchange->download.response;
    int status = response->status;
    const char *remedy = nullptr;

    if (status == 416 && request->range_size && response->body_size == 0 &&
        (request->is_suffix_range || request->range_offset == 0)) {
        response->object_size = 0;
        return SM_TRANSFER_DONE;
    }
    bool is_recoverable =
        protocol->handle_error &&
        protocol->handle_error(protocol->context, &exchange->transfer, body, response, &remedy);
    if (status == 412 && (request->etag || request->last_modified || response->body_size))
        remedy = "it changed on the server while it was in use; run the command again";
    (void)sm_fail(&exchange->cause, get_errno_for_status(status), "HTTP %d%s%s%s%s", status,
                  *response->error_code ? " " : "", SM_ESCAPED(response->error_code),
                  remedy ? "; " : "", remedy ? remedy : "");
    return is_recoverable || is_transient_status(status) ? SM_TRANSFER_RETRY : SM_TRANSFER_FAILED;
}

/* Appends `target`, with the user name and password of `original` if they have the same origin. */
static void format_redirect_url(const char *original, const char *target, struct sm_buffer *url)
{
    struct sm_url_parts from = sm_url_parse(original), to = sm_url_parse(target);
    bool is_same_origin = from.authority - original == to.authority - target &&
                          from.path - from.host == to.path - to.host &&
                          strncasecmp(from.host, to.host, (size_t)(to.path - to.host)) == 0;

    if (is_same_origin && to.authority == to.host)
        sm_buffer_printf(url, "%.*s%s", (int)(from.host - original), original, to.host);
    else
        sm_buffer_printf(url, "%s", target);
}

/* Returns SM_TRANSFER_CONTINUE if the redirect from `url` to `target` is to be followed. */
static enum sm_transfer_status accept_redirect(struct exchange *exchange, const char *url,
                                               const char *target)
{
    const char *problem = nullptr;

    if (++exchange->redirect_count > MAX_REDIRECTS)
        problem = "there are too many redirects";
    else if (sm_url_get_scheme(target) != SM_URL_HTTP)
        problem = "it redirects to a protocol other than HTTP";
    else if (strncasecmp(url, "https:", 6) == 0 && strncasecmp(target, "https:", 6) != 0)
        problem = "it redirects from https:// to http://, which is not secure";
    if (problem)
        (void)sm_fail(&exchange->cause, EIO, "HTTP %d; %s", exchange->download.response->status,
                      problem);
    if (problem || sm_replace_string(&exchange->redirect_url, target, &exchange->cause) < 0)
        return SM_TRANSFER_FAILED;
    return SM_TRANSFER_CONTINUE;
}

static enum sm_transfer_status handle_complete_response(struct exchange *exchange, const char *url)
{
    const char *redirect_url = sm_transfer_get_redirect_url(&exchange->transfer);
    struct sm_http_response *response = exchange->download.response;
    struct sm_bytes body = sm_buffer_get_bytes(&exchange->buffered_body);

    if (sm_buffer_check(&exchange->buffered_body, &exchange->cause) < 0)
        return SM_TRANSFER_FAILED;
    if (redirect_url && !exchange->protocol->refuses_redirects)
        return accept_redirect(exchange, url, redirect_url);
    if (!is_success(response->status) ||
        (body.size &&
         sm_xml_find_field(body, "Error/Code", response->error_code, sizeof response->error_code)))
        return handle_error_response(exchange, body);
    enum sm_transfer_status status = deliver_body(exchange, body);
    return status == SM_TRANSFER_CONTINUE
               ? sm_download_finish(&exchange->download, &exchange->cause)
               : status;
}

static enum sm_transfer_status perform_transfer(struct exchange *exchange, const char *url,
                                                const sm_string_list *headers)
{
    const struct sm_transfer *transfer = &exchange->transfer;
    struct sm_http_response *response = exchange->download.response;

    exchange->has_accepted_head = false;
    exchange->buffered_body.size = 0;
    *response->error_code = '\0';
    enum sm_transfer_status status = sm_transfer_perform(transfer, url, headers, &exchange->cause);
    if (!exchange->has_accepted_head)
        describe_response(transfer, response);
    exchange->retry_after_seconds =
        strtoll(sm_transfer_get_header(transfer, "retry-after"), nullptr, 10);
    if (response->status)
        exchange->pool->has_connected = true;
    if (status == SM_TRANSFER_UNREACHABLE && !exchange->pool->has_connected)
        exchange->max_attempts = MIN(exchange->max_attempts, MAX_FIRST_CONNECT_ATTEMPTS);
    return status == SM_TRANSFER_CONTINUE ? handle_complete_response(exchange, url) : status;
}

static int prepare_transfer(struct exchange *exchange, struct sm_buffer *url,
                            sm_string_list *headers, struct sm_error *err)
{
    const struct sm_http_protocol *protocol = exchange->protocol;
    const struct sm_http_request *request = exchange->request;

    /* The caller's headers may hold credentials, so the target of a redirect does not get them. */
    for (const struct sm_http_field *field = exchange->redirect_count ? nullptr : request->headers;
         field && field->name; field++)
        if (field->value && sm_http_add_header(headers, field->name, field->value, err) < 0)
            return -1;
    if (sm_download_add_headers(&exchange->download, headers, err) < 0)
        return -1;
    if (protocol->prepare)
        return protocol->prepare(protocol->context, url, headers, err);
    if (exchange->redirect_count)
        format_redirect_url(request->url, exchange->redirect_url, url);
    else
        sm_buffer_printf(url, "%s", request->url);
    return sm_buffer_check(url, err);
}

/* Makes one attempt, which starts at the request's URL: a signed redirect may have expired. */
static enum sm_transfer_status make_attempt(struct exchange *exchange)
{
    struct sm_connection **connection = &exchange->transfer.connection;
    enum sm_transfer_status status = SM_TRANSFER_CONTINUE;

    exchange->download.response->attempt_count++;
    exchange->redirect_count = 0;
    while (status == SM_TRANSFER_CONTINUE) {
        SM_AUTO_FREE struct sm_buffer url = {};
        SM_CLEANUP(sm_string_list_free) sm_string_list headers = {};

        if (prepare_transfer(exchange, &url, &headers, &exchange->cause) < 0 ||
            !(*connection = sm_connection_pool_acquire(exchange->pool, &exchange->cause)))
            return SM_TRANSFER_FAILED;
        status = perform_transfer(exchange, url.data, &headers);
        sm_connection_pool_release(exchange->pool, *connection);
    }
    return status;
}

/* Sleeps for 50 to 100% of a delay that doubles with each failure, or for Retry-After. */
static void wait_before_retry(const struct exchange *exchange, unsigned failure_count)
{
    int64_t limit_ms = MIN(INITIAL_BACKOFF_MS << MIN(failure_count - 1, 16), MAX_BACKOFF_MS);
    int64_t delay_ms = limit_ms - arc4random_uniform((uint32_t)limit_ms / 2);

    if (exchange->retry_after_seconds > 0)
        delay_ms += MIN(exchange->retry_after_seconds, MAX_BACKOFF_MS / 1000) * 1000;
    int64_t deadline_ms = sm_get_monotonic_ms() + delay_ms;
    while ((delay_ms = deadline_ms - sm_get_monotonic_ms()) > 0 &&
           !sm_http_is_cancelled(exchange->request))
        (void)poll(nullptr, 0, (int)MIN(delay_ms, SM_HTTP_CANCEL_INTERVAL_MS));
}

static int run_attempts(struct exchange *exchange, struct sm_error *err)
{
    struct sm_download *download = &exchange->download;
    const struct sm_error *cause = &exchange->cause;
    const char *url = exchange->request->url;

    for (unsigned failure_count = 1;; failure_count++) {
        uint64_t previous_size = download->response->body_size;
        enum sm_transfer_status status = make_attempt(exchange);

        if (status == SM_TRANSFER_DONE)
            return 0;
        if (sm_http_is_cancelled(exchange->request))
            return sm_fail(err, ECANCELED, "cancelled");
        if (status == SM_TRANSFER_WRITE_FAILED)
            return sm_fail_with(err, cause);
        if (status == SM_TRANSFER_FAILED)
            return sm_fail_in(err, cause->code, SM_REDACTED(url), "%s", cause->message);
        if (!sm_download_prepare_retry(download))
            return sm_fail_in(err, EIO, SM_REDACTED(url),
                              "%s; the download cannot resume at byte %" PRIu64
                              ", so run the command again",
                              cause->message, download->response->body_size);
        /* Only consecutive attempts without progress count towards the limit. */
        if (download->response->body_size > previous_size)
            failure_count = 1;
        if (failure_count >= exchange->max_attempts)
            return sm_fail_in(err, cause->code, SM_REDACTED(url), "%s (attempt %u of %u)",
                              cause->message, failure_count, exchange->max_attempts);
        wait_before_retry(exchange, failure_count);
    }
}

int sm_http_send_request(struct sm_connection_pool *pool, const struct sm_http_protocol *protocol,
                         const struct sm_http_request *request, struct sm_http_response *response,
                         struct sm_error *err)
{
    struct sm_http_response unused_response;
    int64_t default_timeout_ms =
        get_environment_number("SPLITMOUNT_HTTP_TIMEOUT", 1000, DEFAULT_TIMEOUT_MS);
    unsigned default_attempts =
        (unsigned)get_environment_number("AWS_MAX_ATTEMPTS", 1, DEFAULT_MAX_ATTEMPTS);
    struct exchange exchange = {
        .pool = pool,
        .protocol = protocol,
        .request = request,
        .transfer = {.request = request,
                     .ca_bundle = get_ca_bundle(protocol),
                     .is_path_literal = protocol->prepare != nullptr,
                     .bypasses_proxy = protocol->bypasses_proxy,
                     .timeout_ms = protocol->timeout_ms ? protocol->timeout_ms : default_timeout_ms,
                     .receive = receive_body,
                     .context = &exchange},
        .download = {.request = request,
                     .response = response ? response : &unused_response,
                     .initial_output_size = request->output ? request->output->size : 0},
        .max_attempts = protocol->max_attempts ? protocol->max_attempts : default_attempts,
    };

    *exchange.download.response = (struct sm_http_response){.object_size = SM_HTTP_UNKNOWN_SIZE};
    if (sm_remote_load_libraries(request->url, err) < 0)
        return -1;
    int result = run_attempts(&exchange, err);
    sm_buffer_free(&exchange.buffered_body);
    free(exchange.redirect_url);
    if (result < 0 || !request->output)
        return result;
    sm_buffer_printf(request->output, "%s", "");
    return sm_buffer_check(request->output, err);
}
