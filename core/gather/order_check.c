#include "gather/order_check.h"

#include "codec/endian.h"
#include "format/binary/bcf.h"
#include "format/common/string_util.h"
#include "format/cram/container.h"

#include <stdio.h>

/* Offsets in a BAM alignment (SAM specification, section 4.2). */
enum { WORD_SIZE = 4, REFERENCE_OFFSET = 4, POSITION_OFFSET = 8, NAME_OFFSET = 36 };

enum { NAME_SIZE = 256 };

#define ALIGNMENT_REMEDY "keep the outputs with run --output DIR, and join them with samtools merge"

struct sort_key {
    char name[NAME_SIZE];
    struct sm_bytes reference; /* empty if `reference_rank` identifies it */
    uint64_t reference_rank;
    uint64_t position;
    /* In the key of a block, which bounds those of its records. */
    uint64_t max_distance; /* from `position` to that of its last record */
    bool lacks_position;
};

struct sm_sortable_format {
    const struct sm_format *format;
    /* The number of words that start a binary record, and add up to the size of the rest. */
    size_t size_word_count;
    /* Fills the zeroed `key` from the start of `record`. Returns false if that has no key. */
    bool (*parse_key)(struct sm_bytes record, struct sort_key *key);
    const char *remedy;
    bool has_blocks; /* a `record` is a whole block of records, and its key has no name */
};

/* ---- Sort keys ---- */

static uint32_t read_word(const char *bytes)
{
    return sm_load_little_endian((const uint8_t *)bytes, WORD_SIZE);
}

static void set_name(struct sort_key *key, struct sm_bytes name)
{
    (void)snprintf(key->name, sizeof key->name, "%.*s", (int)MIN(name.size, NAME_SIZE - 1),
                   name.data);
}

static bool parse_vcf_key(struct sm_bytes record, struct sort_key *key)
{
    struct sm_bytes line = sm_take_until(&record, '\n');

    key->reference = sm_take_until(&line, '\t');
    return sm_parse_digits(sm_trim(sm_take_until(&line, '\t')), &key->position);
}

static bool parse_sam_key(struct sm_bytes record, struct sort_key *key)
{
    struct sm_bytes line = sm_take_until(&record, '\n');

    set_name(key, sm_take_until(&line, '\t'));
    return parse_vcf_key(sm_skip_fields(line, 1), key);
}

static bool parse_bam_key(struct sm_bytes record, struct sort_key *key)
{
    if (record.size <= NAME_OFFSET)
        return false;
    set_name(key, sm_bytes_from(record, NAME_OFFSET));
    key->reference_rank = read_word(record.data + REFERENCE_OFFSET);
    key->position = (uint32_t)(read_word(record.data + POSITION_OFFSET) + 1);
    return true;
}

static bool parse_bcf_key(struct sm_bytes record, struct sort_key *key)
{
    if (record.size < SM_BCF_FIXED_SIZE)
        return false;
    key->reference = (struct sm_bytes){record.data + SM_BCF_CHROM_OFFSET, WORD_SIZE};
    key->position = (uint32_t)(read_word(record.data + SM_BCF_POS_OFFSET) + 1);
    return true;
}

static bool parse_cram_key(struct sm_bytes block, struct sort_key *key)
{
    struct sm_cram_container container = sm_cram_peek_container(block);

    key->reference_rank = (uint32_t)container.reference;
    key->lacks_position = container.reference == SM_CRAM_SEVERAL_REFERENCES;
    if (container.reference >= 0) {
        key->position = (uint32_t)container.start;
        key->max_distance = (uint32_t)MAX(container.span, 1) - 1;
    }
    return container.record_count > 0;
}

static const struct sm_sortable_format sortable_formats[] = {
    {&sm_format_sam, 0, parse_sam_key, .remedy = ALIGNMENT_REMEDY},
    {&sm_format_bam, 1, parse_bam_key, .remedy = ALIGNMENT_REMEDY},
    {&sm_format_cram, 0, parse_cram_key, .remedy = ALIGNMENT_REMEDY, .has_blocks = true},
    {&sm_format_vcf, 0, parse_vcf_key,
     .remedy = "add --gather vcf, and pipe the result through bcftools sort"},
    {&sm_format_bcf, 2, parse_bcf_key,
     .remedy = "add --gather bcf, and pipe the result through bcftools sort"},
};

/* ---- Claims ---- */

static enum sm_sort_order get_alignment_order(struct sm_bytes header)
{
    enum sm_sort_order order = sm_get_sort_order(header);

    return order == SM_ORDER_UNSORTED ? SM_ORDER_UNKNOWN : order;
}

struct sm_order_check sm_make_order_check(const struct sm_format *format, struct sm_bytes header)
{
    for (size_t index = 0; index < SM_COUNT(sortable_formats); index++)
        if (sortable_formats[index].format == format)
            return (struct sm_order_check){&sortable_formats[index],
                                           sm_has_alignments(format) ? get_alignment_order(header)
                                                                     : SM_ORDER_COORDINATE,
                                           .header = header};
    return (struct sm_order_check){};
}

static bool claims_input_order(const struct sm_input_profile *profile, enum sm_sort_order order)
{
    for (size_t index = 0; order && index < profile->headers.count; index++) {
        const struct sm_header *input = &profile->headers.items[index];

        if (sm_get_builtin_hooks(input->format)->has_alignments &&
            get_alignment_order(input->text) == order)
            return true;
    }
    return false;
}

struct sm_order_check sm_make_output_order_check(const struct sm_input_profile *profile,
                                                 const struct sm_format *format,
                                                 struct sm_bytes header)
{
    struct sm_order_check check = sm_make_order_check(format, header);
    bool input_lacks_order =
        sm_has_alignments(format)
            ? profile->is_unsorted && claims_input_order(profile, check.order)
            : profile->is_mixed || profile->is_unsorted || profile->stated_format;

    check.needs_proof =
        check.order && check.format->has_blocks && !claims_input_order(profile, check.order);
    return input_lacks_order ? (struct sm_order_check){} : check;
}

bool sm_has_input_lost_order(const struct sm_input_profile *profile)
{
    return profile->is_mixed && (claims_input_order(profile, SM_ORDER_COORDINATE) ||
                                 claims_input_order(profile, SM_ORDER_QUERYNAME));
}

bool sm_claims_lost_order(const struct sm_input_profile *profile, struct sm_bytes header)
{
    return profile->is_mixed && claims_input_order(profile, get_alignment_order(header));
}

/* ---- Tracking the last record ---- */

static void append_to_prefix(struct sm_record_prefix *prefix, struct sm_bytes bytes)
{
    size_t size = MIN(bytes.size, sizeof prefix->data - prefix->size);

    if (size)
        memcpy(prefix->data + prefix->size, bytes.data, size);
    prefix->size += size;
}

static void end_record(struct sm_order_check *check)
{
    if (check->current_record.size) {
        check->last_record.size = 0;
        append_to_prefix(&check->last_record,
                         (struct sm_bytes){check->current_record.data, check->current_record.size});
    }
    check->current_record.size = check->current_size = 0;
}

static void track_binary_records(struct sm_order_check *check, struct sm_bytes records)
{
    struct sm_record_prefix *current = &check->current_record;
    size_t sizes_end = check->format->size_word_count * WORD_SIZE;

    while (records.size) {
        bool has_size = check->current_size >= sizes_end;
        uint64_t expected_size = sizes_end;

        for (size_t offset = 0; has_size && offset < sizes_end; offset += WORD_SIZE)
            expected_size += read_word(current->data + offset);
        size_t size = MIN(records.size, expected_size - check->current_size);

        append_to_prefix(current, (struct sm_bytes){records.data, size});
        records = sm_bytes_from(records, size);
        check->current_size += size;
        if (has_size && check->current_size == expected_size)
            end_record(check);
    }
}

static void track_lines(struct sm_order_check *check, struct sm_bytes records)
{
    const char *last_end = memrchr(records.data, '\n', records.size);

    if (last_end) {
        const char *previous_end = memrchr(records.data, '\n', (size_t)(last_end - records.data));
        const char *start = previous_end ? previous_end + 1 : records.data;

        if (previous_end)
            check->current_record.size = 0;
        append_to_prefix(&check->current_record,
                         (struct sm_bytes){start, (size_t)(last_end - start)});
        end_record(check);
        records = sm_bytes_from(records, (size_t)(last_end + 1 - records.data));
    }
    append_to_prefix(&check->current_record, records);
}

void sm_order_track_records(struct sm_order_check *check, struct sm_bytes records)
{
    if (!check->order)
        return;
    if (check->format->has_blocks)
        append_to_prefix(&check->current_record, records);
    if (check->format->has_blocks || !records.size)
        end_record(check);
    else
        (check->format->size_word_count ? track_binary_records : track_lines)(check, records);
}

/* ---- Comparing ---- */

/* References sort in the order of their @SQ lines, and unmapped reads ("*") come last. */
static uint64_t find_reference_rank(struct sm_bytes header, struct sm_bytes reference)
{
    for (uint64_t rank = 0; header.size; rank++)
        for (struct sm_bytes line = sm_trim(sm_take_until(&header, '\n')); line.size;) {
            struct sm_bytes field = sm_take_until(&line, '\t');

            if (sm_take_prefix(&field, "SN:") && sm_bytes_equal(field, reference))
                return rank;
        }
    return UINT64_MAX;
}

bool sm_order_is_violated(const struct sm_order_check *check, struct sm_bytes body)
{
    struct sort_key last = {};
    struct sort_key next = {};

    if (!check->order ||
        !check->format->parse_key(
            (struct sm_bytes){check->last_record.data, check->last_record.size}, &last) ||
        !check->format->parse_key(body, &next))
        return false;
    if (last.lacks_position || next.lacks_position ||
        (check->format->has_blocks && check->order == SM_ORDER_QUERYNAME))
        return check->needs_proof;
    /* samtools sorts names naturally, and Picard lexicographically. */
    if (check->order == SM_ORDER_QUERYNAME)
        return strverscmp(next.name, last.name) < 0 && strcmp(next.name, last.name) < 0;
    /* VCF does not prescribe an order of chromosomes. */
    if (!sm_bytes_equal(last.reference, next.reference))
        return sm_has_alignments(check->format->format) &&
               find_reference_rank(check->header, next.reference) <
                   find_reference_rank(check->header, last.reference);
    if (next.reference_rank != last.reference_rank)
        return next.reference_rank < last.reference_rank;
    return next.position < last.position + (check->needs_proof ? last.max_distance : 0);
}

int sm_order_check_join(const struct sm_order_check *check, struct sm_bytes body, const char *name,
                        struct sm_error *err)
{
    if (!sm_order_is_violated(check, body))
        return 0;
    return sm_fail(err, EBADMSG,
                   "%s starts with a record that %s before the last of the output before it, so "
                   "the result needs a second sort; %s",
                   SM_ESCAPED(name), check->needs_proof ? "may sort" : "sorts",
                   check->format->remedy);
}
