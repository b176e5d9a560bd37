#include "remote/transfer.h"

#include "base/clock.h"

#include <stdio.h>

#define SET_OPTION(easy, option, value) sm_libraries->curl_easy_setopt(easy, option, value)

struct transfer_state {
    const struct sm_transfer *transfer;
    struct sm_error *err;
    int64_t last_progress_ms;
    uint64_t sent_size;
    enum sm_transfer_status status; /* SM_TRANSFER_CONTINUE unless a callback ended the transfer */
};

int sm_transfer_get_http_status(const struct sm_transfer *transfer)
{
    long status = 0;

    sm_libraries->curl_easy_getinfo(transfer->connection->easy, CURLINFO_RESPONSE_CODE, &status);
    return (int)status;
}

const char *sm_transfer_get_redirect_url(const struct sm_transfer *transfer)
{
    char *url = nullptr;

    sm_libraries->curl_easy_getinfo(transfer->connection->easy, CURLINFO_REDIRECT_URL, &url);
    return url;
}

const char *sm_transfer_get_header(const struct sm_transfer *transfer, const char *name)
{
    CURL *easy = transfer->connection->easy;
    struct curl_header *header;

    /* Without a response, libcurl may still hold the headers of the connection's previous one. */
    if (!sm_transfer_get_http_status(transfer) ||
        sm_libraries->curl_easy_header(easy, name, 0, CURLH_HEADER, -1, &header) != CURLHE_OK ||
        sm_libraries->curl_easy_header(easy, name, header->amount - 1, CURLH_HEADER, -1, &header) !=
            CURLHE_OK)
        return "";
    /* libcurl 7.88 leaves the line terminator in an empty value. */
    return header->value + strspn(header->value, "\r\n");
}

void sm_transfer_copy_header(const struct sm_transfer *transfer, const char *name, char *out,
                             size_t out_size)
{
    if (snprintf(out, out_size, "%s", sm_transfer_get_header(transfer, name)) >= (int)out_size)
        *out = '\0';
}

static size_t receive_header(char *, size_t, size_t size, void *context)
{
    ((struct transfer_state *)context)->last_progress_ms = sm_get_monotonic_ms();
    return size;
}

static size_t receive_body(char *data, size_t, size_t size, void *context)
{
    struct transfer_state *state = context;
    const struct sm_transfer *transfer = state->transfer;

    if (size && state->status == SM_TRANSFER_CONTINUE)
        state->status = transfer->receive(transfer->context, (struct sm_bytes){data, size});
    /* The time that `receive` blocks does not count towards the timeout. */
    state->last_progress_ms = sm_get_monotonic_ms();
    return state->status == SM_TRANSFER_CONTINUE ? size : 0;
}

static size_t send_body(char *buffer, size_t, size_t capacity, void *context)
{
    struct transfer_state *state = context;
    const struct sm_http_request *request = state->transfer->request;
    size_t size = MIN(capacity, request->body_size - state->sent_size);

    if (sm_http_read_body(request, buffer, size, state->sent_size, state->err) < 0) {
        state->status = SM_TRANSFER_FAILED;
        return CURL_READFUNC_ABORT;
    }
    state->sent_size += size;
    state->last_progress_ms = sm_get_monotonic_ms();
    return size;
}

/* libcurl rewinds the body when it finds that a reused connection was closed. */
static int seek_body(void *context, curl_off_t offset, int)
{
    ((struct transfer_state *)context)->sent_size = (uint64_t)offset;
    return CURL_SEEKFUNC_OK;
}

static void set_method(CURL *easy, struct transfer_state *state)
{
    const struct sm_http_request *request = state->transfer->request;
    const char *method = sm_http_get_method(request);

    SET_OPTION(easy, CURLOPT_CUSTOMREQUEST, method);
    if (strcmp(method, "HEAD") == 0)
        SET_OPTION(easy, CURLOPT_NOBODY, 1L);
    if (strcmp(method, "PUT") == 0 || strcmp(method, "POST") == 0) {
        SET_OPTION(easy, CURLOPT_UPLOAD, 1L);
        SET_OPTION(easy, CURLOPT_INFILESIZE_LARGE, (curl_off_t)request->body_size);
        SET_OPTION(easy, CURLOPT_READFUNCTION, send_body);
        SET_OPTION(easy, CURLOPT_READDATA, state);
        SET_OPTION(easy, CURLOPT_SEEKFUNCTION, seek_body);
        SET_OPTION(easy, CURLOPT_SEEKDATA, state);
    }
}

static void set_options(CURL *easy, struct transfer_state *state, const char *url,
                        struct curl_slist *headers)
{
    const struct sm_transfer *transfer = state->transfer;

    SET_OPTION(easy, CURLOPT_URL, url);
    SET_OPTION(easy, CURLOPT_PATH_AS_IS, (long)transfer->is_path_literal);
    SET_OPTION(easy, CURLOPT_HTTPHEADER, headers);
    SET_OPTION(easy, CURLOPT_USERAGENT, "splitmount/" SM_VERSION);
    /* A connection carries one request at a time, so HTTP/2 would only add flow control. */
    SET_OPTION(easy, CURLOPT_HTTP_VERSION, (long)CURL_HTTP_VERSION_1_1);
    SET_OPTION(easy, CURLOPT_NOSIGNAL, 1L);
    SET_OPTION(easy, CURLOPT_BUFFERSIZE, (long)(128 * SM_KIB));
    SET_OPTION(easy, CURLOPT_SUPPRESS_CONNECT_HEADERS, 1L);
    SET_OPTION(easy, CURLOPT_HEADERFUNCTION, receive_header);
    SET_OPTION(easy, CURLOPT_HEADERDATA, state);
    SET_OPTION(easy, CURLOPT_WRITEFUNCTION, receive_body);
    SET_OPTION(easy, CURLOPT_WRITEDATA, state);
    if (transfer->ca_bundle) {
        SET_OPTION(easy, CURLOPT_CAINFO, transfer->ca_bundle);
        SET_OPTION(easy, CURLOPT_CAPATH, (char *)nullptr);
    } else if (sm_libraries->curl_version_info(CURLVERSION_NOW)->capath) {
        /* The directory is searched by hash, whereas each connection parses the whole bundle. */
        SET_OPTION(easy, CURLOPT_CAINFO, (char *)nullptr);
    }
    if (transfer->bypasses_proxy)
        SET_OPTION(easy, CURLOPT_PROXY, "");
    set_method(easy, state);
}

static CURLcode run_event_loop(CURLM *multi, const struct transfer_state *state)
{
    const struct sm_transfer *transfer = state->transfer;

    for (int running_count, queued_count;;) {
        if (sm_http_is_cancelled(transfer->request))
            return CURLE_ABORTED_BY_CALLBACK;
        if (sm_libraries->curl_multi_perform(multi, &running_count) != CURLM_OK)
            return CURLE_OUT_OF_MEMORY;
        const CURLMsg *message = sm_libraries->curl_multi_info_read(multi, &queued_count);
        if (message)
            return message->data.result;
        if (sm_get_monotonic_ms() - state->last_progress_ms > transfer->timeout_ms)
            return CURLE_OPERATION_TIMEDOUT;
        if (sm_libraries->curl_multi_poll(multi, nullptr, 0, SM_HTTP_CANCEL_INTERVAL_MS, nullptr) !=
            CURLM_OK)
            return CURLE_OUT_OF_MEMORY;
    }
}

/* Uses curl_easy_strerror, since the text in CURLOPT_ERRORBUFFER may quote the URL. */
static enum sm_transfer_status classify_error(CURLcode code, struct sm_error *err)
{
    const char *cause = sm_libraries->curl_easy_strerror(code);
    (void)sm_fail(err, code == CURLE_URL_MALFORMAT ? EINVAL : EIO, "%s", cause);
    switch (code) {
    case CURLE_ABORTED_BY_CALLBACK:
        (void)sm_fail(err, ECANCELED, "cancelled");
        return SM_TRANSFER_FAILED;
    case CURLE_PEER_FAILED_VERIFICATION:
    case CURLE_SSL_CACERT_BADFILE:
        (void)sm_fail(err, EIO,
                      "cannot verify the server's TLS certificate (%s); for a private CA, name its "
                      "file in AWS_CA_BUNDLE (s3://) or CURL_CA_BUNDLE (https://)",
                      cause);
        return SM_TRANSFER_FAILED;
    case CURLE_URL_MALFORMAT:
    case CURLE_UNSUPPORTED_PROTOCOL:
    case CURLE_OUT_OF_MEMORY:
        return SM_TRANSFER_FAILED;
    case CURLE_COULDNT_RESOLVE_PROXY:
    case CURLE_COULDNT_RESOLVE_HOST:
    case CURLE_COULDNT_CONNECT:
    case CURLE_SSL_CONNECT_ERROR:
        return SM_TRANSFER_UNREACHABLE;
    default:
        return SM_TRANSFER_RETRY;
    }
}

static CURLcode send_request(struct transfer_state *state, const char *url,
                             const sm_string_list *lines, struct curl_slist **headers)
{
    const struct sm_connection *connection = state->transfer->connection;

    for (size_t i = 0; i < lines->count; i++) {
        struct curl_slist *extended = sm_libraries->curl_slist_append(*headers, lines->items[i]);
        if (!extended)
            return CURLE_OUT_OF_MEMORY;
        *headers = extended;
    }
    set_options(connection->easy, state, url, *headers);
    if (sm_libraries->curl_multi_add_handle(connection->multi, connection->easy) != CURLM_OK)
        return CURLE_OUT_OF_MEMORY;
    CURLcode code = run_event_loop(connection->multi, state);
    sm_libraries->curl_multi_remove_handle(connection->multi, connection->easy);
    return code;
}

enum sm_transfer_status sm_transfer_perform(const struct sm_transfer *transfer, const char *url,
                                            const sm_string_list *headers, struct sm_error *err)
{
    struct transfer_state state = {transfer, err, .last_progress_ms = sm_get_monotonic_ms()};
    struct curl_slist *header_list = nullptr;
    CURLcode code = send_request(&state, url, headers, &header_list);

    sm_libraries->curl_slist_free_all(header_list);
    if (state.status != SM_TRANSFER_CONTINUE || code == CURLE_OK)
        return state.status;
    return classify_error(code, err);
}
