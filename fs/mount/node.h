/* A file or directory of one tree. Its inode number encodes its fields and its tree's serial
 * number, so it identifies the same content for the lifetime of the mount. */
#pragma once

#include "splitmount.h"

enum {
    NODE_NAME_SIZE = 1024, /* within the kernel's limit for FUSE */
    NODE_NUMBER_BITS = 28,
    NODE_SERIAL_SHIFT = NODE_NUMBER_BITS + 11,
};

constexpr uint64_t NODE_MAX_NUMBER = (UINT64_C(1) << NODE_NUMBER_BITS) - 1;
constexpr uint64_t NODE_MAX_SERIAL = UINT64_MAX >> NODE_SERIAL_SHIFT;

enum node_type {
    NODE_ROOT = 1, /* FUSE fixes the id of the mount's root at 1 */
    NODE_BY,
    NODE_FILES,
    NODE_INFO,
    NODE_KEYS,
    NODE_MANIFEST,
    NODE_PARTS,
    NODE_SPLITS,
    NODE_STATS,
    NODE_COUNTS,          /* in stats/; the root has an unlisted alias */
    NODE_DIRECTORY,       /* of a split, or of one of its mates */
    NODE_VIEW,            /* a file in parts/ or keys/ is a hard link to its split's `data` */
    NODE_FILES_DIRECTORY, /* a directory under files/ */
    NODE_PIECE,           /* a file there */
    NODE_PART_DIRECTORY,  /* a directory under parts/ */
};

static_assert(NODE_PART_DIRECTORY < 16, "an inode number has four bits for the type");

struct node {
    enum node_type type;
    size_t number; /* the split; for a path hierarchy, see files_directory.c */
    enum sm_mate mate;
    enum sm_view_kind kind;
};

static inline uint64_t node_get_id(uint64_t serial, struct node node)
{
    return serial << NODE_SERIAL_SHIFT | (uint64_t)node.number << 11 | node.mate << 8 |
           node.kind << 4 | node.type;
}

static inline struct node node_from_id(uint64_t id)
{
    return (struct node){id & 15, id >> 11 & NODE_MAX_NUMBER, id >> 8 & 7, id >> 4 & 15};
}

/* Returns whether `node` is a file that describes the whole plan. */
static inline bool node_is_report(struct node node)
{
    return node.type == NODE_INFO || node.type == NODE_MANIFEST || node.type == NODE_COUNTS;
}

static inline bool node_is_directory(struct node node)
{
    return !node_is_report(node) && node.type != NODE_VIEW && node.type != NODE_PIECE;
}
