/* The scan maps each name to the key group that last had it. A later group with that name joins
 * that one, and all between them, into a region. Memory grows with the number of genes and
 * transcripts. */
#include "boundary/gene_regions.h"

#include "base/binary_search.h"
#include "boundary/scanner.h"
#include "format/common/rules.h"
#include "format/common/string_util.h"
#include "format/prefixed/gff_keys.h"

#include <xxhash.h>

enum { INITIAL_SLOT_COUNT = 256 };

struct sm_gene_regions {
    struct sm_file *file;
    struct sm_once scanned;               /* fills the fields below */
    SM_ARRAY(struct sm_gene_region) list; /* disjoint, in file order */
    uint64_t first_link_offset;           /* of the line that made the first region */
    bool has_sequences;
};

struct name_slot {
    uint64_t digest; /* of the name and its sequence; 0 in a free slot */
    uint64_t group_offset : 63;
    bool is_defined : 1; /* false while only children have named it */
};

enum name_role {
    TOP_LEVEL_ID, /* or a gene_id */
    CHILD_ID,     /* some tools reuse these in each gene */
    PARENT_ID,
};

struct gene_scan {
    struct sm_gene_regions *regions;
    struct name_slot *slots;
    size_t slot_count; /* a power of two, at least twice `name_count` */
    size_t name_count;
    uint64_t line_offset;
    uint64_t group_offset;
    uint64_t group_digest; /* of its key; 0 before the first */
};

static struct name_slot *find_slot(struct name_slot *slots, size_t slot_count, uint64_t digest)
{
    size_t index = digest & (slot_count - 1);

    while (slots[index].digest && slots[index].digest != digest)
        index = (index + 1) & (slot_count - 1);
    return &slots[index];
}

static int grow_slots(struct gene_scan *scan, struct sm_error *err)
{
    size_t slot_count = MAX(2 * scan->slot_count, INITIAL_SLOT_COUNT);
    struct name_slot *slots = sm_new(slot_count, sizeof *slots, err);

    if (!slots)
        return -1;
    for (size_t i = 0; i < scan->slot_count; i++)
        if (scan->slots[i].digest)
            *find_slot(slots, slot_count, scan->slots[i].digest) = scan->slots[i];
    free(scan->slots);
    scan->slots = slots;
    scan->slot_count = slot_count;
    return 0;
}

/* Makes one region of everything from `start` to the end of the current group. */
static int open_region(struct gene_scan *scan, uint64_t start, struct sm_error *err)
{
    auto list = &scan->regions->list;

    if (!list->count)
        scan->regions->first_link_offset = scan->line_offset;
    for (; list->count && list->items[list->count - 1].end > start; list->count--)
        start = MIN(start, list->items[list->count - 1].start);
    return SM_PUSH(*list, err, (struct sm_gene_region){start, UINT64_MAX});
}

static int add_name(struct gene_scan *scan, struct sm_bytes name, uint64_t sequence_digest,
                    enum name_role role, struct sm_error *err)
{
    if (!name.size)
        return 0;
    if (2 * scan->name_count >= scan->slot_count && grow_slots(scan, err) < 0)
        return -1;

    uint64_t digest = XXH3_64bits_withSeed(name.data, name.size, sequence_digest);
    struct name_slot *slot = find_slot(scan->slots, scan->slot_count, digest);
    struct name_slot previous = *slot;

    scan->name_count += !previous.digest;
    *slot = (struct name_slot){digest, scan->group_offset & INT64_MAX,
                               previous.is_defined || role != PARENT_ID};
    if (!previous.digest || previous.group_offset == scan->group_offset ||
        (role == CHILD_ID && previous.is_defined))
        return 0;
    return open_region(scan, previous.group_offset, err);
}

static void update_group(struct gene_scan *scan, struct sm_bytes line)
{
    const struct sm_file *file = scan->regions->file;
    auto list = &scan->regions->list;
    struct sm_bytes key;

    if ((file->layout.key ? file->layout.key : file->format->key)(line, &key) == SM_KEY_INHERITED)
        return;

    uint64_t digest = XXH3_64bits(key.data, key.size);
    if (scan->group_digest && digest != scan->group_digest) {
        scan->group_offset = scan->line_offset;
        if (list->count && list->items[list->count - 1].end == UINT64_MAX)
            list->items[list->count - 1].end = scan->line_offset;
    }
    scan->group_digest = digest;
}

static int add_line(struct gene_scan *scan, struct sm_bytes line, struct sm_error *err)
{
    if (sm_starts_with(line, sm_bytes_of("##FASTA"))) {
        scan->regions->has_sequences = true;
        scan->regions->list.count = 0;
        return open_region(scan, scan->regions->file->preamble.size, err);
    }
    update_group(scan, line);

    struct sm_feature_names names = sm_get_linking_names(line);
    struct sm_bytes sequence = sm_take_until(&line, '\t');
    uint64_t sequence_digest = XXH3_64bits(sequence.data, sequence.size);
    int result = add_name(scan, names.gene.data ? names.gene : names.id, sequence_digest,
                          names.parents.data ? CHILD_ID : TOP_LEVEL_ID, err);

    while (result == 0 && names.parents.data && names.parents.size)
        result =
            add_name(scan, sm_take_until(&names.parents, ','), sequence_digest, PARENT_ID, err);
    return result;
}

static int scan_file(void *context, struct sm_error *err)
{
    struct sm_gene_regions *regions = context;
    struct gene_scan scan = {.regions = regions, .group_offset = regions->file->preamble.size};
    SM_CLEANUP(sm_scanner_free) struct sm_scanner scanner = {};
    int result = 0;

    regions->list.count = 0;
    regions->has_sequences = false;
    if (sm_scanner_start_on_body(&scanner, regions->file, false, err) < 0)
        return -1;
    do {
        scan.line_offset = scanner.now.offset;
        result = sm_scanner_next(&scanner, UINT64_MAX, err);
        if (result > 0 && scanner.context.records.count &&
            add_line(&scan, scanner.context.records.items->value, err) < 0)
            result = -1;
    } while (result > 0 && !regions->has_sequences);
    free(scan.slots);
    return MIN(result, 0);
}

bool sm_may_have_gene_regions(const struct sm_file *file)
{
    return file->format->key == sm_get_feature_key &&
           sm_get_rules(sm_formats_get_options(file->formats)).groups_by_region;
}

static const struct sm_gene_regions *get_regions(struct sm_file *file, struct sm_error *err)
{
    static const struct sm_gene_regions none = {};
    struct sm_gene_regions *regions = file->gene_regions;

    /* A file that is alone has a ##FASTA section, and is already one group. */
    if (!sm_may_have_gene_regions(file) || !file->has_body || file->layout.whole ||
        file->layout.alone)
        return &none;
    if (!regions) {
        struct sm_gene_regions *created = sm_new(1, sizeof *created, err);

        if (!created)
            return nullptr;
        *created = (struct sm_gene_regions){.file = file, .scanned = SM_ONCE_INIT};
        if (atomic_compare_exchange_strong(&file->gene_regions, &regions, created))
            regions = created;
        else
            free(created);
    }
    return sm_once(&regions->scanned, scan_file, regions, err) < 0 ? nullptr : regions;
}

int sm_find_gene_region(struct sm_file *file, struct sm_position position,
                        struct sm_gene_region *region, struct sm_error *err)
{
    const struct sm_gene_regions *regions = get_regions(file, err);

    if (!regions || !regions->list.count)
        return regions ? 0 : -1;

    int64_t offset = sm_stream_tell(&file->stream, position, err);
    if (offset < 0)
        return -1;
    SM_PARTITION_POINT(started_count, regions->list.count,
                       regions->list.items[i].start < (uint64_t)offset)
    if (!started_count)
        return 0;
    *region = regions->list.items[started_count - 1];
    return (uint64_t)offset < region->end;
}

int sm_has_hidden_sequences(struct sm_file *file, struct sm_error *err)
{
    if (!file->stream.codec)
        return 0;

    const struct sm_gene_regions *regions = get_regions(file, err);
    return regions ? regions->has_sequences : -1;
}

int sm_check_genes_are_contiguous(struct sm_file *file, const char *option, struct sm_error *err)
{
    const struct sm_gene_regions *regions = get_regions(file, err);

    if (!regions || !regions->list.count)
        return regions ? 0 : -1;
    return sm_fail_in(err, ENOTSUP, file->source.path,
                      "at %sbyte %" PRIu64 ": %s would separate %s",
                      file->stream.codec ? "decoded " : "", regions->first_link_offset, option,
                      regions->has_sequences
                          ? "the features from this ##FASTA section; remove the section, as with "
                            "sed '/^##FASTA/,$d'"
                          : "this line from earlier lines of its gene; sort the file by column 1 "
                            "and give --group-by 1, or give --group-by none to move single lines");
}

void sm_gene_regions_free(struct sm_gene_regions *regions)
{
    if (regions)
        free(regions->list.items);
    free(regions);
}
