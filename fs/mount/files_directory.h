/* A directory hierarchy derived from a sorted list of paths. files/ mirrors the input's
 * directories, with each file replaced by its pieces. parts/ has the splits' directories, with one
 * piece for each split and mate. */
#pragma once

#include "mount/mtime_store.h"
#include "mount/node.h"

struct hierarchy;

/* A file of a hierarchy. */
struct piece {
    uint32_t path;  /* offset in the hierarchy's paths */
    uint32_t index; /* in its name: see number_pieces */
    uint32_t split;
    uint32_t piece; /* in the split; under parts/, the position of `mate` among the plan's mates */
    enum sm_mate mate;
    int index_width;
    const char *extension;
    int64_t mtime_ns;
};

/* Builds the hierarchy of `plan`, which `info` describes, under `root_type`: NODE_FILES or
 * NODE_PARTS. Returns null with `err` filled on failure. hierarchy_free() and
 * hierarchy_get_memory_size(), which returns the size in bytes, accept null. */
struct hierarchy *hierarchy_new(struct sm_plan *plan, const struct sm_plan_info *info,
                                enum node_type root_type, struct sm_error *err);
void hierarchy_free(struct hierarchy *hierarchy);
size_t hierarchy_get_memory_size(const struct hierarchy *hierarchy);

/* Gives each piece of files/ its persistent mtime in the tree `tree_name`, in place of that of its
 * input file. Returns 0, or -1 with `err` filled. */
int hierarchy_load_mtimes(struct hierarchy *hierarchy, const struct sm_plan *plan,
                          struct mtime_store *store, const char *tree_name, struct sm_error *err);

/* Returns the piece of the NODE_PIECE with `number`, or null if that is out of range. Numbers start
 * at 0 and are in path order. */
const struct piece *hierarchy_get_piece(const struct hierarchy *hierarchy, size_t number);

/* Like tree_read_entry() and tree_lookup(), for the root and its descendants.
 * hierarchy_lookup_directory() matches only subdirectories. */
bool hierarchy_read_entry(const struct hierarchy *hierarchy, struct node directory,
                          size_t *position, struct node *child);
bool hierarchy_lookup_directory(const struct hierarchy *hierarchy, struct node directory,
                                const char *name, struct node *child);
bool hierarchy_lookup(const struct hierarchy *hierarchy, struct node directory, const char *name,
                      struct node *child);
/* Returns the position, for hierarchy_read_entry(), of the first part in `directory` whose number
 * is at least `part_number`. */
size_t hierarchy_find_part(const struct hierarchy *hierarchy, struct node directory,
                           size_t part_number);
/* Return the parent of `node`, and write its file name to `name`. `node` must not be the root. */
struct node hierarchy_get_parent(const struct hierarchy *hierarchy, struct node node);
void hierarchy_get_name(const struct hierarchy *hierarchy, struct node node,
                        char name[NODE_NAME_SIZE]);
