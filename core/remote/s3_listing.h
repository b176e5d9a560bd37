/* Lists the keys of an S3 bucket with ListObjectsV2, page by page. */
#pragma once

#include "remote/request.h"

/* Valid during the call to `visit`. */
struct sm_s3_entry {
    char *key;         /* the whole key, without the bucket */
    bool is_directory; /* a common prefix, which ends with '/' and has no other fields */
    uint64_t size;
    int64_t modified_time;                               /* in seconds since the epoch */
    char etag[sizeof((struct sm_http_response){}).etag]; /* with its quotes, as in sm_http_response
                                                          */
};

struct sm_s3_listing {
    const char *url;   /* s3://BUCKET/PREFIX, in which PREFIX is any start of a key, or empty */
    bool is_recursive; /* otherwise keys with a '/' after PREFIX are given as directories */
    /* Returns 0 to continue, 1 to stop, or -1 with `err` filled. */
    int (*visit)(void *context, const struct sm_s3_entry *entry, struct sm_error *err);
    void *context;
    const atomic_bool *cancelled; /* may be null */
};

/* Calls `visit` for each entry. Directory markers, whose keys end with '/', are omitted. Callers
 * that need an order must sort. Returns 0, or -1 with the error of `visit` or of
 * sm_remote_send_request. */
SM_MUST_USE int sm_s3_list_objects(struct sm_store *store, const struct sm_s3_listing *listing,
                                   struct sm_error *err);
