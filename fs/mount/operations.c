/* The FUSE handlers other than `init` and `read`. None blocks on the input in a session thread.
 *
 * The kernel locks a directory during a lookup in it, so `lookup` never blocks. It returns
 * attributes with a zero timeout instead, and the kernel, which needs them to check permissions,
 * sends `getattr` before it opens the file or enters the directory. No lock is held then, so
 * `getattr` computes sizes, plans trees and checks other users' access.
 *
 * Deliberately not implemented: `readdirplus`, which would make listings wait for sizes; and
 * `lseek` and `copy_file_range`, for which the kernel's fallbacks are correct. */
#include "base/buffer.h"
#include "base/clock.h"
#include "mount/read.h"
#include "mount/stat_ahead.h"
#include "mount/work_queue.h"

#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

enum {
    /* Names and sizes never change, and `open` rechecks the source, so the timeout can be long. */
    CACHE_SECONDS = 24 * 60 * 60,
    IO_BLOCK_BYTES = 128 << 10,
    DISK_BLOCK_BYTES = 4096,
    LISTING_BYTES = 32 << 10,
    /* Checking this many takes about 10 ms. */
    MAX_RECHECKED_SOURCES = 4096,
};

static mode_t get_node_mode(struct node node)
{
    return node_is_directory(node) ? S_IFDIR | 0555 : S_IFREG | 0444;
}

static bool is_ready(const struct task *task)
{
    return task->file ? sm_view_known_size(task->file->view) >= 0
                      : tree_is_ready(task->tree, task->node);
}

static bool needs_partition_file(const struct task *task)
{
    return task->tree->reorders && !task->tree->is_planned;
}

static bool needs_access_check(const struct task *task)
{
    return task->filesystem->access &&
           (access_is_entry_restricted(task->tree, task->node) || needs_partition_file(task));
}

/* Fills `attributes`, and returns their cache timeout in seconds. */
static double fill_attributes(const struct task *task, struct stat *attributes)
{
    bool is_final = is_ready(task);
    int64_t size = task->file && is_final ? sm_view_known_size(task->file->view) : 0;
    const struct tree *tree =
        task->tree->is_planned ? task->tree : &task->filesystem->trees.main_tree;
    int64_t time_ns = task->node.type == NODE_PIECE
                          ? hierarchy_get_piece(tree->files_hierarchy, task->node.number)->mtime_ns
                          : tree->mtime_ns;
    struct timespec time = {time_ns / SM_NS_PER_SECOND, time_ns % SM_NS_PER_SECOND};
    *attributes = (struct stat){
        .st_ino = task->id,
        .st_mode = get_node_mode(task->node),
        .st_nlink = tree_get_link_count(task->tree, task->node),
        .st_uid = geteuid(),
        .st_gid = getegid(),
        .st_size = size,
        .st_blksize = IO_BLOCK_BYTES,
        .st_blocks = howmany(size, 512), /* or `tar -S` sees a hole */
        .st_atim = time,
        .st_mtim = time,
        .st_ctim = time,
    };
    return is_final && !needs_access_check(task) ? CACHE_SECONDS : 0;
}

/* Copies the credentials to `task->caller` if they need checking, as the request may be freed
 * before the task runs. */
static int copy_credentials(struct task *task, struct sm_error *err)
{
    const struct fuse_ctx *context = fuse_req_ctx(task->request);
    if (!task->filesystem->access || context->uid == 0 || context->uid == geteuid())
        return 0;
    int count = fuse_req_getgroups(task->request, 0, nullptr);
    task->caller = caller_new(context->uid, context->gid, (size_t)MAX(count, 0), err);
    if (!task->caller)
        return -1;
    if (count < 0 || fuse_req_getgroups(task->request, count, task->caller->groups) != count)
        return sm_fail(err, EACCES, "the groups of user %u cannot be read from /proc",
                       context->uid);
    return 0;
}

static int check_caller(const struct task *task, struct sm_error *err)
{
    if (!task->caller)
        return 0;
    if (needs_partition_file(task))
        return sm_fail(err, EACCES,
                       "it needs a scratch copy on the disk of the user who mounted, so that user "
                       "must name it first");
    return access_check(task->filesystem->access, task->caller, task->tree, task->node, err);
}

/* ---- Names ------------------------------------------------------------------------------ */

static bool begin_in_directory(struct task *task, fuse_req_t request, fuse_ino_t id)
{
    static const struct task_type type = {.action = "look in"};
    struct sm_error err;
    if (!task_begin(task, &type, fuse_req_userdata(request), request, id))
        return false;
    if (is_ready(task))
        return true;
    (void)sm_fail(&err, EIO, "the kernel sent no getattr request for it first");
    task_end(task, &err);
    return false;
}

static void send_entry(fuse_req_t request, fuse_ino_t id)
{
    static const struct task_type type = {.action = "look up"};
    struct task task;
    if (!task_begin(&task, &type, fuse_req_userdata(request), request, id))
        return;
    /* A tree in by/ may be evicted and recreated with another id, so its entry is not cached. */
    struct fuse_entry_param entry = {
        .ino = id, .entry_timeout = task.node.type == NODE_ROOT ? 0 : CACHE_SECONDS};
    entry.attr_timeout = fill_attributes(&task, &entry.attr);
    if (task.file) {
        if (entry.attr_timeout == 0)
            task.file->unsized_lookups++;
        stat_ahead_record_lookup(&task, fuse_req_ctx(request)->pid);
    }
    /* The task's reference becomes the kernel's lookup count, unless the reply fails. */
    if (fuse_reply_entry(request, &entry) == 0)
        task.file = nullptr;
    task_end(&task, nullptr);
}

static void look_up_tree(struct task *task, const char *name)
{
    struct tree_cache *trees = &task->filesystem->trees;
    struct sm_error err;
    struct tree *tree = tree_cache_acquire_named(trees, name, &err);
    if (tree)
        send_entry(task->request, node_get_id(tree->serial, (struct node){.type = NODE_ROOT}));
    else
        sm_error_set(&err, err.code, name, "%s", err.message);
    tree_cache_release(trees, tree);
    task_end(task, tree ? nullptr : &err);
}

static void handle_lookup(fuse_req_t request, fuse_ino_t parent, const char *name)
{
    struct task task;
    struct node node;
    if (!begin_in_directory(&task, request, parent))
        return;
    if (task.node.type == NODE_BY) {
        look_up_tree(&task, name);
        return;
    }
    if (tree_lookup(task.tree, task.node, name, &node))
        send_entry(request, node_get_id(task.tree->serial, node));
    else
        fuse_reply_err(request, ENOENT);
    task_end(&task, nullptr);
}

static void handle_forget(fuse_req_t request, fuse_ino_t id, uint64_t count)
{
    struct filesystem *filesystem = fuse_req_userdata(request);
    tree_cache_forget(&filesystem->trees, id, count);
    fuse_reply_none(request);
}

/* Stores the entry at `*offset` in `id` and `name`, and advances `*offset`. Returns false at the
 * end. */
static bool read_directory_entry(const struct task *task, size_t *offset, uint64_t *id,
                                 char name[NODE_NAME_SIZE])
{
    if (*offset < 2) {
        *id = *offset == 0 ? task->id : tree_get_parent_id(task->tree, task->node);
        snprintf(name, NODE_NAME_SIZE, "%s", (*offset)++ == 0 ? "." : "..");
        return true;
    }
    size_t position = *offset - 2;
    struct node child;
    bool found;
    if (task->node.type == NODE_BY)
        found = tree_cache_read_entry(&task->filesystem->trees, &position, id, name);
    else if ((found = tree_read_entry(task->tree, task->node, &position, &child, name)))
        *id = node_get_id(task->tree->serial, child);
    *offset = position + 2;
    return found;
}

static void handle_readdir(fuse_req_t request, fuse_ino_t id, size_t size, off_t offset,
                           struct fuse_file_info *)
{
    struct task task;
    if (!begin_in_directory(&task, request, id))
        return;
    char listing[LISTING_BYTES];
    char name[NODE_NAME_SIZE];
    uint64_t child;
    size_t used = 0;
    size = MIN(size, sizeof listing);
    for (size_t next = (size_t)offset; read_directory_entry(&task, &next, &child, name);) {
        struct stat attributes = {.st_ino = child, .st_mode = get_node_mode(node_from_id(child))};
        size_t needed =
            fuse_add_direntry(request, listing + used, size - used, name, &attributes, (off_t)next);
        if (needed > size - used)
            break;
        used += needed;
    }
    fuse_reply_buf(request, listing, used);
    task_end(&task, nullptr);
}

/* ---- Attributes ------------------------------------------------------------------------- */

static int prepare_node(const struct task *task, struct sm_error *err)
{
    if (check_caller(task, err) < 0 ||
        tree_cache_prepare(&task->filesystem->trees, task->tree, task->node, err) < 0)
        return -1;
    return task_compute_size(task, err);
}

static void send_attributes(const struct task *task)
{
    struct stat attributes;
    double seconds = fill_attributes(task, &attributes);
    fuse_reply_attr(task->request, &attributes, seconds);
}

static void handle_getattr(fuse_req_t request, fuse_ino_t id, struct fuse_file_info *)
{
    static const struct task_type type = {
        .action = "stat", .work = prepare_node, .reply = send_attributes, .shares_result = true};
    struct sm_error err;
    struct task task;
    if (!task_begin(&task, &type, fuse_req_userdata(request), request, id))
        return;
    if (needs_access_check(&task) && copy_credentials(&task, &err) < 0)
        task_end(&task, &err);
    else if (is_ready(&task) && !task.caller)
        task_end(&task, nullptr);
    else
        work_queue_add(&task);
}

/* `df` shows a full filesystem with the input's stored size. */
static void handle_statfs(fuse_req_t request, fuse_ino_t)
{
    const struct filesystem *filesystem = fuse_req_userdata(request);
    const struct sm_plan_info *info = &filesystem->trees.main_tree.info;
    struct statvfs status = {
        .f_bsize = DISK_BLOCK_BYTES,
        .f_frsize = DISK_BLOCK_BYTES,
        .f_blocks = MAX(1, howmany(info->stored_size, DISK_BLOCK_BYTES)),
        .f_files = info->split_count,
        .f_namemax = NAME_MAX,
    };
    fuse_reply_statfs(request, &status);
}

/* ---- Opening ---------------------------------------------------------------------------- */

/* The kernel discards a `getattr` reply if a second `lookup` was answered meanwhile, and so may
 * still have the placeholder size 0, which sendfile and mmap would use. Storing the last byte in
 * the page cache corrects the size. That locks a page, which is safe only before the first open,
 * when no read can hold that lock. */
static int sync_kernel_size(const struct task *task, struct sm_error *err)
{
    struct inode *file = task->file;
    int64_t size = sm_view_size(file->view, err);
    if (size < 0)
        return -1;
    if (size > 0 && !file->was_opened && file->unsized_lookups > 1) {
        char byte;
        if (sm_view_read(file->view, &byte, 1, (uint64_t)size - 1, err) < 0)
            return -1;
        struct fuse_bufvec last = {.count = 1, .buf = {{.size = 1, .mem = &byte}}};
        errno =
            -fuse_lowlevel_notify_store(task->filesystem->session, file->id, size - 1, &last, 0);
        if (errno != 0)
            return sm_fail_errno(err, nullptr, "update the file size in the kernel");
    }
    file->was_opened = true;
    return 0;
}

/* Reads from the page cache bypass the daemon, so `open` checks the sources for changes. If there
 * are too many, it invalidates the page cache instead, and each source is checked when read. */
static bool can_keep_cache(const struct task *task)
{
    return task->file && tree_count_sources(task->tree, task->node) <= MAX_RECHECKED_SOURCES;
}

static int check_open(const struct task *task, struct sm_error *err)
{
    if (check_caller(task, err) < 0)
        return -1;
    if (!task->file)
        return 0;
    if ((!task->file->was_opened || can_keep_cache(task)) &&
        sm_view_check(task->file->view, err) < 0)
        return -1;
    return sync_kernel_size(task, err);
}

/* An open node holds a reference to its tree. */
static void send_open_reply(const struct task *task)
{
    struct tree_cache *trees = &task->filesystem->trees;
    struct tree *held = tree_cache_acquire(trees, task->id);
    struct fuse_file_info file_info = {.keep_cache = can_keep_cache(task)};
    if (fuse_reply_open(task->request, &file_info) != 0)
        tree_cache_release(trees, held);
}

static void handle_release(fuse_req_t request, fuse_ino_t id, struct fuse_file_info *)
{
    struct filesystem *filesystem = fuse_req_userdata(request);
    struct tree *tree = tree_cache_acquire(&filesystem->trees, id);
    tree_cache_release(&filesystem->trees, tree);
    tree_cache_release(&filesystem->trees, tree); /* the reference taken by send_open_reply() */
    fuse_reply_err(request, 0);
}

static void handle_open(fuse_req_t request, fuse_ino_t id, struct fuse_file_info *file_info)
{
    static const struct task_type type = {
        .action = "open", .work = check_open, .reply = send_open_reply};
    struct sm_error err;
    struct task task;
    if (!task_begin(&task, &type, fuse_req_userdata(request), request, id))
        return;
    struct split_state *state = task_get_split_state(&task);
    if (state)
        state->was_opened = true;
    int result = 0;
    if ((file_info->flags & O_ACCMODE) != O_RDONLY || file_info->flags & O_TRUNC)
        result = sm_fail(&err, EROFS, "the mount is read-only");
    else if (access_is_open_restricted(task.node))
        result = copy_credentials(&task, &err);
    if (result < 0)
        task_end(&task, &err);
    else if (!task.file && !task.caller)
        task_end(&task, nullptr);
    else
        work_queue_add(&task);
}

const struct fuse_lowlevel_ops filesystem_operations = {
    .init = handle_init,
    .lookup = handle_lookup,
    .forget = handle_forget,
    .getattr = handle_getattr,
    .open = handle_open,
    .read = handle_read,
    .release = handle_release,
    .opendir = handle_open,
    .readdir = handle_readdir,
    .releasedir = handle_release,
    .statfs = handle_statfs,
};
