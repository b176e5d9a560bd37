/* A FUSE request for one node, with the references that it holds until the reply. */
#pragma once

#include "mount/filesystem.h"
#include "mount/inode_table.h"

struct task {
    const struct task_type *type;
    struct filesystem *filesystem;
    fuse_req_t request; /* null for a background or interrupted task */
    uint64_t id;
    struct node node;
    struct tree *tree;     /* holds a reference */
    struct inode *file;    /* holds a reference; null for a directory */
    struct caller *caller; /* owned; null unless access must be checked */
    uint64_t offset;       /* of a read */
    size_t size;
};

struct task_type {
    const char *action;
    /* Must not use `request`, which the interrupt monitor may reply to concurrently. Returns 0, or
     * -1 with `err` filled. */
    int (*work)(const struct task *task, struct sm_error *err);
    /* Called after `work` succeeds, on the same thread. Null if the handler sends the reply
     * itself. */
    void (*reply)(const struct task *task);
    bool shares_result; /* its result also completes queued tasks of the same type and node */
};

/* Initializes `task` for `request` on node `id`. On failure, sends the error reply, ends the task
 * and returns false. */
bool task_begin(struct task *task, const struct task_type *type, struct filesystem *filesystem,
                fuse_req_t request, fuse_ino_t id);

/* Replies with the error `failure`, or through `type->reply` if that is null, and releases the
 * task's references. */
void task_end(struct task *task, const struct sm_error *failure);

/* Returns the element of `split_states` for the split whose file is the node of `task`, or null. */
struct split_state *task_get_split_state(const struct task *task);

/* Computes the size of the task's file, if it has one. Returns 0, or -1 with `err` filled. */
int task_compute_size(const struct task *task, struct sm_error *err);
