/* The names of fields in SAM and VCF. BAM and BCF resolve names with the same functions, and give
 * the same text for each value. */
#pragma once

#include "format/common/field_accessor.h"

#define SM_SAM_COLUMN_NAMES "QNAME FLAG RNAME POS MAPQ CIGAR RNEXT PNEXT TLEN SEQ QUAL"

/* The mandatory columns, numbered as fields are. */
enum sm_sam_column {
    SM_SAM_QNAME = 1,
    SM_SAM_FLAG,
    SM_SAM_RNAME,
    SM_SAM_POS,
    SM_SAM_MAPQ,
    SM_SAM_CIGAR,
    SM_SAM_RNEXT,
    SM_SAM_PNEXT,
    SM_SAM_TLEN,
    SM_SAM_SEQ,
    SM_SAM_QUAL,
};

enum sm_vcf_column {
    SM_VCF_CHROM = 1,
    SM_VCF_POS,
    SM_VCF_ID,
    SM_VCF_REF,
    SM_VCF_ALT,
    SM_VCF_QUAL,
    SM_VCF_FILTER,
    SM_VCF_INFO,
};

extern const struct sm_fields sm_sam_fields;
extern const struct sm_fields sm_vcf_fields;

/* Sets field->number if field->name names a column. If that stays 0, the name is a tag. Returns 0,
 * or -1 with EINVAL in `err` if it can be neither. */
SM_MUST_USE int sm_sam_resolve_field(struct sm_field *field, struct sm_error *err);

/* Sets field->number if field->name names a column. If that stays 0, field->name is now the ID of
 * an INFO field. */
void sm_vcf_resolve_field(struct sm_field *field);

/* A line of a VCF header of the form ##KIND=<ID=...>. */
struct sm_vcf_definition {
    struct sm_bytes kind;
    struct sm_bytes id;
    bool has_index;
    uint64_t index; /* its IDX attribute */
};

/* Advances `*header` past its next definition. Returns false if there is none. */
bool sm_vcf_next_definition(struct sm_bytes *header, struct sm_vcf_definition *definition);

/* Returns whether the VCF `header` defines the INFO field `id`. */
bool sm_vcf_defines_info(struct sm_bytes header, const char *id);
