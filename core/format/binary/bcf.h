/* The layout of a decoded BCF file (VCF specification 4.3, section 6). */
#pragma once

#include "format/common/field_accessor.h"
#include "format/common/string_util.h"
#include "format/schema/description.h"

/* The text of the header follows the magic number, the version and its own size. */
enum { SM_BCF_TEXT_OFFSET = 9 };

/* Offsets of the fixed fields of a record, all little-endian. Its ID, alleles, filters and INFO
 * follow them as typed values, and then its genotypes. */
enum {
    SM_BCF_SHARED_SIZE_OFFSET = 0,   /* of the bytes from CHROM to the end of INFO */
    SM_BCF_GENOTYPE_SIZE_OFFSET = 4, /* of the rest */
    SM_BCF_CHROM_OFFSET = 8,         /* an index in the dictionary of contigs */
    SM_BCF_POS_OFFSET = 12,          /* counts from 0 */
    SM_BCF_FIXED_SIZE = 32,
};

/* The fields of a record, by the names and with the text that they have in VCF. */
extern const struct sm_fields sm_bcf_fields;

/* Returns the VCF text of the whole BCF `header`, without its NUL. */
static inline struct sm_bytes sm_bcf_get_header_text(struct sm_bytes header)
{
    struct sm_bytes text = sm_bytes_from(header, MIN(header.size, SM_BCF_TEXT_OFFSET));

    return (struct sm_bytes){text.data, strnlen(text.data, text.size)};
}

/* The `describe_schema` hook. */
enum sm_verdict sm_bcf_describe_schema(struct sm_parser *parser, struct sm_excerpt file,
                                       struct sm_schema *schema);
