#include "mount/task.h"

#include "mount/log.h"

/* Maps most error codes to EIO. EMFILE or ENOENT would mislead a reader, and some codes change the
 * kernel's behaviour: after ENOSYS it stops sending that request type. */
static int map_error_code(const struct task *task, int code)
{
    if (code == ENOENT || code == ENOSPC)
        return node_is_directory(task->node) ? code : EIO;
    return code == ESTALE || code == EACCES || code == ENOMEM || code == EROFS ? code : EIO;
}

struct split_state *task_get_split_state(const struct task *task)
{
    struct filesystem *filesystem = task->filesystem;
    bool is_main_view = task->tree == &filesystem->trees.main_tree && task->node.type == NODE_VIEW;
    return filesystem->split_states && is_main_view ? &filesystem->split_states[task->node.number]
                                                    : nullptr;
}

static void reply_with_error(const struct task *task, const struct sm_error *failure)
{
    struct split_state *state = task_get_split_state(task);
    char path[PATH_MAX];
    /* An attempted write is the command's error, and does not fail its split. */
    if (state && failure->code != EROFS) {
        sm_error_store_first(&state->error, failure);
        state->error_code = failure->code;
    } else {
        log_line("cannot %s %s: %s", task->type->action,
                 task->tree ? SM_ESCAPED(tree_get_path(task->tree, task->node, path)) : "a file",
                 failure->message);
    }
    fuse_reply_err(task->request, map_error_code(task, failure->code));
}

bool task_begin(struct task *task, const struct task_type *type, struct filesystem *filesystem,
                fuse_req_t request, fuse_ino_t id)
{
    struct sm_error err;
    *task = (struct task){type, filesystem, request, id, .node = node_from_id(id)};
    task->tree = tree_cache_acquire(&filesystem->trees, id);
    if (!task->tree)
        (void)sm_fail(&err, ESTALE,
                      "its tree in by/ was evicted from the cache; open it again by its path");
    else if (node_is_directory(task->node) ||
             (task->file = inode_table_acquire(task->tree, id, &err)))
        return true;
    task_end(task, &err);
    return false;
}

void task_end(struct task *task, const struct sm_error *failure)
{
    if (task->request && failure)
        reply_with_error(task, failure);
    else if (task->request && task->type->reply)
        task->type->reply(task);
    if (task->file)
        inode_table_release(task->tree, task->id, 1);
    tree_cache_release(&task->filesystem->trees, task->tree);
    free(task->caller);
}

int task_compute_size(const struct task *task, struct sm_error *err)
{
    return !task->file || sm_view_size(task->file->view, err) >= 0 ? 0 : -1;
}
