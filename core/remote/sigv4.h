/* AWS Signature Version 4 for S3. libcurl's own, before version 8, neither sorts the query nor
 * encodes the path as S3 does. The libraries must be loaded. */
#pragma once

#include "remote/http_message.h"

#include <time.h>

struct sm_aws_credentials {
    char *access_key_id;
    char *secret_access_key;
    char *session_token; /* may be null */
    time_t expiry_time;  /* 0 if they do not expire */
};

constexpr size_t SM_SHA256_HEX_SIZE = 65;

struct sm_sigv4_request {
    const char *method;
    const char *url; /* with the path and the sorted query in canonical encoding */
    const char *region;
    const char *payload_hash;
};

/* Appends Host, X-Amz-Date, X-Amz-Content-Sha256, X-Amz-Security-Token and Authorization to
 * `headers`, whose Content-Type, Content-MD5 and X-Amz-* are signed too. Returns 0, or -1. */
SM_MUST_USE int sm_sigv4_sign_request(const struct sm_sigv4_request *request,
                                      const struct sm_aws_credentials *credentials,
                                      sm_string_list *headers, struct sm_error *err);

/* Stores the SHA-256 of the body of `request`. Returns 0, or -1 if it cannot be read. */
SM_MUST_USE int sm_sigv4_hash_body(const struct sm_http_request *request,
                                   char hash[SM_SHA256_HEX_SIZE], struct sm_error *err);
