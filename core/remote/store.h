/* The state behind splitmount_store.h: idle connections, and the AWS configuration, credentials and
 * bucket regions found so far. Private to core/remote. */
#pragma once

#include "base/once.h"
#include "remote/credential_cache.h"
#include "remote/request.h"

struct sm_store {
    bool is_anonymous;
    atomic_bool are_uploads_cancelled;
    struct sm_connection_pool pool;
    struct sm_once config_once;
    struct sm_aws_config config;
    char *ca_bundle; /* absolute, since a mount changes directory; or null */
    struct sm_credential_cache credential_cache;
    pthread_mutex_t lock; /* guards the fields below */
    char *regions; /* an envz(3) vector, by bucket, of those that differ from the configured one */
    size_t regions_size;
};
