#include "remote/connection_pool.h"

#include "base/io.h"
#include "base/lock_guard.h"

#include <fcntl.h>
#include <sys/socket.h>
#include <unistd.h>

static curl_socket_t open_socket(void *context, curlsocktype, struct curl_sockaddr *address)
{
    struct sm_connection *connection = context;
    struct sm_error ignored;
    int fd = socket(address->family, address->socktype | SOCK_CLOEXEC, address->protocol);

    if (fd >= 0 && SM_PUSH(connection->sockets, &ignored, fd) < 0) {
        close(fd);
        return CURL_SOCKET_BAD;
    }
    return fd;
}

static int close_socket(void *context, curl_socket_t fd)
{
    struct sm_connection *connection = context;

    for (size_t i = 0; i < connection->sockets.count; i++)
        if (connection->sockets.items[i] == fd)
            connection->sockets.items[i] = connection->sockets.items[--connection->sockets.count];
    return close(fd);
}

/* Replaces the sockets that were inherited through fork(2) with an unconnected one, so that closing
 * them neither reads from the parent's connections nor sends a TLS alert on them. */
static void detach_sockets(const struct sm_connection *connection)
{
    SM_AUTO_CLOSE int unconnected_fd =
        socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);

    if (unconnected_fd < 0)
        return;
    for (size_t i = 0; i < connection->sockets.count; i++)
        (void)dup3(unconnected_fd, connection->sockets.items[i], O_CLOEXEC);
}

static void free_connection(struct sm_connection *connection)
{
    if (connection->owner_pid != getpid())
        detach_sockets(connection);
    sm_libraries->curl_easy_cleanup(connection->easy);
    sm_libraries->curl_multi_cleanup(connection->multi);
    free(connection->sockets.items);
    free(connection);
}

static struct sm_connection *create_connection(struct sm_error *err)
{
    struct sm_connection *connection = sm_new(1, sizeof *connection, err);

    if (!connection)
        return nullptr;
    connection->owner_pid = getpid();
    connection->easy = sm_libraries->curl_easy_init();
    connection->multi = sm_libraries->curl_multi_init();
    if (connection->easy && connection->multi)
        return connection;
    free_connection(connection);
    (void)sm_fail_memory(err);
    return nullptr;
}

static struct sm_connection *pop_connection(struct sm_connection_pool *pool)
{
    SM_LOCK_GUARD(&pool->lock);
    struct sm_connection *connection = pool->idle;
    if (connection)
        pool->idle = connection->next;
    return connection;
}

struct sm_connection *sm_connection_pool_acquire(struct sm_connection_pool *pool,
                                                 struct sm_error *err)
{
    struct sm_connection *connection;

    while ((connection = pop_connection(pool)) && connection->owner_pid != getpid())
        free_connection(connection);
    if (!connection && !(connection = create_connection(err)))
        return nullptr;
    sm_libraries->curl_easy_setopt(connection->easy, CURLOPT_OPENSOCKETFUNCTION, open_socket);
    sm_libraries->curl_easy_setopt(connection->easy, CURLOPT_OPENSOCKETDATA, connection);
    sm_libraries->curl_easy_setopt(connection->easy, CURLOPT_CLOSESOCKETFUNCTION, close_socket);
    sm_libraries->curl_easy_setopt(connection->easy, CURLOPT_CLOSESOCKETDATA, connection);
    return connection;
}

void sm_connection_pool_release(struct sm_connection_pool *pool, struct sm_connection *connection)
{
    sm_libraries->curl_easy_reset(connection->easy);
    SM_LOCK_GUARD(&pool->lock);
    connection->next = pool->idle;
    pool->idle = connection;
}

void sm_connection_pool_destroy(struct sm_connection_pool *pool)
{
    for (struct sm_connection *connection; (connection = pop_connection(pool));)
        free_connection(connection);
}
