#include "partition/batch_parser.h"

#include "format/builtin_hooks.h"
#include "format/common/block_iterator.h"
#include "format/common/rules.h"

/* The state of parsing one segment. Retained record blocks are moved down to `out`. */
struct segment_scan {
    struct sm_batch_segment *segment;
    struct sm_window window;
    char *out;
    size_t record_block_size; /* of the last retained block, which ends at `out` */
};

static void close_file(struct sm_batch_parser *parser)
{
    sm_parser_context_free(&parser->context);
    free(parser->hive_key);
    parser->hive_key = nullptr;
    sm_key_extractor_free(parser->key_extractor);
    sm_key_extractor_free(parser->group_key.extractor);
    parser->key_extractor = parser->group_key.extractor = nullptr;
    parser->file = nullptr;
}

void sm_batch_parser_free(struct sm_batch_parser *parser)
{
    close_file(parser);
    sm_buffer_free(&parser->group_key.value);
    for (size_t mate = 0; mate < SM_MAX_MATES; mate++) {
        free(parser->batches[mate].segments.items);
        sm_buffer_free(&parser->batches[mate].bytes);
        free(parser->entries[mate].items);
    }
}

static int select_file(struct sm_batch_parser *parser, struct sm_file *file, bool is_first_mate,
                       struct sm_error *err)
{
    parser->group_key.is_set = false;
    if (parser->file == file)
        return 0;
    close_file(parser);
    sm_parser_context_init(&parser->context, file->format, file->keyed.options, &file->layout);
    parser->checks_members = parser->tar_members && sm_tar_members_need_check(file);
    parser->context.parser.brief = parser->checks_members;
    if (is_first_mate && parser->partitioner->tag_by_key &&
        !(parser->key_extractor = sm_key_extractor_new(parser->key, &file->keyed, err)))
        return -1;
    if (is_first_mate && parser->partitioner->has_hive_keys &&
        !(parser->hive_key = sm_hive_key_new(parser->key_extractor, file, err)))
        return -1;
    if (is_first_mate && sm_file_is_grouped(file, parser->grouping) &&
        (parser->grouping->key || !sm_key_extractor_overrides_groups(parser->key_extractor)) &&
        !(parser->group_key.extractor =
              sm_key_extractor_new(parser->grouping->key, &file->keyed, err)))
        return -1;
    parser->file = file;
    return 0;
}

/* A record block without records is dropped, which is lossless only if it is a blank line. NUL and
 * other control bytes count as blank, for UTF-16. */
static int check_blank(const struct sm_file *file, struct sm_window window, size_t size,
                       struct sm_error *err)
{
    const struct sm_format_options *options = file->keyed.options;
    size_t offset = 0;

    while (offset < size && (unsigned char)window.data[offset] <= ' ')
        offset++;
    if (offset == size || !sm_get_rules(options).reorders_losslessly ||
        sm_bytes_equal(sm_slice(window, 0, size), file->layout.terminator))
        return 0;
    return sm_file_fail(file, ENOTSUP, window.offset + offset,
                        options->records_at.size
                            ? "this element is not named by --records-at, so reordering would "
                              "drop it; give --records-at the name of its parent, or omit "
                              "--records-at if its parent is the root"
                            : "these bytes belong to no record, so reordering would drop them; "
                              "remove them, or split without reordering",
                        err);
}

/* Advances the window to the next record block that has records. Returns 1, 0 at the end, or -1. */
[[gnu::always_inline]] static inline int parse_record_block(struct sm_batch_parser *parser,
                                                            struct segment_scan *scan, size_t *size,
                                                            struct sm_error *err)
{
    struct sm_parser_context *context = &parser->context;
    struct sm_block_iterator blocks = {context, .window = scan->window};

    while (sm_parse_next_block(&blocks) && !context->records.count) {
        if (check_blank(parser->file, blocks.window, blocks.size, err) < 0)
            return -1;
        scan->window = sm_window_from(blocks.window, blocks.size);
    }
    *size = blocks.size;
    if (blocks.status == SM_DONE || blocks.status == SM_END)
        return blocks.status == SM_DONE;
    return sm_file_fail(parser->file, context->error.code, blocks.window.offset + context->error.at,
                        context->error.text, err);
}

/* Moves the block to `out`, which invalidates its records, and returns its size. */
[[gnu::always_inline]] static inline uint32_t retain_record_block(struct segment_scan *scan,
                                                                  size_t size)
{
    if (scan->out != scan->window.data)
        memmove(scan->out, scan->window.data, size);
    scan->out += size;
    scan->record_block_size = size;
    scan->window = sm_window_from(scan->window, size);
    return (uint32_t)size;
}

/* This function and the next return the number of bytes inserted. */
static uint32_t insert_separator(struct segment_scan *scan)
{
    const struct sm_file *file = scan->segment->file;
    struct sm_bytes between = file->layout.between;

    if (!between.size || scan->window.offset != file->preamble.size)
        return 0;
    scan->out = mempcpy(scan->out, between.data, between.size);
    return (uint32_t)between.size;
}

static uint32_t insert_terminator(struct segment_scan *scan)
{
    if (!scan->segment->closes_file || !scan->record_block_size)
        return 0;

    struct sm_bytes last = {scan->out - scan->record_block_size, scan->record_block_size};
    struct sm_bytes terminator =
        sm_layout_get_missing_terminator(&scan->segment->file->layout, last);
    if (terminator.size)
        scan->out = mempcpy(scan->out, terminator.data, terminator.size);
    return (uint32_t)terminator.size;
}

/* A group's tag is computed from its first record. */
[[gnu::always_inline]] static inline int add_entry(struct sm_batch_parser *parser,
                                                   const struct sm_record *record,
                                                   struct sm_sort_entry entry, struct sm_error *err)
{
    uint64_t tag = 0;
    struct sm_bytes key;

    if (parser->key_extractor &&
        ((parser->hive_key ? sm_hive_key_get(parser->hive_key, record, &key, err)
                           : sm_key_extractor_get(parser->key_extractor, record, &key, err)) < 0 ||
         parser->partitioner->tag_by_key(parser->tag_context, key, &tag, err) < 0))
        return -1;
    return SM_PUSH(parser->entries[0], err, (struct sm_sort_entry){tag, entry.size, entry.records});
}

/* Readers of a table take a column's value from the path, so `record`, which continues the last
 * group, must belong in that group's partition. */
static int check_group_partition(struct sm_batch_parser *parser, const struct sm_record *record,
                                 struct sm_error *err)
{
    sm_sort_entry_list *entries = &parser->entries[0];

    if (add_entry(parser, record, (struct sm_sort_entry){}, err) < 0)
        return -1;
    entries->count--;
    if (entries->items[entries->count].tag == entries->items[entries->count - 1].tag)
        return 0;
    return sm_file_fail(parser->file, ENOTSUP, record->offset,
                        "this record differs from the first of its group in a column of "
                        "--partition-by, so their directory would give it a wrong value; add those "
                        "columns to --group-by",
                        err);
}

/* Fast path: consumes rows for as long as the format's `list` function returns any. */
static int parse_listed_rows(struct sm_batch_parser *parser, struct segment_scan *scan,
                             struct sm_error *err)
{
    for (size_t size; (size = sm_parser_context_list(&parser->context, scan->window));) {
        struct sm_record *record = parser->context.records.items;

        for (size_t left = parser->context.records.count; left; left--, record++) {
            const char *end = record->value.data + record->value.size;
            size_t row_size = record->value.size + 1 + (end[0] == '\r' && end[1] == '\n');

            record->offset += scan->window.offset;
            if (add_entry(parser, record, (struct sm_sort_entry){0, (uint32_t)row_size, 1}, err) <
                0)
                return -1;
            if (scan->out != record->value.data)
                memmove(scan->out, record->value.data, row_size);
            scan->out += row_size;
        }
        scan->window = sm_window_from(scan->window, size);
        scan->record_block_size = 0; /* none of these lacks its terminator */
    }
    return 0;
}

static int parse_segment(struct sm_batch_parser *parser, struct segment_scan *scan,
                         struct sm_error *err)
{
    bool can_list_rows = parser->file->format->list && !parser->group_key.extractor;
    bool checks_groups =
        parser->hive_key && sm_get_builtin_hooks(parser->file->format->name)->has_columns;
    sm_sort_entry_list *entries = &parser->entries[0];
    size_t first = entries->count;
    uint32_t separator_size = insert_separator(scan);
    size_t size = 0;
    int more = 0;

    while ((more = can_list_rows ? parse_listed_rows(parser, scan, err) : 0) == 0 &&
           (more = parse_record_block(parser, scan, &size, err)) > 0) {
        struct sm_record *record = parser->context.records.items;
        enum sm_group_event event = parser->group_key.extractor
                                        ? sm_group_key_update(&parser->group_key, record,
                                                              parser->context.records.count, err)
                                        : SM_GROUP_STARTED;

        record->offset += scan->window.offset;
        if (parser->checks_members &&
            sm_tar_members_add(parser->tar_members, parser->file, record, err) < 0)
            return -1;
        bool starts_group = event == SM_GROUP_STARTED || entries->count == first;

        if (event == SM_GROUP_FAILED ||
            (starts_group ? add_entry(parser, record, (struct sm_sort_entry){}, err) < 0
                          : checks_groups && check_group_partition(parser, record, err) < 0))
            return -1;
        entries->items[entries->count - 1].records += (uint32_t)parser->context.records.count;
        entries->items[entries->count - 1].size += separator_size + retain_record_block(scan, size);
        separator_size = 0;
    }
    scan->out -= separator_size;
    if (entries->count > first)
        entries->items[entries->count - 1].size += insert_terminator(scan);
    return more;
}

/* The batch reader has compared the mates, so a mismatch means that a file was modified since. */
static int fail_changed(const struct sm_file *file, struct sm_error *err)
{
    return sm_fail_in(err, ESTALE, file->source.path, "the file changed while it was read");
}

/* Appends to `entries` the first mate's entries for the same reads, with their sizes in `scan`. */
static int parse_mate_segment(struct sm_batch_parser *parser, struct segment_scan *scan,
                              sm_sort_entry_list *entries, struct sm_error *err)
{
    const sm_sort_entry_list *groups = &parser->entries[0];
    struct sm_sort_entry *entry = nullptr;
    size_t record_count = 0; /* of `entry`, so far */
    size_t size = 0;
    int more = 0;

    while ((more = parse_record_block(parser, scan, &size, err)) > 0) {
        if (!entry || record_count >= entry->records) {
            if (entries->count == groups->count)
                return fail_changed(parser->file, err);
            if (SM_PUSH(*entries, err, groups->items[entries->count]) < 0)
                return -1;
            entry = &entries->items[entries->count - 1];
            record_count = entry->size = 0;
        }
        record_count += parser->context.records.count;
        entry->size += retain_record_block(scan, size);
    }
    if (entry)
        entry->size += insert_terminator(scan);
    return more;
}

int sm_batch_parser_parse(struct sm_batch_parser *parser, size_t mate, struct sm_error *err)
{
    struct sm_batch *batch = &parser->batches[mate];
    sm_sort_entry_list *entries = &parser->entries[mate];
    struct segment_scan scan = {.out = batch->bytes.data};

    entries->count = 0;
    if (sm_batch_read(batch, err) < 0)
        return -1;
    for (size_t i = 0; i < batch->segments.count; i++) {
        struct sm_batch_segment *segment = &batch->segments.items[i];
        struct sm_window window = {batch->bytes.data + segment->at, segment->size, true,
                                   segment->decoded_offset};

        scan = (struct segment_scan){segment, window, scan.out, 0};
        if (select_file(parser, segment->file, mate == 0, err) < 0 ||
            (mate ? parse_mate_segment(parser, &scan, entries, err)
                  : parse_segment(parser, &scan, err)) < 0)
            return -1;
    }
    return entries->count < parser->entries[0].count ? fail_changed(parser->file, err) : 0;
}
