/* The bcf format: binary variants, after BGZF decompression.
 *
 * The header is the text of a VCF header. Records refer to contigs, filters and tags by their index
 * in dictionaries that the order of its lines or their IDX attributes define, so two files join
 * only if those lines are equal and in the same order. A record starts with its lengths and has no
 * sync marker, so split points are found by a sequential scan. */
#include "format/binary/bcf.h"

#include "format/binary/hts_records.h"
#include "format/binary/hts_values.h"
#include "format/binary/magic.h"
#include "format/common/string_util.h"
#include "format/prefixed/genomics_fields.h"
#include "format/prefixed/genomics_keys.h"

#define MAGIC "BCF\2"

enum { WORD_SIZE = 4, MINOR_VERSION_OFFSET = 4, TEXT_SIZE_OFFSET = 5 };

enum { CONTIG_COUNT }; /* in layout.state: one more than the highest index of a contig */

enum sm_verdict sm_bcf_describe_schema(struct sm_parser *, struct sm_excerpt file,
                                       struct sm_schema *schema)
{
    struct sm_bytes header = file.header;
    size_t line_number = 0;

    if (header.size < SM_BCF_TEXT_OFFSET)
        return SM_DONE;
    /* Versions 2.1 and 2.2 pad vectors with different values. */
    sm_schema_add(schema, sm_bytes_of(header.data[MINOR_VERSION_OFFSET] == 1 ? "2.1" : "2.2"),
                  "the BCF version");
    for (struct sm_bytes text = sm_bcf_get_header_text(header); text.size;) {
        struct sm_bytes line = sm_trim(sm_take_until(&text, '\n'));

        if (line.size && !sm_is_vcf_provenance(line))
            sm_schema_add(schema, line, "header definition %zu", ++line_number);
    }
    return SM_DONE;
}

/* Returns a bound on the contig indexes that the VCF header `text` defines. IDX may leave gaps. */
static uint64_t count_contigs(struct sm_bytes text)
{
    uint64_t count = 0;

    for (struct sm_vcf_definition definition; sm_vcf_next_definition(&text, &definition);)
        if (sm_equals(definition.kind, "contig"))
            count = MAX(count, (definition.has_index ? definition.index : count) + 1);
    return count;
}

/* Unplaced variants, whose stored position is -1, do not count toward the size of a group. */
static size_t weigh_variant(struct sm_bytes record)
{
    return sm_load_u32(record.data + SM_BCF_POS_OFFSET) != UINT32_MAX;
}

static enum sm_verdict bcf_parse_header(struct sm_parser *parser, struct sm_window window)
{
    struct sm_layout *layout = parser->layout;
    struct sm_schema schema = {};

    if (window.size == 0)
        return SM_DONE;
    if (!sm_has_prefix(sm_window_bytes(window), MAGIC))
        return sm_reject(parser, 0, "not a BCF file of version 2: it must start with BCF");
    if (window.size < SM_BCF_TEXT_OFFSET)
        return SM_MORE;

    unsigned minor_version = (uint8_t)window.data[MINOR_VERSION_OFFSET];
    if (minor_version != 1 && minor_version != 2)
        return sm_reject(parser, MINOR_VERSION_OFFSET,
                         "BCF version 2.%u is not supported, only 2.1 and 2.2; --format whole "
                         "keeps the file whole",
                         minor_version);
    if (sm_load_u32(window.data + TEXT_SIZE_OFFSET) > window.size - SM_BCF_TEXT_OFFSET)
        return SM_MORE;

    layout->header_size = SM_BCF_TEXT_OFFSET + (size_t)sm_load_u32(window.data + TEXT_SIZE_OFFSET);
    struct sm_bytes header = sm_slice(window, 0, layout->header_size);
    sm_bcf_describe_schema(parser, (struct sm_excerpt){.header = header}, &schema);
    layout->schema = schema.digest;
    layout->state[CONTIG_COUNT] = count_contigs(sm_bcf_get_header_text(header));
    layout->walk = layout->packed = true;
    return sm_detect_grouping(parser, window, weigh_variant, SM_MAX_FEATURES_PER_KEY);
}

static inline const char *measure_variant(const struct sm_layout *layout, const char *record,
                                          size_t *size)
{
    size_t site_size =
        SM_BCF_CHROM_OFFSET + (size_t)sm_load_u32(record + SM_BCF_SHARED_SIZE_OFFSET);

    *size = site_size + sm_load_u32(record + SM_BCF_GENOTYPE_SIZE_OFFSET);
    if (site_size < SM_BCF_FIXED_SIZE)
        return "the variant's lengths are invalid";
    if (sm_load_u32(record + SM_BCF_CHROM_OFFSET) >= layout->state[CONTIG_COUNT])
        return "the variant is on a contig that the header lacks";
    return nullptr;
}

static const struct sm_hts_framing framing = {SM_BCF_FIXED_SIZE, measure_variant,
                                              "the variant is truncated"};

static enum sm_verdict bcf_next(struct sm_parser *parser, struct sm_window window, size_t *used)
{
    enum sm_verdict verdict = sm_hts_find_record(&framing, parser, window, used);

    if (verdict != SM_DONE)
        return verdict;
    return parser->emit(parser, 0,
                        sm_slice(window, SM_BCF_CHROM_OFFSET, SM_BCF_POS_OFFSET + WORD_SIZE),
                        sm_slice(window, 0, *used));
}

static size_t bcf_skip(struct sm_parser *parser, struct sm_window window, uint64_t max_records)
{
    return sm_hts_skip_records(&framing, parser, window, max_records);
}

/* A record's own key is the bytes of CHROM and POS. */
static enum sm_key_kind get_site_key(struct sm_bytes site, struct sm_bytes *key)
{
    *key = site;
    return SM_KEY_FOUND;
}

const struct sm_format sm_format_bcf = {
    .name = "bcf",
    .since_rules = 3,
    .checked = true,
    .opaque = true,
    .variant = MAGIC,
    .recognise = sm_recognise_magic,
    .header = bcf_parse_header,
    .next = bcf_next,
    .skip = bcf_skip,
    .key = get_site_key,
    .fields = &sm_bcf_fields,
};
