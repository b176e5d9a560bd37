/* The bam format: binary alignments, after BGZF decompression.
 *
 * The header is the SAM header text and a table of references. An alignment starts with its length
 * and has no sync marker, so split points are found by a sequential scan. */
#include "format/binary/bam.h"

#include "format/binary/hts_records.h"
#include "format/binary/hts_values.h"
#include "format/binary/magic.h"
#include "format/common/byte_reader.h"
#include "format/common/rules.h"
#include "format/common/string_util.h"
#include "format/prefixed/genomics_keys.h"
#include "format/prefixed/overlap.h"

#include <xxhash.h>

#define MAGIC "BAM\1"

enum { WORD_SIZE = 4 };

enum { REFERENCE_COUNT }; /* in layout.state */

/* The text may be padded with NULs. */
static void read_text(struct sm_bytes text, struct sm_rules rules, struct sm_layout *layout)
{
    for (text.size = strnlen(text.data, text.size); text.size;) {
        struct sm_bytes line = sm_trim(sm_take_until(&text, '\n'));

        if (line.size && !sm_is_sam_provenance(line))
            layout->schema = XXH3_64bits_withSeed(line.data, line.size, layout->schema);
        /* Before rules 3 no header is rewritten, so sorted files cannot share a split. */
        if (!rules.rewrites_sam_header && sm_has_prefix(line, "@HD"))
            layout->alone = sm_contains(line, "\tSO:coordinate");
    }
}

static struct sm_bytes get_read_name(const char *alignment)
{
    return (struct sm_bytes){alignment + SM_BAM_NAME_OFFSET,
                             (uint8_t)alignment[SM_BAM_NAME_SIZE_OFFSET] - (size_t)1};
}

static size_t weigh_alignment(struct sm_bytes alignment)
{
    return sm_weigh_alignment(get_read_name(alignment.data),
                              sm_load_little_endian(alignment.data + SM_BAM_FLAGS_OFFSET, 2));
}

/* A CIGAR operation is a word: its length above a code of four bits. */
static uint64_t sum_reference_lengths(const char *cigar, size_t operation_count)
{
    constexpr unsigned REFERENCE_CODES = 1 << 0 | 1 << 2 | 1 << 3 | 1 << 7 | 1 << 8; /* MDN=X */
    uint64_t sum = 0;

    for (size_t i = 0; i < operation_count; i++) {
        uint32_t operation = sm_load_u32(cigar + i * WORD_SIZE);

        if (REFERENCE_CODES >> (operation & 0xf) & 1)
            sum += operation >> 4;
    }
    return sum;
}

/* A CIGAR of over 65,535 operations is in the tag CG:B:I. Bytes of another tag that look like it
 * can only lengthen the result. */
static uint64_t measure_long_cigar(struct sm_bytes tags)
{
    uint64_t length = 0;

    for (const char *tag; (tag = memmem(tags.data, tags.size, "CGBI", WORD_SIZE));) {
        tags = sm_bytes_from(tags, (size_t)(tag - tags.data) + WORD_SIZE);
        struct sm_byte_reader in = {.rest = tags};
        struct sm_bytes cigar =
            sm_take_bytes(&in, (uint64_t)sm_take_little_endian(&in, WORD_SIZE) * WORD_SIZE);
        length = MAX(length, sum_reference_lengths(cigar.data, cigar.size / WORD_SIZE));
    }
    return length;
}

/* `alignment` has passed measure_alignment. */
static struct sm_reference_span get_bam_span(struct sm_bytes alignment)
{
    enum { SOFT_CLIP = 4 };
    const char *data = alignment.data;
    size_t cigar_offset = SM_BAM_NAME_OFFSET + (size_t)(uint8_t)data[SM_BAM_NAME_SIZE_OFFSET];
    size_t operation_count = sm_load_little_endian(data + SM_BAM_CIGAR_COUNT_OFFSET, 2);
    size_t base_count = sm_load_u32(data + SM_BAM_BASE_COUNT_OFFSET);
    struct sm_reference_span span = {.reference = sm_load_u32(data + SM_BAM_REFERENCE_OFFSET)};

    /* The stored position counts from 0, and is -1 in an unplaced read. */
    if (span.reference != UINT32_MAX)
        span.position = (uint32_t)(sm_load_u32(data + SM_BAM_POSITION_OFFSET) + 1);
    if (sm_load_little_endian(data + SM_BAM_FLAGS_OFFSET, 2) & SM_SAM_UNMAPPED)
        return span;
    span.length = sum_reference_lengths(data + cigar_offset, operation_count);
    if (operation_count && sm_load_u32(data + cigar_offset) == (base_count << 4 | SOFT_CLIP)) {
        size_t tags_offset =
            cigar_offset + operation_count * WORD_SIZE + (base_count + 1) / 2 + base_count;
        uint64_t long_length = measure_long_cigar(sm_bytes_from(alignment, tags_offset));
        span.length = MAX(span.length, long_length);
    }
    return span;
}

static bool track_bam_overlap(struct sm_bytes alignment, uint64_t *coverage)
{
    return sm_track_span(get_bam_span(alignment), coverage);
}

static enum sm_verdict bam_parse_header(struct sm_parser *parser, struct sm_window window)
{
    struct sm_layout *layout = parser->layout;

    if (window.size == 0)
        return SM_DONE;
    if (!sm_has_prefix(sm_window_bytes(window), MAGIC))
        return sm_reject(parser, 0, "not a BAM file: it must start with BAM");

    struct sm_byte_reader in = {.rest = sm_slice(window, WORD_SIZE, window.size)};
    struct sm_bytes text = sm_take_sized_bytes(&in);
    struct sm_bytes references = in.rest;
    layout->state[REFERENCE_COUNT] = sm_take_little_endian(&in, WORD_SIZE);
    for (uint64_t left = layout->state[REFERENCE_COUNT]; left; left--) {
        size_t at = window.size - in.rest.size;
        struct sm_bytes name = sm_take_sized_bytes(&in);

        sm_take_bytes(&in, WORD_SIZE); /* the length of the sequence */
        if (in.overrun)
            break;
        if (!name.size)
            return sm_reject(parser, at, "a reference in the BAM header has no name");
    }
    if (in.overrun)
        return SM_MORE;
    layout->schema = XXH3_64bits(references.data, references.size - in.rest.size);
    read_text(text, sm_get_rules(parser->options), layout);
    layout->header_size = window.size - in.rest.size;
    layout->walk = layout->packed = true;
    return sm_group_alignments_by(parser, window, weigh_alignment, get_bam_span, track_bam_overlap);
}

static inline const char *measure_alignment(const struct sm_layout *layout, const char *alignment,
                                            size_t *size)
{
    uint64_t name_size = (uint8_t)alignment[SM_BAM_NAME_SIZE_OFFSET];
    uint64_t operation_count = sm_load_little_endian(alignment + SM_BAM_CIGAR_COUNT_OFFSET, 2);
    uint64_t bases = sm_load_u32(alignment + SM_BAM_BASE_COUNT_OFFSET);

    *size = (size_t)sm_load_u32(alignment) + WORD_SIZE;
    if (!name_size || sm_load_u32(alignment) > INT32_MAX ||
        SM_BAM_NAME_OFFSET + name_size + operation_count * WORD_SIZE + (bases + 1) / 2 + bases >
            *size)
        return "the alignment's lengths are invalid";
    /* References count from 0, and -1 is none. */
    if (MAX(sm_load_u32(alignment + SM_BAM_REFERENCE_OFFSET) + 1,
            sm_load_u32(alignment + SM_BAM_MATE_REFERENCE_OFFSET) + 1) >
        layout->state[REFERENCE_COUNT])
        return "the alignment is on a reference that the header lacks";
    return nullptr;
}

static const struct sm_hts_framing framing = {SM_BAM_NAME_OFFSET, measure_alignment,
                                              "the alignment is truncated"};

static enum sm_verdict bam_next(struct sm_parser *parser, struct sm_window window, size_t *used)
{
    enum sm_verdict verdict = sm_hts_find_record(&framing, parser, window, used);

    if (verdict != SM_DONE)
        return verdict;
    return parser->emit(parser, 0, get_read_name(window.data), sm_slice(window, 0, *used));
}

static size_t bam_skip(struct sm_parser *parser, struct sm_window window, uint64_t max_records)
{
    return sm_hts_skip_records(&framing, parser, window, max_records);
}

const struct sm_format sm_format_bam = {
    .name = "bam",
    .since_rules = 2,
    .checked = true,
    .opaque = true,
    .variant = MAGIC,
    .recognise = sm_recognise_magic,
    .header = bam_parse_header,
    .next = bam_next,
    .skip = bam_skip,
    .key = sm_get_alignment_key,
    .fields = &sm_bam_fields,
};
