/* Renders one field of a BAM alignment as SAM text. The parser has validated the alignment's
 * lengths and reference indexes, and check_tags its optional fields. */
#include "format/binary/bam.h"
#include "format/binary/hts_values.h"
#include "format/common/byte_reader.h"
#include "format/prefixed/genomics_fields.h"

enum { WORD_SIZE = 4, TAG_NAME_SIZE = 2 };

/* The variable-length parts of an alignment. */
struct alignment {
    struct sm_bytes cigar;
    struct sm_bytes bases; /* two in each byte */
    struct sm_bytes qualities;
    struct sm_byte_reader tags;
};

struct tag {
    struct sm_bytes name;
    char type;
    char element_type; /* equal to `type`, except in an array */
    struct sm_bytes value;
};

[[gnu::always_inline]] static inline struct alignment parse_alignment(struct sm_bytes record)
{
    struct sm_byte_reader in = {.rest = record};
    uint64_t base_count = sm_load_u32(record.data + SM_BAM_BASE_COUNT_OFFSET);
    uint64_t operation_count = sm_load_little_endian(record.data + SM_BAM_CIGAR_COUNT_OFFSET, 2);
    struct alignment alignment;

    sm_take_bytes(&in, SM_BAM_NAME_OFFSET + (size_t)(uint8_t)record.data[SM_BAM_NAME_SIZE_OFFSET]);
    alignment.cigar = sm_take_bytes(&in, operation_count * WORD_SIZE);
    alignment.bases = sm_take_bytes(&in, (base_count + 1) / 2);
    alignment.qualities = sm_take_bytes(&in, base_count);
    alignment.tags = in;
    return alignment;
}

/* Returns the size of a scalar of `type`, or 0 if there is no such type. */
static size_t get_scalar_size(char type)
{
    static const uint8_t sizes[256] = {['A'] = 1, ['c'] = 1, ['C'] = 1, ['s'] = 2, ['S'] = 2,
                                       ['i'] = 4, ['I'] = 4, ['f'] = 4, ['d'] = 8};

    return sizes[(uint8_t)type];
}

/* Returns false at the end of `in`, and also sets its `overrun` if the tag is malformed. */
static inline bool take_tag(struct sm_byte_reader *in, struct tag *tag)
{
    if (!in->rest.size)
        return false;
    tag->name = sm_take_bytes(in, TAG_NAME_SIZE);
    tag->type = tag->element_type = (char)sm_take_little_endian(in, 1);
    if (tag->type == 'Z' || tag->type == 'H') {
        tag->value = sm_take_bytes(in, strnlen(in->rest.data, in->rest.size));
        sm_take_bytes(in, 1);
        return !in->overrun;
    }
    uint64_t count = 1;

    if (tag->type == 'B') {
        tag->element_type = (char)sm_take_little_endian(in, 1);
        count = sm_take_little_endian(in, WORD_SIZE);
    }
    in->overrun |= !get_scalar_size(tag->element_type);
    tag->value = sm_take_bytes(in, count * get_scalar_size(tag->element_type));
    return !in->overrun;
}

static const char *check_tags(const struct sm_record *record)
{
    struct sm_byte_reader in = parse_alignment(record->value).tags;

    for (struct tag tag; take_tag(&in, &tag);)
        continue;
    return in.overrun ? "the alignment's tags are malformed" : nullptr;
}

static void append_scalar(char type, const char *data, struct sm_buffer *out)
{
    size_t size = get_scalar_size(type);

    if (type == 'A')
        sm_buffer_add(out, data, 1);
    else if (type == 'f' || type == 'd')
        sm_buffer_printf(out, "%g", sm_load_little_endian_float(data, size));
    else if (type >= 'a')
        sm_append_integer(sm_extend_sign(sm_load_little_endian(data, size), size), out);
    else
        sm_append_integer(sm_load_little_endian(data, size), out);
}

static void append_tag_value(const struct tag *tag, struct sm_buffer *out)
{
    size_t size = get_scalar_size(tag->element_type);
    bool is_array = tag->type == 'B';

    if (!size) {
        sm_buffer_add(out, tag->value.data, tag->value.size);
        return;
    }
    sm_buffer_add(out, &tag->element_type, is_array);
    for (size_t offset = 0; offset < tag->value.size; offset += size) {
        sm_buffer_add(out, ",", is_array);
        append_scalar(tag->element_type, tag->value.data + offset, out);
    }
}

/* A tag that is selected by number includes its name and type, as the SAM field does. */
static bool append_tag(const struct sm_field *field, struct sm_byte_reader tags,
                       struct sm_buffer *out)
{
    struct tag tag;

    for (uint64_t number = SM_SAM_QUAL + 1; take_tag(&tags, &tag); number++) {
        if (field->number ? number != field->number
                          : memcmp(tag.name.data, field->name, TAG_NAME_SIZE) != 0)
            continue;
        if (field->number)
            sm_buffer_printf(out, "%.2s:%c:", tag.name.data,
                             strchr("cCsSI", tag.type) ? 'i' : tag.type);
        append_tag_value(&tag, out);
        return true;
    }
    return false;
}

static void append_cigar(struct sm_bytes cigar, struct sm_buffer *out)
{
    for (size_t offset = 0; offset < cigar.size; offset += WORD_SIZE) {
        uint32_t operation = sm_load_u32(cigar.data + offset);

        sm_append_integer(operation >> 4, out);
        sm_buffer_add(out, &"MIDNSHP=XB??????"[operation & 0xf], 1);
    }
}

static void append_bases(const struct alignment *alignment, struct sm_buffer *out)
{
    for (size_t i = 0; i < alignment->qualities.size; i++) {
        unsigned code = (uint8_t)alignment->bases.data[i / 2] >> (i % 2 ? 0 : 4) & 0xf;

        sm_buffer_add(out, &"=ACMGRSVTWYHKDBN"[code], 1);
    }
}

/* Qualities that are absent are stored as 0xff. */
static void append_qualities(struct sm_bytes qualities, struct sm_buffer *out)
{
    for (size_t i = 0; i < qualities.size && (uint8_t)qualities.data[0] != 0xff; i++)
        sm_buffer_add(out, &(char){(char)(qualities.data[i] + '!')}, 1);
}

static int64_t load_signed(const struct sm_record *record, size_t offset)
{
    return sm_extend_sign(sm_load_u32(record->value.data + offset), WORD_SIZE);
}

static void append_reference(const struct sm_field *field, const struct sm_record *record,
                             struct sm_buffer *out)
{
    const struct sm_bytes *names = field->state;
    bool is_mate = field->number == SM_SAM_RNEXT;
    int64_t own_index = load_signed(record, SM_BAM_REFERENCE_OFFSET);
    int64_t index = is_mate ? load_signed(record, SM_BAM_MATE_REFERENCE_OFFSET) : own_index;

    if (index >= 0 && is_mate && index == own_index)
        sm_buffer_add(out, "=", 1);
    else if (index >= 0)
        sm_buffer_add(out, names[index].data, names[index].size);
}

/* Appends nothing if the column's value is absent. Positions are stored counting from 0. */
static void append_column(const struct sm_field *field, const struct sm_record *record,
                          const struct alignment *alignment, struct sm_buffer *out)
{
    switch ((enum sm_sam_column)field->number) {
    case SM_SAM_QNAME:
        sm_buffer_add(out, record->key.data, record->key.size);
        break;
    case SM_SAM_FLAG:
        sm_append_integer(sm_load_little_endian(record->value.data + SM_BAM_FLAGS_OFFSET, 2), out);
        break;
    case SM_SAM_RNAME:
    case SM_SAM_RNEXT:
        append_reference(field, record, out);
        break;
    case SM_SAM_POS:
        sm_append_integer(load_signed(record, SM_BAM_POSITION_OFFSET) + 1, out);
        break;
    case SM_SAM_MAPQ:
        sm_append_integer((uint8_t)record->value.data[SM_BAM_QUALITY_OFFSET], out);
        break;
    case SM_SAM_CIGAR:
        append_cigar(alignment->cigar, out);
        break;
    case SM_SAM_PNEXT:
        sm_append_integer(load_signed(record, SM_BAM_MATE_POSITION_OFFSET) + 1, out);
        break;
    case SM_SAM_TLEN:
        sm_append_integer(load_signed(record, SM_BAM_TEMPLATE_LENGTH_OFFSET), out);
        break;
    case SM_SAM_SEQ:
        append_bases(alignment, out);
        break;
    case SM_SAM_QUAL:
        append_qualities(alignment->qualities, out);
        break;
    }
}

static bool find_bam_field(const struct sm_field *field, const struct sm_record *record,
                           struct sm_buffer *scratch, struct sm_bytes *value)
{
    struct alignment alignment = parse_alignment(record->value);

    if (field->number && field->number <= SM_SAM_QUAL) {
        append_column(field, record, &alignment, scratch);
        sm_buffer_add(scratch, "*", !scratch->size);
    } else if (!append_tag(field, alignment.tags, scratch)) {
        return false;
    }
    *value = sm_buffer_get_bytes(scratch);
    return true;
}

/* The state of RNAME and RNEXT is the array of the header's reference names. */
static int bind_bam_field(struct sm_field *field, struct sm_error *err)
{
    struct sm_byte_reader in = {.rest = field->file->preamble};

    if (sm_sam_resolve_field(field, err) < 0)
        return -1;
    if (field->number != SM_SAM_RNAME && field->number != SM_SAM_RNEXT)
        return 0;
    sm_take_bytes(&in, WORD_SIZE);
    sm_take_sized_bytes(&in);

    size_t count = sm_take_little_endian(&in, WORD_SIZE);
    struct sm_bytes *names = field->state = sm_new(count + 1, sizeof *names, err);

    for (size_t i = 0; names && i < count; i++) {
        names[i] = sm_take_sized_bytes(&in);
        names[i].size = strnlen(names[i].data, names[i].size);
        sm_take_bytes(&in, WORD_SIZE);
    }
    return names ? 0 : -1;
}

const struct sm_fields sm_bam_fields = {.bind = bind_bam_field,
                                        .find = find_bam_field,
                                        .check_record = check_tags,
                                        .names_override_groups = true,
                                        .has_sparse_fields = true};
