/* Renders one field of a BCF record as VCF text. The parser has validated the record's lengths, and
 * check_site its typed values. */
#include "base/binary_search.h"
#include "base/compare.h"
#include "format/binary/bcf.h"
#include "format/binary/hts_values.h"
#include "format/common/byte_reader.h"
#include "format/common/string_util.h"
#include "format/prefixed/genomics_fields.h"

enum { QUAL_OFFSET = 20, INFO_COUNT_OFFSET = 24, ALLELE_COUNT_OFFSET = 26 };

/* The low four bits of a typed value's descriptor. The high four are its element count. */
enum {
    TYPE_NULL = 0,
    TYPE_INT8 = 1,
    TYPE_INT16 = 2,
    TYPE_INT32 = 3,
    TYPE_FLOAT = 5,
    TYPE_CHAR = 7,
};
enum { COUNT_FOLLOWS = 15 };

/* The value after the missing value of each type marks the end of a vector. */
constexpr uint32_t MISSING_FLOAT = 0x7f800001;

struct typed_value {
    unsigned type;
    struct sm_bytes elements;
};

/* The typed values of a record, up to its genotypes. */
struct site {
    struct typed_value id;
    struct typed_value reference;
    struct sm_byte_reader alternates;
    struct typed_value filters;
    struct sm_byte_reader info; /* pairs of a dictionary index and a value */
    size_t info_count;
};

struct dictionary_entry {
    uint64_t index; /* first, as the sort key */
    struct sm_bytes name;
};

/* The state of a field: the dictionary of contigs for CHROM, and otherwise that of strings. */
struct dictionary {
    size_t count;
    struct dictionary_entry entries[]; /* sorted by index */
};

static size_t get_element_size(unsigned type)
{
    static const uint8_t sizes[16] = {
        [TYPE_INT8] = 1, [TYPE_INT16] = 2, [TYPE_INT32] = 4, [TYPE_FLOAT] = 4, [TYPE_CHAR] = 1};

    return sizes[type];
}

/* This function and the next two set in->overrun if a value is malformed. */
static uint32_t take_typed_integer(struct sm_byte_reader *in)
{
    unsigned type = sm_take_little_endian(in, 1) & 0xf;

    in->overrun |= type < TYPE_INT8 || type > TYPE_INT32;
    return sm_take_little_endian(in, get_element_size(type));
}

static struct typed_value take_typed_value(struct sm_byte_reader *in)
{
    unsigned descriptor = sm_take_little_endian(in, 1);
    unsigned type = descriptor & 0xf;
    uint64_t count = descriptor >> 4 == COUNT_FOLLOWS ? take_typed_integer(in) : descriptor >> 4;

    in->overrun |= type != TYPE_NULL && !get_element_size(type);
    return (struct typed_value){type, sm_take_bytes(in, count * get_element_size(type))};
}

static struct site parse_site(const char *record)
{
    size_t end = SM_BCF_CHROM_OFFSET + (size_t)sm_load_u32(record);
    size_t allele_count = sm_load_little_endian(record + ALLELE_COUNT_OFFSET, 2);
    struct sm_byte_reader in = {.rest = {record + SM_BCF_FIXED_SIZE, end - SM_BCF_FIXED_SIZE}};
    struct site site = {.info_count = sm_load_little_endian(record + INFO_COUNT_OFFSET, 2)};

    site.id = take_typed_value(&in);
    if (allele_count)
        site.reference = take_typed_value(&in);
    site.alternates = in;
    for (size_t i = 1; i < allele_count; i++)
        take_typed_value(&in);
    site.alternates.rest.size -= in.rest.size;
    site.filters = take_typed_value(&in);
    site.info = in;
    return site;
}

static const char *check_site(const struct sm_record *record)
{
    struct site site = parse_site(record->value.data);

    for (size_t i = 0; i < site.info_count; i++) {
        take_typed_integer(&site.info);
        take_typed_value(&site.info);
    }
    return site.info.overrun ? "the variant's alleles, filters or INFO fields are malformed"
                             : nullptr;
}

/* Appends "." if `value` has no elements. */
static void append_value(struct typed_value value, struct sm_buffer *out)
{
    size_t size = get_element_size(value.type);
    size_t start = out->size;

    if (value.type == TYPE_CHAR)
        sm_buffer_add(out, value.elements.data, strnlen(value.elements.data, value.elements.size));
    for (size_t at = 0; value.type != TYPE_CHAR && at < value.elements.size; at += size) {
        uint32_t missing = value.type == TYPE_FLOAT ? MISSING_FLOAT : 1U << (8 * size - 1);
        uint32_t bits = sm_load_little_endian(value.elements.data + at, size);

        if (bits == missing + 1)
            break;
        sm_buffer_add(out, ",", at > 0);
        if (bits == missing)
            sm_buffer_add(out, ".", 1);
        else if (value.type == TYPE_FLOAT)
            sm_buffer_printf(out, "%g",
                             sm_load_little_endian_float(value.elements.data + at, size));
        else
            sm_append_integer(sm_extend_sign(bits, size), out);
    }
    sm_buffer_add(out, ".", out->size == start);
}

/* Returns the name of `index`, which is empty if the header does not define it. */
static struct sm_bytes get_name(const struct dictionary *dictionary, uint64_t index)
{
    SM_PARTITION_POINT(position, dictionary->count, dictionary->entries[i].index < index)
    return position < dictionary->count && dictionary->entries[position].index == index
               ? dictionary->entries[position].name
               : sm_bytes_of("");
}

static void append_name(const struct dictionary *dictionary, uint64_t index, struct sm_buffer *out)
{
    struct sm_bytes name = get_name(dictionary, index);

    sm_buffer_add(out, ";", out->size > 0);
    sm_buffer_add(out, name.data, name.size);
}

static void append_filters(const struct dictionary *dictionary, struct typed_value filters,
                           struct sm_buffer *out)
{
    size_t size = get_element_size(filters.type);

    for (size_t at = 0; at < filters.elements.size; at += size)
        append_name(dictionary, sm_load_little_endian(filters.elements.data + at, size), out);
}

static void append_all_info(const struct dictionary *dictionary, struct site site,
                            struct sm_buffer *out)
{
    for (size_t i = 0; i < site.info_count; i++) {
        append_name(dictionary, take_typed_integer(&site.info), out);
        struct typed_value value = take_typed_value(&site.info);

        if (value.elements.size) {
            sm_buffer_add(out, "=", 1);
            append_value(value, out);
        }
    }
}

/* As in VCF, a flag has the value 1, and a field that the record lacks is empty. */
static void append_info(const struct sm_field *field, struct site site, struct sm_buffer *out)
{
    for (size_t i = 0; i < site.info_count; i++) {
        struct sm_bytes name = get_name(field->state, take_typed_integer(&site.info));
        struct typed_value value = take_typed_value(&site.info);

        if (!sm_equals(name, field->name))
            continue;
        if (value.elements.size)
            append_value(value, out);
        else
            sm_buffer_add(out, "1", 1);
        return;
    }
}

static void append_column(const struct sm_field *field, const char *record, struct sm_buffer *out)
{
    struct site site = parse_site(record);

    switch ((enum sm_vcf_column)field->number) {
    case SM_VCF_CHROM:
        append_name(field->state, sm_load_u32(record + SM_BCF_CHROM_OFFSET), out);
        break;
    case SM_VCF_POS:
        sm_append_integer((uint32_t)(sm_load_u32(record + SM_BCF_POS_OFFSET) + 1), out);
        break;
    case SM_VCF_ID:
        append_value(site.id, out);
        break;
    case SM_VCF_REF:
        append_value(site.reference, out);
        break;
    case SM_VCF_ALT:
        while (site.alternates.rest.size && !site.alternates.overrun) {
            sm_buffer_add(out, ",", out->size > 0);
            append_value(take_typed_value(&site.alternates), out);
        }
        break;
    case SM_VCF_QUAL:
        append_value((struct typed_value){TYPE_FLOAT, {record + QUAL_OFFSET, sizeof(float)}}, out);
        break;
    case SM_VCF_FILTER:
        append_filters(field->state, site.filters, out);
        break;
    case SM_VCF_INFO:
        append_all_info(field->state, site, out);
        break;
    }
    sm_buffer_add(out, ".", !out->size);
}

static bool find_bcf_field(const struct sm_field *field, const struct sm_record *record,
                           struct sm_buffer *scratch, struct sm_bytes *value)
{
    if (field->number)
        append_column(field, record->value.data, scratch);
    else
        append_info(field, parse_site(record->value.data), scratch);
    *value = sm_buffer_get_bytes(scratch);
    return true;
}

static bool has_name(const struct dictionary *dictionary, struct sm_bytes name)
{
    for (size_t i = 0; i < dictionary->count; i++)
        if (sm_bytes_equal(dictionary->entries[i].name, name))
            return true;
    return false;
}

/* A definition without IDX takes the next index. Filters, INFO and FORMAT fields share the
 * dictionary of strings, which starts with PASS and has each ID once. Returns null on failure. */
static struct dictionary *read_dictionary(struct sm_bytes header, bool is_of_contigs,
                                          struct sm_error *err)
{
    struct sm_vcf_definition definition;
    size_t capacity = 1;
    uint64_t next_index = 0;

    for (struct sm_bytes rest = header; sm_vcf_next_definition(&rest, &definition);)
        capacity++;
    struct dictionary *dictionary =
        sm_new(1, sizeof *dictionary + capacity * sizeof *dictionary->entries, err);

    if (!dictionary)
        return nullptr;
    if (!is_of_contigs)
        dictionary->entries[dictionary->count++] =
            (struct dictionary_entry){next_index++, sm_bytes_of("PASS")};
    while (sm_vcf_next_definition(&header, &definition)) {
        struct sm_bytes kind = definition.kind;
        bool is_string =
            sm_equals(kind, "FILTER") || sm_equals(kind, "INFO") || sm_equals(kind, "FORMAT");
        uint64_t index = definition.has_index ? definition.index : next_index;

        if (is_of_contigs ? !sm_equals(kind, "contig")
                          : !is_string || has_name(dictionary, definition.id))
            continue;
        dictionary->entries[dictionary->count++] = (struct dictionary_entry){index, definition.id};
        next_index = MAX(next_index, index + 1);
    }
    qsort(dictionary->entries, dictionary->count, sizeof *dictionary->entries,
          sm_compare_leading_uint64);
    return dictionary;
}

static int bind_bcf_field(struct sm_field *field, struct sm_error *err)
{
    struct sm_bytes header = sm_bcf_get_header_text(field->file->preamble);

    sm_vcf_resolve_field(field);
    if (field->number > SM_VCF_INFO ||
        (!field->number && !sm_vcf_defines_info(header, field->name)))
        return sm_fail_in(err, EINVAL, field->file->path,
                          "%s '%s': no such field; give an INFO field that the header defines, or "
                          "one of CHROM POS ID REF ALT QUAL FILTER INFO",
                          field->option, SM_ESCAPED(field->name));
    field->state = read_dictionary(header, field->number == SM_VCF_CHROM, err);
    return field->state ? 0 : -1;
}

const struct sm_fields sm_bcf_fields = {.bind = bind_bcf_field,
                                        .find = find_bcf_field,
                                        .check_record = check_site,
                                        .names_override_groups = true};
