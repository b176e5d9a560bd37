/* A sparse map is a list of (offset, size) extents, whose bytes are stored end to end. The four
 * forms differ only in where the map is; see "Storing Sparse Files" in the GNU tar manual. */
#include "format/binary/tar_sparse.h"

#include "format/binary/tar_header.h"

enum {
    GNU_MAP_OFFSET = 386,
    GNU_REAL_SIZE_OFFSET = 483,
    GNU_EXTENT_SIZE = 2 * SM_TAR_NUMBER_SIZE,
};

struct expansion {
    struct sm_bytes stored; /* not yet copied */
    char *data;
    uint64_t size;
    uint64_t end; /* of the last extent */
};

static bool copy_extent(struct expansion *expansion, uint64_t offset, uint64_t size)
{
    if (offset < expansion->end || offset > expansion->size || size > expansion->size - offset ||
        size > expansion->stored.size)
        return false;
    memcpy(expansion->data + offset, expansion->stored.data, size);
    expansion->stored = sm_bytes_from(expansion->stored, size);
    expansion->end = offset + size;
    return true;
}

/* An extent with an empty size field is unused. */
static bool copy_gnu_extents(struct expansion *expansion, const char *map, const char *end)
{
    for (uint64_t offset = 0, size = 0; map < end && map[SM_TAR_NUMBER_SIZE];
         map += GNU_EXTENT_SIZE)
        if (!sm_tar_parse_number(map, SM_TAR_NUMBER_SIZE, &offset) ||
            !sm_tar_parse_number(map + SM_TAR_NUMBER_SIZE, SM_TAR_NUMBER_SIZE, &size) ||
            !copy_extent(expansion, offset, size))
            return false;
    return true;
}

static bool copy_gnu_map(struct expansion *expansion, const char *header)
{
    const char *end = expansion->stored.data;
    bool is_valid =
        copy_gnu_extents(expansion, header + GNU_MAP_OFFSET, header + SM_TAR_IS_EXTENDED_OFFSET);

    for (const char *block = header + SM_TAR_BLOCK_SIZE; is_valid && block < end;
         block += SM_TAR_BLOCK_SIZE)
        is_valid = copy_gnu_extents(expansion, block, block + SM_TAR_EXTENSION_IS_EXTENDED_OFFSET);
    return is_valid;
}

/* `map` is decimal offsets and sizes in turn, with `separator` between them. */
static bool copy_listed_extents(struct expansion *expansion, struct sm_bytes map, char separator)
{
    for (uint64_t offset = 0, size = 0; map.size;)
        if (!sm_parse_digits(sm_take_until(&map, separator), &offset) ||
            !sm_parse_digits(sm_take_until(&map, separator), &size) ||
            !copy_extent(expansion, offset, size))
            return false;
    return true;
}

/* Form 1.0: the stored bytes start with the extent count and the map, padded to a whole block. */
static bool copy_inline_extents(struct expansion *expansion)
{
    struct sm_bytes rest = expansion->stored;
    uint64_t extent_count = 0;

    if (!sm_parse_digits(sm_take_until(&rest, '\n'), &extent_count))
        return false;

    struct sm_bytes map = rest;
    for (uint64_t line = 0; line < 2 * extent_count; line++)
        if (!sm_take_until(&rest, '\n').size)
            return false;
    map.size -= rest.size;

    size_t padded_size = roundup(expansion->stored.size - rest.size, (size_t)SM_TAR_BLOCK_SIZE);
    if (padded_size > expansion->stored.size)
        return false;
    expansion->stored = sm_bytes_from(expansion->stored, padded_size);
    return copy_listed_extents(expansion, map, '\n');
}

static bool copy_pax_extents(struct expansion *expansion, struct sm_bytes attributes)
{
    bool is_valid = true;
    uint64_t offset = 0;
    uint64_t size = 0;

    for (struct sm_bytes value; is_valid && sm_tar_take_attribute(&attributes, &value) > 0;) {
        if (sm_take_prefix(&value, "GNU.sparse.major="))
            is_valid =
                sm_equals(value, "0") || (sm_equals(value, "1") && copy_inline_extents(expansion));
        else if (sm_take_prefix(&value, "GNU.sparse.map="))
            is_valid = copy_listed_extents(expansion, value, ',');
        else if (sm_take_prefix(&value, "GNU.sparse.offset="))
            is_valid = sm_parse_digits(value, &offset);
        else if (sm_take_prefix(&value, "GNU.sparse.numbytes="))
            is_valid = sm_parse_digits(value, &size) && copy_extent(expansion, offset, size);
    }
    return is_valid;
}

static bool read_real_size(const char *gnu_header, struct sm_bytes attributes, uint64_t *size)
{
    bool has_size = false;

    if (gnu_header)
        return sm_tar_parse_number(gnu_header + GNU_REAL_SIZE_OFFSET, SM_TAR_NUMBER_SIZE, size);
    for (struct sm_bytes value; sm_tar_take_attribute(&attributes, &value) > 0;)
        if (sm_take_prefix(&value, "GNU.sparse.size=") ||
            sm_take_prefix(&value, "GNU.sparse.realsize="))
            has_size = sm_parse_digits(value, size);
    return has_size;
}

enum sm_verdict sm_tar_expand_sparse(struct sm_parser *parser, const char *gnu_header,
                                     struct sm_bytes attributes, struct sm_bytes *content)
{
    static const char malformed[] = "the sparse map of a tar member is malformed";
    struct expansion expansion = {.stored = *content};

    if (!read_real_size(gnu_header, attributes, &expansion.size))
        return sm_reject(parser, 0, malformed);
    if (expansion.size > parser->options->max_record_size)
        return parser->reject(parser, E2BIG, 0,
                              "a sparse tar member expands to %" PRIu64
                              " bytes; raise --max-record-size, which is %" PRIu64,
                              expansion.size, parser->options->max_record_size);
    expansion.data = parser->allocate(parser, expansion.size);
    if (!expansion.data)
        return SM_FAILED;
    memset(expansion.data, 0, expansion.size);
    *content = (struct sm_bytes){expansion.data, expansion.size};
    bool is_valid = gnu_header ? copy_gnu_map(&expansion, gnu_header)
                               : copy_pax_extents(&expansion, attributes);
    return is_valid && !expansion.stored.size ? SM_DONE : sm_reject(parser, 0, malformed);
}
