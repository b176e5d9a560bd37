#include "mount/tree.h"

#include "base/binary_search.h"
#include "base/buffer.h"
#include "base/key_name.h"
#include "common/split_iterator.h"

#include <stdio.h>

enum { VIEW_COUNT = SM_VIEW_MANIFEST }; /* the kinds before the manifest belong to a split */

static const char *const top_names[] = {
    [NODE_BY] = "by",
    [NODE_FILES] = "files",
    [NODE_KEYS] = "keys",
    [NODE_MANIFEST] = "manifest.tsv",
    [NODE_PARTS] = "parts",
    [NODE_SPLITS] = "splits",
    [NODE_INFO] = "info.txt",
    [NODE_STATS] = "stats",
    [NODE_COUNTS] = "counts.tsv",
};

static bool is_part_directory(struct node node)
{
    return node.type == NODE_PARTS || node.type == NODE_PART_DIRECTORY || node.type == NODE_KEYS;
}

static bool is_piece_directory(struct node node)
{
    return node.type == NODE_FILES || node.type == NODE_FILES_DIRECTORY;
}

bool tree_is_part_hierarchy(const struct tree *tree, struct node node)
{
    return node.type == NODE_PART_DIRECTORY ||
           (node.type == NODE_PARTS && sm_plan_has_directories(tree->plan));
}

bool tree_is_ready(const struct tree *tree, struct node node)
{
    return tree->is_planned && (node.type != NODE_FILES || tree->files_hierarchy) &&
           (!tree_is_part_hierarchy(tree, node) || tree->parts_hierarchy);
}

static bool has_key_files(const struct tree *tree)
{
    return tree->info.has_keys && !sm_plan_has_two_levels(tree->plan);
}

bool tree_has_node(const struct tree *tree, struct node node)
{
    switch (node.type) {
    case NODE_BY:
        return tree->serial == 0;
    case NODE_FILES:
        return !tree->info.is_reordered;
    case NODE_KEYS:
        return has_key_files(tree);
    case NODE_VIEW:
        return node.number < tree->info.split_count &&
               sm_split_has_view(tree->plan, node.number, node.kind);
    case NODE_PIECE:
        return hierarchy_get_piece(tree->files_hierarchy, node.number) != nullptr;
    default:
        return true;
    }
}

/* ---- Children and parents --------------------------------------------------------------- */

/* Stores the potential entry at `position` in `child`; tree_has_node() tells whether it exists.
 * Returns false at the end. */
static bool get_candidate_child(const struct tree *tree, struct node directory, size_t position,
                                struct node *child)
{
    const struct sm_plan_info *info = &tree->info;
    *child = (struct node){.type = NODE_VIEW, .number = directory.number, .mate = directory.mate};
    if (directory.type == NODE_ROOT) {
        child->type = (enum node_type)(NODE_BY + position);
        return position <= NODE_STATS - NODE_BY;
    }
    if (directory.type == NODE_STATS) {
        child->type = NODE_COUNTS;
        return position == 0;
    }
    if (directory.type == NODE_SPLITS) {
        *child = (struct node){.type = NODE_DIRECTORY, .number = position};
        return position < info->split_count;
    }
    if (is_part_directory(directory)) {
        child->number = position / info->mate_count;
        child->mate = info->mates[position % info->mate_count];
        return child->number < info->split_count;
    }
    if (directory.mate != SM_ALL || info->mate_count == 1) {
        child->kind = (enum sm_view_kind)position;
        return directory.type == NODE_DIRECTORY && position < VIEW_COUNT;
    }
    if (position < info->mate_count) {
        child->type = NODE_DIRECTORY;
        child->mate = info->mates[position];
    } else {
        child->kind = SM_VIEW_INFO;
    }
    return directory.type == NODE_DIRECTORY && position <= info->mate_count;
}

static bool get_next_child(const struct tree *tree, struct node directory, size_t *position,
                           struct node *child)
{
    if (is_piece_directory(directory))
        return hierarchy_read_entry(tree->files_hierarchy, directory, position, child);
    if (tree_is_part_hierarchy(tree, directory))
        return hierarchy_read_entry(tree->parts_hierarchy, directory, position, child);
    while (get_candidate_child(tree, directory, (*position)++, child))
        if (tree_has_node(tree, *child))
            return true;
    return false;
}

/* For a directory, a link count of 1 tells find and du that subdirectories are not counted. */
size_t tree_get_link_count(const struct tree *tree, struct node node)
{
    if (node.type == NODE_VIEW && node.kind == SM_VIEW_DATA)
        return has_key_files(tree) ? 3 : 2;
    if (node.type == NODE_SPLITS)
        return 2 + tree->info.split_count;
    if (!node_is_directory(node) || is_piece_directory(node) || node.type == NODE_BY ||
        !tree->is_planned || tree_is_part_hierarchy(tree, node))
        return 1;
    size_t count = 2;
    struct node child;
    for (size_t position = 0;
         !is_part_directory(node) && get_next_child(tree, node, &position, &child);)
        count += node_is_directory(child);
    return count;
}

static struct node get_parent(const struct tree *tree, struct node node)
{
    if (node.type == NODE_FILES_DIRECTORY || node.type == NODE_PIECE)
        return hierarchy_get_parent(tree->files_hierarchy, node);
    if (node.type == NODE_PART_DIRECTORY)
        return hierarchy_get_parent(tree->parts_hierarchy, node);
    if (node.type == NODE_VIEW)
        return (struct node){.type = NODE_DIRECTORY, .number = node.number, .mate = node.mate};
    if (node.mate != SM_ALL)
        return (struct node){.type = NODE_DIRECTORY, .number = node.number};
    if (node.type == NODE_COUNTS)
        return (struct node){.type = NODE_STATS};
    return (struct node){.type = node.type == NODE_DIRECTORY ? NODE_SPLITS : NODE_ROOT};
}

uint64_t tree_get_parent_id(const struct tree *tree, struct node node)
{
    if (node.type == NODE_ROOT && tree->serial != 0)
        return node_get_id(0, (struct node){.type = NODE_BY});
    return node_get_id(tree->serial, get_parent(tree, node));
}

/* ---- Names ------------------------------------------------------------------------------ */

static void format_part_name(const struct tree *tree, enum node_type directory, struct node node,
                             char name[NODE_NAME_SIZE])
{
    struct sm_split_info info = get_split(tree->plan, node.number).info;
    char stem[SM_KEY_NAME_SIZE];
    if (directory == NODE_KEYS)
        sm_encode_key_name(stem, info.key, info.index);
    else
        snprintf(stem, sizeof stem, "part-%0*zu", tree->info.index_width,
                 sm_split_get_part_number(tree->plan, node.number));
    snprintf(name, NODE_NAME_SIZE, "%s%s%s%s", stem, node.mate == SM_ALL ? "" : "_",
             sm_mate_name(node.mate), info.extension);
}

static void format_node_name(const struct tree *tree, struct node node, char name[NODE_NAME_SIZE])
{
    if (node.type == NODE_FILES_DIRECTORY || node.type == NODE_PIECE)
        hierarchy_get_name(tree->files_hierarchy, node, name);
    else if (node.type == NODE_PART_DIRECTORY)
        hierarchy_get_name(tree->parts_hierarchy, node, name);
    else if (node.type == NODE_VIEW)
        snprintf(name, NODE_NAME_SIZE, "%s", sm_view_name(node.kind));
    else if (node.type != NODE_DIRECTORY)
        snprintf(name, NODE_NAME_SIZE, "%s", top_names[node.type]);
    else if (node.mate != SM_ALL)
        snprintf(name, NODE_NAME_SIZE, "%s", sm_mate_name(node.mate));
    else
        snprintf(name, NODE_NAME_SIZE, "%0*zu", tree->info.index_width,
                 get_split(tree->plan, node.number).info.index);
}

bool tree_read_entry(const struct tree *tree, struct node directory, size_t *position,
                     struct node *child, char name[NODE_NAME_SIZE])
{
    if (!get_next_child(tree, directory, position, child))
        return false;
    if (is_part_directory(directory) && child->type == NODE_VIEW)
        format_part_name(tree, directory.type, *child, name);
    else
        format_node_name(tree, *child, name);
    return true;
}

static size_t parse_first_number(const char *text)
{
    return strtoull(text + strcspn(text, "0123456789"), nullptr, 10);
}

/* Returns the first split whose index is no less than the first number in `text`. */
static size_t search_by_index(const struct tree *tree, const char *text)
{
    size_t index = parse_first_number(text);
    SM_PARTITION_POINT(split, tree->info.split_count, get_split(tree->plan, i).info.index < index)
    return split;
}

/* Compares `name` with up to `count` entries, starting at `position`. */
static bool find_in_range(const struct tree *tree, struct node directory, size_t position,
                          size_t count, const char *name, struct node *child)
{
    char candidate[NODE_NAME_SIZE];
    while (count-- > 0 && tree_read_entry(tree, directory, &position, child, candidate))
        if (strcmp(candidate, name) == 0)
            return true;
    return false;
}

static bool find_in_part_hierarchy(const struct tree *tree, struct node directory, const char *name,
                                   struct node *child)
{
    if (hierarchy_lookup_directory(tree->parts_hierarchy, directory, name, child))
        return true;
    size_t position =
        hierarchy_find_part(tree->parts_hierarchy, directory, parse_first_number(name));
    return find_in_range(tree, directory, position, tree->info.mate_count, name, child);
}

/* Parsing `name` only selects candidates, whose generated names must equal it, so no node has an
 * alternative spelling. */
bool tree_lookup(const struct tree *tree, struct node directory, const char *name,
                 struct node *child)
{
    if (is_piece_directory(directory))
        return hierarchy_lookup(tree->files_hierarchy, directory, name, child);
    if (tree_is_part_hierarchy(tree, directory))
        return find_in_part_hierarchy(tree, directory, name, child);
    if (directory.type == NODE_SPLITS)
        return find_in_range(tree, directory, search_by_index(tree, name), 1, name, child);
    /* The root does not list counts.tsv, since `ls -l` would scan the input for its size. */
    if (directory.type == NODE_ROOT && strcmp(name, top_names[NODE_COUNTS]) == 0)
        directory.type = NODE_STATS;
    if (!is_part_directory(directory))
        return find_in_range(tree, directory, 0, SIZE_MAX, name, child);

    size_t mates = tree->info.mate_count;
    const char *truncation_marker = strstr(name, SM_KEY_NAME_TRUNCATION_MARK);
    if (truncation_marker || directory.type == NODE_PARTS) {
        size_t split =
            search_by_index(tree, directory.type == NODE_PARTS ? name : truncation_marker);
        return find_in_range(tree, directory, split * mates, mates, name, child);
    }
    /* The key ends with the name, or where a mate or the extension starts. */
    for (size_t size = strlen(name); size > 0; size--) {
        if (!strchr("._", name[size]))
            continue;
        char key[SM_KEY_NAME_SIZE];
        size_t split =
            sm_plan_find_key(tree->plan, sm_decode_key_name(key, (struct sm_bytes){name, size}));
        if (find_in_range(tree, directory, split * mates, mates, name, child))
            return true;
    }
    return false;
}

/* Prepends the component `component` to `path`, unless the result would exceed PATH_MAX. */
static void prepend_component(char path[PATH_MAX], const char *component)
{
    char joined[PATH_MAX];
    if (snprintf(joined, sizeof joined, "%s%s%s", component, *path ? "/" : "", path) < PATH_MAX)
        memcpy(path, joined, sizeof joined);
}

const char *tree_get_path(const struct tree *tree, struct node node, char path[PATH_MAX])
{
    char name[NODE_NAME_SIZE];
    for (*path = '\0'; node.type != NODE_ROOT; node = get_parent(tree, node)) {
        format_node_name(tree, node, name);
        prepend_component(path, name);
    }
    if (tree->serial != 0) {
        prepend_component(path, tree->name);
        prepend_component(path, top_names[NODE_BY]);
    }
    return path;
}

const char *tree_get_part_path(const struct tree *tree, size_t split, enum sm_mate mate,
                               char path[PATH_MAX])
{
    format_part_name(tree, NODE_PARTS, (struct node){.number = split, .mate = mate}, path);
    const char *directory = sm_split_get_directory(tree->plan, split);
    if (*directory)
        prepend_component(path, directory);
    prepend_component(path, top_names[NODE_PARTS]);
    return path;
}

/* ---- Sources ---------------------------------------------------------------------------- */

static bool has_own_pieces(const struct tree *tree, struct node node)
{
    return node.type == NODE_PIECE || (node.type == NODE_VIEW && !tree->info.is_reordered);
}

size_t tree_count_sources(const struct tree *tree, struct node node)
{
    if (!has_own_pieces(tree, node))
        return tree->info.file_count;
    return node.type == NODE_PIECE ? 1 : get_split(tree->plan, node.number).info.piece_count;
}

size_t tree_get_source(const struct tree *tree, struct node node, size_t position)
{
    if (!has_own_pieces(tree, node))
        return position;
    size_t split = node.number;
    if (node.type == NODE_PIECE) {
        const struct piece *piece = hierarchy_get_piece(tree->files_hierarchy, node.number);
        split = piece->split;
        position = piece->piece;
    }
    struct sm_piece_info info;
    sm_piece_get_info(tree->plan, split, position, &info);
    return info.file;
}
