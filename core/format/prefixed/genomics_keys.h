/* Group keys and provenance header lines of the genomics formats. */
#pragma once

#include "format/common/window.h"

/* The name that a read shares with its mate: FASTQ and FASTA, then SAM. */
enum sm_key_kind sm_get_read_key(struct sm_bytes value, struct sm_bytes *key);
enum sm_key_kind sm_get_alignment_key(struct sm_bytes value, struct sm_bytes *key);

/* CHROM and POS, with the TAB between them. */
enum sm_key_kind sm_get_variant_key(struct sm_bytes value, struct sm_bytes *key);

typedef size_t sm_record_weigher(struct sm_bytes value);

/* The last step of `header`: sets layout.grouped unless the first run of records with equal keys in
 * `head` has a total weight above `max_weight`. A null `weigh` gives each record weight 1. A record
 * block must have at most one record. Returns SM_DONE, or SM_MORE if `head` is too short. */
enum sm_verdict sm_detect_grouping(struct sm_parser *parser, struct sm_window head,
                                   sm_record_weigher *weigh, size_t max_weight);

/* The `max_weight` for variants and features, of which unplaced ones have weight 0. */
enum { SM_MAX_FEATURES_PER_KEY = 1000 };

/* sm_detect_grouping for FASTQ and FASTA, and for VCF and GFF. */
enum sm_verdict sm_group_reads(struct sm_parser *parser, struct sm_window head);
enum sm_verdict sm_group_features(struct sm_parser *parser, struct sm_window head);

bool sm_is_sam_provenance(struct sm_bytes line);
bool sm_is_vcf_provenance(struct sm_bytes line);
bool sm_is_gff_provenance(struct sm_bytes line);
