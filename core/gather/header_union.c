#include "gather/header_union.h"

#include "base/compare.h"
#include "format/common/string_util.h"
#include "gather/header_compare.h"
#include "gather/order_check.h"

#include <search.h>
#include <xxhash.h>

#define READ_GROUP "@RG\t"
#define PROGRAM "@PG\t"
#define MERGE_REMEDY "join them with samtools merge, or " SM_KEEP_SEPARATE

/* An @RG or @PG line. A header that repeats an ID of its own is accepted, so one ID may have a list
 * of definitions. */
struct definition {
    struct definition *next;
    bool is_read_group;
    struct sm_bytes id;
    uint64_t digest; /* of the fields that must agree; 0 for a program with no PN */
    size_t header_number;
    const char *header_name;
    struct sm_bytes line;
    char line_copy[];
};

static void free_definitions(void *list)
{
    for (struct definition *definition = list, *next; definition; definition = next) {
        next = definition->next;
        free(definition);
    }
}

void sm_header_union_free(struct sm_header_union *header_union)
{
    tdestroy(header_union->definitions, free_definitions);
    sm_string_list_free(&header_union->names);
    sm_sam_header_free(&header_union->first);
    sm_buffer_free(&header_union->first_bytes);
    sm_buffer_free(&header_union->common_lines);
    sm_buffer_free(&header_union->added_read_groups);
    sm_buffer_free(&header_union->added_programs);
    free(header_union->read_group_digests.items);
}

/* ---- Lines ---- */

static struct sm_bytes skip_bom(struct sm_bytes text)
{
    sm_take_prefix(&text, "\xef\xbb\xbf");
    return text;
}

/* The digest does not depend on the order of the fields. */
static struct definition parse_definition(struct sm_bytes line)
{
    struct definition definition = {
        .is_read_group = sm_has_prefix(line, READ_GROUP), .id = line, .line = line};

    for (struct sm_bytes fields = sm_trim(line); fields.size;) {
        struct sm_bytes field = sm_take_until(&fields, '\t');

        if (definition.is_read_group || sm_has_prefix(field, "PN:"))
            definition.digest += XXH3_64bits(field.data, field.size);
        if (sm_take_prefix(&field, "ID:"))
            definition.id = field;
    }
    return definition;
}

static int compare_ids(const void *first, const void *second)
{
    const struct definition *a = first;
    const struct definition *b = second;

    if (a->is_read_group != b->is_read_group)
        return a->is_read_group - b->is_read_group;
    return sm_bytes_compare(a->id, b->id);
}

static void add_line(struct sm_buffer *out, struct sm_bytes line)
{
    sm_buffer_add(out, line.data, line.size);
    sm_buffer_add(out, "\n", 1);
}

static void copy_common_lines(struct sm_bytes text, struct sm_buffer *out)
{
    for (text = skip_bom(text); text.size;) {
        struct sm_bytes line = sm_take_until(&text, '\n');

        if (!sm_has_prefix(line, READ_GROUP))
            add_line(out, line);
    }
}

/* ---- Adding a header ---- */

static const char *get_first_name(const struct sm_header_union *header_union)
{
    return header_union->names.items[0];
}

/* Stores a copy of `parsed`, after `same_id` if that is not null. */
static int store_definition(struct sm_header_union *header_union, const char *name,
                            const struct definition *parsed, struct definition *same_id,
                            struct sm_error *err)
{
    sm_string_list *names = &header_union->names;

    if (strcmp(names->items[names->count - 1], name) != 0 &&
        sm_string_list_add(names, name, err) < 0)
        return -1;
    struct definition *copy = sm_new(1, sizeof *copy + parsed->line.size, err);
    if (!copy)
        return -1;
    *copy = *parsed;
    copy->line.data = memcpy(copy->line_copy, parsed->line.data, parsed->line.size);
    copy->id.data = copy->line_copy + (parsed->id.data - parsed->line.data);
    copy->header_number = header_union->header_count;
    copy->header_name = names->items[names->count - 1];
    if (same_id) {
        copy->next = same_id->next;
        same_id->next = copy;
    } else if (!tsearch(copy, &header_union->definitions, compare_ids)) {
        free(copy);
        return sm_fail_memory(err);
    }
    return 0;
}

/* Returns 1 if `parsed` is new, 0 if the union has it, or -1. */
static int add_definition(struct sm_header_union *header_union, const char *name,
                          const struct definition *parsed, struct sm_error *err)
{
    struct definition **node = tfind(parsed, &header_union->definitions, compare_ids);
    struct definition *same_id = node ? *node : nullptr;

    for (const struct definition *known = same_id; known; known = known->next)
        if (known->digest == parsed->digest || !known->digest || !parsed->digest)
            return 0;
    if (same_id && same_id->header_number != header_union->header_count)
        return sm_fail_to_merge(same_id->header_name, name,
                                "join them with samtools merge, which renames IDs, "
                                "or " SM_KEEP_SEPARATE,
                                err, "one ID has two meanings, %s and %s",
                                SM_QUOTED_LINE(same_id->line), SM_QUOTED_LINE(parsed->line));
    if (parsed->is_read_group && header_union->is_written)
        return sm_fail_to_merge(get_first_name(header_union), name,
                                "keep the outputs with run --output DIR, and join them with "
                                "splitmount cat DIR",
                                err, "the header that has been written lacks %s",
                                SM_QUOTED_LINE(parsed->line));
    return store_definition(header_union, name, parsed, same_id, err) < 0 ? -1 : 1;
}

static int add_definitions(struct sm_header_union *header_union, const char *name,
                           const struct sm_sam_header *header, struct sm_error *err)
{
    auto digests = &header_union->read_group_digests;
    bool is_first = header_union->header_count == 1;
    size_t index = 0; /* among the @RG lines of `header` */

    for (struct sm_bytes text = skip_bom(header->text); text.size;) {
        struct sm_bytes line = sm_take_until(&text, '\n');

        if (!sm_starts_with_any(line, READ_GROUP "|" PROGRAM))
            continue;
        struct definition parsed = parse_definition(line);
        int is_new = add_definition(header_union, name, &parsed, err);

        if (is_new < 0 || (parsed.is_read_group && (is_new || is_first) &&
                           SM_PUSH(*digests, err, parsed.digest) < 0))
            return -1;
        if (is_new && !is_first)
            add_line(parsed.is_read_group ? &header_union->added_read_groups
                                          : &header_union->added_programs,
                     line);
        if (parsed.is_read_group && header->indexes_read_groups &&
            (index == digests->count || digests->items[index++] != parsed.digest))
            return sm_fail_to_merge(get_first_name(header_union), name, MERGE_REMEDY, err,
                                    "%s records refer to @RG lines by index, and the index of %s "
                                    "would change",
                                    header->format_name, SM_QUOTED_LINE(line));
    }
    return 0;
}

static struct sm_named_header make_text_header(const char *name, const struct sm_buffer *lines)
{
    return (struct sm_named_header){
        name, sm_make_header(&sm_format_sam, &(struct sm_layout){.columns_size = lines->size},
                             lines->size ? sm_buffer_get_bytes(lines) : sm_bytes_of(""))};
}

static int check_common_parts(const struct sm_header_union *header_union, const char *name,
                              const struct sm_sam_header *header, struct sm_error *err)
{
    const struct sm_sam_header *first = &header_union->first;
    const char *first_name = get_first_name(header_union);
    SM_AUTO_FREE struct sm_buffer lines = {};

    if (strcmp(first->format_name, header->format_name) != 0)
        return sm_fail_to_merge(first_name, name, MERGE_REMEDY, err,
                                "one is %s and the other is %s", first->format_name,
                                header->format_name);
    copy_common_lines(header->text, &lines);

    struct sm_named_header texts[] = {make_text_header(first_name, &header_union->common_lines),
                                      make_text_header(name, &lines)};
    if (sm_buffer_check(&lines, err) < 0 || sm_check_headers_match(&texts[0], &texts[1], err) < 0)
        return -1;
    if (!sm_bytes_equal(first->encoding, header->encoding))
        return sm_fail_to_merge(first_name, name, MERGE_REMEDY, err, "their %s differ",
                                first->encoding_name);
    return 0;
}

static int add_first_header(struct sm_header_union *header_union, const char *name,
                            struct sm_bytes header, struct sm_error *err)
{
    sm_buffer_add(&header_union->first_bytes, header.data, header.size);
    if (sm_buffer_check(&header_union->first_bytes, err) < 0 ||
        sm_string_list_add(&header_union->names, name, err) < 0)
        return -1;
    header_union->first = sm_sam_header_parse(sm_buffer_get_bytes(&header_union->first_bytes));
    copy_common_lines(header_union->first.text, &header_union->common_lines);
    if (sm_buffer_check(&header_union->first.decoded, err) < 0 ||
        sm_buffer_check(&header_union->common_lines, err) < 0)
        return -1;
    return add_definitions(header_union, name, &header_union->first, err);
}

int sm_header_union_add(struct sm_header_union *header_union, const char *name,
                        struct sm_bytes header, struct sm_error *err)
{
    if (!header_union->header_count++)
        return add_first_header(header_union, name, header, err);
    if (sm_bytes_equal(header, sm_buffer_get_bytes(&header_union->first_bytes)))
        return 0;

    SM_CLEANUP(sm_sam_header_free) struct sm_sam_header parts = sm_sam_header_parse(header);
    if (sm_buffer_check(&parts.decoded, err) < 0 ||
        check_common_parts(header_union, name, &parts, err) < 0)
        return -1;
    return add_definitions(header_union, name, &parts, err);
}

int sm_header_union_add_output(struct sm_header_union *header_union,
                               const struct sm_input_profile *profile, const char *name,
                               struct sm_bytes header, struct sm_error *err)
{
    SM_AUTO_FREE struct sm_buffer unsorted = {};

    if (!sm_claims_lost_order(profile, header))
        return sm_header_union_add(header_union, name, header, err);
    sm_write_unsorted_header(header, true, &unsorted);
    if (sm_buffer_check(&unsorted, err) < 0)
        return -1;
    return sm_header_union_add(header_union, name, sm_buffer_get_bytes(&unsorted), err);
}

/* ---- The result ---- */

/* Returns the offset in `text` after the last line that starts with one of `prefixes`, or 0. */
static size_t find_end_of_lines(struct sm_bytes text, const char *prefixes)
{
    struct sm_bytes rest = skip_bom(text);
    size_t end = text.size - rest.size;

    while (rest.size)
        if (sm_starts_with_any(sm_take_until(&rest, '\n'), prefixes))
            end = text.size - rest.size;
    return end;
}

/* Appends `lines` to `out`, which may lack its last line terminator. */
static void append_lines(const struct sm_buffer *lines, struct sm_buffer *out)
{
    if (lines->size && out->data && skip_bom(sm_buffer_get_bytes(out)).size &&
        out->data[out->size - 1] != '\n')
        sm_buffer_add(out, "\n", 1);
    sm_buffer_add(out, lines->data, lines->size);
    out->failed |= lines->failed;
}

int sm_header_union_write(struct sm_header_union *header_union, struct sm_buffer *out,
                          struct sm_error *err)
{
    struct sm_bytes first = header_union->first.text;
    size_t groups_end = find_end_of_lines(first, "@HD|@SQ|@RG");
    size_t programs_end = find_end_of_lines(first, "@HD|@SQ|@RG|@PG");
    SM_AUTO_FREE struct sm_buffer text = {};

    sm_buffer_add(&text, first.data, groups_end);
    append_lines(&header_union->added_read_groups, &text);
    sm_buffer_add(&text, first.data + groups_end, programs_end - groups_end);
    append_lines(&header_union->added_programs, &text);
    sm_buffer_add(&text, first.data + programs_end, first.size - programs_end);
    sm_sam_header_replace_text(sm_buffer_get_bytes(&header_union->first_bytes),
                               sm_buffer_get_bytes(&text), out);
    out->failed |= text.failed;
    header_union->is_written = true;
    return sm_buffer_check(out, err);
}

/* ---- The input ---- */

static uint64_t hash_read_groups(struct sm_bytes header)
{
    SM_CLEANUP(sm_sam_header_free) struct sm_sam_header parts = sm_sam_header_parse(header);
    uint64_t digest = 0;

    for (struct sm_bytes text = skip_bom(parts.text); text.size;) {
        struct sm_bytes line = sm_take_until(&text, '\n');

        if (sm_has_prefix(line, READ_GROUP))
            digest += XXH3_64bits(line.data, line.size);
    }
    return digest;
}

bool sm_has_mixed_read_groups(const struct sm_input_profile *profile)
{
    uint64_t previous_digest = 0;
    size_t count = 0;

    for (size_t index = 0; profile->headers.count > 1 && index < profile->headers.count; index++) {
        const struct sm_header *header = &profile->headers.items[index];

        if (!sm_get_builtin_hooks(header->format)->has_alignments)
            continue;
        uint64_t digest = hash_read_groups(header->text);
        if (count++ && digest != previous_digest)
            return true;
        previous_digest = digest;
    }
    return false;
}
