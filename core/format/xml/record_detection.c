/* The root's children are records if two adjacent ones have the same name, and repeated names
 * make up most of the bytes after the first of them. That excludes key-value lists, and
 * declarations above one large child. */
#include "format/xml/record_detection.h"

#include "format/xml/preamble.h"
#include "format/xml/scanner.h"

constexpr size_t MIN_SAMPLE_SIZE = 256 * SM_KIB;
constexpr size_t MAX_SAMPLE_SIZE = 4 * SM_MIB;

/* Children with more names than this are not records. */
enum { MAX_NAMES = 256 };

static const char document_roots[] =
    "html svg math plist stylesheet transform schema definitions grammar project Project beans "
    "configuration manifest article book chapter section topic TEI document graphml "
    "score-partwise score-timewise";

/* The children of one name. */
struct group {
    struct sm_bytes name;
    size_t first; /* how many children come before them */
    size_t count;
    size_t size;
};

struct child_counts {
    struct sm_bytes root;
    struct group groups[MAX_NAMES]; /* in order of appearance */
    size_t group_count;
    size_t child_count;
    struct sm_bytes last_name;
    bool has_adjacent_repeat;
};

bool sm_xml_is_document_root(struct sm_bytes name)
{
    return sm_xml_is_listed(name, document_roots);
}

static bool count_child(struct child_counts *counts, struct sm_bytes name, size_t size)
{
    size_t at = 0;

    while (at < counts->group_count && !sm_bytes_equal(counts->groups[at].name, name))
        at++;
    if (at == MAX_NAMES)
        return false;
    if (at == counts->group_count)
        counts->groups[counts->group_count++] = (struct group){name, counts->child_count, 0, 0};
    counts->groups[at].count++;
    counts->groups[at].size += size;
    counts->child_count++;
    counts->has_adjacent_repeat |= sm_bytes_equal(counts->last_name, name);
    counts->last_name = name;
    return true;
}

/* Counts the root's children up to the end of `window` or the first malformed markup. Returns
 * false if they cannot be records, whatever follows. */
static bool count_children(struct sm_window window, struct child_counts *counts)
{
    struct sm_xml_cursor cursor = {window, 0, nullptr};
    struct sm_xml_tag tag;
    enum sm_verdict status = sm_xml_read_tag(&cursor, &tag);

    if (status != SM_DONE)
        return status == SM_MORE;
    if (tag.kind != SM_XML_START || sm_xml_is_document_root(tag.name))
        return false;
    counts->root = tag.name;
    while (status == SM_DONE && sm_xml_skip_misc(&cursor) == SM_DONE) {
        size_t start = cursor.at;

        if (window.data[start] != '<' || window.data[start + 1] == '!')
            return false;
        if (sm_xml_read_tag(&cursor, &tag) != SM_DONE)
            break;
        if (tag.kind == SM_XML_END)
            return sm_xml_skip_misc(&cursor) != SM_DONE;
        status = sm_xml_skip_content(&cursor, &tag);
        if (!count_child(counts, tag.name, (status == SM_MORE ? window.size : cursor.at) - start))
            return false;
    }
    return true;
}

/* Only a vocabulary's preamble may repeat a name, as Atom does with <link>. */
static size_t count_preamble(const struct child_counts *counts)
{
    for (const struct group *group = counts->groups; group < counts->groups + counts->group_count;
         group++)
        if (!sm_xml_is_vocabulary_preamble(counts->root, group->name) &&
            (group->count > 1 || !sm_xml_is_generic_preamble(group->name)))
            return group->first;
    return 0;
}

static struct sm_xml_detection classify_children(const struct child_counts *counts)
{
    const struct group *end = counts->groups + counts->group_count;
    const struct group *first = counts->groups;
    size_t repeated_size = 0;
    size_t single_size = 0;
    struct sm_xml_detection detection = {.preamble_count = count_preamble(counts)};

    if (!counts->has_adjacent_repeat)
        return detection;
    while (first->count == 1)
        first++;
    for (const struct group *group = first; group < end; group++)
        *(group->count > 1 ? &repeated_size : &single_size) += group->size;
    detection.has_records = repeated_size >= single_size;
    detection.leading_count = detection.has_records ? first->first : 0;
    return detection;
}

enum sm_verdict sm_xml_detect_records(struct sm_window head, struct sm_xml_detection *detection)
{
    *detection = (struct sm_xml_detection){};
    for (size_t size = MIN_SAMPLE_SIZE; size <= MAX_SAMPLE_SIZE && !detection->has_records;
         size *= 2) {
        struct child_counts counts = {};

        if (!count_children(sm_window_limit(head, size), &counts))
            break;
        if (head.size < size && !head.last)
            return SM_MORE;
        *detection = classify_children(&counts);
        if (head.last && head.size <= size)
            break;
    }
    return SM_DONE;
}
