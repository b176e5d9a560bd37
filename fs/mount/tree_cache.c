/* Serial numbers are not reused after eviction. The kernel looks up a name in by/ on every use, so
 * a path resolves to the current tree of that name, and an old inode number yields ESTALE. */
#include "mount/tree_cache.h"

#include "base/buffer.h"
#include "base/lock_guard.h"
#include "common/option_list.h"
#include "mount/inode_table.h"

#include <stdio.h>

/* Memory limit for the trees in by/, excluding the largest, which the split count limit bounds. */
constexpr size_t MAX_TREE_BYTES = 256 * SM_MIB;

/* ---- Options ---------------------------------------------------------------------------- */

static int set_splitting_option(void *options, const char *name, const char *value,
                                struct sm_error *err)
{
    const struct sm_option *option;
    for (size_t row = 0; (option = sm_option_at(row)); row++) {
        bool is_letter = name[0] && !name[1] && name[0] == option->letter;
        if ((is_letter || strcmp(name, option->name) == 0) &&
            strcmp(option->group, SM_GROUP_SPLITTING) == 0)
            return sm_options_set(options, option->name, value, err);
    }
    return sm_fail(err, EINVAL, "'%s' is not under \"" SM_GROUP_SPLITTING "\" in --help",
                   SM_ESCAPED(name));
}

/* Reports split options that are invalid, or that the input does not support, as ENOENT, since the
 * user gave them as a file name. Returns -1. */
static int fail_as_not_found(struct sm_error *err)
{
    if (err->code == EINVAL || err->code == E2BIG || err->code == ENOTSUP)
        err->code = ENOENT;
    return -1;
}

static struct sm_options *parse_options(const char *name, struct sm_error *err)
{
    struct sm_options *options = sm_options_new(err);
    if (options && parse_option_list(name, set_splitting_option, options, err) == 0)
        return options;
    sm_options_free(options);
    fail_as_not_found(err);
    return nullptr;
}

/* DuckDB parses a path component with one = as a Hive partition, and replaces the column of that
 * name. */
static int check_columns(const struct tree *main_tree, const char *name, struct sm_error *err)
{
    const char *sign = strchr(name, '=');
    if (!sign || strchr(sign + 1, '='))
        return 0;
    char option[NODE_NAME_SIZE];
    snprintf(option, sizeof option, "%.*s", (int)(sign - name), name);
    int found = sm_dataset_has_column(sm_plan_dataset(main_tree->plan), option, err);
    if (found <= 0)
        return found;
    return sm_fail(err, ENOENT,
                   "a reader of Hive partitions would replace the input's column of that "
                   "name; write : for =");
}

/* ---- Planning and eviction --------------------------------------------------------------- */

static void set_plan(struct tree_cache *trees, struct tree *tree, struct sm_plan *plan)
{
    tree->plan = plan;
    sm_plan_get_info(plan, &tree->info);
    tree->mtime_ns = mtime_store_get_ns(trees->mtime_store, tree->name, plan, &tree->info);
    tree->is_planned = true;
}

void tree_cache_init(struct tree_cache *trees, struct sm_plan *plan,
                     struct mtime_store *mtime_store)
{
    *trees = (struct tree_cache){
        .main_tree.inodes_lock = PTHREAD_MUTEX_INITIALIZER,
        .mtime_store = mtime_store,
        .lock = PTHREAD_MUTEX_INITIALIZER,
    };
    set_plan(trees, &trees->main_tree, plan);
    /* Preloads the column names, which may decode a block, so that the first tree need not wait. */
    if (mtime_store)
        (void)check_columns(&trees->main_tree, "n=", &(struct sm_error){});
}

static void free_tree(struct tree *tree)
{
    if (!tree)
        return;
    inode_table_clear(tree);
    hierarchy_free(tree->files_hierarchy);
    hierarchy_free(tree->parts_hierarchy);
    if (tree->serial == 0)
        return;
    sm_plan_close(tree->plan);
    free(tree);
}

void tree_cache_clear(struct tree_cache *trees)
{
    for (size_t slot = 0; slot < MAX_TREES; slot++)
        free_tree(trees->named[slot]);
    free_tree(&trees->main_tree);
}

/* Returns an empty slot if `may_be_empty` and there is one; otherwise the slot of the least
 * recently used unreferenced tree, or null. The caller holds the lock. */
static struct tree **find_victim_slot(struct tree_cache *trees, bool may_be_empty)
{
    struct tree **victim = nullptr;
    for (struct tree **slot = trees->named; slot < trees->named + MAX_TREES; slot++) {
        if (!*slot && may_be_empty)
            return slot;
        if (*slot && (*slot)->references == 0 &&
            (!victim || (*slot)->last_used < (*victim)->last_used))
            victim = slot;
    }
    return victim;
}

/* Returns whether `added_bytes` more stay within MAX_TREE_BYTES. The caller holds the lock. */
static bool has_capacity(const struct tree_cache *trees, size_t added_bytes)
{
    size_t total = added_bytes;
    size_t largest = added_bytes;
    for (size_t slot = 0; slot < MAX_TREES; slot++) {
        const struct tree *tree = trees->named[slot];
        if (!tree || !tree->is_planned)
            continue;
        size_t bytes = sm_plan_memory(tree->plan) +
                       hierarchy_get_memory_size(tree->files_hierarchy) +
                       hierarchy_get_memory_size(tree->parts_hierarchy);
        total += bytes;
        largest = MAX(largest, bytes);
    }
    return total - largest <= MAX_TREE_BYTES;
}

static int fail_cache_full(struct sm_error *err)
{
    return sm_fail(err, ENOSPC, "the tree cache is full; close the files of some trees in by/");
}

static int evict_trees(struct tree_cache *trees, size_t added_bytes, struct sm_error *err)
{
    for (;;) {
        pthread_mutex_lock(&trees->lock);
        bool fits = has_capacity(trees, added_bytes);
        struct tree **slot = fits ? nullptr : find_victim_slot(trees, false);
        struct tree *evicted = slot ? *slot : nullptr;
        if (slot)
            *slot = nullptr;
        pthread_mutex_unlock(&trees->lock);
        if (!evicted)
            return fits ? 0 : fail_cache_full(err);
        free_tree(evicted);
    }
}

static int plan_tree(struct tree_cache *trees, struct tree *tree, struct sm_error *err)
{
    struct sm_options *options = check_columns(&trees->main_tree, tree->name, err) < 0
                                     ? nullptr
                                     : parse_options(tree->name, err);
    struct sm_plan *plan =
        options ? sm_dataset_plan(sm_plan_dataset(trees->main_tree.plan), options, err) : nullptr;
    sm_options_free(options);
    if (plan && evict_trees(trees, sm_plan_memory(plan), err) == 0) {
        set_plan(trees, tree, plan);
        return 0;
    }
    sm_plan_close(plan);
    SM_LOCK_GUARD(&trees->lock);
    tree->last_used = 0;
    return fail_as_not_found(err);
}

int tree_cache_prepare(struct tree_cache *trees, struct tree *tree, struct node node,
                       struct sm_error *err)
{
    if (tree_is_ready(tree, node))
        return 0;
    if (node.type == NODE_ROOT)
        return plan_tree(trees, tree, err);
    struct hierarchy *hierarchy = hierarchy_new(tree->plan, &tree->info, node.type, err);
    if (!hierarchy ||
        (node.type == NODE_FILES && trees->mtime_store &&
         hierarchy_load_mtimes(hierarchy, tree->plan, trees->mtime_store, tree->name, err) < 0) ||
        (tree->serial != 0 && evict_trees(trees, hierarchy_get_memory_size(hierarchy), err) < 0)) {
        hierarchy_free(hierarchy);
        return -1;
    }
    *(node.type == NODE_FILES ? &tree->files_hierarchy : &tree->parts_hierarchy) = hierarchy;
    return 0;
}

/* ---- References -------------------------------------------------------------------------- */

/* Finds a tree by `name`, or by `serial` if that is null, and takes a reference. The caller holds
 * the lock. */
static struct tree *find_and_acquire(struct tree_cache *trees, const char *name, uint64_t serial)
{
    for (size_t slot = 0; slot < MAX_TREES; slot++) {
        struct tree *tree = trees->named[slot];
        if (tree && (name ? strcmp(tree->name, name) == 0 : tree->serial == serial)) {
            tree->references++;
            tree->last_used = ++trees->use_count;
            return tree;
        }
    }
    return nullptr;
}

struct tree *tree_cache_acquire(struct tree_cache *trees, uint64_t id)
{
    if (id >> NODE_SERIAL_SHIFT == 0)
        return &trees->main_tree;
    SM_LOCK_GUARD(&trees->lock);
    return find_and_acquire(trees, nullptr, id >> NODE_SERIAL_SHIFT);
}

/* Inserts an unplanned tree, and stores the one that it evicts in `*evicted`. The caller holds the
 * lock. */
static struct tree *add_tree(struct tree_cache *trees, const char *name, struct tree **evicted,
                             struct sm_error *err)
{
    struct sm_options *options = parse_options(name, err);
    if (!options)
        return nullptr;
    bool reorders = sm_options_reorder(options);
    sm_options_free(options);

    struct tree **slot = find_victim_slot(trees, true);
    if (!slot || trees->last_serial == NODE_MAX_SERIAL) {
        (void)fail_cache_full(err);
        return nullptr;
    }
    struct tree *tree = sm_new(1, sizeof *tree, err);
    if (!tree)
        return nullptr;
    tree->serial = ++trees->last_serial;
    tree->reorders = reorders;
    snprintf(tree->name, sizeof tree->name, "%s", name);
    pthread_mutex_init(&tree->inodes_lock, nullptr);
    *evicted = *slot;
    *slot = tree;
    return find_and_acquire(trees, nullptr, tree->serial);
}

struct tree *tree_cache_acquire_named(struct tree_cache *trees, const char *name,
                                      struct sm_error *err)
{
    if (strlen(name) >= NODE_NAME_SIZE) {
        (void)sm_fail(err, ENOENT, "the name is too long");
        return nullptr;
    }
    struct tree *evicted = nullptr;
    pthread_mutex_lock(&trees->lock);
    struct tree *tree = find_and_acquire(trees, name, 0);
    if (!tree)
        tree = add_tree(trees, name, &evicted, err);
    pthread_mutex_unlock(&trees->lock);
    free_tree(evicted);
    return tree;
}

void tree_cache_release(struct tree_cache *trees, struct tree *tree)
{
    if (!tree || tree->serial == 0)
        return;
    SM_LOCK_GUARD(&trees->lock);
    tree->references--;
}

void tree_cache_forget(struct tree_cache *trees, uint64_t id, uint64_t count)
{
    struct tree *tree =
        node_is_directory(node_from_id(id)) ? nullptr : tree_cache_acquire(trees, id);
    if (tree)
        inode_table_release(tree, id, count);
    tree_cache_release(trees, tree);
}

/* Skips unplanned trees, on which `ls -l` would block. */
bool tree_cache_read_entry(struct tree_cache *trees, size_t *position, uint64_t *id,
                           char name[NODE_NAME_SIZE])
{
    SM_LOCK_GUARD(&trees->lock);
    while (*position < MAX_TREES) {
        const struct tree *tree = trees->named[(*position)++];
        if (tree && tree->is_planned) {
            *id = node_get_id(tree->serial, (struct node){.type = NODE_ROOT});
            memcpy(name, tree->name, sizeof tree->name);
            return true;
        }
    }
    return false;
}
