/* Idle libcurl handles, each with the sockets that it keeps alive. */
#pragma once

#include "base/buffer.h"
#include "remote/libraries.h"

#include <pthread.h>
#include <stdatomic.h>

struct sm_connection {
    CURL *easy;
    CURLM *multi;
    pid_t owner_pid; /* the process that opened the sockets */
    SM_ARRAY(int) sockets;
    struct sm_connection *next;
};

struct sm_connection_pool {
    atomic_bool has_connected; /* some server has responded */
    pthread_mutex_t lock;      /* guards `idle` */
    struct sm_connection *idle;
};

#define SM_CONNECTION_POOL_INIT ((struct sm_connection_pool){.lock = PTHREAD_MUTEX_INITIALIZER})

/* Returns a connection for the caller's exclusive use, with no options from earlier requests, or
 * null. The libraries must be loaded. */
SM_MUST_USE struct sm_connection *sm_connection_pool_acquire(struct sm_connection_pool *pool,
                                                             struct sm_error *err);
void sm_connection_pool_release(struct sm_connection_pool *pool, struct sm_connection *connection);
void sm_connection_pool_destroy(struct sm_connection_pool *pool);
