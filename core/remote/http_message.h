/* The description of a request, and of its response. */
#pragma once

#include "base/buffer.h"

#include <stdatomic.h>

/* A header or a query parameter. A list of them ends with a null `name`. One with a null `value` is
 * omitted. */
struct sm_http_field {
    const char *name;
    const char *value;
};

/* Only `url` is required. */
struct sm_http_request {
    const char *method; /* null for GET */
    /* An http:// or https:// URL, or s3://BUCKET/KEY, in which KEY is literal and may be empty. */
    const char *url;
    const struct sm_http_field *query; /* for s3:// only; sorted by name; not percent-encoded */
    const struct sm_http_field *headers;

    /* The version that the object must have, as an earlier response gave it, or null. Any other
     * version is ESTALE, even if the server ignores the precondition. */
    const char *etag;
    const char *last_modified;

    /* Unless `range_size` is 0, asks for that many bytes from `range_offset`, or for the last
     * `range_size` bytes if `is_suffix_range`. */
    uint64_t range_offset;
    uint64_t range_size;
    bool is_suffix_range;

    /* The request body is `body_size` bytes at `body`, or if that is null, at `body_offset` in
     * `body_fd`, which is read with pread(2). */
    const void *body;
    int body_fd;
    uint64_t body_offset;
    uint64_t body_size;

    /* The body of a 2xx response goes to the one of these that is set, or is discarded. */
    void *buffer;             /* holds `range_size` bytes */
    struct sm_buffer *output; /* appended to, and followed by a NUL outside its size */
    struct sm_writer writer;  /* gets each byte once and in order, across retries; may block */

    const atomic_bool *cancelled; /* once true, the request fails with ECANCELED within 100 ms */
};

constexpr uint64_t SM_HTTP_UNKNOWN_SIZE = UINT64_MAX;

/* Describes the last response, whether or not the request succeeded. Absent strings are empty. */
struct sm_http_response {
    int status;             /* 0 if there was no response */
    unsigned attempt_count; /* above 1, an earlier attempt may have taken effect */
    uint64_t body_size;     /* bytes delivered */
    uint64_t object_size;   /* of the whole object, or SM_HTTP_UNKNOWN_SIZE */
    int64_t modified_time;  /* `last_modified` in seconds since the epoch, or 0 */
    char etag[256];         /* with its quotes; a weak ETag counts as absent */
    char last_modified[64];
    char error_code[64]; /* S3's, such as "NoSuchKey" */
};

/* Reads `size` bytes at `offset` in the body of `request`. Returns 0, or -1. */
SM_MUST_USE int sm_http_read_body(const struct sm_http_request *request, void *buffer, size_t size,
                                  uint64_t offset, struct sm_error *err);

/* Appends "`name`: `value`". Returns 0, or -1, with EINVAL if `value` has a line break. */
SM_MUST_USE int sm_http_add_header(sm_string_list *headers, const char *name, const char *value,
                                   struct sm_error *err);

/* How often a blocked request checks `cancelled`. */
constexpr int SM_HTTP_CANCEL_INTERVAL_MS = 100;

static inline const char *sm_http_get_method(const struct sm_http_request *request)
{
    return request->method ? request->method : "GET";
}

static inline bool sm_http_is_cancelled(const struct sm_http_request *request)
{
    return request->cancelled && *request->cancelled;
}
