/* Finds AWS credentials where the AWS CLI does, and refreshes them before they expire. */
#pragma once

#include "remote/credential_providers.h"

/* Its owner frees `credentials`. */
struct sm_credential_cache {
    pthread_mutex_t lock; /* guards the fields below, and is held while credentials are fetched */
    struct sm_aws_credentials credentials;
    time_t refresh_time;     /* 0 for never */
    uint64_t generation;     /* incremented by each successful fetch */
    int64_t failure_time_ms; /* of the last fetch, if it failed; otherwise 0 */
    struct sm_error failure;
};

#define SM_CREDENTIAL_CACHE_INIT ((struct sm_credential_cache){.lock = PTHREAD_MUTEX_INITIALIZER})

/* Signs `request` with current credentials, as sm_sigv4_sign_request does, and stores their
 * generation. Returns 0, or -1 with EACCES if there are none. */
SM_MUST_USE int sm_credential_cache_sign(struct sm_credential_cache *cache,
                                         const struct sm_credential_context *context,
                                         const struct sm_sigv4_request *request,
                                         sm_string_list *headers, uint64_t *generation,
                                         struct sm_error *err);

/* Reports that a server rejected the credentials of `generation`. Returns whether the next
 * signature may have different ones. */
bool sm_credential_cache_invalidate(struct sm_credential_cache *cache, uint64_t generation);
