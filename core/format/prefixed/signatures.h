/* Content detection for the line-prefix formats. Each signature function takes `head`, the first
 * bytes of a text file without any BOM, whose last line may be truncated. It returns whether the
 * file is certainly of the format or, if `has_extension` (that of the format), whether it
 * could be: many extensions are ambiguous. */
#pragma once

#include "format/common/window.h"

/* The lines above the features in the formats of genome browsers. */
#define SM_TRACK_HEADER "#|track |track\t|browser "

typedef bool sm_signature(struct sm_bytes head, bool has_extension);

sm_signature sm_matches_fasta, sm_matches_sam, sm_matches_vcf, sm_matches_gff, sm_matches_gtf,
    sm_matches_bed, sm_matches_maf, sm_matches_genbank, sm_matches_embl, sm_matches_sdf,
    sm_matches_mol2, sm_matches_mbox, sm_matches_vcard;

/* Before rules 3, only BEGIN:VCARD in upper case starts a vCard. */
sm_signature sm_matches_rules_2_vcard, sm_matches_rules_2_vcf;

/* Implements a format's `recognise` callback with `signature`. */
enum sm_verdict sm_recognise_by(sm_signature *signature, const struct sm_parser *parser,
                                struct sm_window head, enum sm_clue phase, bool *matches);
enum sm_verdict sm_recognise_fastq(struct sm_parser *parser, struct sm_window head,
                                   enum sm_clue phase, bool *matches);

/* Whether a line that has the format's prefix starts a record. */
bool sm_starts_maf_block(struct sm_bytes line, struct sm_bytes next_line);
bool sm_starts_message(struct sm_bytes line, struct sm_bytes next_line);
