/* Pieces are sorted by their file's path, so those under one directory are contiguous and no
 * directory table is needed. A directory's node number is the offset in `paths` at which its path
 * ends, within the path of its first file. */
#include "mount/files_directory.h"

#include "base/binary_search.h"
#include "base/buffer.h"
#include "base/decimal.h"
#include "base/hash.h"
#include "common/source_path.h"
#include "common/split_iterator.h"
#include "splitmount_output.h"

#include <limits.h>
#include <stdio.h>

#define PART_INFIX ".part-"

struct hierarchy {
    enum node_type root_type;
    struct sm_buffer paths; /* each between two NULs */
    SM_ARRAY(struct piece) pieces;
};

/* ---- Construction ------------------------------------------------------------------------ */

static int compare_pieces(const void *left, const void *right, void *paths)
{
    const struct piece *a = left;
    const struct piece *b = right;
    int order = a->path == b->path ? 0 : strcmp((char *)paths + a->path, (char *)paths + b->path);
    if (order != 0)
        return order;
    return a->split != b->split ? (int)(a->split - b->split) : (int)(a->piece - b->piece);
}

static int add_files(struct hierarchy *hierarchy, struct sm_plan *plan,
                     const struct sm_plan_info *info, struct sm_error *err)
{
    SM_AUTO_FREE uint32_t *path_offsets = sm_new(info->file_count + 1, sizeof *path_offsets, err);
    if (!path_offsets)
        return -1;
    size_t common_length = get_common_prefix_length(plan);
    for (size_t file = 0; file < info->file_count; file++) {
        path_offsets[file] = (uint32_t)hierarchy->paths.size;
        append_source_path(&hierarchy->paths, get_file_info(plan, file).path + common_length);
    }
    for (struct piece_iterator pieces = ITERATE_PIECES(plan); next_piece(&pieces);) {
        struct sm_file_info file = get_file_info(plan, pieces.piece.file);
        struct piece added = {.path = path_offsets[pieces.piece.file],
                              .index = (uint32_t)pieces.split.index,
                              .split = (uint32_t)pieces.split.position,
                              .piece = (uint32_t)pieces.next_piece - 1,
                              .extension = file.extension,
                              .mtime_ns = file.mtime_ns};
        if (SM_PUSH(hierarchy->pieces, err, added) < 0)
            return -1;
    }
    return sm_buffer_check(&hierarchy->paths, err);
}

static int add_splits(struct hierarchy *hierarchy, struct sm_plan *plan,
                      const struct sm_plan_info *info, struct sm_error *err)
{
    const char *last_directory = nullptr;
    struct piece piece = {};
    for (; piece.split < info->split_count; piece.split++) {
        const char *directory = sm_split_get_directory(plan, piece.split);
        if (directory != last_directory) {
            piece.path = (uint32_t)hierarchy->paths.size;
            sm_buffer_printf(&hierarchy->paths, "%s%s%c", directory, *directory ? "/" : "", '\0');
        }
        last_directory = directory;
        piece.index = (uint32_t)sm_split_get_part_number(plan, piece.split);
        for (piece.piece = 0; piece.piece < info->mate_count; piece.piece++) {
            piece.mate = info->mates[piece.piece];
            if (SM_PUSH(hierarchy->pieces, err, piece) < 0)
                return -1;
        }
    }
    return sm_buffer_check(&hierarchy->paths, err);
}

static const char *get_piece_path(const struct hierarchy *hierarchy, size_t number)
{
    return hierarchy->paths.data + hierarchy->pieces.items[number].path;
}

/* Numbers the sorted pieces of each path from 0. A plan that holds only some splits does not know a
 * file's other pieces, so there a piece keeps the index of its split. */
static void number_pieces(struct hierarchy *hierarchy, const struct sm_plan_info *info)
{
    struct piece *pieces = hierarchy->pieces.items;
    bool is_partial = info->split_count < info->split_total;
    for (size_t first = 0, end = 0; first < hierarchy->pieces.count; first = end) {
        while (end < hierarchy->pieces.count &&
               strcmp(get_piece_path(hierarchy, end), get_piece_path(hierarchy, first)) == 0)
            end++;
        for (size_t i = first; i < end; i++) {
            pieces[i].index = is_partial ? pieces[i].index : (uint32_t)(i - first);
            pieces[i].index_width =
                is_partial ? info->index_width : sm_get_index_width(end - first);
        }
    }
}

struct hierarchy *hierarchy_new(struct sm_plan *plan, const struct sm_plan_info *info,
                                enum node_type root_type, struct sm_error *err)
{
    struct hierarchy *hierarchy = sm_new(1, sizeof *hierarchy, err);
    if (!hierarchy)
        return nullptr;
    hierarchy->root_type = root_type;
    sm_buffer_add(&hierarchy->paths, "", 1);
    int result = (root_type == NODE_FILES ? add_files : add_splits)(hierarchy, plan, info, err);
    if (result == 0 && MAX(hierarchy->paths.size, hierarchy->pieces.count) > NODE_MAX_NUMBER)
        result = sm_fail(err, E2BIG, "the paths of the input's files take over 256 MiB");
    if (result == 0 && hierarchy->pieces.count > 0)
        qsort_r(hierarchy->pieces.items, hierarchy->pieces.count, sizeof(struct piece),
                compare_pieces, hierarchy->paths.data);
    if (result == 0 && root_type == NODE_FILES)
        number_pieces(hierarchy, info);
    if (result == 0)
        return hierarchy;
    hierarchy_free(hierarchy);
    return nullptr;
}

void hierarchy_free(struct hierarchy *hierarchy)
{
    if (!hierarchy)
        return;
    sm_buffer_free(&hierarchy->paths);
    free(hierarchy->pieces.items);
    free(hierarchy);
}

size_t hierarchy_get_memory_size(const struct hierarchy *hierarchy)
{
    return hierarchy ? hierarchy->paths.size + hierarchy->pieces.count * sizeof(struct piece) : 0;
}

/* ---- Lookup ------------------------------------------------------------------------------ */

const struct piece *hierarchy_get_piece(const struct hierarchy *hierarchy, size_t number)
{
    return number < hierarchy->pieces.count ? &hierarchy->pieces.items[number] : nullptr;
}

int hierarchy_load_mtimes(struct hierarchy *hierarchy, const struct sm_plan *plan,
                          struct mtime_store *store, const char *tree_name, struct sm_error *err)
{
    struct piece *pieces = hierarchy->pieces.items;
    size_t count = hierarchy->pieces.count;
    SM_AUTO_FREE struct mtime_record *records = sm_new(count + 1, sizeof *records, err);
    if (!records)
        return -1;
    for (size_t i = 0; i < count; i++) {
        char name[NODE_NAME_SIZE];
        hierarchy_get_name(hierarchy, (struct node){.type = NODE_PIECE, .number = i}, name);
        records[i].name = sm_hash_string(sm_hash_string(0, get_piece_path(hierarchy, i)), name);
        records[i].content = sm_piece_get_digest(plan, pieces[i].split, pieces[i].piece);
    }
    mtime_store_get_pieces(store, tree_name, records, count);
    for (size_t i = 0; i < count; i++)
        pieces[i].mtime_ns = records[i].time_ns;
    return 0;
}

/* A directory's path ends in a slash, except for the root's, which is empty. */
static struct sm_bytes get_node_path(const struct hierarchy *hierarchy, struct node node)
{
    if (node.type == NODE_PIECE)
        return sm_bytes_of(get_piece_path(hierarchy, node.number));
    if (node.type == hierarchy->root_type)
        return sm_bytes_of("");
    const char *start = (char *)memrchr(hierarchy->paths.data, '\0', node.number) + 1;
    return (struct sm_bytes){start, (size_t)(hierarchy->paths.data + node.number - start)};
}

/* Returns the length of the parent directory's prefix of `path`. */
static size_t get_parent_length(struct sm_bytes path)
{
    const char *slash = memrchr(path.data, '/', path.size - 1);
    return slash ? (size_t)(slash + 1 - path.data) : 0;
}

/* Counts the pieces that sort before those under `path`; with `inclusive`, those too. */
static size_t count_pieces_before(const struct hierarchy *hierarchy, struct sm_bytes path,
                                  bool inclusive)
{
    SM_PARTITION_POINT(count, hierarchy->pieces.count,
                       strncmp(get_piece_path(hierarchy, i), path.data, path.size) < (int)inclusive)
    return count;
}

/* Counts the pieces that sort before the first piece of file `path` that has `index`. */
static size_t count_before_piece(const struct hierarchy *hierarchy, const char *path, size_t index)
{
    SM_PARTITION_POINT(count, hierarchy->pieces.count,
                       strcmp(get_piece_path(hierarchy, i), path) <
                           (hierarchy->pieces.items[i].index < index))
    return count;
}

static struct node get_directory_node(const struct hierarchy *hierarchy, struct sm_bytes path)
{
    if (path.size == 0)
        return (struct node){.type = hierarchy->root_type};
    const struct piece *first =
        &hierarchy->pieces.items[count_pieces_before(hierarchy, path, false)];
    return (struct node){.type = hierarchy->root_type == NODE_FILES ? NODE_FILES_DIRECTORY
                                                                    : NODE_PART_DIRECTORY,
                         .number = first->path + path.size};
}

static struct node get_file_node(const struct hierarchy *hierarchy, size_t number)
{
    const struct piece *piece = &hierarchy->pieces.items[number];
    if (hierarchy->root_type == NODE_FILES)
        return (struct node){.type = NODE_PIECE, .number = number};
    return (struct node){.type = NODE_VIEW, .number = piece->split, .mate = piece->mate};
}

size_t hierarchy_find_part(const struct hierarchy *hierarchy, struct node directory,
                           size_t part_number)
{
    struct sm_bytes prefix = get_node_path(hierarchy, directory);
    size_t first = count_pieces_before(hierarchy, prefix, false);
    /* The parts of `directory` itself sort before those of its subdirectories. */
    SM_PARTITION_POINT(position, count_pieces_before(hierarchy, prefix, true) - first,
                       !get_piece_path(hierarchy, first + i)[prefix.size] &&
                           hierarchy->pieces.items[first + i].index < part_number)
    return position;
}

struct node hierarchy_get_parent(const struct hierarchy *hierarchy, struct node node)
{
    struct sm_bytes path = get_node_path(hierarchy, node);
    return get_directory_node(hierarchy, (struct sm_bytes){path.data, get_parent_length(path)});
}

/* Pieces with one path and index get _1, _2 and so on after the first. */
void hierarchy_get_name(const struct hierarchy *hierarchy, struct node node,
                        char name[NODE_NAME_SIZE])
{
    struct sm_bytes path = get_node_path(hierarchy, node);
    size_t start = get_parent_length(path);
    if (node.type != NODE_PIECE) {
        snprintf(name, NODE_NAME_SIZE, "%.*s", (int)(path.size - start - 1), path.data + start);
        return;
    }
    const struct piece *piece = &hierarchy->pieces.items[node.number];
    size_t repeat = node.number - count_before_piece(hierarchy, path.data, piece->index);
    snprintf(name, NODE_NAME_SIZE, "%s" PART_INFIX "%0*" PRIu32 "%s%.0zu%s", path.data + start,
             piece->index_width, piece->index, repeat ? "_" : "", repeat, piece->extension);
}

/* `*position` is the number of pieces under `directory` that precede the entry. */
bool hierarchy_read_entry(const struct hierarchy *hierarchy, struct node directory,
                          size_t *position, struct node *child)
{
    struct sm_bytes prefix = get_node_path(hierarchy, directory);
    size_t first = count_pieces_before(hierarchy, prefix, false);
    if (*position >= count_pieces_before(hierarchy, prefix, true) - first)
        return false;
    const char *path = get_piece_path(hierarchy, first + *position);
    const char *slash = strchr(path + prefix.size, '/');
    if (!slash) {
        *child = get_file_node(hierarchy, first + (*position)++);
        return true;
    }
    struct sm_bytes inner = {path, (size_t)(slash + 1 - path)};
    *child = get_directory_node(hierarchy, inner);
    *position = count_pieces_before(hierarchy, inner, true) - first;
    return true;
}

static bool find_piece(const struct hierarchy *hierarchy, const char *path, const char *numbers,
                       const char *name, struct node *child)
{
    char *end;
    size_t number = count_before_piece(hierarchy, path, strtoul(numbers, &end, 10));
    number += *end == '_' ? strtoul(end + 1, nullptr, 10) : 0;
    if (number >= hierarchy->pieces.count || strcmp(get_piece_path(hierarchy, number), path) != 0)
        return false;
    char candidate[NODE_NAME_SIZE];
    *child = (struct node){.type = NODE_PIECE, .number = number};
    hierarchy_get_name(hierarchy, *child, candidate);
    return strcmp(candidate, name) == 0;
}

bool hierarchy_lookup_directory(const struct hierarchy *hierarchy, struct node directory,
                                const char *name, struct node *child)
{
    struct sm_bytes prefix = get_node_path(hierarchy, directory);
    char path[PATH_MAX + NODE_NAME_SIZE];
    if (snprintf(path, sizeof path, "%.*s%s/", (int)prefix.size, prefix.data, name) >=
        (int)sizeof path)
        return false;
    if (count_pieces_before(hierarchy, sm_bytes_of(path), false) ==
        count_pieces_before(hierarchy, sm_bytes_of(path), true))
        return false;
    *child = get_directory_node(hierarchy, sm_bytes_of(path));
    return true;
}

bool hierarchy_lookup(const struct hierarchy *hierarchy, struct node directory, const char *name,
                      struct node *child)
{
    struct sm_bytes prefix = get_node_path(hierarchy, directory);
    char path[PATH_MAX + NODE_NAME_SIZE];
    if (hierarchy_lookup_directory(hierarchy, directory, name, child))
        return true;
    if (snprintf(path, sizeof path, "%.*s%s", (int)prefix.size, prefix.data, name) >=
        (int)sizeof path)
        return false;
    /* The file's own name may have the infix too. */
    for (char *infix = path + prefix.size; (infix = strstr(infix, PART_INFIX)); infix++) {
        *infix = '\0';
        if (find_piece(hierarchy, path, infix + strlen(PART_INFIX), name, child))
            return true;
        *infix = PART_INFIX[0];
    }
    return false;
}
