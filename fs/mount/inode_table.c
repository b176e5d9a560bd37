#include "mount/inode_table.h"

#include "base/compare.h"
#include "base/lock_guard.h"
#include "splitmount_info.h"

#include <search.h>
#include <stdlib.h>

static void free_inode(void *item)
{
    struct inode *file = item;
    if (file)
        sm_view_close(file->view);
    free(file);
}

static struct inode *find_inode(const struct tree *tree, uint64_t id)
{
    struct inode **found =
        tfind(&(struct inode){.id = id}, &tree->inodes, sm_compare_leading_uint64);
    return found ? *found : nullptr;
}

static struct sm_view *open_view(const struct tree *tree, struct node node, struct sm_error *err)
{
    if (node.type == NODE_PIECE) {
        const struct piece *piece = hierarchy_get_piece(tree->files_hierarchy, node.number);
        return sm_view_open_piece(tree->plan, piece->split, piece->piece, err);
    }
    if (node.type == NODE_INFO)
        return sm_view_open_overview(tree->plan, err);
    if (node.type == NODE_COUNTS)
        return sm_view_open_counts(tree->plan, err);
    enum sm_view_kind kind = node.type == NODE_MANIFEST ? SM_VIEW_MANIFEST : node.kind;
    return sm_view_open(tree->plan, node.number, node.mate, kind, err);
}

static struct inode *add_inode(struct tree *tree, uint64_t id, struct sm_error *err)
{
    struct inode *file = sm_new(1, sizeof *file, err);
    if (!file)
        return nullptr;
    *file = (struct inode){.id = id, .view = open_view(tree, node_from_id(id), err)};
    if (file->view && tsearch(file, &tree->inodes, sm_compare_leading_uint64))
        return file;
    if (file->view)
        (void)sm_fail_memory(err);
    free_inode(file);
    return nullptr;
}

struct inode *inode_table_acquire(struct tree *tree, uint64_t id, struct sm_error *err)
{
    SM_LOCK_GUARD(&tree->inodes_lock);
    struct inode *file = find_inode(tree, id);
    if (!file)
        file = add_inode(tree, id, err);
    if (file)
        file->references++;
    return file;
}

void inode_table_release(struct tree *tree, uint64_t id, uint64_t count)
{
    struct inode *unused = nullptr;
    pthread_mutex_lock(&tree->inodes_lock);
    struct inode *file = find_inode(tree, id);
    if (file && (file->references -= count) == 0) {
        tdelete(file, &tree->inodes, sm_compare_leading_uint64);
        unused = file;
    }
    pthread_mutex_unlock(&tree->inodes_lock);
    free_inode(unused);
}

pid_t inode_table_get_lookup_tid(struct tree *tree, uint64_t id)
{
    SM_LOCK_GUARD(&tree->inodes_lock);
    const struct inode *file = find_inode(tree, id);
    return file ? file->lookup_tid : 0;
}

void inode_table_clear(struct tree *tree)
{
    tdestroy(tree->inodes, free_inode);
}
