#include "base/io.h"
#include "common/file_util.h"
#include "common/split_iterator.h"
#include "mount/mount.h"
#include "mount/mountpoint.h"
#include "mount/server.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct private_mount {
    struct server server;
    char path[PATH_MAX];
    struct split_state splits[];
};

/* libfuse and fusermount3 print their own errors, but the caller can do without the mount. */
static int start_silently(struct server *server, struct sm_error *err)
{
    SM_AUTO_CLOSE int null_fd = open("/dev/null", O_WRONLY | O_CLOEXEC);
    SM_AUTO_CLOSE int saved_fd = fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, 0);

    if (saved_fd >= 0)
        dup2(null_fd, STDERR_FILENO);
    int result = server_start(server, err);
    dup2(saved_fd, STDERR_FILENO);
    return result;
}

static int mount_in_new_directory(struct private_mount *mount, const char *parent,
                                  struct sm_error *err)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/splitmount-XXXXXX", parent);
    if (!mkdtemp(path))
        return sm_fail_errno(err, parent, "make a mountpoint in it (TMPDIR selects the directory)");
    if (mountpoint_check(path, mount->path, err) == 0 && start_silently(&mount->server, err) == 0)
        return 0;
    rmdir(path);
    return -1;
}

struct private_mount *private_mount_start(struct sm_plan *plan, const char *parent,
                                          struct sm_error *err)
{
    struct private_mount *mount =
        sm_new(1, sizeof *mount + get_plan_info(plan).split_count * sizeof mount->splits[0], err);
    if (!mount)
        return nullptr;
    mount->server = (struct server){
        .plan = plan,
        .mountpoint = mount->path,
        .source = "splitmount",
        .filesystem.split_states = mount->splits,
    };
    if (mount_in_new_directory(mount, parent, err) == 0)
        return mount;
    free(mount);
    return nullptr;
}

char *private_mount_get_part_path(const struct private_mount *mount, size_t split,
                                  enum sm_mate mate)
{
    char path[PATH_MAX];
    return format_string(
        "%s/%s", mount->path,
        tree_get_part_path(&mount->server.filesystem.trees.main_tree, split, mate, path));
}

char *private_mount_get_directory(const struct private_mount *mount, size_t split)
{
    char path[PATH_MAX];
    struct node directory = {.type = NODE_DIRECTORY, .number = split};
    return format_string("%s/%s", mount->path,
                         tree_get_path(&mount->server.filesystem.trees.main_tree, directory, path));
}

bool private_mount_take_error(struct private_mount *mount, size_t split, struct sm_error *err)
{
    int code = atomic_exchange(&mount->splits[split].error_code, 0);
    SM_AUTO_FREE struct sm_error *error = atomic_exchange(&mount->splits[split].error, nullptr);
    if (error)
        *err = *error;
    else if (code != 0)
        sm_error_set(err, code, nullptr, "%s", strerror(code));
    return error || code != 0;
}

bool private_mount_take_opened(struct private_mount *mount, size_t split)
{
    return atomic_exchange(&mount->splits[split].was_opened, false);
}

void private_mount_stop(struct private_mount *mount)
{
    if (!mount)
        return;
    sm_plan_cancel(mount->server.plan);
    server_stop(&mount->server);
    rmdir(mount->path);
    for (size_t split = get_plan_info(mount->server.plan).split_count; split-- > 0;)
        free(mount->splits[split].error);
    free(mount);
}
