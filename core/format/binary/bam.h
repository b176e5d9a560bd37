/* The layout of a decoded BAM file (SAM specification, section 4.2). */
#pragma once

#include "format/common/field_accessor.h"

/* Offsets of the fixed fields of an alignment, all little-endian. Its name, CIGAR, bases, qualities
 * and tags follow them. */
enum {
    SM_BAM_REFERENCE_OFFSET = 4,
    SM_BAM_POSITION_OFFSET = 8,
    SM_BAM_NAME_SIZE_OFFSET = 12,
    SM_BAM_QUALITY_OFFSET = 13,
    SM_BAM_CIGAR_COUNT_OFFSET = 16,
    SM_BAM_FLAGS_OFFSET = 18,
    SM_BAM_BASE_COUNT_OFFSET = 20,
    SM_BAM_MATE_REFERENCE_OFFSET = 24,
    SM_BAM_MATE_POSITION_OFFSET = 28,
    SM_BAM_TEMPLATE_LENGTH_OFFSET = 32,
    SM_BAM_NAME_OFFSET = 36,
};

/* The fields of an alignment, by the names and with the text that they have in SAM. */
extern const struct sm_fields sm_bam_fields;
