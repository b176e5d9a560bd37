#include "plan/locations.h"

#include "base/binary_search.h"
#include "base/io.h"
#include "base/json_writer.h"
#include "source/zip_member.h"

#include <ctype.h>

struct block {
    const char *path;
    uint64_t offset;
    uint64_t length;
    const char *hosts;
};

typedef SM_ARRAY(struct block) block_list;

static int compare_blocks(const void *a, const void *b)
{
    const struct block *x = a;
    const struct block *y = b;
    int order = strcmp(x->path, y->path);

    return order ? order : (x->offset > y->offset) - (x->offset < y->offset);
}

static bool parse_number(const char *field, uint64_t *number)
{
    if (!field)
        return false;
    field += strspn(field, " ");
    return sm_read_number(&field, number) && !field[strspn(field, " ")];
}

/* Rewrites a list in place, with single commas between its names. */
static const char *normalize_hosts(char *list)
{
    char *end = list;
    char *rest = nullptr;

    for (char *host = strtok_r(list, ",; \t\"", &rest); host;
         host = strtok_r(nullptr, ",; \t\"", &rest)) {
        size_t size = strlen(host);
        if (end > list)
            *end++ = ',';
        end = (char *)memmove(end, host, size) + size;
    }
    *end = '\0';
    return list;
}

/* The field separator is the first of TAB, comma, semicolon and space that precedes a number. */
static bool parse_line(char *line, struct block *block)
{
    for (const char *separator = "\t,; "; *separator; separator++) {
        char *first = strchr(line, *separator);
        if (!first || !isdigit((unsigned char)first[1 + strspn(first + 1, " ")]))
            continue;
        char separators[] = {*separator, '\0'};
        char *rest = nullptr;
        block->path = strtok_r(line, separators, &rest);
        return parse_number(strtok_r(nullptr, separators, &rest), &block->offset) &&
               parse_number(strtok_r(nullptr, separators, &rest), &block->length) &&
               *(block->hosts = normalize_hosts(rest)) && sm_is_utf8(sm_bytes_of(block->hosts));
    }
    return false;
}

static int parse_map(const char *name, char *text, block_list *blocks, struct sm_error *err)
{
    static const char bom[] = "\xef\xbb\xbf";

    text += strncmp(text, bom, strlen(bom)) == 0 ? strlen(bom) : 0;
    for (size_t number = 1; text; number++) {
        char *line = strsep(&text, "\n");
        struct block block;
        line[strcspn(line, "\r")] = '\0';
        bool is_header = !blocks->count && strcasestr(line, "offset") && strcasestr(line, "length");
        if (!line[strspn(line, " \t,;")] || line[0] == '#' || is_header)
            continue;
        if (!parse_line(line, &block))
            return sm_fail_in(err, EBADMSG, name, "line %zu is not: path, offset, length, hosts",
                              number);
        while (strncmp(block.path, "./", 2) == 0)
            block.path += 2;
        if (SM_PUSH(*blocks, err, block) < 0)
            return -1;
    }
    SM_SORT(*blocks, compare_blocks);
    return 0;
}

/* The map may name a file by any suffix of its path components. The longest match is used. */
static const char *find_hosts(const block_list *blocks, const char *path, uint64_t offset)
{
    for (; path; path = strchr(path, '/') ? strchr(path, '/') + 1 : nullptr) {
        struct block key = {.path = path, .offset = offset};
        SM_PARTITION_POINT(count, blocks->count, compare_blocks(&blocks->items[i], &key) <= 0)
        const struct block *block = count ? &blocks->items[count - 1] : nullptr;
        if (block && strcmp(block->path, path) == 0)
            return offset - block->offset < MAX(block->length, 1) ? block->hosts : nullptr;
    }
    return nullptr;
}

int sm_plan_locate_hosts(struct sm_plan *plan, struct sm_error *err)
{
    const char *name = plan->settings.locations;
    struct sm_buffer text = {};
    SM_AUTO_FREE block_list blocks = {};
    size_t unmatched_count = 0;

    if (!name)
        return 0;
    /* The splits point into the text, so the plan keeps it. */
    if (sm_read_file(name, &text, err) < 0 || SM_PUSH(plan->host_lists, err, text.data) < 0) {
        sm_buffer_free(&text);
        return -1;
    }
    if (parse_map(name, text.data, &blocks, err) < 0 ||
        sm_plan_select(plan, &(struct sm_index_set){}, err) < 0)
        return -1;
    for (size_t i = 0; i < plan->splits.count; i++) {
        const struct sm_piece *piece = sm_plan_get_split(plan, i).pieces;
        const struct sm_source *source = &piece->file->source;
        uint64_t offset = MIN(piece->start, MAX(source->identity.size, 1) - 1);
        const struct sm_zip_source *member = sm_source_get_zip_member(source);
        if (member) {
            offset += member->entry.offset;
            source = &member->archive->file;
        }
        const char *hosts = find_hosts(&blocks, source->real_path, offset);
        if (hosts || (hosts = find_hosts(&blocks, source->path, offset)))
            plan->splits.items[i].hosts = hosts;
        unmatched_count += !hosts;
    }
    if (unmatched_count)
        sm_notice(plan->runtime, "%s has no block for %zu of the splits; they report %s",
                  SM_ESCAPED(name), unmatched_count, SM_DEFAULT_HOSTS);
    return 0;
}
