#include "mount/server.h"

#include "base/buffer.h"
#include "mount/log.h"
#include "mount/mountpoint.h"
#include "mount/read.h"
#include "mount/stat_ahead.h"
#include "mount/work_queue.h"

#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* The kernel refuses a longer source, and fusermount3 gets all options as one argument. */
enum { SOURCE_SIZE = 1024 };

static int prepare_filesystem(struct server *server, struct sm_error *err)
{
    struct filesystem *filesystem = &server->filesystem;
    const struct tree *main_tree = &filesystem->trees.main_tree;
    tree_cache_init(&filesystem->trees, server->plan, server->mtime_store);
    if (server->allow_other && !(filesystem->access = access_new(main_tree, server->source, err)))
        return -1;
    filesystem->stat_ahead = stat_ahead_new(err);
    filesystem->queue =
        filesystem->stat_ahead ? work_queue_new(main_tree->info.file_count, err) : nullptr;
    return filesystem->queue ? 0 : -1;
}

[[gnu::format(printf, 2, 0)]] static void log_for_libfuse(enum fuse_log_level, const char *format,
                                                          va_list arguments)
{
    char text[sizeof(struct sm_error)];
    vsnprintf(text, sizeof text, format, arguments);
    log_line("%.*s", (int)strcspn(text, "\n"), text);
}

/* Without default_permissions the kernel would open a file before it has asked for the size. */
static int create_session(struct server *server, struct sm_error *err)
{
    char source[SOURCE_SIZE] = "fsname=";
    size_t prefix = strlen(source);
    sm_escape(source + prefix, sizeof source - prefix, server->source);
    SM_AUTO_FREE char *options = nullptr;
    if (fuse_opt_add_opt(&options, "-oro,nosuid,nodev,default_permissions") == 0 &&
        fuse_opt_add_opt(&options, "subtype=splitmount") == 0 &&
        fuse_opt_add_opt_escaped(&options, source) == 0 &&
        (!server->allow_other || fuse_opt_add_opt(&options, "allow_other") == 0)) {
        char *argv[] = {(char *)"splitmount", options, nullptr};
        struct fuse_args arguments = FUSE_ARGS_INIT(2, argv);
        server->filesystem.session = fuse_session_new(
            &arguments, &filesystem_operations, sizeof filesystem_operations, &server->filesystem);
        fuse_opt_free_args(&arguments);
    }
    return server->filesystem.session ? 0 : sm_fail(err, ENOMEM, "cannot start a FUSE session");
}

static int mount_session(struct server *server, struct sm_error *err)
{
    struct fuse_session *session = server->filesystem.session;
    if (fuse_session_mount(session, server->mountpoint) != 0) {
        mountpoint_explain_failure(server->mountpoint, server->allow_other, err);
        return -1;
    }
    server->device = mountpoint_get_device(server->mountpoint);
    if (server->device == 0)
        return sm_fail_errno(err, server->mountpoint, "find the new mount");
    if (session_loop_start(&server->loop, &server->filesystem, err) < 0)
        return -1;
    set_kernel_readahead(server->device);
    return 0;
}

int server_start(struct server *server, struct sm_error *err)
{
    server->loop = SESSION_LOOP_INIT;
    fuse_set_log_func(log_for_libfuse);
    if (prepare_filesystem(server, err) == 0 && create_session(server, err) == 0 &&
        mount_session(server, err) == 0)
        return 0;
    server_stop(server);
    return -1;
}

/* After a lazy unmount the path may hold a newer mount, which libfuse would unmount unless the
 * connection has ended. If statx fails, the mount is assumed to be this one. */
static bool can_unmount(const struct server *server)
{
    struct pollfd device = {.fd = fuse_session_fd(server->filesystem.session)};
    if (device.fd < 0)
        return false;
    dev_t top = mountpoint_get_device(server->mountpoint);
    return poll(&device, 1, 0) > 0 || top == server->device || top == 0 || server->device == 0;
}

void server_stop(struct server *server)
{
    struct filesystem *filesystem = &server->filesystem;
    work_queue_drain(filesystem->queue);
    session_loop_stop(&server->loop);
    if (filesystem->session) {
        if (can_unmount(server))
            fuse_session_unmount(filesystem->session);
        fuse_session_destroy(filesystem->session);
    }
    free(filesystem->queue);
    free(filesystem->access);
    free(filesystem->stat_ahead);
    tree_cache_clear(&filesystem->trees);
}
