/* The tar format. A record is a member, with the long-name and pax entries that describe it. Its
 * key is the member's name and its value is the content. The content may be another archive, so
 * split points are found by a sequential scan. */
#include "format/binary/tar_header.h"
#include "format/binary/tar_keys.h"
#include "format/binary/tar_sparse.h"
#include "format/common/file_name.h"
#include "format/common/rules.h"

#include <stdio.h>
#include <xxhash.h>

/* Offsets and sizes in a header block. */
enum {
    BLOCK_SIZE = SM_TAR_BLOCK_SIZE,
    NAME_SIZE = 100,
    SIZE_OFFSET = 124,
    CHECKSUM_OFFSET = 148,
    CHECKSUM_SIZE = 8,
    TYPE_OFFSET = 156,
    MAGIC_OFFSET = 257,
    PREFIX_OFFSET = 345,
    PREFIX_SIZE = 155,
};

/* Far larger than any real long name or pax header. */
constexpr size_t MAX_DESCRIPTION_SIZE = 64 * SM_MIB;

/* The default record size, to which writers pad an archive. */
constexpr size_t RECORD_SIZE = 20 * BLOCK_SIZE;

/* A name prefix that more than MAX_SAMPLE_MEMBERS members share within the first KEY_DETECTION_SIZE
 * bytes does not identify a sample. */
enum { MAX_SAMPLE_MEMBERS = 64 };
constexpr size_t KEY_DETECTION_SIZE = 8 * SM_MIB;

/* Index in layout.state: the hash of the attributes of the file's last leading global header. */
enum { GLOBAL_HASH = 0 };

static const char zeros[2 * BLOCK_SIZE];

/* Packages and disk images, whose members are not independent records. */
static const char package_extensions[] = ".ova .box .gem .crate .apk .nemo .unitypackage";

struct entry {
    const char *block;
    char type;
    size_t content_offset;
    uint64_t size;
};

/* Attributes of a member, from the long-name and pax entries before it. */
struct description {
    struct sm_bytes name;
    bool has_real_name; /* a sparse file's, which `path` does not overrule */
    bool has_size;
    uint64_t size;
    struct sm_bytes sparse_attributes; /* its pax header, if that describes a sparse file */
};

/* Some old writers summed signed bytes. */
static bool has_valid_checksum(const char *block)
{
    uint32_t sum = CHECKSUM_SIZE * ' ';
    uint32_t high_count = 0;
    uint64_t stored = 0;

    for (size_t at = 0; at < BLOCK_SIZE; at++) {
        sum += (unsigned char)block[at];
        high_count += (unsigned char)block[at] >> 7;
    }
    for (size_t at = CHECKSUM_OFFSET; at < CHECKSUM_OFFSET + CHECKSUM_SIZE; at++)
        sum -= (unsigned char)block[at];
    return sm_tar_parse_number(block + CHECKSUM_OFFSET, CHECKSUM_SIZE, &stored) &&
           (stored == sum || stored == sum - 256 * high_count);
}

static bool is_end_block(const char *block)
{
    return memcmp(block, zeros, BLOCK_SIZE) == 0;
}

static uint64_t get_entry_end(const struct entry *entry)
{
    return entry->content_offset + roundup(entry->size, (uint64_t)BLOCK_SIZE);
}

static bool is_extended_header(const struct entry *entry)
{
    return entry->type && strchr("LKxXg", entry->type);
}

static enum sm_verdict read_entry(struct sm_parser *parser, struct sm_window window, size_t at,
                                  struct entry *entry)
{
    const char *block = window.data + at;

    if (window.size - at < BLOCK_SIZE)
        return SM_MORE;
    *entry = (struct entry){block, block[TYPE_OFFSET], at + BLOCK_SIZE, 0};
    if (!has_valid_checksum(block))
        return sm_reject(parser, at, "a tar header fails its checksum");
    if (!sm_tar_parse_number(block + SIZE_OFFSET, SM_TAR_NUMBER_SIZE, &entry->size))
        return sm_reject(parser, at, "a tar header has no valid size");
    for (bool is_extended = entry->type == 'S' && block[SM_TAR_IS_EXTENDED_OFFSET]; is_extended;) {
        if (window.size - entry->content_offset < BLOCK_SIZE)
            return SM_MORE;
        is_extended = window.data[entry->content_offset + SM_TAR_EXTENSION_IS_EXTENDED_OFFSET];
        entry->content_offset += BLOCK_SIZE;
    }
    if (!is_extended_header(entry))
        return SM_DONE;
    if (entry->size > MAX_DESCRIPTION_SIZE)
        return sm_reject(parser, at, "a long-name or pax header is over 64 MiB");
    return get_entry_end(entry) <= window.size ? SM_DONE : SM_MORE;
}

static bool read_attributes(struct sm_bytes text, struct description *description)
{
    struct sm_bytes rest = text;
    int result = 0;

    for (struct sm_bytes value; (result = sm_tar_take_attribute(&rest, &value)) > 0;) {
        if (sm_has_prefix(value, "GNU.sparse."))
            description->sparse_attributes = text;
        if (sm_take_prefix(&value, "size=")) {
            description->has_size = value.size > 0;
            if (value.size && !sm_parse_digits(value, &description->size))
                return false;
        } else if (sm_take_prefix(&value, "GNU.sparse.name=")) {
            description->name = value;
            description->has_real_name = true;
        } else if (!description->has_real_name && sm_take_prefix(&value, "path=")) {
            description->name = value;
        }
    }
    return result == 0;
}

/* Returns the first attribute of a global header that changes members, or an empty one. The
 * comment that `git archive` writes changes none. */
static struct sm_bytes find_effective_attribute(struct sm_bytes text)
{
    for (struct sm_bytes attribute; sm_tar_take_attribute(&text, &attribute) > 0;)
        if (!sm_has_prefix(attribute, "comment="))
            return attribute;
    return sm_bytes_of("");
}

/* A global header applies to all later members, but only leading ones are in every split. */
static enum sm_verdict check_global_header(struct sm_parser *parser, struct sm_bytes text,
                                           size_t offset)
{
    struct sm_bytes attribute = find_effective_attribute(text);

    if (!sm_get_rules(parser->options).parses_tar_extensions || !attribute.size ||
        XXH3_64bits(text.data, text.size) == parser->layout->state[GLOBAL_HASH])
        return SM_DONE;

    char name[64];
    struct sm_bytes keyword = sm_take_until(&attribute, '=');
    (void)snprintf(name, sizeof name, "%.*s", (int)keyword.size, keyword.data);
    return sm_reject(parser, offset,
                     "a pax global header sets '%s' for all later members, and later splits "
                     "would lack it; --format whole keeps the file whole",
                     SM_ESCAPED(name));
}

/* Returns the name in the member's header `block`. Its data is null if memory runs out. */
static struct sm_bytes read_short_name(struct sm_parser *parser, const char *block)
{
    struct sm_bytes name = sm_tar_get_string(block, NAME_SIZE);
    struct sm_bytes prefix = sm_tar_get_string(block + PREFIX_OFFSET, PREFIX_SIZE);

    if (!prefix.size || memcmp(block + MAGIC_OFFSET, "ustar", sizeof "ustar") != 0)
        return name;

    char *joined = parser->allocate(parser, prefix.size + 1 + name.size);
    if (joined) {
        memcpy(joined, prefix.data, prefix.size);
        joined[prefix.size] = '/';
        memcpy(joined + prefix.size + 1, name.data, name.size);
    }
    return (struct sm_bytes){joined, prefix.size + 1 + name.size};
}

/* Reads the headers of the member at the start of `window`, and fills `entry` and `description`. */
static enum sm_verdict read_member(struct sm_parser *parser, struct sm_window window,
                                   struct entry *entry, struct description *description)
{
    for (size_t at = 0;; at = get_entry_end(entry)) {
        enum sm_verdict verdict = read_entry(parser, window, at, entry);
        if (verdict != SM_DONE)
            return verdict;
        if (!is_extended_header(entry))
            break;

        struct sm_bytes text = {window.data + entry->content_offset, entry->size};
        if (entry->type == 'L')
            description->name = sm_tar_get_string(text.data, text.size);
        if ((entry->type == 'x' || entry->type == 'X') && !read_attributes(text, description))
            return sm_reject(parser, at, "a pax header is malformed");
        if (entry->type == 'g' && check_global_header(parser, text, at) != SM_DONE)
            return SM_FAILED;
    }
    if (description->has_size)
        entry->size = description->size;
    /* Links, devices, directories and pipes have no content, whatever size they give. */
    if (entry->type >= '1' && entry->type <= '6')
        entry->size = 0;
    if (!description->name.size)
        description->name = read_short_name(parser, entry->block);
    return description->name.data ? SM_DONE : SM_FAILED;
}

/* The end of an archive is two zero blocks. Old writers fill the rest of that record with stale
 * buffer contents; any other data after a zero block would be dropped silently. */
static enum sm_verdict read_trailer(struct sm_parser *parser, struct sm_window window)
{
    size_t data_offset = 0;

    for (size_t at = 0; window.size - at >= BLOCK_SIZE; at += BLOCK_SIZE) {
        bool is_zero = is_end_block(window.data + at);

        if (!is_zero && !data_offset && at >= sizeof zeros && has_valid_checksum(window.data + at))
            return sm_reject(parser, at,
                             "another tar archive follows the end of this one, or the blocks "
                             "before it were zeroed; --format whole keeps the file whole");
        if (!is_zero && !data_offset)
            data_offset = at;
        if (data_offset && !sm_get_rules(parser->options).checks_tar_members &&
            !has_valid_checksum(window.data + at))
            break;
        if (data_offset && (data_offset < sizeof zeros || at > RECORD_SIZE ||
                            (is_zero ? is_end_block(window.data + at - BLOCK_SIZE)
                                     : has_valid_checksum(window.data + at))))
            return sm_reject(parser, 0,
                             "a tar header is all zeros, but data follows %zu bytes later, so "
                             "the archive is corrupt; restore it, or recover the other "
                             "members with tar --ignore-zeros",
                             data_offset);
    }
    return window.last ? SM_END : SM_MORE;
}

static enum sm_verdict tar_next(struct sm_parser *parser, struct sm_window window, size_t *used)
{
    struct description description = {};
    struct entry entry = {};

    if (window.size >= BLOCK_SIZE && is_end_block(window.data))
        return read_trailer(parser, window);

    enum sm_verdict verdict = read_member(parser, window, &entry, &description);
    if (verdict != SM_DONE)
        return verdict;
    *used = MIN(get_entry_end(&entry), window.size);
    if (*used < get_entry_end(&entry)) {
        if (!parser->brief || window.last)
            return SM_MORE;
        parser->unread = get_entry_end(&entry) - *used;
    }

    struct sm_bytes content =
        sm_slice(window, entry.content_offset, MIN(entry.content_offset + entry.size, window.size));
    bool expands =
        sm_get_rules(parser->options).parses_tar_extensions && !parser->brief && !parser->counting;
    if (expands && (entry.type == 'S' || description.sparse_attributes.size))
        verdict = sm_tar_expand_sparse(parser, entry.type == 'S' ? entry.block : nullptr,
                                       description.sparse_attributes, &content);
    return verdict == SM_DONE ? parser->emit(parser, 0, description.name, content) : SM_FAILED;
}

/* Switches to stem keys if the first members all have one sample key but more than one extension
 * part, as 2301.00001.pdf and 2301.00002.pdf do. Most archives are settled by their first name. */
static enum sm_verdict detect_key(struct sm_parser *parser, struct sm_window head)
{
    size_t limit = MIN(KEY_DETECTION_SIZE, parser->options->max_record_size);
    struct sm_window window = sm_window_limit(head, limit);
    struct sm_bytes first_key = {};
    size_t member_count = 0;

    parser->layout->key = sm_tar_get_sample_key;
    for (size_t at = parser->layout->header_size; member_count <= MAX_SAMPLE_MEMBERS;) {
        struct description description = {};
        struct entry entry = {};
        struct sm_bytes key;
        struct sm_bytes stem;
        enum sm_verdict verdict =
            at < window.size ? read_member(parser, sm_window_from(window, at), &entry, &description)
                             : SM_MORE;

        /* A null name with a size means ENOMEM. The scan of the body reports a corrupt header. */
        if (verdict == SM_FAILED)
            return description.name.size && !description.name.data ? SM_FAILED : SM_DONE;
        if (verdict == SM_MORE)
            return head.last || window.size == limit ? SM_DONE : SM_MORE;
        at += get_entry_end(&entry);
        if (entry.type == '5' || sm_tar_get_prefix_key(description.name, &key) != SM_KEY_FOUND)
            continue;
        sm_tar_get_sample_key(description.name, &key);
        sm_tar_get_stem_key(description.name, &stem);
        if (member_count++ == 0)
            first_key = key;
        if (stem.size <= key.size || !sm_bytes_equal(key, first_key))
            return SM_DONE;
    }
    parser->layout->key = sm_tar_get_stem_key;
    parser->layout->key_reason = "is grouped by member name without its last extension";
    return SM_DONE;
}

/* Leading global headers apply to every member. Archives can be joined if the attributes of those
 * that change members are equal, so these are the layout's columns. */
static enum sm_verdict tar_parse_header(struct sm_parser *parser, struct sm_window window)
{
    struct sm_layout *layout = parser->layout;
    struct sm_rules rules = sm_get_rules(parser->options);
    size_t at = 0;

    for (struct entry entry = {};; at = get_entry_end(&entry)) {
        if (window.size - at < BLOCK_SIZE && !window.last)
            return SM_MORE;
        if (window.size - at < BLOCK_SIZE || window.data[at + TYPE_OFFSET] != 'g')
            break;

        enum sm_verdict verdict = read_entry(parser, window, at, &entry);
        if (verdict != SM_DONE)
            return verdict;

        struct sm_bytes text = {window.data + entry.content_offset, entry.size};
        if (!rules.parses_tar_extensions) {
            layout->columns_size = get_entry_end(&entry);
        } else if (find_effective_attribute(text).size) {
            layout->title_size = layout->title_size ? layout->title_size : entry.content_offset;
            layout->columns_size = entry.content_offset + text.size - layout->title_size;
            layout->state[GLOBAL_HASH] = XXH3_64bits(text.data, text.size);
        }
    }
    layout->header_size = at;
    layout->has_trailer = layout->walk = layout->grouped = true;
    layout->lead = 1;
    return rules.groups_related_records ? detect_key(parser, window) : SM_DONE;
}

static enum sm_verdict tar_close(struct sm_parser *parser, const struct sm_excerpt *, size_t)
{
    return parser->write(parser, (struct sm_bytes){zeros, sizeof zeros});
}

/* The name alone is not enough: PyTorch's checkpoints are often called .pth.tar. */
static enum sm_verdict tar_recognise(struct sm_parser *parser, struct sm_window head,
                                     enum sm_clue clue, bool *matches)
{
    *matches = false;
    if (clue != SM_BY_MAGIC || head.size < BLOCK_SIZE)
        return SM_DONE;

    bool has_magic = memcmp(head.data + MAGIC_OFFSET, "ustar", strlen("ustar")) == 0;
    if (sm_has_extension(parser, parser->format->extensions))
        *matches = has_magic || has_valid_checksum(head.data) || is_end_block(head.data);
    else
        *matches = has_magic && has_valid_checksum(head.data) &&
                   !sm_has_extension(parser, package_extensions);
    return SM_DONE;
}

const struct sm_format sm_format_tar = {
    .name = "tar",
    .extensions = ".tar " SM_PACKED_TAR_EXTENSIONS,
    .hint = "a member is one record; the data view has no such limit",
    .since_rules = 2,
    .key = sm_tar_get_prefix_key,
    .fields = &sm_tar_fields,
    .recognise = tar_recognise,
    .header = tar_parse_header,
    .next = tar_next,
    .close = tar_close,
};
