/* One HTTP request and its response, through libcurl: no retries and no redirects. */
#pragma once

#include "remote/connection_pool.h"
#include "remote/http_message.h"

/* With each of the last four, `err` has a cause, which does not name the URL. */
enum sm_transfer_status {
    SM_TRANSFER_CONTINUE,
    SM_TRANSFER_DONE,
    SM_TRANSFER_RETRY,        /* as after a timeout, a reset or a short body */
    SM_TRANSFER_UNREACHABLE,  /* the host was not resolved, or refused the connection */
    SM_TRANSFER_FAILED,       /* a retry would not help */
    SM_TRANSFER_WRITE_FAILED, /* `err` is the writer's */
};

struct sm_transfer {
    const struct sm_http_request *request; /* gives the method, the body and `cancelled` */
    const char *ca_bundle;                 /* null for the system's certificates */
    bool is_path_literal;                  /* "." and ".." are not resolved */
    bool bypasses_proxy;
    int64_t timeout_ms; /* for each period without progress */
    /* Gets the response body, once the headers are complete. Any status but SM_TRANSFER_CONTINUE
     * ends the transfer. */
    enum sm_transfer_status (*receive)(void *context, struct sm_bytes bytes);
    void *context;
    struct sm_connection *connection;
};

/* Sends the request to `url`, with `headers` of the form "Name: value". Returns
 * SM_TRANSFER_CONTINUE for a complete response, the status with which `receive` ended it, or a
 * transport failure. */
SM_MUST_USE enum sm_transfer_status sm_transfer_perform(const struct sm_transfer *transfer,
                                                        const char *url,
                                                        const sm_string_list *headers,
                                                        struct sm_error *err);

/* The functions below describe the response, from the first call of `receive` until the connection
 * is released. The HTTP status is 0 if there was no response. */
int sm_transfer_get_http_status(const struct sm_transfer *transfer);
/* Returns the absolute target of a redirect, or null. */
const char *sm_transfer_get_redirect_url(const struct sm_transfer *transfer);
/* Returns the last value of the header `name`, or "". */
const char *sm_transfer_get_header(const struct sm_transfer *transfer, const char *name);
/* Copies that value to `out`, which is left empty if the value does not fit. */
void sm_transfer_copy_header(const struct sm_transfer *transfer, const char *name, char *out,
                             size_t out_size);
